"""Which features each fault pushes into the tails of normal: a class-sensor prior on tails."""

import numpy as np
from scipy.special import ndtri

from tefd_tf.data.runs import NORMAL
from tefd_tf.data.thinning import at_most

PER_FAULT = 10  # features; with more, a head learns the operating points of its few events
_MOST_ROWS = 4_000  # per class and fold; plenty for a mean or a quantile
_TAIL = 0.005  # of normal rows on each side
_DEVIATIONS = 4.5  # robust ones; a normal distribution has that tail at 2.6
_LEAST_TAIL = 0.05


def fit_tails(normal: np.ndarray, ripple: np.ndarray, wild: float) -> tuple[np.ndarray, np.ndarray]:
    """The `center` and `gains` of `in_tails`, from features of `normal` rows.

    Normal's usual range is its central 99%, or less where the share `wild` of them would stretch
    that. It is never less than a small part of `ripple`, the feature's noise from row to row.
    """
    shares = [_TAIL, wild, 0.5, 1 - wild, 1 - _TAIL]
    lowest, low, center, high, highest = np.quantile(
        at_most(2 * _MOST_ROWS, normal), shares, axis=0
    )
    deviation = (high - low) / (2 * ndtri(1 - wild))
    tails = np.minimum([highest - center, center - lowest], _DEVIATIONS * deviation)
    return center, 1 / (tails + _LEAST_TAIL * ripple)


def telling_features(tails: np.ndarray, labels: np.ndarray, allowed: np.ndarray) -> np.ndarray:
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
        # A soft count of the rows beyond 1; among features that always are, the furthest win.
        outside = np.clip(size - 0.75, 0, 0.5) + 0.01 * np.log1p(size)
        often[label] = outside.T @ members / np.maximum(members.sum(axis=0), 1)
    usual, chosen = often.pop(NORMAL), np.zeros((tails.shape[1], allowed.shape[1]), bool)
    for each in often.values():
        np.put_along_axis(chosen, np.argsort(usual - each, axis=0)[:PER_FAULT], True, axis=0)
    return chosen
