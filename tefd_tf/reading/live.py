"""Reads rows one at a time, to the values and run breaks that `read_with` gives for a file."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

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
    """

    values: np.ndarray
    starts_run: bool
    key: dict[str, Any]
    time_column: str | None
    owner: str = "1"
    run: tuple[str, ...] = ()
    stopped: bool = False
    filler: bool = False


@dataclass(eq=False)
class _Feed:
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
    """

    def __init__(self, schema: Schema, **overrides: Any) -> None:
        given = ReadOptions(**overrides)
        self._schema = adapted(schema, given)
        self._stop = StopCondition(self._schema)
        self.cells = RowReader(schema, given)
        self._feeds: dict[str, _Feed] = {}  # the one heard from last comes last
        self._run: tuple[str, ...] = ()

    def update(self, row: Mapping[Any, Any]) -> list[LiveRow]:
        """The rows that this one completes: itself, after a filler for each row that was lost.

        On a grid they are the steps before its time. Raises `InputError` for a row that cannot be
        placed, and can go on after that. That is a `WrongPeriod` for as long as an owner's rows
        come at another period.
        """
        cells, roles = self.cells.named(row), self.cells.roles
        run = tuple(tidy(cells[name]) for name in roles.run)
        if len(run) == len(self._run):
            run = tuple(name or before for name, before in zip(run, self._run, strict=True))
        owner = run_name(run[:1] if roles.unit else run)
        feed = self._feeds.get(owner)
        values = self.cells.values(cells)
        due = feed.due(values, self._schema.period or 0) if feed else math.nan
        now = self.cells.time(cells, due)
        done = [] if feed else self._make_room(roles)
        if feed is None or feed.run != run:
            done += self._close(feed) if feed else []
            blank, never = np.full_like(values, np.nan), np.full(len(values), -math.inf)
            feed = _Feed(owner, run, Holder(self._schema.tags), blank, never)
        self._feeds.pop(owner, None)
        self._feeds[owner], self._run = feed, run
        timed = bool(roles.time) and not self.cells.clock.counted
        key = {name: cells[name] for name in roles.run}
        if timed and self._schema.period and (roles.long or self._schema.grid):
            return done + self._on_grid(feed, now, values, key)
        key |= self.cells.shown(now) if len(roles.time) > 2 else {n: cells[n] for n in roles.time}
        return done + self._in_turn(feed, now, values, key, timed)

    def check_columns(self, names: Sequence[str]) -> None:
        """Raises `InputError` for a header that lacks most of the model's tags."""
        self.cells.check_columns(names)

    def flush(self) -> list[LiveRow]:
        """At the end of a stream: the grid steps that are still open."""
        return [row for feed in self._feeds.values() for row in self._close(feed)]

    def _make_room(self, roles: Roles) -> list[LiveRow]:
        """Forgets the run that has been silent for longest. A unit is never forgotten."""
        if len(self._feeds) < MAX_LIVE_UNITS:
            return []
        if roles.unit:
            raise InputError(f"Expected at most {MAX_LIVE_UNITS:,} units in {roles.unit!r}.")
        return self._close(self._feeds.pop(next(iter(self._feeds))))

    def _in_turn(
        self, feed: _Feed, now: float, values: np.ndarray, key: dict[str, Any], timed: bool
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
        done = [self._finish(feed, blank.copy(), False, filler=True) for _ in range(lost)]
        feed.key, feed.values, feed.index = key, values.copy(), feed.index + 1
        return [*done, self._finish(feed, blank if too_slow else values, starts)]

    def _on_grid(
        self, feed: _Feed, now: float, values: np.ndarray, key: dict[str, Any]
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
        self, feed: _Feed, now: float, gap: bool, period: float | None, grid: bool = False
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
        self, feed: _Feed, values: np.ndarray, starts: bool, filler: bool = False
    ) -> LiveRow:
        sensors = feed.holder.sensors(values[None], np.array([starts]))
        stopped = bool(self._stop.holds(sensors))
        time = self.cells.roles.time_name
        return LiveRow(sensors[0], starts, feed.key, time, feed.owner, feed.run, stopped, filler)

    def _next_step(self, feed: _Feed) -> LiveRow:
        """Finishes the open step of a grid, and opens the one after it."""
        elapsed = feed.index * (self._schema.period or 1)
        feed.key = feed.key | self.cells.shown((feed.origin or 0) + elapsed)
        row = self._finish(feed, feed.values, feed.index == 0)
        feed.index, feed.values = feed.index + 1, np.full_like(feed.values, np.nan)
        return row

    def _close(self, feed: _Feed) -> list[LiveRow]:
        done = [] if feed.origin is None else [self._next_step(feed)]
        feed.origin = None
        return done
