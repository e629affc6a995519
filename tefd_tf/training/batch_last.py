"""Shortcuts for maps of few channels, such as the attention CNN's.

With so few channels innermost, pools and batch norm leave most of each vector register empty.
Here maps are `[channels, rows, sensors, batch]`, so the batch fills them instead.
"""

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.prior_attention import PriorAttention, attend
from tefd_tf.training.fused import fused
from tefd_tf.training.padded import convolve
from tefd_tf.training.shortcut import Maps, Shortcut, scale_and_shift

_REGISTER = 16  # floats in an AVX-512 register


def _narrow(layer: keras.Layer, *later: keras.Layer) -> bool:
    return bool(layer.output.shape[-1] < _REGISTER)


def _block(conv: keras.Layer, norm: keras.Layer, relu: keras.Layer, maps: Maps) -> Maps:
    rows, sensors = conv.kernel_size
    if conv.filters == 1 and rows == sensors and rows % 2:
        convolved = fused(_convolve_to_one)(maps.batch_last(), conv.kernel)
    else:
        convolved = Maps(convolve(maps.standard(), conv.kernel)).batch_last()
    return Maps(_normalize(convolved, conv.bias, norm), swapped=True)


def _pool(pool: keras.Layer, maps: Maps) -> Maps:
    pooled = ops.max_pool(maps.batch_last(), pool.pool_size, pool.strides, pool.padding)
    return Maps(pooled, swapped=True)


def _attention(layer: keras.Layer, maps: Maps, prior: Maps | None = None) -> Maps:
    if prior is None:
        mask = ops.zeros((), layer.compute_dtype)
    else:
        mask = Maps(layer.as_map(prior.standard(), layer.output.shape)).batch_last()
    compiled = fused(lambda maps, mask: attend(maps, mask, channel_axis=0))
    return Maps(compiled(maps.batch_last(), mask), swapped=True)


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


SHORTCUTS = (
    Shortcut(
        (keras.layers.Conv2D, keras.layers.BatchNormalization, keras.layers.ReLU), _narrow, _block
    ),
    Shortcut((keras.layers.MaxPooling2D,), _narrow, _pool),
    Shortcut((PriorAttention,), _narrow, _attention),
)
