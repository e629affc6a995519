"""LG-CNN's training step, arranged for a CPU.

The stem's maps are the largest, and passes over them bound the speed. Both branches are simple
enough in the image that batch norm's moments follow from it in closed form. So batch norm folds
into the weights before it, and each map is written once.
"""

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.training.fused import fused, scale_and_shift, suits_this_machine


def fastest_form(network: keras.Model) -> keras.Model:
    """The model to train in place of `network`, whose variables it shares."""
    has_global_branch = any(layer.name == "global" for layer in network.layers)
    return FoldedLgCnn(network) if has_global_branch and suits_this_machine() else network


class FoldedLgCnn(keras.Model):
    """Computes what `network` does in training, with the same variables."""

    def __init__(self, network: keras.Model) -> None:
        super().__init__()
        self.network = network
        self.front = keras.Model(network.input, network.get_layer("image").output)
        self.rest = keras.Model(network.get_layer("stem").input, network.output)
        self.built = True

    def call(self, inputs: dict[str, Tensor], training: bool = True) -> Tensor:
        image = self.front(inputs, training=True)
        halves = [self._local_half(image), self._global_half(image)]
        stem = ops.reshape(ops.concatenate(halves, axis=-1), (*image.shape[:3], -1))
        return self.rest(stem, training=True)

    def _local_half(self, image: Tensor) -> Tensor:
        conv, norm, squeeze = map(self.network.get_layer, ("local", "local_norm", "local_squeeze"))
        patches, centre = _centred_patches(image)
        kernel = ops.reshape(conv.kernel, (9, -1))
        covariance = ops.einsum("pi,pj->ij", patches, patches) / patches.shape[0]
        variance = ops.maximum(ops.sum(kernel * ops.matmul(covariance, kernel), axis=0), 0)
        mean = ops.matmul(centre, kernel)[0] + conv.bias
        scale, shift = scale_and_shift(norm, mean, variance)
        maps = ops.relu(ops.matmul(patches, kernel * scale) + (mean * scale + shift))
        return ops.matmul(maps, squeeze.kernel[0, 0]) + squeeze.bias

    def _global_half(self, image: Tensor) -> Tensor:
        names = ("global", "global_norm", "global_squeeze")
        branch, norm, squeeze = map(self.network.get_layer, names)
        per_row, per_sensor = branch.factors(image)
        mean, square = (
            ops.mean(ops.mean(per_row**power, axis=1) * ops.mean(per_sensor**power, axis=1), axis=0)
            for power in (1, 2)
        )
        scale, shift = scale_and_shift(norm, mean, ops.maximum(square - mean**2, 0))
        maps = fused(_outer_relu)(per_row * scale, per_sensor, shift)
        return ops.matmul(maps, squeeze.kernel[0, 0]) + squeeze.bias


def _centred_patches(image: Tensor) -> tuple[Tensor, Tensor]:
    """Each position's 3x3 surroundings less their mean, `[positions, 9]`, and that mean."""
    patches = ops.reshape(ops.image.extract_patches(image, 3, 1, padding="same"), (-1, 9))
    centre = ops.mean(patches, axis=0, keepdims=True)
    return patches - centre, centre


def _outer_relu(per_row: Tensor, per_sensor: Tensor, shift: Tensor) -> Tensor:
    maps = ops.relu(per_row[:, :, None] * per_sensor[:, None] + shift)
    return ops.reshape(maps, (-1, maps.shape[-1]))
