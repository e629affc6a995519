"""Joins the signs of a fault that no class accounts for."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer

_FLAGGED = 1.0  # as novel as e times a limit


@keras.saving.register_keras_serializable(package="tefd_tf", name="Novelty")
class Novelty(FittedLayer):
    """max(diffuse - diffuse_limit, log(the largest excess)); at least 1 if a tag is `flagged`.

    A plant that has come most of the way back from an upset is given time to settle. So the limits
    widen to the share `settled` of how far it has `lately` been, by at most `widest` times.
    What is above zero is lowered by the share `discount`.

    Takes `diffuse` `[batch, time]` from `Misfit`, which adds up faint signs over many tags;
    `excess` and `flagged`, `[batch, time, sensors]`; and `lately`. Returns `[batch, time]`.
    """

    def __init__(self, settled: float = 0.4, widest: float = 3.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.settled, self.widest = settled, widest
        self.diffuse_limit = self.hold(name="diffuse_limit")
        self.discount = self.hold(name="discount")

    def call(self, diffuse: Tensor, excess: Tensor, flagged: Tensor, lately: Tensor) -> Tensor:
        novelty = ops.maximum(diffuse - self.diffuse_limit, ops.log(ops.max(excess, -1) + 1e-20))
        novelty -= ops.log(ops.clip(self.settled * lately, 1.0, self.widest))
        novelty = ops.where(ops.max(flagged, axis=-1) > 0, ops.maximum(novelty, _FLAGGED), novelty)
        return novelty - self.discount * ops.relu(novelty)

    def compute_output_shape(
        self, diffuse_shape: tuple, excess_shape: tuple, flagged_shape: tuple, lately_shape: tuple
    ) -> tuple:
        return diffuse_shape
