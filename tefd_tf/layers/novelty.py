"""Joins the signs of a fault that no class accounts for."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer

_FLAGGED = 1.0  # as novel as e times a limit


@keras.saving.register_keras_serializable(package="tefd_tf", name="Novelty")
class Novelty(FittedLayer):
    """max(diffuse - diffuse_limit, log(the largest excess)); at least 1 if a tag is `flagged`.

    What is above zero is lowered by the share `discount`.

    Takes `diffuse` `[batch, time]` from `Misfit`, which adds up faint signs over many tags; and
    `excess` and `flagged`, `[batch, time, sensors]`. Returns `[batch, time]`.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.diffuse_limit = self.hold(name="diffuse_limit")
        self.discount = self.hold(name="discount")

    def call(self, diffuse: Tensor, excess: Tensor, flagged: Tensor) -> Tensor:
        novelty = ops.maximum(diffuse - self.diffuse_limit, ops.log(ops.max(excess, -1) + 1e-20))
        novelty = ops.where(ops.max(flagged, axis=-1) > 0, ops.maximum(novelty, _FLAGGED), novelty)
        return novelty - self.discount * ops.relu(novelty)

    def compute_output_shape(
        self, diffuse_shape: tuple, excess_shape: tuple, flagged_shape: tuple
    ) -> tuple:
        return diffuse_shape
