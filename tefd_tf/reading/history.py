"""`History`: the steps of reading that training, diagnosis and streaming share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import UNLABELLED, Runs
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.cells import Cells
from tefd_tf.reading.columns.names import factorize, fold, listing, run_name, tidy
from tefd_tf.reading.columns.roles import UNNAMED, Roles, find_roles
from tefd_tf.reading.columns.stopped import StopCondition
from tefd_tf.reading.events import label_from_events
from tefd_tf.reading.formats.sources import Source, Tables
from tefd_tf.reading.labels import Labels, to_classes, without_recovery
from tefd_tf.reading.result import Reading
from tefd_tf.reading.time.grid import on_grid
from tefd_tf.reading.time.timeline import Timeline, in_file_order, in_time_order, is_gap
from tefd_tf.reading.time.times import Clock, past_midnight, read_times, typed, with_date

FILE_COLUMN = "file"
_WHOLE = r"(0|[1-9][0-9]{0,14})(\.0+)?"
Rows = TypeVar("Rows", np.ndarray, pd.DataFrame)


class History:
    """A source on its way to `Runs`: call `arrange`, `end_runs_at_gaps`, `place`, `reading`."""

    line: Timeline

    def __init__(
        self, source: Source, given: ReadOptions, schema: Schema | None, labels: bool
    ) -> None:
        self.schema = schema
        remembered = schema.options if schema else ReadOptions()
        self.options = options = remembered.overridden_by(given)
        tags = [tag.name for tag in schema.tags] if schema else []
        # The label is not among these, since it must have no say in a diagnosis.
        names = [*tags, *options.run, *filter(None, [options.time, options.tag, options.value])]
        self.tables = Tables(source, options, names)
        cells = {
            column: part.first_cells[own]
            for part, spelling in zip(self.tables.parts, self.tables.spellings, strict=True)
            for column, own in spelling.items()
        }
        self.roles: Roles = find_roles(cells, given, remembered, tags, labels)
        self.notes: list[str] = []
        self.clock = Clock()
        self.gridded = False
        self.gaps = 0
        self._check_columns(given, remembered)

    def _check_columns(self, given: ReadOptions, remembered: ReadOptions) -> None:
        roles = self.roles
        needed = [*roles.keys, *filter(None, [roles.tag, roles.value])]
        for part, spelling in zip(self.tables.parts, self.tables.spellings, strict=True):
            if absent := [column for column in needed if column not in spelling]:
                raise InputError(f"{part.name} lacks {listing(absent)}, which other files have.")
        if roles.tag and not roles.time:
            raise InputError("The long layout needs a time column. Name it with --time.")
        if self.schema is None:
            for role in ("run", "unit", "time", "label", "tag", "value", "quality"):
                found = roles.run[bool(roles.unit) :] if role == "run" else getattr(roles, role)
                if found and not getattr(given, role):
                    columns = listing([found] if isinstance(found, str) else found)
                    self.notes.append(f"Took {columns} for --{role}.")
        elif (lacking := [*filter(None, [remembered.unit]), *remembered.run]) and not roles.run:
            self.notes.append(f"There is no column {listing(lacking)}: each file is one run.")

    @property
    def timed(self) -> bool:
        return self.roles.time is not None and not self.clock.counted

    def arrange(self, cells: Cells, hashes: Callable[[], np.ndarray]) -> None:
        """Sorts the rows into runs. `hashes` gives one per row of readings, if it is needed."""
        self.context = cells.context
        self.run_columns = self.roles.run
        if not self.run_columns and len(self.tables.parts) > 1 and not self.options.join:
            self.run_columns = (FILE_COLUMN,)
            self.context[FILE_COLUMN] = pd.Categorical.from_codes(
                cells.file, self.tables.file_names
            )
        run = np.zeros(len(cells.file), np.int32)
        for column in self.run_columns:
            codes, names = factorize(self.context[column])
            if "" in names:  # merged cells in a spreadsheet name a run on its first row only
                named = np.arange(len(codes)) * (codes != names.index(""))
                codes = codes[np.maximum.accumulate(named)]
                self.context[column] = pd.Categorical.from_codes(codes, names)
            run = pd.factorize(run * np.int64(len(names)) + codes)[0].astype(np.int32)
        if self.roles.time is None:
            self.line = in_file_order(run, cells.file * (not self.options.join))
            return
        seconds = self._seconds(self.roles.time)
        self.line = in_time_order(run, seconds, None if self.roles.tag else cache(hashes))
        if self.roles.tag and self.clock.counted:
            raise InputError(f"{self.roles.time!r} counts steps. Give their length with --period.")
        rows = self.line.rows
        if restarts := int((self.line.starts[1:] & (np.diff(run[rows]) == 0)).sum()):
            self.notes.append(
                f"Runs that start where the time goes back over rows already seen: {restarts:,}."
                + (" If the clocks changed, pass --timezone." if self.clock.dated else "")
            )
        if not self.roles.tag and ((rows[1:] < rows[:-1]) & ~self.line.starts[1:]).any():
            self.notes.append("The rows were not in time order, and were sorted.")
        if self.roles.unit and self.clock.dated:
            self.line = self.line.by_start(factorize(self.context[self.roles.unit])[0])

    def _seconds(self, name: str) -> np.ndarray:
        self.context[name] = column = typed(self.context[name])
        if self.roles.date:
            column = with_date(self.context[self.roles.date], column)
        dated = bool(self.schema and self.schema.dated)
        seconds, self.clock = read_times(column, self.options, self.tables.parts[0].decimal, dated)
        pa.default_memory_pool().release_unused()
        if self.clock.of_day:
            seconds = past_midnight(seconds)
        lost = np.flatnonzero(np.isnan(seconds))
        if len(lost):
            where = f"Rows with no time in {name!r}: {len(lost):,}, such as data row {lost[0] + 1}"
            where += f" ({tidy(column.iloc[lost[0]]) or 'blank'})"
            if len(lost) > max(2, len(seconds) // 10) or len(lost) == len(seconds):
                raise InputError(
                    f"{where}. Name the time column with --time, or --ignore this one."
                )
            self.notes.append(f"{where}. They were left out.")
        return seconds

    def end_runs_at_gaps(self, max_gap: float | None, grid: bool) -> None:
        if max_gap is None or not self.timed:
            return
        steps = self.line.steps
        gaps = steps.at[is_gap(steps.length, 1 if grid else steps.shared, max_gap)]
        if doubled := self.line.copies.shape[1]:
            self.notes.append(f"Doubled rows, each read once: {doubled:,}.")
        # A gap straight after a gap is a feed that has slowed, not a run of one row.
        is_later = np.isin(steps.at[1:], gaps) & np.isin(steps.at[:-1], gaps)
        is_later &= steps.at[1:] - steps.shared[1:] == steps.at[:-1]
        if not grid and is_later.any():
            self.line = replace(self.line, blank=steps.at[1:][is_later])
            gaps = np.setdiff1d(gaps, self.line.blank)
            self.notes.append(f"Rows too far apart to be judged, now blank: {is_later.sum():,}.")
        if len(gaps):
            self.notes.append(f"Gaps of more than {max_gap:g} s, which end a run: {len(gaps):,}.")
        if not grid and (repeats := len(self.line.rows) - self.line.starts.sum() - len(steps.at)):
            self.notes.append(f"Rows that repeat the time before them, all kept: {repeats:,}.")
        self.line, self.gaps = self.line.cut_at(gaps), len(gaps)

    def fill_lost_rows(self, schema: Schema) -> None:
        if self.timed and not self.gridded:
            self.line = self.line.with_fillers(schema)
        if lost := len(self.line.fillers):
            self.notes.append(f"Rows that were lost, taken as blank: {lost:,}.")

    def along(self, values: np.ndarray, rows: np.ndarray, first: int = 0) -> np.ndarray:
        """`values[rows]`, for the part of the timeline that starts at `first`."""
        values, blank = in_order(values, rows), self.line.blank - first
        values[blank[(blank >= 0) & (blank < len(rows))]] = np.nan
        return values

    def place(self, cells: Cells, period: float | None, grid: bool) -> np.ndarray:
        """`[rows, tags]` along the timeline, which becomes the grid's if there is one."""
        if not grid or period is None:
            return self.along(cells.values, self.line.rows)
        values, self.line, replaced = on_grid(cells, self.line, period)
        self.gridded = True
        self.notes.append(f"Put the readings on a grid of {period:g} s.")
        if replaced:
            self.notes.append(f"Readings replaced by a later one in the same step: {replaced:,}.")
        return values

    def labels(self) -> Labels | None:
        line, options = self.line, self.options
        seconds = line.seconds
        if seconds is None and (options.events is not None or options.recovery):
            row = np.arange(len(line.rows))
            seconds = (row - np.maximum.accumulate(row * line.starts)) * (options.period or 1.0)
            unit = "seconds" if options.period else "rows"
            self.notes.append(f"With no time column, times count {unit} from 0 in each run.")
        known = self.schema.classes if self.schema else ()
        if options.events is not None and seconds is not None:
            first = np.flatnonzero(line.starts)
            runs = self.context[list(self.run_columns)].iloc[line.rows[first]]
            bounds = np.r_[first, len(seconds)]
            codes, names = label_from_events(options, self.clock, seconds, bounds, runs, self.notes)
        elif self.roles.label:
            codes, names = factorize(self.context[self.roles.label])
            codes = codes[line.rows]
        else:
            return None
        labels = to_classes(codes, names, options, known, self.notes)
        codes = labels.codes
        if options.recovery and seconds is not None:
            codes = without_recovery(codes, line.starts, seconds, options.recovery)
        codes[line.fillers] = UNLABELLED
        return replace(labels, codes=codes)

    def groups(self) -> np.ndarray | None:
        """One per run. A run that passes from one group to the next is cut there."""
        if self.roles.group is None:
            return None
        codes = factorize(self.context[self.roles.group])[0][self.line.rows]
        self.line = self.line.cut_at(np.flatnonzero(np.diff(codes)) + 1)
        return codes[self.line.starts]

    def _keys(self, rows: np.ndarray) -> pd.DataFrame:
        keys = self.context[list(dict.fromkeys([*self.run_columns, *self.roles.keys]))]
        # Sliced first, since Arrow would copy a whole text column to take a few rows.
        keys = keys.iloc[rows.min() : rows.max() + 1]
        keys = in_order(keys, rows - rows.min()).reset_index(drop=True)
        return with_numbered_runs(keys, self.run_columns)

    def reading(
        self,
        schema: Schema,
        values: np.ndarray,
        first: int = 0,
        labels: Labels | None = None,
        groups: np.ndarray | None = None,
        places: np.ndarray | None = None,
    ) -> Reading:
        """The rows of the timeline from `first` on, whose sensors read `values`.

        `places` are those of a chunk's input rows.
        """
        if places is None:
            count = len(self.context)
            places = np.arange(len(values)) if self.gridded else self.line.places(count)
        span = slice(first, first + len(values))
        rows, starts = self.line.rows[span], self.line.starts[span]
        seconds = None if self.line.seconds is None else self.line.seconds[span]
        keys = self._keys(rows)
        if self.gridded and seconds is not None:
            keys = keys[list(self.run_columns)].assign(
                **{str(self.roles.time): self.clock.show(seconds)}
            )
        time = self.roles.time
        if time and UNNAMED.fullmatch(fold(time)) and "time" not in self.tables.columns:
            keys, time = keys.rename(columns={time: "time"}), "time"
        bounds = np.r_[0, np.flatnonzero(starts[1:]) + 1, len(values)]
        named = keys[list(self.run_columns)].iloc[bounds[:-1]].to_numpy(object)
        runs = Runs(
            values=values,
            sensors=schema.sensors,
            bounds=bounds,
            labels=labels.codes if labels else None,
            classes=labels.classes if labels else schema.classes[:1],
            names=tuple(map(run_name, named)),
            plant_units=tuple(run_name(cells[:1]) for cells in named if self.roles.unit),
            stopped=StopCondition(schema).holds(values),
            groups=groups,
            period=schema.period,
            units={
                n: u for p in self.tables.parts for n, u in p.units.items() if n in schema.sensors
            },
        )
        return Reading(
            runs=runs,
            schema=schema,
            keys=keys,
            order=places[places >= 0] - first,
            notes=[] if first else self.tables.notes + self.notes,
            continues=not starts[0],
            seconds=seconds,
            clock=self.clock,
            run_columns=self.run_columns,
            time_column=time,
            group=self.context[self.roles.group].take(rows) if self.roles.group else None,
            gaps=self.gaps,
        )


def with_numbered_runs(keys: pd.DataFrame, run_columns: tuple[str, ...]) -> pd.DataFrame:
    """Text files give text. Whole numbers become numbers again, unless spelled like 007."""
    for name in run_columns:
        names = keys[name].cat.categories if keys[name].dtype == "category" else None
        if names is not None and names.astype("str").str.fullmatch(_WHOLE).all():
            keys[name] = keys[name].astype(float).astype("Int64" if keys[name].hasnans else "int64")
    return keys


def in_order(values: Rows, rows: np.ndarray) -> Rows:
    """`values[rows]`, without a copy where that changes nothing."""
    unchanged = len(rows) == len(values) and (rows[1:] > rows[:-1]).all()
    return values if unchanged else values.take(rows, axis=0)
