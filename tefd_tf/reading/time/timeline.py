"""Puts rows in time order within their runs, and finds the period and the gaps."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.data.schema import GAP_PERIODS

PERIOD_TOLERANCE = 1.1
_BLOCK = 50  # steps over which a change of period is looked for


@dataclass(frozen=True, eq=False)
class Timeline:
    """For each row of the result: the input row behind it, whether it starts a run, and when."""

    rows: np.ndarray
    starts: np.ndarray
    seconds: np.ndarray | None

    @cached_property
    def steps(self) -> "Steps":
        if self.seconds is None:
            return Steps(*np.zeros((3, 0), int))
        moves = self.starts | _changes(self.seconds)
        at = np.arange(len(moves), dtype=np.int32)[moves]
        inside = ~self.starts[moves]
        at, shared = at[inside], np.diff(at, prepend=at[:1])[inside]
        return Steps(at, np.diff(self.seconds)[(moves & ~self.starts)[1:]], shared)

    def cut_at(self, rows: np.ndarray) -> "Timeline":
        starts = self.starts.copy()
        starts[rows] = True
        return replace(self, starts=starts)


@dataclass(frozen=True, eq=False)
class Steps:
    """Each move to a later stamp: at which row, how far, and how many rows shared the last one."""

    at: np.ndarray
    length: np.ndarray
    shared: np.ndarray

    def period(self) -> float | None:
        if not len(self.at):
            return None
        rows_per_stamp = 1.0
        if np.mean(self.shared > 1) > 0.2:  # the stamps are coarser than the rows
            low, high = np.quantile(self.shared, [0.1, 0.9], method="higher")
            rows_per_stamp = self.shared[(self.shared >= low) & (self.shared <= high)].mean()
        return rounded(usual_step(self.length) / rows_per_stamp)

    def usual_gap(self, period: float) -> float:
        """A step that even uneven logging seldom takes."""
        slow = np.quantile(self.length / self.shared, 0.9, method="lower") if len(self.at) else 0
        return max(GAP_PERIODS * period, rounded(3 * slow))

    def other_period(self, period: float, starts: np.ndarray) -> float | None:
        """The period of the data, or of a stretch of it, that is clearly not `period`."""
        each = self.length / self.shared
        for off in (each < period / PERIOD_TOLERANCE, each > period * PERIOD_TOLERANCE):
            if len(off) > 1 and off.mean() > 0.75:
                return rounded(np.median(each))
            if off.sum() >= _BLOCK // 2:
                block = np.cumsum(starts)[self.at] + np.arange(len(off)) // _BLOCK
                size, hits = np.bincount(block), np.bincount(block, off)
                if (wrong := (size >= _BLOCK // 2) & (hits >= 0.95 * size)).any():
                    return rounded(np.median(each[block == wrong.argmax()]))
        return None


def usual_step(steps: np.ndarray) -> float:
    """The median, rounded the more, the more the stamps jitter."""
    usual = np.quantile(steps, 0.5, method="lower")
    exact = np.mean(np.abs(steps - usual) < 1e-5)
    return rounded(usual, 6 if exact > 0.9 else 3 if exact > 0.25 else 2)


def rounded(seconds: Any, digits: int = 6) -> float:
    """Without the noise that subtracting large floats leaves."""
    return float(f"{round(float(seconds), 6):.{digits}g}")


def is_gap(step: Any, shared: Any, max_gap: float) -> Any:
    """Rows that share a stamp fill the time to the next one: a minute, if seconds were lost."""
    return (step > shared * (max_gap * (1 + 1e-6))) & ((shared == 1) | (step > 60))


def in_file_order(run: np.ndarray, file: np.ndarray) -> Timeline:
    """For data without times."""
    rows = np.argsort(run, kind="stable")
    starts = _changes(run[rows]) | _changes(file[rows])
    resumed = np.diff(rows, prepend=-1) != 1
    # A name that comes back later is a new run, unless the runs take turns row by row.
    return Timeline(rows, starts | resumed if resumed.mean() < 0.5 else starts, None)


def in_time_order(run: np.ndarray, seconds: np.ndarray, restarts: bool) -> Timeline:
    """Rows without a time are left out, and rows that share one stay in file order.

    With `restarts`, a clock that goes back over times already seen starts a new run. Sorting
    would interleave the two stretches.
    """
    rows = np.arange(len(seconds), dtype=np.int32)[~np.isnan(seconds)]
    if (np.diff(run) < 0).any():
        rows = rows[np.argsort(run[rows], kind="stable")]
    starts, times = _changes(run[rows]), seconds[rows]
    back = np.r_[False, times[1:] < times[:-1]] & ~starts
    if not back.any():
        return Timeline(rows, starts, times)
    forward = np.r_[False, times[1:] > times[:-1]] & ~starts
    if back.sum() > 4 * forward.sum():  # newest first
        rows = rows[np.lexsort((-rows, np.cumsum(starts)))]
    elif restarts and forward.sum() > 4 * back.sum():
        step = np.median(np.diff(times)[forward[1:]])
        repeated = _repeated(times, starts, step / 2)
        starts = starts | (back & repeated & np.roll(repeated, -1))
    rows = rows[np.lexsort((seconds[rows], np.cumsum(starts)))]
    return Timeline(rows, starts, seconds[rows])


def _repeated(times: np.ndarray, starts: np.ndarray, within: float) -> np.ndarray:
    """Whether another row of the run has about the same time."""
    order = np.lexsort((times, np.cumsum(starts)))
    near = np.r_[False, np.diff(times[order]) < within] & ~starts
    repeated = np.empty_like(near)
    repeated[order] = near | np.roll(near, -1)
    return repeated


def _changes(codes: np.ndarray) -> np.ndarray:
    return np.r_[True, codes[1:] != codes[:-1]]
