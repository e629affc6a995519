"""Joins the heads."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer


@keras.saving.register_keras_serializable(package="tefd_tf", name="Blend")
class Blend(FittedLayer):
    """A weighted sum of the heads' logits `[..., members, classes]`, averaged over members."""

    def __init__(self, heads: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.shares = self.hold(heads, name="shares")

    def call(self, heads: list[Tensor]) -> Tensor:
        return ops.mean(sum(self.shares[i] * logits for i, logits in enumerate(heads)), axis=-2)

    def compute_output_shape(self, heads_shape: list[tuple]) -> tuple:
        return (*heads_shape[0][:-2], heads_shape[0][-1])
