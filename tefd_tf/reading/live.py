"""Reads rows one at a time, to the values and run breaks that `read_with` gives for a file."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema, Tag
from tefd_tf.errors import InputError
from tefd_tf.reading.applying import SLOWER, WrongPeriod, adapted, check_present
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.columns.names import fold, match, tidy
from tefd_tf.reading.columns.roles import Roles, find_roles
from tefd_tf.reading.columns.values import BAD, LARGEST, is_good, parse_cell
from tefd_tf.reading.time.grid import step_of
from tefd_tf.reading.time.timeline import PERIOD_TOLERANCE, is_gap, rounded
from tefd_tf.reading.time.times import Clock, read_time, read_times

_STEPS_TO_JUDGE = 8  # this many steps in a row at another period are refused


@dataclass(frozen=True, eq=False)
class LiveRow:
    """`values` is float32 `[sensors]`, and `key` holds the run columns and `time_column`."""

    values: np.ndarray
    starts_run: bool
    key: dict[str, Any]
    time_column: str | None


class LiveReader:
    """Takes rows in time order. A stream cannot be sorted, so a step back starts a new run.

    Args:
        schema: a model's.
        overrides: `ReadOptions` that replace the remembered ones.
    """

    def __init__(self, schema: Schema, **overrides: Any) -> None:
        self._given = ReadOptions(**overrides)
        self._schema = adapted(schema, self._given)
        self._options = schema.options.overridden_by(self._given)
        self._holder = Holder(schema.tags)
        self._index = {fold(tag.name): i for i, tag in enumerate(schema.tags)}
        self._header: tuple[Any, ...] | None = None
        self._clock: Clock | None = None
        self._run: tuple[str, ...] | None = None
        self._last = math.nan
        self._shared = 0
        self._steps: deque[float] | None = deque(maxlen=_STEPS_TO_JUDGE)
        self._refusal: WrongPeriod | None = None
        self._open: _GridStep | None = None

    def update(self, row: Mapping[Any, Any]) -> list[LiveRow]:
        """The rows that this one completes: itself, or on a grid the steps before its time.

        Raises `InputError` for a row that cannot be placed, and can go on after that. After
        `WrongPeriod` it takes no more rows.
        """
        if self._refusal:
            raise self._refusal.with_traceback(None)
        roles = self._roles_of(row)
        cells = dict(zip(self._names, row.values(), strict=True))
        now = self._time_of(cells, roles)
        run = tuple(tidy(cells[name]) for name in roles.run)
        if self._run and len(run) == len(self._run):
            run = tuple(name or before for name, before in zip(run, self._run, strict=True))
        timed = self._clock is not None and roles.time and not self._clock.counted
        period = self._schema.period
        grid = bool(timed and period and (roles.tag or self._schema.grid))
        starts = self._advance(run, now, bool(timed), grid, long=bool(roles.tag))
        values = self._values(cells, roles)
        if not grid:
            return [self._finish(values, starts, {name: cells[name] for name in roles.keys})]

        done = self.flush() if starts else []
        if self._open is None:
            key = {name: cells[name] for name in roles.run}
            self._open = _GridStep(now, 0, np.full_like(values, np.nan), key, str(roles.time))
        while self._open.index < step_of(now - self._open.origin, period or 1):
            done.append(self._close(self._open))
        np.copyto(self._open.values, values, where=~np.isnan(values))
        return done

    def check_columns(self, names: Sequence[str]) -> None:
        """Raises `InputError` for a header that lacks most of the model's tags."""
        if not self._roles_of(dict.fromkeys(names, "")).tag:
            tags = [tag.name for tag in self._schema.tags]
            check_present(self._schema, match(tags, names), names, "the header")
        self._header = None  # the first row may show which column is the time

    def flush(self) -> list[LiveRow]:
        """At the end of a stream: the grid step that is still open, if any."""
        step, self._open = self._open, None
        return [] if step is None else [self._close(step)]

    def _roles_of(self, row: Mapping[Any, Any]) -> Roles:
        if (header := tuple(row)) != self._header:
            names = [str(name) if tidy(name) else f"Unnamed: {i}" for i, name in enumerate(header)]
            tags = [tag.name for tag in self._schema.tags]
            cells = {name: [str(cell)] for name, cell in zip(names, row.values(), strict=True)}
            roles = find_roles(cells, self._given, self._schema.options, tags)
            spelling = match(tags, names)
            if not roles.tag and not spelling:
                check_present(self._schema, spelling, names, "the row")
            ignored = match(self._options.ignore, tags).values()
            self._columns = [None if name in ignored else spelling.get(name) for name in tags]
            self._header, self._names, self._roles = header, names, roles
        return self._roles

    def _time_of(self, cells: dict[str, Any], roles: Roles) -> float:
        if roles.time is None:
            return math.nan
        cell = f"{cells[roles.date]} {cells[roles.time]}" if roles.date else cells[roles.time]
        clock = self._clock
        if clock is None:
            first = pd.Series([cell], name=roles.time)
            clock = read_times(first, self._options, dated=self._schema.dated)[1]
        now = read_time(cell, clock, self._last)
        if not math.isfinite(now):
            raise InputError(f"Expected a time in {roles.time!r}, received {cell!r}.")
        self._clock = clock
        return now

    def _advance(
        self, run: tuple[str, ...], now: float, timed: bool, grid: bool, long: bool
    ) -> bool:
        """Moves the clock on, and says whether a run starts."""
        step, shared, same_run = now - self._last, self._shared, run == self._run
        max_gap = (timed and self._schema.max_gap) or math.inf
        if same_run and long and -max_gap <= step < 0:
            return False  # tags arrive in no fixed order; a late one joins the open step
        self._run, self._last = run, now
        self._shared = shared + 1 if same_run and step == 0 else 1
        if same_run and timed and not long and step > 0:
            self._check_period(step / shared, grid)
        return not same_run or step < 0 or bool(is_gap(step, 1 if grid else shared, max_gap))

    def _check_period(self, step: float, grid: bool) -> None:
        period, steps = self._schema.period, self._steps
        if period is None or steps is None:
            return
        steps.append(step)
        low, high = period / PERIOD_TOLERANCE, period * PERIOD_TOLERANCE
        if grid:
            low, high = 0, SLOWER * max(period, self._schema.logged_every or math.inf)
        if len(steps) < _STEPS_TO_JUDGE:
            return
        if max(steps) < low or min(steps) > high:
            self._refusal = WrongPeriod.of(period, rounded(np.median(steps)))
            raise self._refusal
        self._steps = None  # the period is right, and later gaps must not look like another

    def _values(self, cells: dict[str, Any], roles: Roles) -> np.ndarray:
        tags = self._schema.tags
        if not (roles.tag and roles.value):
            pairs = zip(self._columns, tags, strict=True)
            readings = [self._parse(cells[name], tag) if name else math.nan for name, tag in pairs]
            return np.array(readings, np.float32)
        values = np.full(len(tags), np.nan, np.float32)
        if (i := self._index.get(fold(cells[roles.tag]))) is not None:
            usable = not roles.quality or is_good(cells[roles.quality], self._options.good)
            values[i] = self._parse(cells[roles.value], tags[i]) if usable else BAD
        return values

    def _parse(self, cell: Any, tag: Tag) -> float:
        decimal = self._options.decimal
        try:
            if not tag.states and decimal != "," and abs(number := float(cell)) < LARGEST:
                return number
        except (TypeError, ValueError, OverflowError):
            pass
        return parse_cell(cell, tag, decimal)

    def _finish(self, values: np.ndarray, starts: bool, key: dict[str, Any]) -> LiveRow:
        sensors = self._holder.sensors(values[None], np.array([starts]))[0]
        return LiveRow(sensors, starts, key, self._roles.time)

    def _close(self, step: "_GridStep") -> LiveRow:
        """Finishes a grid step, which then stands for the next one."""
        seconds = np.array([step.origin + step.index * (self._schema.period or 1)])
        key = step.key | {step.time_column: (self._clock or Clock()).show(seconds).tolist()[0]}
        row = self._finish(step.values, step.index == 0, key)
        step.index, step.values = step.index + 1, np.full_like(step.values, np.nan)
        return row


@dataclass
class _GridStep:
    origin: float
    index: int
    values: np.ndarray
    key: dict[str, Any]
    time_column: str
