"""What a network's trainable part learns from."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class TrainingRows:
    """The closed-form front end's output for each row, runs end to end.

    Each row's residuals and evidence come from statistics fitted without that row's fold.

    Attributes:
        inputs: float32 arrays without NaN, by the name of the network input that takes them:
            `scaled` `[rows, sensors]`, in standard deviations of normal operation;
            `evidence` `[rows, classes]`, the row's log-likelihood under each class less that
            under normal; and the further inputs of `stream_cnn`. Rows past those of `labels` are
            degraded copies.
        bounds: `[runs + 1]`, as in `Runs`.
        labels: `[rows]`; `UNLABELLED` for rows that must not be learned from.
        classes: how many there are.
    """

    inputs: dict[str, np.ndarray]
    bounds: np.ndarray
    labels: np.ndarray
    classes: int
