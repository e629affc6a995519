"""The sliding window W(d, step), as row numbers: a window is known by the row that it ends on."""

import numpy as np

from tefd_tf.data.runs import ranges
from tefd_tf.errors import InputError


def window_ends(bounds: np.ndarray, width: int, step: int = 1) -> np.ndarray:
    """The last row of each whole window. A run of T rows has (T - width) // step + 1 of them."""
    require_fit(bounds, width)
    counts = np.maximum((np.diff(bounds) - width) // step + 1, 0)
    within_run = ranges(np.zeros_like(counts), counts)
    return np.repeat(bounds[:-1], counts) + within_run * step + width - 1


def window_spans(bounds: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """`[..., 2]`: each window's last row, then the first row of its run, which it may not pass."""
    firsts = bounds[np.searchsorted(bounds, ends, side="right") - 1]
    return np.stack([ends, firsts], axis=-1).astype(np.int32)


def require_fit(bounds: np.ndarray, width: int) -> None:
    longest = np.diff(bounds).max()
    if width > longest:
        raise InputError(
            f"The window of {width} rows is longer than every run: the longest has {longest}. "
            "Choose a shorter window."
        )
