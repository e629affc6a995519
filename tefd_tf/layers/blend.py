"""Joins the two heads."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer


@keras.saving.register_keras_serializable(package="tefd_tf", name="Blend")
class Blend(FittedLayer):
    """A weighted sum of two heads' logits, `[..., members, classes]`, averaged over members."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shares = self.hold(2, name="shares")

    def call(self, first: Tensor, second: Tensor) -> Tensor:
        return ops.mean(self.shares[0] * first + self.shares[1] * second, axis=-2)

    def compute_output_shape(self, first_shape: tuple, second_shape: tuple) -> tuple:
        return (*first_shape[:-2], first_shape[-1])
