"""Evidence from the size of each residual, one residual at a time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer


def _hinges(residuals: Any, known: Any, levels: Sequence[float], xp: Any) -> list[Any]:
    """A basis for what is linear between `levels`, flat beyond them, and zero if not known."""
    x = xp.clip(residuals * known, levels[0], levels[-1])
    return [known, x] + [(xp.maximum if at < 0 else xp.minimum)(x, at) for at in levels[1:-1]]


@keras.saving.register_keras_serializable(package="tefd_tf", name="LevelEvidence")
class LevelEvidence(FittedLayer):
    """Naive Bayes over histograms: the sum of log p(level of residual | class), interpolated.

    No sensor can cost a class more than a bounded amount, so this still ranks the classes when
    the plant is far from anything linear, and it suits on/off tags.

    Takes `residuals` and `known`, `[batch, time, kinds * sensors]`.
    Returns `[batch, time, classes]`.
    """

    def __init__(
        self, sensors: int, classes: int, kinds: int, levels: Sequence[float], **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.kinds, self.levels = kinds, [float(level) for level in levels]
        self.slopes = self.hold(len(levels) * kinds * sensors, classes, name="slopes")

    def assign_histograms(self, log_shares: np.ndarray) -> None:
        """From `[classes, residuals, levels]`."""
        levels = np.array(self.levels)
        basis = np.stack(_hinges(levels, np.ones_like(levels), self.levels, np), axis=1)
        slopes = (log_shares - log_shares[:1]) @ np.linalg.inv(basis).T
        # Averaged over a sensor's residuals, since they overlap.
        self.assign(slopes=slopes.T.reshape(-1, len(slopes)) / self.kinds)

    def call(self, residuals: Tensor, known: Tensor) -> Tensor:
        return ops.matmul(
            ops.concatenate(_hinges(residuals, known, self.levels, ops), axis=-1), self.slopes
        )

    def compute_output_shape(self, residuals_shape: tuple, known_shape: tuple) -> tuple:
        return (*residuals_shape[:2], self.slopes.shape[1])
