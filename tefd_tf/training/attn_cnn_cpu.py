"""The attention CNN's training step, laid out for a CPU.

With 1 to 10 channels innermost, pools and batch norm leave most of each vector register empty.
Here maps are `[channels, rows, sensors, batch]`, so the batch fills them instead.
"""

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.prior_attention import attend
from tefd_tf.networks.attn_cnn import ATTENTION_AFTER, KERNEL_SIZES
from tefd_tf.training.fused import fused, scale_and_shift, suits_this_machine

_SWAP = (3, 1, 2, 0)  # between batch first and batch last, either way


def fastest_form(network: keras.Model) -> keras.Model:
    """The model to train in place of `network`, whose variables it shares."""
    return BatchLastAttnCnn(network) if suits_this_machine() else network


class BatchLastAttnCnn(keras.Model):
    """Computes what `network` does in training, with the same variables."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        self.network = network
        named = [layer for layer in network.layers if layer.name in ("image", "mask")]
        self.front = keras.Model(network.input, {layer.name: layer.output for layer in named})
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = True) -> Tensor:
        layer = self.network.get_layer
        front = self.front(inputs, training=True)
        maps = ops.transpose(front["image"], _SWAP)
        prior = ops.transpose(front["mask"], (1, 2, 0))[None] if "mask" in front else 0.0
        for block, size in KERNEL_SIZES.items():
            conv = layer(f"conv_{block}")
            maps = _convolve(maps, conv.kernel)
            maps = _normalize(maps, conv.bias, layer(f"norm_{block}"))
            maps = ops.max_pool(maps, size, 1, "same")
            if block in ATTENTION_AFTER:
                maps = fused(lambda maps, prior: attend(maps, prior, channel_axis=0))(maps, prior)
        features = ops.transpose(ops.reshape(maps, (-1, maps.shape[-1])))
        return layer("logits")(layer("dropout")(features, training=True))


def _convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    if kernel.shape[-1] == 1:
        return fused(_convolve_to_one)(maps, kernel)
    return ops.transpose(ops.conv(ops.transpose(maps, _SWAP), kernel, padding="same"), _SWAP)


def _convolve_to_one(maps: Tensor, kernel: Tensor) -> Tensor:
    """One product per kernel position, shifted and summed. oneDNN would pad 1 channel to 16."""
    channels, rows, sensors, batch = maps.shape
    size = kernel.shape[0]
    taps = ops.matmul(ops.reshape(kernel, (-1, channels)), ops.reshape(maps, (channels, -1)))
    margin = ((size // 2,) * 2, (size // 2 * batch,) * 2)
    total: Tensor = 0.0
    for index, tap in enumerate(ops.unstack(ops.reshape(taps, (-1, rows, sensors * batch)))):
        down, across = divmod(index, size)
        total += ops.pad(tap, margin)[
            down : down + rows, across * batch : (across + sensors) * batch
        ]
    return ops.reshape(total, (1, rows, sensors, batch))


def _normalize(maps: Tensor, bias: Tensor, norm: keras.Layer) -> Tensor:
    """Bias, batch norm and ReLU."""
    flat = ops.reshape(maps, (maps.shape[0], -1))
    mean, square = ops.unstack(fused(_mean_and_square)(flat))
    scale, shift = scale_and_shift(norm, mean + bias, ops.maximum(square - mean**2, 0))
    return ops.reshape(fused(_affine_relu)(flat, scale, shift + bias * scale), maps.shape)


def _mean_and_square(flat: Tensor) -> Tensor:
    return ops.stack([ops.mean(flat, axis=1), ops.mean(flat * flat, axis=1)])


def _affine_relu(flat: Tensor, scale: Tensor, shift: Tensor) -> Tensor:
    return ops.relu(flat * scale[:, None] + shift[:, None])
