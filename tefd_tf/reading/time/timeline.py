"""Puts rows in time order within their runs, and finds the period and the gaps."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.data.runs import ranges
from tefd_tf.data.schema import GAP_PERIODS, Schema

STRETCH = 25  # so many steps at another period are a change of period
_BLOCK = 2 * STRETCH
_PERIOD_TOLERANCE = 1.1
_SELDOM = 0.02  # a share of the steps that mishaps explain; more is how the logger works
_JITTER = 0.4  # of a period; steps that are off by more cannot be counted in periods
_FEWEST_SPELLS = 5  # fewer silences of a length are outages, however much of the time they take
_LONGEST_SPELL = 4 * 3600  # seconds; beyond it lie nights and weekends, when the logger is off
_OFTEN_SHARED = 0.2  # if this share of the stamps hold several rows, they are coarser than the rows
_USUAL_COUNTS = [0.1, 0.9]  # the quantiles of rows per stamp between which their mean is taken
_SLOW_STEP, _GAP_STEPS = 0.9, 3  # a gap is at least so many times this quantile of the steps
# The shares of steps at another period that change the period of all the data, and of a block.
_MOSTLY_OFF, _WHOLLY_OFF = 0.75, 0.95
_SAME_STEP = 1e-5  # seconds; no more than rounding in the stamps
_EXACT, _ROUGH = 0.9, 0.25  # the shares of steps at the median that earn it 6 digits, and 3
_MINUTE = 60  # seconds
_ONE_WAY = 4  # a file runs in one direction of time if so many times more of its steps go that way


@dataclass(frozen=True, eq=False)
class Timeline:
    """For each row of the result: the input row behind it, whether it starts a run, and when.

    `fillers` stand in for lost rows, and repeat the input row before them. They are among the
    `blank` rows, whose readings do not count. `copies` pairs doubled input rows with the first.
    """

    rows: np.ndarray
    starts: np.ndarray
    seconds: np.ndarray | None
    fillers: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    blank: np.ndarray = field(default_factory=lambda: np.zeros(0, int))
    copies: np.ndarray = field(default_factory=lambda: np.zeros((2, 0), int))

    @cached_property
    def steps(self) -> Steps:
        if self.seconds is None:
            return Steps(*np.zeros((3, 0), int))
        moves = self.starts | _changes(self.seconds)
        at = np.arange(len(moves), dtype=np.int32)[moves]
        inside = ~self.starts[moves]
        at, shared = at[inside], np.diff(at, prepend=at[:1])[inside]
        return Steps(at, np.diff(self.seconds)[(moves & ~self.starts)[1:]], shared)

    def cut_at(self, rows: np.ndarray) -> Timeline:
        starts = self.starts.copy()
        starts[rows] = True
        return replace(self, starts=starts)

    def take(self, at: np.ndarray | slice) -> Timeline:
        seconds = None if self.seconds is None else self.seconds[at]
        return replace(self, rows=self.rows[at], starts=self.starts[at], seconds=seconds)

    def without_copies(self, hashes: Callable[[], np.ndarray]) -> Timeline:
        """Without rows that repeat the time and the readings of the row before."""
        if self.seconds is None or not (copy := ~(self.starts | _changes(self.seconds))).any():
            return self
        copy &= ~_changes(hashes()[self.rows])
        first = np.maximum.accumulate(np.arange(len(copy)) * ~copy)
        copies = np.array([self.rows[copy], self.rows[first[copy]]])
        return replace(self.take(~copy), copies=copies)

    def with_fillers(self, schema: Schema) -> Timeline:
        steps = self.steps
        lost = lost_rows(steps.length, steps.shared, schema)
        if not lost.any() or self.seconds is None:
            return self
        after = np.repeat(steps.at - 1, lost)
        source = np.insert(np.arange(len(self.rows)), after + 1, after)
        line, fillers = self.take(source), after + 1 + np.arange(len(after))
        line.starts[fillers] = False
        assert line.seconds is not None
        line.seconds[fillers] += (fillers - np.searchsorted(source, after)) * schema.period
        blank = np.r_[np.searchsorted(source, self.blank), fillers]
        return replace(line, fillers=fillers, blank=blank)

    def places(self, count: int) -> np.ndarray:
        """For each of `count` input rows, the row that has its result; -1 if it was left out."""
        places = np.full(count, -1, np.int32)
        real = np.delete(np.arange(len(self.rows), dtype=np.int32), self.fillers)
        places[self.rows[real]] = real
        places[self.copies[0]] = places[self.copies[1]]
        return places

    def by_start(self, unit: np.ndarray) -> Timeline:
        """With each unit's runs in time order. `unit` has a code per input row."""
        assert self.seconds is not None
        bounds = np.r_[np.flatnonzero(self.starts), len(self.rows)]
        units = unit[self.rows[bounds[:-1]]]
        order = np.empty(len(units), int)
        order[np.argsort(units, kind="stable")] = np.lexsort((self.seconds[bounds[:-1]], units))
        return self.take(ranges(bounds[order], bounds[order + 1]))


@dataclass(frozen=True, eq=False)
class Steps:
    """Each move to a later stamp: at which row, how far, and how many rows shared the last one."""

    at: np.ndarray
    length: np.ndarray
    shared: np.ndarray

    @cached_property
    def are_coarse(self) -> bool:
        """Whether rows share stamps as a rule, or may do for all that they show."""
        return bool(np.sum(self.shared > 1) >= _SELDOM * len(self.shared))

    @cached_property
    def period(self) -> float | None:
        if not len(self.at):
            return None
        rows_per_stamp = 1.0
        if np.mean(self.shared > 1) > _OFTEN_SHARED:
            low, high = np.quantile(self.shared, _USUAL_COUNTS, method="higher")
            rows_per_stamp = self.shared[(self.shared >= low) & (self.shared <= high)].mean()
        return rounded(usual_step(self.length) / rows_per_stamp)

    def usual_gap(self, period: float) -> float:
        """A step that even uneven logging seldom takes."""
        each = self.length / self.shared
        slow = np.quantile(each, _SLOW_STEP, method="lower") if len(self.at) else 0
        return max(GAP_PERIODS * period, rounded(_GAP_STEPS * slow))

    def quiet_spell(self) -> float:
        """The longest silence that is ordinary: it recurs, and takes a fair share of the time."""
        longest_first = np.sort(self.length[self.length <= _LONGEST_SPELL])[::-1]
        rare = np.searchsorted(np.cumsum(longest_first), _SELDOM * longest_first.sum())
        return float(longest_first[max(rare, _FEWEST_SPELLS - 1) :].max(initial=0))

    def other_period(self, period: float, starts: np.ndarray) -> float | None:
        """The period of the data, or of a stretch of it, that is clearly not `period`."""
        each = self.length / self.shared
        for off in off_period(each, period):
            if len(off) > 1 and off.mean() > _MOSTLY_OFF:
                return rounded(np.median(each))
            if off.sum() >= STRETCH:
                block = np.cumsum(starts)[self.at] + np.arange(len(off)) // _BLOCK
                size, hits = np.bincount(block), np.bincount(block, off)
                if (wrong := (size >= STRETCH) & (hits >= _WHOLLY_OFF * size)).any():
                    return rounded(np.median(each[block == wrong.argmax()]))
        return None

    def stretch_of_gaps(self, max_gap: float | None) -> float | None:
        """The step of a stretch in which every step is a gap, if there is one."""
        gaps = np.flatnonzero(self.length > (max_gap or np.inf))
        ends = gaps[STRETCH - 1 :][gaps[STRETCH - 1 :] - gaps[: 1 - STRETCH] == STRETCH - 1]
        return rounded(self.length[ends[0]]) if len(ends) else None

    def count_periods(self, period: float, max_gap: float) -> bool:
        """Whether a step of several periods means that rows were lost."""
        periods = self.length[self.length <= max_gap] / period
        jitter = np.abs(periods - np.maximum(np.rint(periods), 1)) > _JITTER
        # Stamps in whole seconds skip one now and then if rows come a little over a second apart.
        skips = (np.rint(periods) > 1) & (period <= 1)
        return bool(np.sum(jitter | skips) <= _SELDOM * len(periods))


def off_period(steps: np.ndarray, period: float) -> list[np.ndarray]:
    """Which steps are clearly shorter than the period, and which clearly longer."""
    return [steps < period / _PERIOD_TOLERANCE, steps > period * _PERIOD_TOLERANCE]


def lost_rows(step: Any, shared: Any, schema: Schema) -> Any:
    """How many rows a step skips, if it is no gap."""
    skipped = np.maximum(np.rint(step / (schema.period or np.inf)) - 1, 0)
    counts = (shared == 1) & np.logical_not(is_gap(step, shared, schema.max_gap or 0))
    return (skipped * (counts & (schema.stamps == "exact"))).astype(int)


def usual_step(steps: np.ndarray) -> float:
    """The median, rounded the more, the more the stamps jitter."""
    usual = np.quantile(steps, 0.5, method="lower")
    exact = np.mean(np.abs(steps - usual) < _SAME_STEP)
    return rounded(usual, 6 if exact > _EXACT else 3 if exact > _ROUGH else 2)


def rounded(seconds: Any, digits: int = 6) -> float:
    """Without the noise that subtracting large floats leaves."""
    return float(f"{round(float(seconds), 6):.{digits}g}")


def is_gap(step: Any, shared: Any, max_gap: float) -> Any:
    """Rows that share a stamp fill the time to the next one: a minute, if seconds were lost."""
    return (step > shared * (max_gap * (1 + 1e-6))) & ((shared == 1) | (step > _MINUTE))


def in_file_order(run: np.ndarray, file: np.ndarray) -> Timeline:
    """For data without times."""
    rows = np.argsort(run, kind="stable")
    starts = _changes(run[rows]) | _changes(file[rows])
    resumed = np.diff(rows, prepend=-1) != 1
    # A name that comes back later is a new run, unless the runs take turns row by row.
    return Timeline(rows, starts | resumed if resumed.mean() < 0.5 else starts, None)


def in_time_order(
    run: np.ndarray, seconds: np.ndarray, hashes: Callable[[], np.ndarray] | None
) -> Timeline:
    """Rows without a time are left out, and rows that share one stay in file order.

    In a wide table, whose rows have `hashes`, a clock that goes back over times already seen
    starts a new run, unless a few rows were sent again. Sorting would interleave the stretches.
    """
    rows = np.arange(len(seconds), dtype=np.int32)[~np.isnan(seconds)]
    if (np.diff(run) < 0).any():
        rows = rows[np.argsort(run[rows], kind="stable")]
    starts, times = _changes(run[rows]), seconds[rows]
    back = np.r_[False, times[1:] < times[:-1]] & ~starts
    if not back.any():
        return Timeline(rows, starts, times)
    forward = np.r_[False, times[1:] > times[:-1]] & ~starts
    if back.sum() > _ONE_WAY * forward.sum():  # newest first
        rows = rows[np.lexsort((-rows, np.cumsum(starts)))]
    elif hashes and forward.sum() > _ONE_WAY * back.sum():
        step = np.median(np.diff(times)[forward[1:]])
        repeated = _repeated(times, starts, step / 2)
        restarts = back & repeated & np.roll(repeated, -1)
        for at in np.flatnonzero(restarts & (np.roll(times, 1) - times <= GAP_PERIODS * step)):
            before = slice(max(at - GAP_PERIODS - 1, 0), at)
            alike = hashes()[rows[before]] == hashes()[rows[at]]
            restarts[at] = not (alike & (times[before] == times[at])).any()
        starts = starts | restarts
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
