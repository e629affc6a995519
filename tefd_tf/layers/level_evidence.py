"""Evidence from the size of each residual, one residual at a time."""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer

LEVELS = np.arange(-4, 5, dtype=np.float32)


def memberships(residuals: Any, known: Any, xp: Any = np) -> Any:
    """`[..., residuals, levels]`: each known residual, shared between its two nearest levels."""
    position = xp.clip(residuals * 0.5, float(LEVELS[0]), float(LEVELS[-1]))
    return xp.maximum(1 - xp.abs(position[..., None] - LEVELS), 0) * known[..., None]


@keras.saving.register_keras_serializable(package="tefd_tf", name="LevelEvidence")
class LevelEvidence(FittedLayer):
    """Naive Bayes over histograms: the sum of log p(level of residual | class).

    No sensor can cost a class more than a bounded amount, so this still ranks the classes when
    the plant is far from anything linear, and it suits on/off tags.

    Takes `residuals` and `known`, `[batch, time, 2 * sensors]`; returns `[batch, time, classes]`.
    """

    def __init__(self, sensors: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.log_shares = self.hold(2 * sensors * len(LEVELS), classes, name="log_shares")

    def call(self, residuals: Tensor, known: Tensor) -> Tensor:
        levels = memberships(residuals, known, ops)
        flat = ops.reshape(levels, (*ops.shape(residuals)[:2], self.log_shares.shape[0]))
        return ops.matmul(flat, self.log_shares) * 0.5  # a sensor's two residuals overlap

    def compute_output_shape(self, residuals_shape: tuple, known_shape: tuple) -> tuple:
        return (*residuals_shape[:2], self.log_shares.shape[1])
