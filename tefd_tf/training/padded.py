"""A shortcut for a convolution whose kernel is larger than its maps, as on an image of few rows.

Without AVX-512, oneDNN's gradient is fifty times slower if it must pad such maps itself.
"""

from collections.abc import Sequence

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.training.shortcut import Maps, Shortcut


def _overhangs(kernel: Sequence[int], maps: Sequence[int]) -> bool:
    """Takes their shapes."""
    return any(size > extent for size, extent in zip(kernel[:2], maps[1:3], strict=True))


def convolve(maps: Tensor, kernel: Tensor) -> Tensor:
    """With `same` padding."""
    if not _overhangs(kernel.shape, maps.shape):
        return ops.conv(maps, kernel, padding="same")
    margins = [((size - 1) // 2, size // 2) for size in kernel.shape[:2]]
    return ops.conv(ops.pad(maps, [(0, 0), *margins, (0, 0)]), kernel, padding="valid")


SHORTCUTS = (
    Shortcut(
        (keras.layers.Conv2D,),
        lambda conv: _overhangs(conv.kernel_size, conv.input.shape),
        lambda conv, maps: Maps(convolve(maps.standard(), conv.kernel) + conv.bias),
    ),
)
