"""Reads data with a model's schema, into memory or, if it is large, onto disk."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from tefd_tf.data import disk
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.data.schema import Schema
from tefd_tf.errors import Guess, InputError
from tefd_tf.reading.columns.cells import Cells, row_hashes
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.columns.names import listing, match
from tefd_tf.reading.columns.stopped import StopCondition
from tefd_tf.reading.columns.values import Tally
from tefd_tf.reading.columns.vocabulary import why_not_a_sensor
from tefd_tf.reading.formats.sources import Source
from tefd_tf.reading.history import HistoryReader, with_numbered_runs
from tefd_tf.reading.result import Reading
from tefd_tf.reading.time.grid import logging_step

SLOWER = 1.5  # readings this much rarer than in training cannot be resampled


class WrongPeriod(InputError):
    """Data at a sampling period that is not the model's."""

    @classmethod
    def of(cls, expected: float, found: float) -> WrongPeriod:
        advice = f"Pass --period {expected:g} to resample it."
        if found > expected:
            advice = f"Export it at {expected:g} s, or fit a model with --period {found:g}."
        return cls(
            f"The model's sampling period is {expected:g} s, and the data's {found:g} s. {advice}"
        )


def read_with(schema: Schema, source: Source, labels: bool = False, **overrides: Any) -> Reading:
    """Reads `source` as the schema's training data was read.

    Args:
        schema: a model's.
        source: files, a folder or a DataFrame.
        labels: read the labels too. Otherwise no label column is looked at.
        overrides: `ReadOptions` that replace the remembered ones.
    """
    schema, history = _open(schema, source, labels, overrides)
    return _read_whole(schema, history, labels)


def read_large(schema: Schema, source: Source, labels: bool = False, **overrides: Any) -> Reading:
    """As `read_with`, but `runs.values` is a `DiskArray` if it is more than a block.

    The run, time and label columns are held in memory, and so is data that is put on a grid.
    """
    schema, history = _open(schema, source, labels, overrides)
    if _uses_grid(schema, history):
        return _read_whole(schema, history, labels)
    spelling = _spelling(schema, history)
    tags, tallies = list(schema.tags), [Tally() for _ in schema.tags]

    @cache
    def hashes() -> np.ndarray:
        again = history.cells.blocks(tags, spelling, [Tally() for _ in tags])
        return np.concatenate([row_hashes(block) for block in again])

    def sensors() -> Iterator[np.ndarray]:
        holder, line, first = Holder(schema.tags), history.line, 0
        blocks = map(np.ascontiguousarray, history.cells.blocks(tags, spelling, tallies))
        for block in disk.picked(
            blocks, line.rows, max(disk.BLOCK_CELLS // len(schema.sensors), 1)
        ):
            starts = line.starts[first : first + len(block)]
            yield holder.sensors(history.blanked(block, first), starts)
            first += len(block)

    _arrange(schema, history, history.cells.wide([], {}), False, hashes)
    history.line = replace(history.line)  # without its cached steps, which are 16 bytes a row
    values = disk.stored(sensors())
    pa.default_memory_pool().release_unused()
    history.notes += _missing_notes(schema, tallies)
    return history.reading(schema, values, labels=history.labels() if labels else None)


def read_runs(schema: Schema, runs: Runs, **overrides: Any) -> Reading:
    """Data that is read already, without its labels. Only the option `stopped` bears on it."""
    given = ReadOptions(**overrides)
    if runs.sensors == schema.sensors and (runs.stopped is None or given.stopped is not None):
        runs = replace(runs, stopped=StopCondition(adapted(schema, given)).holds(runs.values))
    keys = runs.key_frame()
    run_columns = tuple(keys.columns.drop("time", errors="ignore"))
    keys = with_numbered_runs(keys.astype(dict.fromkeys(run_columns, "category")), run_columns)
    return Reading(
        replace(runs, labels=None, classes=runs.classes[:1]),
        schema,
        keys,
        order=np.arange(len(keys)),
        notes=[],
        seconds=keys["time"].to_numpy() if "time" in keys else None,
        run_columns=run_columns,
        time_column="time" if "time" in keys else None,
    )


def adapted(schema: Schema, given: ReadOptions) -> Schema:
    """The schema under the overrides that change its timing or its stops."""
    if given.period and schema.period and not np.isclose(given.period, schema.period):
        raise InputError(
            f"The model's period is {schema.period:g} s, but --period is {given.period:g}."
        )
    return replace(
        schema,
        options=schema.options.overridden_by(ReadOptions(stopped=given.stopped)),
        max_gap=given.max_gap or schema.max_gap,
        grid=schema.grid or bool(given.period and schema.period),
    )


def _open(
    schema: Schema, source: Source, labels: bool, overrides: dict[str, Any]
) -> tuple[Schema, HistoryReader]:
    given = ReadOptions(**overrides)
    if not labels:
        given = replace(given, label=None, events=None, group=None)
    schema = adapted(schema, given)
    history = HistoryReader(source, given, schema, labels)
    if labels and history.roles.label is None and given.events is None:
        wanted = f" {schema.options.label!r}" if schema.options.label else ""
        raise InputError(
            f"There is no label column{wanted} in {history.tables.name}. Pass --label or --events."
        )
    if history.roles.long and schema.period is None:
        raise InputError("The model was trained without a period, so it cannot read long data.")
    return schema, history


def _uses_grid(schema: Schema, history: HistoryReader) -> bool:
    return bool(history.roles.long or (schema.grid and history.roles.time))


def _read_whole(schema: Schema, history: HistoryReader, labels: bool) -> Reading:
    if history.roles.long:
        cells = _read_long(schema, history)
    else:
        cells = history.cells.wide(list(schema.tags), _spelling(schema, history))
    grid = _uses_grid(schema, history)
    _arrange(schema, history, cells, grid, cells.hashes)
    history.notes += _missing_notes(schema, cells.tallies)
    values = history.place(cells, schema.period, grid and history.timed)
    values = Holder(schema.tags).sensors(values, history.line.starts)
    return history.reading(schema, values, labels=history.labels() if labels else None)


def _read_long(schema: Schema, history: HistoryReader) -> Cells:
    cells, others = history.cells.long(list(schema.tags), history.options.ignore)
    if np.all(cells.tag == -1):  # some absent tags are ordinary when logging is on change
        check_present(schema, {}, others, history.tables.name)
    _note_unused(history, others)
    return cells


def _spelling(schema: Schema, history: HistoryReader) -> dict[str, str]:
    """The column of each tag that the data has and that is not to be ignored."""
    tables = history.tables
    spelling = match((tag.name for tag in schema.tags), tables.columns)
    for part, own in zip(tables.parts, tables.spellings, strict=True):
        present = {name: column for name, column in spelling.items() if column in own}
        check_present(schema, present, [c for c in own if c not in history.roles.keys], part.name)
    for name in match(history.options.ignore, spelling).values():
        del spelling[name]
    used = {*spelling.values(), *history.roles.used}
    _note_unused(history, [column for column in tables.columns if column not in used])
    return spelling


def _note_unused(history: HistoryReader, names: list[str]) -> None:
    expected = match([*history.options.ignore, history.options.label or ""], names).values()
    if unused := [name for name in names if name not in expected and not why_not_a_sensor(name)]:
        history.notes.append(Guess(f"The model does not use {listing(unused)}."))


def check_present(
    schema: Schema, found: dict[str, str], columns: Collection[str], where: str
) -> None:
    """Refuses data that lacks most of the model's tags."""
    missing = [tag.name for tag in schema.tags if tag.name not in found]
    if len(missing) > len(found):
        unexpected = [column for column in columns if column not in found.values()]
        raise InputError(
            f"{len(missing)} of the model's {len(schema.tags)} tags are not in {where}. "
            f"Missing: {listing(missing)}. Unexpected: {listing(unexpected)}."
        )


def _arrange(
    schema: Schema,
    history: HistoryReader,
    cells: Cells,
    grid: bool,
    hashes: Callable[[], np.ndarray],
) -> None:
    history.arrange(cells, hashes)
    if not grid and schema.stamps != "coarse":
        history.line = history.line.without_copies(hashes)
    period, line = schema.period, history.line
    if period and not history.timed:
        history.notes.append(f"The data gives no times; its rows are taken as {period:g} s apart.")
    elif period and grid:
        step, _ = logging_step(cells, line)
        expected = schema.logged_every
        if step and expected and step > SLOWER * max(expected, period):
            raise WrongPeriod.of(period, step)
        if expected and (slow := line.steps.stretch_of_gaps(schema.max_gap)):
            raise WrongPeriod.of(period, slow)
    elif period and (other := line.steps.other_period(period, line.starts)):
        raise WrongPeriod.of(period, other)
    history.end_runs_at_gaps(schema.max_gap, grid)
    if not grid:
        history.fill_lost_rows(schema)


def _missing_notes(schema: Schema, tallies: list[Tally]) -> list[str]:
    notes: list[str] = []
    pairs = list(zip(schema.tags, tallies, strict=True))
    if dead := [tag.name for tag, tally in pairs if not tally.good]:
        notes.append(Guess(f"These tags are missing throughout: {listing(dead, 50)}."))
    most = max(tally.good + tally.bad for tally in tallies)
    partly = [
        tag.name
        for tag, tally in pairs
        if tally.good and (tally.bad or (tally.good < most and not tag.hold))
    ]
    if partly:
        notes.append(f"These tags are missing in some rows: {listing(partly)}.")
    return notes
