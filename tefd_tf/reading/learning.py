"""Reads training data, and learns from it the schema that later data is read with."""

import math
from dataclasses import replace

import numpy as np

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema, Tag
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.cells import Cells
from tefd_tf.reading.columns.holds import Holder, learn_holds
from tefd_tf.reading.columns.names import listing
from tefd_tf.reading.columns.selection import left_out_notes, read_sensors
from tefd_tf.reading.columns.tags import TagReport
from tefd_tf.reading.formats.sources import Source
from tefd_tf.reading.history import HistoryReader
from tefd_tf.reading.labels import Labels
from tefd_tf.reading.result import Reading
from tefd_tf.reading.time.grid import logging_step, scan_step
from tefd_tf.reading.time.timeline import rounded

_QUIET_MARGIN = 30  # tags logged on change may all stay silent for this many long steps
_SPELL_MARGIN = 2  # or for this many of the quiet spells that training saw
_LONG_STEP = 0.99  # the quantile of the steps that counts as a long one


def read_training(source: Source, options: ReadOptions | None = None) -> Reading:
    """Reads `source` and learns its schema."""
    options = options or ReadOptions()
    history = HistoryReader(source, options, schema=None, labels=True)
    left_out: list[TagReport] = []
    cells = read_sensors(history, left_out)
    schema, quiet = _learn_timing(history, cells)
    history.end_runs_at_gaps(schema.max_gap, schema.grid)
    values = history.place(cells, schema.period, schema.grid)
    tags, tallies = _with_holds(cells.tags, values, history, schema, quiet), cells.tallies
    history.fill_lost_rows(schema)
    if len(history.line.fillers):  # only now, since they say nothing of how tags are logged
        values = history.along(cells.values)
    del cells  # its values may be a second copy
    holder = Holder(tags)
    values = holder.sensors(values, history.line.starts)
    labels = _labels(history)
    groups = history.groups()
    schema = replace(
        schema,
        tags=tags,
        options=_remembered(history, labels),
        classes=labels.classes if labels else schema.classes,
        decimal=history.tables.decimal,
        zero_is_good=tuple(sorted(history.flags.zero_is_good)),
    )
    reports = [
        TagReport(tag.name, tag, "", tally, int(filled), int(missing))
        for tag, tally, filled, missing in zip(
            tags, tallies, holder.filled, holder.missing, strict=True
        )
    ]
    history.notes += left_out_notes(left_out) + _sensor_notes(reports)
    reading = history.reading(schema, values, labels=labels, groups=groups)
    return replace(reading, reports=(*reports, *left_out))


def _learn_timing(history: HistoryReader, cells: Cells) -> tuple[Schema, float]:
    """A schema without tags yet, and the seconds of quiet that every reading must outlast."""
    options, line = history.options, history.line
    once = line.without_copies(cells.hashes) if cells.tag is None else line
    if not once.steps.are_coarse:
        history.line = line = once
    schema = Schema((), period=options.period, max_gap=options.max_gap, dated=history.clock.dated)
    schema = replace(schema, stamps="coarse" if once.steps.are_coarse else "uneven")
    if not history.timed:
        return schema, 0
    steps = line.steps
    resampled = bool(options.period and steps.other_period(options.period, line.starts))
    grid = cells.tag is not None or resampled or bool(scan_step(cells, line))
    logged_every, on_change = logging_step(cells, line) if grid else (steps.period, False)
    period = options.period or logged_every
    if period is None:
        if grid:
            raise InputError("No tag has two readings to tell the period by. Pass --period.")
        return schema, 0
    if not grid and (other := steps.other_period(period, line.starts)):
        raise InputError(
            f"Some rows are {period:g} s apart and others {other:g} s. "
            f"Pass --period {max(period, other):g} to resample them all."
        )
    max_gap, quiet = steps.usual_gap(max(period, logged_every or 0)), 0.0
    if on_change and len(steps.at):
        if (spell := steps.quiet_spell()) > max_gap:
            quiet = rounded(_SPELL_MARGIN * spell, 2)
        long_step = np.quantile(steps.length, _LONG_STEP, method="lower")
        max_gap = max(max_gap, quiet, rounded(_QUIET_MARGIN * long_step, 2))
    exact = not (grid or once.steps.are_coarse) and steps.count_periods(period, max_gap)
    schema = replace(
        schema,
        period=period,
        max_gap=options.max_gap or max_gap,
        grid=grid,
        stamps="exact" if exact else schema.stamps,
        logged_every=None if on_change else logged_every,
    )
    return schema, quiet


def _with_holds(
    tags: list[Tag], values: np.ndarray, history: HistoryReader, schema: Schema, quiet: float
) -> tuple[Tag, ...]:
    period = schema.period or 1
    holds = [max(n, math.ceil(quiet / period)) for n in learn_holds(values, history.line.starts)]
    if (hold := history.options.hold) is not None:
        holds = [rows and math.floor(hold / period + 1e-6) for rows in holds]
    # Stamps that jitter around a grid's steps leave some steps empty.
    least = int(schema.grid)
    return tuple(replace(t, hold=max(rows, least)) for t, rows in zip(tags, holds, strict=True))


def _labels(history: HistoryReader) -> Labels | None:
    labels = history.labels()
    if labels and history.options.label is None and history.options.events is None:
        # A column that nobody named and that says `normal` throughout adds nothing.
        return labels if len(labels.classes) > 1 or labels.codes.any() else None
    return labels


def _remembered(history: HistoryReader, labels: Labels | None) -> ReadOptions:
    roles, options, clock = history.roles, history.options, history.clock
    return replace(
        options,
        events=None,
        group=None,
        encoding=None,
        query=None,
        event_columns=(),
        **roles.as_options(),
        normal=labels.classes[0] if labels else options.normal,
        day_first=options.day_first if clock.day_first is None else clock.day_first,
    )


def _sensor_notes(sensors: list[TagReport]) -> list[str]:
    states = {r.name: r.tag.states for r in sensors if r.tag and r.tag.states}
    notes = [f"Each text of {name!r} is a sensor: {listing(own)}." for name, own in states.items()]
    if bad := {r.name: r.tally.bad for r in sensors if r.tally and r.tally.bad}:
        notes.append(
            f"Unusable readings, now missing: {sum(bad.values()):,}, in {listing(list(bad))}."
        )
    if held := [report.name for report in sensors if report.filled]:
        notes.append(f"Carried readings forward for slow or on-change tags: {listing(held)}.")
    return notes
