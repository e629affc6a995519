"""`HistoryReader`: the steps of reading that training, diagnosis and streaming share."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pyarrow as pa

from tefd_tf.data.disk import blocks_of
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import UNLABELLED, Runs
from tefd_tf.data.schema import Schema
from tefd_tf.errors import Guess, InputError
from tefd_tf.limits import MAX_SENSORS
from tefd_tf.reading.columns.cells import CellReader, Cells
from tefd_tf.reading.columns.layout import Glimpse, Roles
from tefd_tf.reading.columns.names import (
    FILE_COLUMN,
    factorize,
    fold,
    listing,
    run_name,
    side_by_side,
    tidy,
)
from tefd_tf.reading.columns.quality import Flags
from tefd_tf.reading.columns.roles import expected_names, find_roles
from tefd_tf.reading.columns.stopped import StopCondition
from tefd_tf.reading.columns.vocabulary import obvious
from tefd_tf.reading.events import label_from_events
from tefd_tf.reading.formats.sources import Source, Tables
from tefd_tf.reading.labels import Labels, to_classes, without_recovery
from tefd_tf.reading.result import Reading, in_order, take_rows
from tefd_tf.reading.time.grid import on_grid
from tefd_tf.reading.time.timeline import Timeline, in_file_order, in_time_order, is_gap
from tefd_tf.reading.time.times import (
    Clock,
    clock_of_model,
    past_midnight,
    read_times,
    through_autumn,
    typed,
)

_WHOLE = r"(0|[1-9][0-9]{0,14})(\.0+)?"


class HistoryReader:
    """A source on its way to `Runs`: call `arrange`, `end_runs_at_gaps`, `place`, `reading`."""

    line: Timeline

    def __init__(
        self, source: Source, given: ReadOptions, schema: Schema | None, labels: bool
    ) -> None:
        self.schema = schema
        remembered = schema.options if schema else ReadOptions()
        self.options = options = remembered.overridden_by(given)
        self.tables = tables = Tables(
            source, options, expected_names(options, schema), schema.decimal if schema else None
        )
        glimpse = Glimpse(tables.first_cells, tables.whole, tables.spellings, tables.decimal or ".")
        self.roles = roles = find_roles(glimpse, given, schema, labels)
        self.flags = Flags(roles.quality, options.good, schema)
        self.cells = CellReader(tables, roles, self.flags)
        self.notes = _role_notes(roles, given, schema)
        self.clock = Clock()
        self.gridded = False
        self.gaps = 0
        needed = [c for c in (*roles.keys, *roles.tag, *roles.value) if c in tables.columns]
        for part, spelling in zip(tables.parts, tables.spellings, strict=True):
            if absent := [column for column in needed if column not in spelling]:
                raise InputError(f"{part.name} lacks {listing(absent)}, which other files have.")

    @property
    def timed(self) -> bool:
        return bool(self.roles.time) and not self.clock.counted

    def arrange(self, cells: Cells, hashes: Callable[[], np.ndarray]) -> None:
        """Sorts the rows into runs. `hashes` gives one per row of readings, if it is needed."""
        self.context, roles = cells.context, self.roles
        self.run_columns = roles.run
        several = len(self.tables.parts) > 1 and FILE_COLUMN not in roles.tag
        if several and not (roles.run or self.options.join or side_by_side(cells.tags_by_file())):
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
            if "" in names or self.context[column].dtype == "category":
                self.context[column] = pd.Categorical.from_codes(codes, names)
            run = pd.factorize(run * np.int64(len(names)) + codes)[0].astype(np.int32)
        if not roles.time:
            self.line = in_file_order(run, cells.file * (not self.options.join))
            return
        series = run if cells.tag is None else run * np.int64(MAX_SENSORS + 1) + cells.tag
        self.line = in_time_order(run, self._seconds(series), None if roles.long else cache(hashes))
        if roles.long and self.clock.counted:
            raise InputError(f"{roles.time[0]!r} counts steps. Give their length with --period.")
        rows = self.line.rows
        if restarts := int((self.line.starts[1:] & (np.diff(run[rows]) == 0)).sum()):
            note = f"Runs that start where the time goes back over rows already seen: {restarts:,}."
            advice = " If the clocks changed, pass --timezone." if self.clock.dated else ""
            self.notes.append(Guess(note + advice))
        if not roles.long and ((rows[1:] < rows[:-1]) & ~self.line.starts[1:]).any():
            self.notes.append("The rows were not in time order, and were sorted.")
        if roles.unit and self.clock.dated:
            self.line = self.line.by_start(factorize(self.context[roles.unit])[0])

    def _seconds(self, series: np.ndarray) -> np.ndarray:
        for name in self.roles.time:
            self.context[name] = typed(self.context[name])
        parts = [self.context[name] for name in self.roles.time]
        like = clock_of_model(self.schema)
        seconds, late, self.clock = read_times(parts, self.options, self.tables.decimal, like)
        pa.default_memory_pool().release_unused()
        seconds = through_autumn(seconds, late, series)
        if self.clock.of_day:
            seconds = past_midnight(seconds)
        if len(lost := np.flatnonzero(np.isnan(seconds))):
            example = " ".join(tidy(part.iloc[lost[0]]) for part in parts).strip() or "blank"
            where = f"Rows with no time in {listing(self.roles.time)}: {len(lost):,}, such as "
            where += f"data row {lost[0] + 1} ({example})"
            if len(lost) > max(2, len(seconds) // 10) or len(lost) == len(seconds):
                raise InputError(
                    f"{where}. Name the time column with --time, or pass this one to --ignore."
                )
            self.notes.append(Guess(f"{where}. They were left out."))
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

    def along(self, values: np.ndarray) -> np.ndarray:
        """The input's `values` in the order of the timeline."""
        return self.blanked(in_order(values, self.line.rows), 0)

    def blanked(self, values: np.ndarray, first: int) -> np.ndarray:
        """Erases the rows that do not count from `values`, the timeline's from `first` on."""
        blank = self.line.blank - first
        values[blank[(blank >= 0) & (blank < len(values))]] = np.nan
        return values

    def place(self, cells: Cells, period: float | None, grid: bool) -> np.ndarray:
        """`[rows, tags]` along the timeline, which becomes the grid's if there is one."""
        if not grid or period is None:
            return self.along(cells.values)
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
        return with_numbered_runs(take_rows(keys, rows), self.run_columns)

    def reading(
        self,
        schema: Schema,
        values: np.ndarray,
        labels: Labels | None = None,
        groups: np.ndarray | None = None,
    ) -> Reading:
        """The rows of the timeline, whose sensors read `values`."""
        line = self.line
        places = np.arange(len(values)) if self.gridded else line.places(len(self.context))
        rows, starts, seconds = line.rows, line.starts, line.seconds
        keys = self._keys(rows)
        pa.default_memory_pool().release_unused()
        time = self.roles.time_name
        if time and seconds is not None and (self.gridded or len(self.roles.time) > 2):
            keys = keys[list(self.run_columns)].assign(**{time: self.clock.show(seconds)})
        if time and obvious("unnamed", [time]) and "time" not in self.tables.columns:
            keys, time = keys.rename(columns={time: "time"}), "time"
        bounds = np.r_[0, np.flatnonzero(starts[1:]) + 1, len(values)]
        named = keys[list(self.run_columns)].iloc[bounds[:-1]].to_numpy(object)
        described = self.cells.legend("description", schema.tags)
        units = self.cells.legend("measure", schema.tags)
        units |= {tag: tag.unit for tag in schema.tags if tag.unit}
        runs = Runs(
            values=values,
            sensors=schema.sensors,
            bounds=bounds,
            labels=labels.codes if labels else None,
            classes=labels.classes if labels else schema.classes[:1],
            names=tuple(map(run_name, named)),
            plant_units=tuple(run_name(cells[:1]) for cells in named if self.roles.unit),
            stopped=_stopped(schema, values),
            groups=groups,
            period=schema.period,
            descriptions={name: text for tag, text in described.items() for name in tag.sensors},
            units={tag.name: unit for tag, unit in units.items() if not tag.states},
        )
        return Reading(
            runs=runs,
            schema=schema,
            keys=keys,
            order=places[places >= 0],
            notes=self.tables.notes + self.notes,
            seconds=seconds,
            clock=self.clock,
            run_columns=self.run_columns,
            time_column=time,
            group=self.context[self.roles.group].take(rows) if self.roles.group else None,
            gaps=self.gaps,
        )


def _stopped(schema: Schema, values: np.ndarray) -> np.ndarray | None:
    if not schema.options.stopped:
        return None
    condition = StopCondition(schema)
    return np.hstack([np.asarray(condition.holds(block)) for block in blocks_of(values)])


def _role_notes(roles: Roles, given: ReadOptions, schema: Schema | None) -> list[str]:
    """Says which columns got a role unasked. It is a guess unless they are called just that."""
    notes: list[str] = []
    remembered = schema.options if schema else ReadOptions()
    for role, found in roles.as_options().items():
        columns = [found] if isinstance(found, str) else list(found or ())
        if columns and not getattr(given, role) and not getattr(remembered, role):
            plain = all(fold(column) in (role, "timestamp", "datetime") for column in columns)
            if not (plain and schema):
                notes.append((str if plain else Guess)(f"Took {listing(columns)} for --{role}."))
    if roles.time_per_tag:
        notes.append("Each tag has a time column of its own.")
    if (lacking := [*filter(None, [remembered.unit]), *remembered.run]) and not roles.run:
        notes.append(f"There is no column {listing(lacking)}: each file is one run.")
    return notes


def with_numbered_runs(keys: pd.DataFrame, run_columns: tuple[str, ...]) -> pd.DataFrame:
    """Text files give text. Whole numbers become numbers again, unless spelled like 007."""
    for name in run_columns:
        names = keys[name].cat.categories if keys[name].dtype == "category" else None
        if names is not None and names.astype("str").str.fullmatch(_WHOLE).all():
            keys[name] = keys[name].astype(float).astype("Int64" if keys[name].hasnans else "int64")
    return keys
