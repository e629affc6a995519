"""Puts readings on a regular grid. A step shows the last reading at or before its time."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from tefd_tf.data.runs import ranges
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_GRID_CELLS, fits_in_memory
from tefd_tf.reading.columns.cells import Cells
from tefd_tf.reading.time.timeline import Timeline, usual_step

_CELL_BYTES = 8  # a float32, and a copy while tags become sensors
_STEP_BYTES = 64  # a step's time, keys and indices
_INSTANT = 1e-3  # of a step: no more than rounding in the stamps, or the time that a scan takes
_JUDGED_ROWS = 5_000
# How many rows' time the fastest tag must let pass, if rows share stamps and if they do not.
_SHARED_SCAN, _SPREAD_SCAN = 1.5, 20
_NEAR, _MOSTLY = 0.25, 0.6  # periodic logging keeps this near its step, in this share of steps
_FEWEST_STEPS = 3  # fewer are regular by chance
_LONG_STEP = 0.75  # this quantile of a tag's steps lies between scans, and not within one


def step_of(elapsed: Any, period: float) -> Any:
    """The first step that shows a reading taken this long after its run began."""
    return np.ceil(elapsed / period - _INSTANT)


def scan_step(cells: Cells, line: Timeline) -> float | None:
    """The time between scans, if a wide table spreads each over rows an instant apart, or less."""
    if cells.tag is not None or line.seconds is None or not (period := line.steps.period):
        return None
    usual = []
    for steps in _steps_by_tag(cells, line.take(slice(_JUDGED_ROWS))):
        if len(steps) > 1 and not line.steps.are_coarse:
            steps = steps[steps >= _INSTANT * np.quantile(steps, _LONG_STEP, method="lower")]
        usual += [usual_step(steps)] if len(steps) > 1 else []
    apart = _SHARED_SCAN if line.steps.are_coarse else _SPREAD_SCAN
    return min(usual) if usual and min(usual) >= apart * period else None


def logging_step(cells: Cells, line: Timeline) -> tuple[float | None, bool]:
    """The usual time between two readings of a tag, and whether tags are logged on change."""
    if scan := scan_step(cells, line):
        return scan, False
    if cells.tag is None or line.seconds is None:
        by_tag = [line.steps.length / line.steps.shared]
    else:
        by_tag = [own[own > 0] for own in _steps_by_tag(cells, line)]
    if not len(steps := np.concatenate(by_tag)):
        return None, True
    # A few fast tags make most of the steps, so each tag has a vote as well.
    fewest = min(_FEWEST_STEPS, max(map(len, by_tag)))
    periodic = [len(own) >= fewest and _are_regular(own) for own in by_tag]
    return usual_step(steps), not _are_regular(steps) or 2 * sum(periodic) < len(periodic)


def _steps_by_tag(cells: Cells, line: Timeline) -> Iterator[np.ndarray]:
    """For each tag, the times between its readings within a run."""
    assert line.seconds is not None
    run = np.cumsum(line.starts)
    for at, _ in cells.by_tag(line.rows):
        yield np.diff(line.seconds[at])[np.diff(run[at]) == 0]


def _are_regular(steps: np.ndarray) -> bool:
    usual = usual_step(steps)
    return bool(np.mean(np.abs(steps - usual) < _NEAR * usual) >= _MOSTLY)


def on_grid(cells: Cells, line: Timeline, period: float) -> tuple[np.ndarray, Timeline, int]:
    """Values `[steps, tags]`, their timeline, and how many readings a later one replaced."""
    assert line.seconds is not None
    first = np.flatnonzero(line.starts)
    run = np.cumsum(line.starts) - 1
    origin = line.seconds[first]
    step = step_of(line.seconds - origin[run], period)
    lengths = step[np.r_[first[1:], len(step)] - 1] + 1
    size = lengths.sum() * len(cells.tags)
    needed = _CELL_BYTES * size + _STEP_BYTES * lengths.sum()
    if (too_many := size > MAX_GRID_CELLS) or not fits_in_memory(needed):
        limit = f"the limit of {MAX_GRID_CELLS:,} cells" if too_many else "memory holds"
        raise InputError(
            f"A grid of {period:g} s would have {lengths.sum():,.0f} steps of {len(cells.tags)} "
            f"tags, which is more than {limit}. Choose a longer --period or a shorter --max-gap."
        )
    lengths = lengths.astype(np.int64)
    offsets = np.cumsum(lengths) - lengths
    step = step.astype(np.int64) + offsets[run]

    values = np.full((lengths.sum(), len(cells.tags)), np.nan, np.float32)
    replaced = 0
    for column, (at, readings) in enumerate(cells.by_tag(line.rows)):
        last = np.diff(step[at], append=-1) != 0
        values[step[at][last], column] = readings[last]
        replaced += len(at) - int(last.sum())

    age = ranges(np.zeros_like(lengths), lengths)
    latest = np.searchsorted(step, np.arange(len(values)), side="right") - 1
    seconds = np.repeat(origin, lengths) + age * period
    return values, Timeline(line.rows[latest], age == 0, seconds), replaced
