"""Which features each fault pushes into the tails of normal: a class-sensor prior on tails."""

import numpy as np
from scipy.special import ndtri

from tefd_tf.data.runs import NORMAL
from tefd_tf.data.thinning import at_most

PER_FAULT = 10  # features; with more, a head learns the operating points of its few events
_MOST_ROWS = 4_000  # per class and fold; plenty for a mean or a quantile
_TAIL = 0.005  # of normal rows on each side
_DEVIATIONS = 4.5  # robust ones; a normal distribution has that tail at 2.6
_LEAST_TAIL = 0.05  # of a feature's ripple
_EDGE_START, _EDGE_WIDTH = 0.75, 0.5  # a row counts as outside gradually, around a size of 1
_TIE_BREAK = 0.01  # among features that are always outside, the furthest win


def fit_tails(
    normal: np.ndarray, ripple: np.ndarray, contamination: float
) -> tuple[np.ndarray, np.ndarray]:
    """The `center` and `gains` of `in_tails`, from features of `normal` rows.

    Normal's usual range is its central 99%, or less where outliers would stretch that;
    `contamination` is the share of them to allow for. The range is never less than a small part of
    `ripple`, the feature's noise from row to row.
    """
    shares = [_TAIL, contamination, 0.5, 1 - contamination, 1 - _TAIL]
    lowest, low, center, high, highest = np.quantile(
        at_most(2 * _MOST_ROWS, normal), shares, axis=0
    )
    deviation = (high - low) / (2 * ndtri(1 - contamination))
    tails = np.minimum([highest - center, center - lowest], _DEVIATIONS * deviation)
    return center, 1 / (tails + _LEAST_TAIL * ripple)


def most_affected_features(
    tails: np.ndarray, labels: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """`[features, members]` bool: for each fault, those that leave normal's range most often.

    Args:
        tails: `[samples, features]`, from `in_tails`.
        labels: `[samples]`.
        allowed: `[samples, members]` bool, what each member may learn from.
    """
    often = {}
    for label in np.unique(labels):
        rows = at_most(_MOST_ROWS, np.flatnonzero(labels == label))
        size, members = np.abs(tails[rows]), allowed[rows].astype(np.float32)
        outside = np.clip(size - _EDGE_START, 0, _EDGE_WIDTH) + _TIE_BREAK * np.log1p(size)
        often[label] = outside.T @ members / np.maximum(members.sum(axis=0), 1)
    usual, chosen = often.pop(NORMAL), np.zeros((tails.shape[1], allowed.shape[1]), bool)
    for each in often.values():
        np.put_along_axis(chosen, np.argsort(usual - each, axis=0)[:PER_FAULT], True, axis=0)
    return chosen
