"""Shortcuts for LG-CNN's two branches: maps, batch norm, ReLU and a 1x1 convolution.

Those maps are the largest, and passes over them bound the speed. Both branches are simple enough
in the image that batch norm's moments follow from it in closed form. So batch norm folds into the
weights before it, and each map is written once.
"""

import math

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.global_branch import GlobalBranch
from tefd_tf.training.fused import fused
from tefd_tf.training.shortcut import Maps, Shortcut, scale_and_shift


def _squeezes(*chain: keras.Layer) -> bool:
    return bool(chain[-1].kernel_size == (1, 1))


def _has_small_patches(conv: keras.Layer, *later: keras.Layer) -> bool:
    """Otherwise their covariance would cost more than the maps themselves."""
    return _squeezes(*later) and math.prod(conv.kernel.shape[:3]) <= conv.filters


def _local(
    conv: keras.Layer, norm: keras.Layer, relu: keras.Layer, squeeze: keras.Layer, image: Maps
) -> Maps:
    kernel = ops.reshape(conv.kernel, (-1, conv.filters))
    patches = ops.image.extract_patches(image.standard(), conv.kernel_size, 1, padding="same")
    patches = ops.reshape(patches, (-1, kernel.shape[0]))
    centre = ops.mean(patches, axis=0, keepdims=True)
    patches -= centre
    covariance = ops.einsum("pi,pj->ij", patches, patches) / patches.shape[0]
    variance = ops.maximum(ops.sum(kernel * ops.matmul(covariance, kernel), axis=0), 0)
    mean = ops.matmul(centre, kernel)[0] + conv.bias
    scale, shift = scale_and_shift(norm, mean, variance)
    return _squeeze(squeeze, ops.relu(ops.matmul(patches, kernel * scale) + (mean * scale + shift)))


def _global(
    branch: keras.Layer, norm: keras.Layer, relu: keras.Layer, squeeze: keras.Layer, image: Maps
) -> Maps:
    per_row, per_sensor = branch.factors(image.standard())
    mean, square = (
        ops.mean(ops.mean(per_row**power, axis=1) * ops.mean(per_sensor**power, axis=1), axis=0)
        for power in (1, 2)
    )
    scale, shift = scale_and_shift(norm, mean, ops.maximum(square - mean**2, 0))
    return _squeeze(squeeze, fused(_outer_relu)(per_row * scale, per_sensor, shift))


def _outer_relu(per_row: Tensor, per_sensor: Tensor, shift: Tensor) -> Tensor:
    maps = ops.relu(per_row[:, :, None] * per_sensor[:, None] + shift)
    return ops.reshape(maps, (-1, maps.shape[-1]))


def _squeeze(conv: keras.Layer, maps: Tensor) -> Maps:
    """A 1x1 convolution of `[positions, channels]`."""
    squeezed = ops.matmul(maps, conv.kernel[0, 0]) + conv.bias
    return Maps(ops.reshape(squeezed, (-1, *conv.output.shape[1:])))


_AFTER = (keras.layers.BatchNormalization, keras.layers.ReLU, keras.layers.Conv2D)
SHORTCUTS = (
    Shortcut((keras.layers.Conv2D, *_AFTER), _has_small_patches, _local),
    Shortcut((GlobalBranch, *_AFTER), _squeezes, _global),
)
