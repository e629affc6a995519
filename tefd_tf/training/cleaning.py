"""Removes what training must not learn from: stops, glitches and informative blanks."""

from dataclasses import replace

import numpy as np

from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges
from tefd_tf.layers.valid_range import MARKERS

_SPIKE_STEPS = 8.0  # times a large step
_INFORMATIVE_SHARE = 0.25  # more of a tag's readings missing in a class than in normal operation
_OFTEN_BLANK = 0.1  # of normal rows; the heads then learn by themselves that a blank is no fault
_SETTLING_ROWS = 128  # after a restart; the longest span that the network pools over
_MOST_ROWS = 20_000  # to estimate a tag from the others
_LARGE_STEP = 0.99  # the quantile of a tag's steps that spikes are measured against
_COLLINEAR = 1e-2  # of the largest singular value; weaker directions would only add noise


def restart_rows(runs: Runs) -> int:
    """How long after a stop the plant is given to settle: less if it runs only briefly."""
    if runs.stopped is None:
        return _SETTLING_ROWS
    edges = np.union1d(runs.bounds, np.flatnonzero(np.diff(runs.stopped)) + 1)
    spells = np.diff(edges)[~runs.stopped[edges[:-1]]]
    return int(min(_SETTLING_ROWS, np.median(spells) // 2)) if len(spells) else _SETTLING_ROWS


def running(runs: Runs) -> Runs:
    """Without labels where the plant is off, and while it settles after each restart."""
    if runs.stopped is None or runs.labels is None:
        return runs
    restarts = np.flatnonzero(runs.stopped[:-1] & ~runs.stopped[1:] & (runs.ages()[1:] > 0)) + 1
    ends = runs.bounds[np.searchsorted(runs.bounds, restarts, side="right")]
    left_out = runs.stopped.copy()
    after = ranges(restarts, np.minimum(restarts + restart_rows(runs), ends))
    left_out[after[runs.labels[after] == NORMAL]] = True
    return replace(runs, labels=np.where(left_out, UNLABELLED, runs.labels))


def without_glitches(runs: Runs) -> tuple[Runs, dict[str, int]]:
    """Blanks loggers' markers and lone spikes. Also returns how many, for each tag that had any."""
    glitches = np.column_stack([_glitches(readings) for readings in runs.values.T])
    if not glitches.any():
        return runs, {}
    counts = zip(runs.sensors, glitches.sum(axis=0).tolist(), strict=True)
    cleaned = replace(runs, values=np.where(glitches, np.nan, runs.values))
    return cleaned, {sensor: count for sensor, count in counts if count}


def _glitches(column: np.ndarray) -> np.ndarray:
    found = np.zeros(len(column), bool)
    rows = np.flatnonzero(np.isfinite(column))
    readings = column[rows]
    marker = np.isin(readings, np.array(MARKERS, np.float32))
    if marker.all():
        return found
    low, high = readings[~marker].min().astype(float), readings[~marker].max().astype(float)
    marker &= np.abs(readings - (low + high) / 2) > high - low
    found[rows[marker]] = True
    rows, steps = rows[~marker], np.diff(readings[~marker].astype(float))
    if len(steps) > 1 and (large := _SPIKE_STEPS * np.quantile(np.abs(steps), _LARGE_STEP)):
        there, back = steps[:-1], steps[1:]
        found[rows[1:-1]] = (np.minimum(abs(there), abs(back)) > large) & (there * back < 0)
    return found


def without_informative_blanks(runs: Runs) -> Runs:
    """Where a tag is missing mainly during one fault, fills it in as it would read when normal.

    Otherwise the blank itself would become that fault's signature.
    """
    assert runs.labels is not None
    missing, normal = np.isnan(runs.values), np.flatnonzero(runs.labels == NORMAL)
    usual, values = missing[normal].mean(axis=0), runs.values
    informative = np.where(usual < _OFTEN_BLANK, usual + _INFORMATIVE_SHARE, 1)
    for label in range(1, len(runs.classes)):
        rows = np.flatnonzero(runs.labels == label)
        for tag in np.flatnonzero(missing[rows].mean(axis=0) > informative).tolist():
            values = values.copy() if values is runs.values else values
            blank, donors = rows[missing[rows, tag]], normal[~missing[normal, tag]][:_MOST_ROWS]
            values[blank, tag] = _as_when_normal(runs.values[blank], runs.values[donors], tag)
    return replace(runs, values=values)


def _as_when_normal(rows: np.ndarray, donors: np.ndarray, tag: int) -> np.ndarray:
    """The tag's regression on the others in `donors`, plus the residuals that it had there."""
    others = np.isfinite(rows).all(axis=0) & np.isfinite(donors).all(axis=0)
    center, spread = donors[:, others].mean(axis=0), donors[:, others].std(axis=0) + 1e-30
    known, wanted = ((each[:, others] - center) / spread for each in (donors, rows))
    target = donors[:, tag].astype(float)
    slopes = np.linalg.lstsq(known, target - target.mean(), rcond=_COLLINEAR)[0]
    filled = wanted @ slopes + np.resize(target - known @ slopes, len(rows))
    return np.clip(filled, target.min(), target.max())
