"""Runs the baseline over the training data, and chooses its memory."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from tefd_tf.data.runs import NORMAL, Runs, ranges
from tefd_tf.inference.baseline import WARM_UP_ROWS, Baseline, BaselineTrack

_MEMORIES = (128, 256, 512, 1024, 2048, 4096)
_SPAN = 32  # the baseline is judged on means over this many rows, as the control limits are
_LONGEST_HOLD = 128  # rows; the furthest ahead that a baseline is asked to predict
# A baseline must leave no more than this share of the variance of one tag's level or relation.
_WORTH_HAVING = 0.5
_STILL_DRIFTING = 6.0  # a tag with no more independent levels than this also calls for a baseline
_ROWS_TO_TRUST_RELATIONS = 2_000  # with fewer, each fold's own fit looks like drift
_NEARLY_AS_GOOD = 0.15  # in mean log variance; a longer memory takes in less of a slow fault
_MOST_ROWS = 60_000  # to choose by
# Drift is reported beyond this times the most that training saw, plus this many deviations.
_FAR_DRIFT = 1.25, 0.25
NEW_UNIT_ROWS = 128  # a new unit's own levels are measured over this many rows
_ALL_NORMAL = 0.99  # a mean of flags that are all set, but for rounding
_LEAST_VARIANCE = 1e-3  # so that a residual which hardly moves does not decide
_MEMORIES_PER_HISTORY = 4  # a memory can be judged only on a history that is so many times longer


def follow(runs: Runs, errors: np.ndarray, normal: np.ndarray, memory: int) -> BaselineTrack:
    """As in use, except that the baseline holds still wherever a row is not `normal`."""
    width = errors.shape[1]
    changes = {0: Baseline.fresh(0, width).estimate}
    baselines: dict[str, Baseline] = {}
    for owner, start, stop in zip(runs.owners, runs.bounds.tolist(), runs.bounds[1:], strict=False):
        if not memory or start >= len(normal):
            break
        baseline = baselines.setdefault(owner, Baseline.fresh(memory, width))
        while start < min(stop, len(normal)):
            rows = slice(start, min(start + baseline.due, int(stop), len(normal)))
            changes[start], start = baseline.estimate, rows.stop
            seen = np.tile(np.isfinite(runs.values[rows]), width // len(runs.sensors))
            baseline.add(errors[rows], seen, normal[rows])
    return BaselineTrack.of(changes)


def choose_memory(
    runs: Runs, errors: np.ndarray, normal: np.ndarray, independent: np.ndarray
) -> int:
    """The memory that best predicts normal levels, as far ahead as a fault would hold it still.

    It is 0 for a plant that does not drift, and whose runs do not differ. `independent` is
    how many independent levels each tag took.
    """
    starts, stops, labels = runs.events()
    lasting = np.median((stops - starts)[labels != NORMAL]) if labels.any() else 0
    ahead = int(np.clip(lasting / 2, _SPAN, _LONGEST_HOLD)) + _SPAN // 2
    normal = normal[: np.searchsorted(np.cumsum(normal), _MOST_ROWS)]
    sensors = len(runs.sensors)
    levels = errors[: len(normal), : 2 * sensors]  # and relations
    first = runs.bounds[:-1] + ahead + WARM_UP_ROWS
    rows = ranges(first, np.maximum(runs.bounds[1:] - _SPAN // 2, first))
    rows = rows[rows < len(normal)]
    rows = rows[uniform_filter1d(normal.astype(float), _SPAN)[rows] > _ALL_NORMAL][:: _SPAN // 4]
    if len(rows) < _SPAN // 2:
        return 0
    means = uniform_filter1d(levels, _SPAN, axis=0)[rows]
    longest = np.bincount(np.unique(runs.owners, return_inverse=True)[1], runs.lengths).max()
    memories = [
        each for each in _MEMORIES if each <= max(longest // _MEMORIES_PER_HISTORY, _MEMORIES[0])
    ]
    # A memory much shorter than the faults would take in much of one that is slow to show.
    memories = [each for each in memories if each >= lasting / 2] or memories[-1:]
    offsets = (follow(runs, levels, normal, each).at(rows - ahead)[:, 0] for each in memories)
    left = np.array([np.mean((means - each) ** 2, axis=0) + _LEAST_VARIANCE for each in offsets])
    shares = left / (np.mean(means**2, axis=0) + _LEAST_VARIANCE)
    of_levels, of_relations = np.split(shares, 2, axis=1)
    if of_levels.min() <= _WORTH_HAVING or independent.min() <= _STILL_DRIFTING:
        shares = of_levels
    elif of_relations.min() <= _WORTH_HAVING and normal.sum() >= _ROWS_TO_TRUST_RELATIONS:
        shares = of_relations
    else:
        return 0
    costs = np.log(np.minimum(shares, 1)).mean(axis=1)
    return memories[np.flatnonzero(costs <= costs.min() + _NEARLY_AS_GOOD)[-1]]


def drift_limits(track: BaselineTrack, memory: int) -> list[float]:
    """Per residual, how far a settled baseline may move before that is reported."""
    offsets, rows = track.estimates.swapaxes(0, 1)
    settled = rows >= np.minimum(rows.max(axis=0), memory) / 2
    return (_FAR_DRIFT[0] * np.abs(offsets * settled).max(axis=0) + _FAR_DRIFT[1]).tolist()
