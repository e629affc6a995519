"""The class-sensor prior: the Pearson matrix R, and A(r), which keeps its large entries."""

import numpy as np
from scipy import sparse

from tefd_tf.data.runs import NORMAL, UNLABELLED

_CHUNK_CELLS = 2**21
_EDGE = (0.75, 1.25)  # a feature passes gradually from inside normal's range to outside


def class_sensor_correlation(
    values: np.ndarray, labels: np.ndarray, classes: int, balanced: bool = False
) -> np.ndarray:
    """R, `[classes, sensors]`: each sensor's correlation with "this fault, rather than normal".

    A fault's rows are set against all normal rows, so its own runs need hold none. `balanced`
    gives the two sides equal weight; otherwise a rare fault correlates with nothing. R is 0
    where it is undefined: for normal itself, an absent class and a constant sensor.
    """
    counts, means, variances = _class_moments(values, labels, classes)
    both_present = (counts > 0) & (counts[NORMAL] > 0)
    share = 0.5 if balanced else counts / np.maximum(counts + counts[NORMAL], 1)
    shift = (means - means[NORMAL]) * np.sqrt(share * (1 - share))
    spread = np.sqrt(share * variances + (1 - share) * variances[NORMAL] + shift**2)
    return np.divide(shift, spread, out=np.zeros_like(shift), where=both_present & (spread > 0))


def attention_matrix(correlation: np.ndarray, threshold: float) -> np.ndarray:
    """A(r), `[classes, sensors]`: 1 where |R| is at least r, else 0."""
    return (np.abs(correlation) >= threshold).astype(np.float32)


def tail_correlation(tails: np.ndarray, labels: np.ndarray, classes: int) -> np.ndarray:
    """`[classes, features]`, not negative: R of a feature's being outside normal's range.

    A shift either way counts, and so does a swing, which moves no mean. `tails` is 1 and -1 at the
    ends of that range.
    """
    outside = np.clip(np.abs(tails), *_EDGE)
    return np.maximum(class_sensor_correlation(outside, labels, classes, balanced=True), 0)


def relative_attention_matrix(correlation: np.ndarray, threshold: float) -> np.ndarray:
    """A(r) with r as a share of each fault's largest R, so that no fault's row is empty.

    With one r for all, a large fault would mark every sensor, which says as little as none.
    """
    matrix = correlation >= threshold * correlation.max(axis=1, keepdims=True)
    matrix[NORMAL] = False
    return matrix.astype(np.float32)


def _class_moments(
    values: np.ndarray, labels: np.ndarray, classes: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Counts `[classes, 1]`; means, less a common origin, and variances `[classes, sensors]`."""
    known = np.flatnonzero(labels != UNLABELLED)
    sums, squares = np.zeros((2, classes, values.shape[1]))
    chunk = max(_CHUNK_CELLS // values.shape[1], 1)
    for start in range(0, len(known), chunk):
        rows = known[start : start + chunk]
        # Measured from one of the rows, a constant sensor is exactly 0 and a large one keeps
        # its digits.
        centred = values[rows].astype(np.float64) - values[known[0]]
        entries = np.ones(len(rows)), (labels[rows], np.arange(len(rows)))
        members = sparse.csr_array(entries, shape=(classes, len(rows)))
        sums += members @ centred
        squares += members @ centred**2
    counts = np.bincount(labels[known], minlength=classes)[:, None]
    means = sums / np.maximum(counts, 1)
    return counts, means, np.maximum(squares / np.maximum(counts, 1) - means**2, 0)
