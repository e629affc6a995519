"""Lays a row's pooled residuals out as the image that the papers' networks read."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer

_KNEE = 0.5  # of normal's range; within it a feature says nothing, so max-pools gather no noise


def brightness(tails: Tensor, xp: Any = ops) -> Tensor:
    """0 near normal, and further out the logarithm of the distance, with its sign."""
    return xp.sign(tails) * xp.log(xp.maximum(xp.abs(tails) * (1 / _KNEE), 1.0))


def paint(tails: Tensor, places: Tensor) -> Tensor:
    """`[batch, *places.shape]`. A place names a column of `tails` from 1, or is 0 for a blank."""
    columns = ops.pad(brightness(tails), [[0, 0], [1, 0]])
    return ops.take(columns, ops.cast(places, "int32"), axis=1)


@keras.saving.register_keras_serializable(package="tefd_tf", name="ResidualImage")
class ResidualImage(FittedLayer):
    """`paint`, with the `places` that were fitted.

    Takes `tails` `[batch, features]`; returns `[batch, spans, sensors, channels]`.
    """

    def __init__(self, spans: int, sensors: int, channels: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.places = self.hold(spans, sensors, channels, name="places")

    def call(self, tails: Tensor) -> Tensor:
        return paint(tails, self.places)

    def compute_output_shape(self, tails_shape: tuple) -> tuple:
        return (tails_shape[0], *self.places.shape)
