"""How long the plant takes to recover after each event, for rows that are then left out."""

import numpy as np

from tefd_tf.data.runs import NORMAL, ranges
from tefd_tf.layers.tail_features import in_tails
from tefd_tf.statistics.tails import fit_tails
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared

# Rows. A shorter recovery is the lag of the pooling itself, and teaches the heads how a fault ends.
_SWINGING = 64
_LONGEST = 2  # times a fault's median recovery; what outlasts that is a mode of the plant
_STEP = 16  # rows that are judged together
_UNUSUAL = 0.2  # of the rows far from any event, among which the end of a long swing may be
_OFTEN = 2 * _UNUSUAL  # the share of unusual rows that a recovery has, on the whole


def recoveries(
    prepared: Prepared, samples: Samples, trusted: np.ndarray, after: np.ndarray, faulty: np.ndarray
) -> np.ndarray:
    """The rows to leave out.

    Args:
        prepared, samples: the runs, and their pooled features.
        trusted: `[rows]` bool, false just after a fault.
        after: the normal stretches that follow a fault, by their place in `Runs.events`.
        faulty: for each of them, the rows for which it still looked like some fault.
    """
    starts, stops, labels = prepared.runs.events()
    unusual, left_out = _unusual(prepared, samples, trusted), np.zeros(len(after), int)
    event = np.searchsorted(starts, samples.rows, side="right") - 1
    for fault in np.unique(labels[after - 1]):
        own = labels[after - 1] == fault
        # A swing need not look like any fault, but it follows most events of one.
        following = np.isin(event, after[own])
        steps = (samples.rows - starts[event])[following] // _STEP
        shares = np.bincount(steps, unusual[following]) / np.maximum(np.bincount(steps), 1)
        swing = _STEP * np.argmax(np.r_[0, np.cumsum(shares - _OFTEN)])
        # What takes up most of the time between events is how the plant runs.
        lengths = np.minimum(np.maximum(faulty[own], swing), (stops - starts)[after[own]] // 2)
        if lengths.mean() >= _SWINGING:
            left_out[own] = np.minimum(lengths, _LONGEST * np.median(lengths))
    return ranges(starts[after], starts[after] + left_out)


def _unusual(prepared: Prepared, samples: Samples, trusted: np.ndarray) -> np.ndarray:
    """`[samples]` bool, by the means over 8 rows, which hardly lag."""
    means = samples.features["shifts" if prepared.memory else "means"][:, 1]
    normal = (samples.labels == NORMAL) & trusted[samples.rows]
    center, gains = fit_tails(means[normal], prepared.responses.ripple, _UNUSUAL)
    sizes = np.abs(in_tails(means, center, gains, np)).max(axis=1)
    return sizes > np.quantile(sizes[normal], 1 - _UNUSUAL)
