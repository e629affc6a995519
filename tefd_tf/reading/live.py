"""Reads rows one at a time, to the values and run breaks that `read_with` gives for a file."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_LIVE_UNITS
from tefd_tf.reading.applying import SLOWER, WrongPeriod, adapted
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.columns.layout import Roles
from tefd_tf.reading.columns.names import run_name, tidy
from tefd_tf.reading.columns.stopped import StopCondition
from tefd_tf.reading.row import RowReader
from tefd_tf.reading.time.grid import step_of
from tefd_tf.reading.time.timeline import STRETCH, is_gap, lost_rows, off_period, rounded
from tefd_tf.reading.time.times import Clock

_FIRST_STEPS = 8  # a feed that starts with so many steps at another period is refused
_GAPS_IN_A_ROW = 3  # so many are a slower feed, where tags are logged at a regular rate


@dataclass(frozen=True, eq=False)
class LiveRow:
    """One row of `Runs`.

    Attributes:
        values: float32 `[sensors]`.
        starts_run: whether its owner's history starts afresh here.
        key: the run columns and `time_column`, as given.
        time_column: the one that holds the time.
        owner: its unit's name, or else its run's, as in `Runs.owners`.
        run: the cells of its run columns, the unit's first.
        stopped: whether the plant is off.
        filler: a blank in place of a lost row, with the key of the row before. It is to be
            diagnosed, and not shown.
        seconds: its time; NaN if it has none.
        names_unit: whether `owner` is a unit.
    """

    values: np.ndarray
    starts_run: bool
    key: dict[str, Any]
    time_column: str | None
    owner: str = "1"
    run: tuple[str, ...] = ()
    stopped: bool = False
    filler: bool = False
    seconds: float = math.nan
    names_unit: bool = False


class Arrival(NamedTuple):
    """A row that is read, and not yet placed among its owner's.

    Attributes:
        cells: by the names that a file's columns would get.
        owner, run: as in `LiveRow`.
        seconds: its time; NaN if it has none.
        values: `[tags]`.
        on_grid: whether its readings are to join a step of a grid.
    """

    cells: dict[str, Any]
    owner: str
    run: tuple[str, ...]
    seconds: float
    values: np.ndarray
    on_grid: bool


@dataclass(eq=False)
class Progress:
    """Where one owner's rows have got to. On a grid, `values` is the step that is still open."""

    owner: str
    run: tuple[str, ...]
    holder: Holder
    values: np.ndarray
    logged: np.ndarray  # on a grid, when each tag was last read
    key: dict[str, Any] = field(default_factory=dict)
    last: float = math.nan
    shared: int = 1  # rows at the last time
    gaps: int = 0  # in a row
    steps: deque[float] = field(default_factory=lambda: deque(maxlen=STRETCH))
    origin: float | None = None
    index: int = 0
    clock: Clock | None = None  # so that one owner's way to write times has no say in another's

    def due(self, values: np.ndarray, period: float) -> float:
        """About when a row with these readings should come."""
        if self.origin is None:
            return self.last + period
        return max(self.last, self.logged[~np.isnan(values)].max(initial=-math.inf) + period)


class LiveReader:
    """Takes each unit's or run's rows in time order. Those of several may be interleaved.

    A stream cannot be sorted. A row that is doubled, or late by no more than a gap, is dropped,
    and a longer step back starts a new run.

    Args:
        schema: a model's.
        overrides: `ReadOptions` that replace the remembered ones.

    Attributes:
        cells: reads each row's cells.
        progress: by owner; the one heard from last comes last.
    """

    def __init__(self, schema: Schema, **overrides: Any) -> None:
        given = ReadOptions(**overrides)
        self._schema = adapted(schema, given)
        self._stop = StopCondition(self._schema)
        self.cells = RowReader(schema, given)
        self.progress: dict[str, Progress] = {}
        self._run: tuple[str, ...] = ()

    def update(self, row: Mapping[Any, Any]) -> list[LiveRow]:
        """The rows that this one completes: itself, after a filler for each row that was lost.

        On a grid they are the steps before its time. Raises `InputError` for a row that cannot be
        placed, and can go on after that. That is a `WrongPeriod` for as long as an owner's rows
        come at another period.
        """
        return self.place(self.read(row))

    def read(self, row: Mapping[Any, Any]) -> Arrival:
        """The first half of `update`, which moves no owner on."""
        cells, roles = self.cells.named(row), self.cells.roles
        run = tuple(tidy(cells[name]) for name in roles.run)
        if len(run) == len(self._run):
            run = tuple(name or before for name, before in zip(run, self._run, strict=True))
        owner = run_name(run[:1] if roles.unit else run)
        feed = self.progress.get(owner)
        self.cells.clock = (feed and feed.clock) or self.cells.clock
        values = self.cells.values(cells)
        due = feed.due(values, self._schema.period or 0) if feed else math.nan
        now = self.cells.time(cells, due)
        on_grid = bool(self._timed and self._schema.period and (roles.long or self._schema.grid))
        return Arrival(cells, owner, run, now, values, on_grid)

    def place(self, arrival: Arrival) -> list[LiveRow]:
        """The second half of `update`, for the row that was read last."""
        (cells, owner, run, now, values, on_grid), roles = arrival, self.cells.roles
        feed = self.progress.get(owner)
        done = [] if feed else self._make_room(roles)
        if feed is None or feed.run != run:
            done += self._close(feed) if feed else []
            feed = self._fresh(owner, run)
        self.progress.pop(owner, None)
        self.progress[owner], self._run, feed.clock = feed, run, self.cells.clock
        key = {name: cells[name] for name in roles.run}
        if on_grid:
            return done + self._on_grid(feed, now, values, key)
        key |= self.cells.shown(now) if len(roles.time) > 2 else {n: cells[n] for n in roles.time}
        return done + self._in_turn(feed, now, values, key, self._timed)

    def resume(self, last: LiveRow) -> None:
        """Takes an owner up after this row of another reader's. No reading is held over."""
        feed = self.progress[last.owner] = self._fresh(last.owner, last.run)
        feed.key, feed.last, feed.logged[:], feed.index = last.key, last.seconds, last.seconds, 1

    @property
    def _timed(self) -> bool:
        return bool(self.cells.roles.time) and not self.cells.clock.counted

    def _fresh(self, owner: str, run: tuple[str, ...]) -> Progress:
        tags = self._schema.tags
        blank, never = np.full(len(tags), np.nan, np.float32), np.full(len(tags), -math.inf)
        return Progress(owner, run, Holder(tags), blank, never)

    def check_columns(self, names: Sequence[str]) -> None:
        """Raises `InputError` for a header that lacks most of the model's tags."""
        self.cells.check_columns(names)

    def flush(self) -> list[LiveRow]:
        """At the end of a stream: the grid steps that are still open."""
        return [row for feed in self.progress.values() for row in self._close(feed)]

    def _make_room(self, roles: Roles) -> list[LiveRow]:
        """Forgets the run that has been silent for longest. A unit is never forgotten."""
        if len(self.progress) < MAX_LIVE_UNITS:
            return []
        if roles.unit:
            raise InputError(f"Expected at most {MAX_LIVE_UNITS:,} units in {roles.unit!r}.")
        return self._close(self.progress.pop(next(iter(self.progress))))

    def _in_turn(
        self, feed: Progress, now: float, values: np.ndarray, key: dict[str, Any], timed: bool
    ) -> list[LiveRow]:
        schema, step, shared = self._schema, now - feed.last, feed.shared
        max_gap = (timed and schema.max_gap) or 0
        repeats = step == 0 and np.array_equal(values, feed.values, equal_nan=True)
        if -max_gap <= step < 0 or (repeats and schema.stamps != "coarse"):
            return []
        gap = bool(max_gap and is_gap(step, shared, max_gap))
        self._advance(feed, now, gap, schema.period if timed else None)
        too_slow = feed.gaps > 1 and step > 0
        starts = not feed.index or step < 0 or (gap and not too_slow)
        blank = np.full_like(values, np.nan)
        lost = lost_rows(step, shared, schema) if timed and step > 0 else 0
        times = [now - step * n / (lost + 1) for n in range(lost, 0, -1)]
        done = [self._finish(feed, blank.copy(), at, False, filler=True) for at in times]
        feed.key, feed.values, feed.index = key, values.copy(), feed.index + 1
        return [*done, self._finish(feed, blank if too_slow else values, now, starts)]

    def _on_grid(
        self, feed: Progress, now: float, values: np.ndarray, key: dict[str, Any]
    ) -> list[LiveRow]:
        step, max_gap = now - feed.last, self._schema.max_gap or math.inf
        gap, done = bool(is_gap(step, 1, max_gap)), []
        if not -max_gap <= step < 0:  # tags arrive in no fixed order; a late one joins the step
            self._advance(feed, now, gap, self._schema.period, grid=True)
        if gap or step < -max_gap or feed.origin is None:
            done = self._close(feed)
            feed.origin, feed.index, feed.key, feed.logged[:] = now, 0, key, -math.inf
        while feed.index < step_of(now - feed.origin, self._schema.period or 1):
            done.append(self._next_step(feed))
        news = ~np.isnan(values) & (now >= feed.logged)
        feed.values[news], feed.logged[news] = values[news], now
        return done

    def _advance(
        self, feed: Progress, now: float, gap: bool, period: float | None, grid: bool = False
    ) -> None:
        """Moves the feed's clock on, and refuses it if it has taken another period."""
        step, shared = now - feed.last, 1 if self.cells.roles.tag else feed.shared
        feed.last, feed.shared = now, feed.shared + 1 if step == 0 else 1
        if step != 0:
            feed.gaps = feed.gaps + 1 if gap else 0
        if not (period and step > 0):
            return
        feed.steps.append(step / shared)
        steps, logged_every = np.array(feed.steps), self._schema.logged_every or math.inf
        off = [steps > SLOWER * max(period, logged_every)] if grid else off_period(steps, period)
        if len(steps) >= _FIRST_STEPS and any(each.all() for each in off):
            raise WrongPeriod.of(period, rounded(np.median(steps)))
        if grid and feed.gaps >= _GAPS_IN_A_ROW and off[0][-1]:
            raise WrongPeriod.of(period, rounded(steps[-1]))

    def _finish(
        self, feed: Progress, values: np.ndarray, seconds: float, starts: bool, filler: bool = False
    ) -> LiveRow:
        sensors = feed.holder.sensors(values[None], np.array([starts]))
        stopped = bool(self._stop.holds(sensors))
        roles = self.cells.roles
        place = feed.key, roles.time_name, feed.owner, feed.run
        return LiveRow(sensors[0], starts, *place, stopped, filler, seconds, bool(roles.unit))

    def _next_step(self, feed: Progress) -> LiveRow:
        """Finishes the open step of a grid, and opens the one after it."""
        seconds = (feed.origin or 0) + feed.index * (self._schema.period or 1)
        feed.key = feed.key | self.cells.shown(seconds)
        row = self._finish(feed, feed.values, seconds, feed.index == 0)
        feed.index, feed.values = feed.index + 1, np.full_like(feed.values, np.nan)
        return row

    def _close(self, feed: Progress) -> list[LiveRow]:
        done = [] if feed.origin is None else [self._next_step(feed)]
        feed.origin = None
        return done
