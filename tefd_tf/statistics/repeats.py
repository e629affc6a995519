"""How long readings stay exactly the same, which tells a frozen sensor from a quiet one."""

import numpy as np
import pandas as pd

from tefd_tf.data.runs import NORMAL, Runs

_SAMPLE_CELLS = 5_000_000


def repeats(rows: np.ndarray) -> np.ndarray:
    """`[time, sensors]`: how many rows just before each reading had that same reading."""
    time = np.arange(len(rows), dtype=np.int32)[:, None]
    changed = rows != np.roll(rows, 1, axis=0)
    return time - np.maximum.accumulate(time * changed)


def longest_repeats(runs: Runs) -> list[int]:
    """For each sensor, the most repeats in the latest rows of normal operation."""
    normal = np.arange(len(runs.values))
    if runs.labels is not None:
        normal = normal[runs.labels == NORMAL]
    latest = pd.DataFrame(runs.values[normal[-_SAMPLE_CELLS // len(runs.sensors) :]])
    # A blank is no sign of movement: a tag that training rarely saw must not look frozen later.
    return repeats(latest.ffill().fillna(0).to_numpy()).max(axis=0).tolist()
