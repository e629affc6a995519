"""What it takes to stand in for a chain of layers in training."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from tefd_tf.backend import Tensor, keras, ops

SWAP = (3, 1, 2, 0)  # between batch first and batch last, either way

# What the shortcuts' arithmetic takes for granted. A layer that is set up otherwise gets none.
_ASSUMED: dict[type, dict[str, Any]] = {
    keras.layers.Conv2D: {
        "strides": (1, 1),
        "padding": "same",
        "dilation_rate": (1, 1),
        "groups": 1,
        "activation": "linear",
        "use_bias": True,
    },
    keras.layers.BatchNormalization: {"axis": -1, "center": True, "scale": True},
    keras.layers.ReLU: {"max_value": None, "negative_slope": 0, "threshold": 0},
}


@dataclass(frozen=True, eq=False)
class Maps:
    """A layer's output, which stays in the layout that it came in until another is asked for."""

    tensor: Tensor
    swapped: bool = False

    def standard(self) -> Tensor:
        return ops.transpose(self.tensor, SWAP) if self.swapped else self.tensor

    def batch_last(self) -> Tensor:
        """`[channels, rows, sensors, batch]`."""
        return self.tensor if self.swapped else ops.transpose(self.tensor, SWAP)


@dataclass(frozen=True)
class Shortcut:
    """Attributes:
    kinds: the classes of the layers that it stands in for, in order.
    suits: whether it is right, and pays, for such layers.
    compute: from the layers, and then the first one's inputs, to the last one's output.
    """

    kinds: tuple[type, ...]
    suits: Callable[..., bool]
    compute: Callable[..., Maps]

    def fits(self, chain: Sequence[keras.Layer]) -> bool:
        if tuple(map(type, chain)) != self.kinds:
            return False
        usual = (
            _ASSUMED.get(type(each), {}).items() <= each.get_config().items() for each in chain
        )
        return all(usual) and self.suits(*chain)


def scale_and_shift(norm: keras.Layer, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
    """What batch norm multiplies by and adds, given a batch's moments, which it also records."""
    for average, moment in ((norm.moving_mean, mean), (norm.moving_variance, variance)):
        average.assign(norm.momentum * average + (1 - norm.momentum) * moment)
    scale = norm.gamma * ops.rsqrt(variance + norm.epsilon)
    return scale, norm.beta - mean * scale
