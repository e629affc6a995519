"""Reads training data, and learns from it the schema that later data is read with."""

import math
from dataclasses import replace

import numpy as np

from tefd_tf.data.cells import Cells, check_tag_count, read_long, read_wide
from tefd_tf.data.grid import logging_step
from tefd_tf.data.history import History, Reading
from tefd_tf.data.holds import Holder, learn_holds
from tefd_tf.data.labels import Labels
from tefd_tf.data.names import fold, listing, match, natural
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.roles import why_not_a_sensor
from tefd_tf.data.schema import Schema, Tag
from tefd_tf.data.sources import Source
from tefd_tf.data.tags import TagReport, classify, needs_second_pass, why_not_a_measurement
from tefd_tf.data.timeline import rounded
from tefd_tf.errors import InputError

_IGNORED = "--ignore names it"
_QUIET_MARGIN = 30  # tags logged on change may all stay silent for this many long steps


def read_training(source: Source, options: ReadOptions | None = None) -> Reading:
    """Reads `source` and learns its schema."""
    options = options or ReadOptions()
    history = History(source, options, schema=None, labels=True)
    left_out: list[TagReport] = []
    cells = _read_sensors(history, left_out)
    schema = _learn_timing(history, cells)
    history.end_runs_at_gaps(schema.max_gap, schema.grid)
    values = history.place(cells, schema.period, schema.grid)
    tags, tallies = _with_holds(cells.tags, values, history, schema), cells.tallies
    del cells  # its values may be a second copy
    holder = Holder(tags)
    values = holder.sensors(values, history.line.starts)
    labels = _labels(history)
    groups = history.groups()
    schema = replace(schema, tags=tags, options=_remembered(history, labels))
    if labels:
        schema = replace(schema, classes=labels.classes)
    reports = [
        TagReport(tag.name, tag, "", tally, int(filled), int(missing))
        for tag, tally, filled, missing in zip(
            tags, tallies, holder.filled, holder.missing, strict=True
        )
    ]
    history.notes += _notes(reports, left_out)
    reading = history.reading(schema, values, labels=labels, groups=groups)
    return replace(reading, reports=(*reports, *left_out))


def _read_sensors(history: History, left_out: list[TagReport]) -> Cells:
    """Reads and arranges the tags that are sensors, and adds the others to `left_out`."""
    options = history.options
    cells = _read(history, _candidates(history, left_out))
    if cells.tag is not None and (nameless := int((cells.tag < 0).sum())):
        history.notes.append(f"{nameless:,} rows name no tag, and were left out.")
    history.arrange(cells)
    present = [*history.tables.columns, *(tag.name for tag in cells.tags)]
    asked = [*options.ignore, *options.keep]
    if absent := [name for name in asked if not match([name], present)]:
        raise InputError(
            f"--ignore or --keep names {listing(absent)}, which the data does not have."
        )

    ignored = match(options.ignore, present).values()
    learned = []
    for tag, tally in zip(cells.tags, cells.tallies, strict=True):
        verdict = _IGNORED if tag.name in ignored else classify(tag.name, tally)
        if isinstance(verdict, str):
            left_out.append(TagReport(tag.name, remark=verdict, tally=tally))
        else:
            learned.append((verdict, tally))
    tags = {tag.name: tag for tag, _ in learned}
    if any(needs_second_pass(tag, tally) for tag, tally in learned):
        del cells
        cells = _read(history, list(tags.values()))
    cells.tags = [tags.get(tag.name, tag) for tag in cells.tags]

    kept = [i for i, tag in enumerate(cells.tags) if tag.name in tags]
    if cells.tag is None:
        kept = [i for i in kept if _is_measurement(history, cells, i, left_out)]
    else:  # the order of rows must not decide the order of sensors
        kept.sort(key=lambda i: natural(cells.tags[i].name))
    if not kept:
        raise InputError(_no_sensors(history, left_out))
    return cells.only(kept)


def _candidates(history: History, left_out: list[TagReport]) -> list[Tag] | None:
    """The columns that may be sensors, by name. None in the long layout, whose tags are in rows."""
    roles, options, columns = history.roles, history.options, history.tables.columns
    ignored, kept = (match(names, columns).values() for names in (options.ignore, options.keep))
    used = {*roles.context, roles.tag, roles.value, roles.quality}
    tags = []
    for column in (column for column in columns if column not in used):
        if column in ignored:
            remark: str | None = _IGNORED
        elif roles.tag:
            remark = "the long layout has no use for it"
        else:
            remark = None if column in kept else why_not_a_sensor(column)
        if remark:
            left_out.append(TagReport(column, remark=remark))
        else:
            tags.append(Tag(column, switch=True))
    check_tag_count(len(tags))
    return None if roles.tag else tags


def _read(history: History, tags: list[Tag] | None) -> Cells:
    if not history.roles.tag:
        return read_wide(
            history.tables, history.roles, tags or [], {t.name: t.name for t in tags or []}
        )
    known = {fold(tag.name): tag for tag in tags or []}

    def tag_for(name: str) -> Tag | None:
        if tags is None and name:
            return known.setdefault(fold(name), Tag(name, switch=True))
        return known.get(fold(name))

    return read_long(history.tables, history.roles, tag_for, history.options.good)


def _is_measurement(history: History, cells: Cells, i: int, left_out: list[TagReport]) -> bool:
    tag, tally = cells.tags[i], cells.tallies[i]
    remark = why_not_a_measurement(tag, tally, cells.values[:, i], history.line)
    if remark is None or match(history.options.keep, [tag.name]):
        return True
    left_out.append(TagReport(tag.name, remark=f"{remark} (--keep overrides that)", tally=tally))
    return False


def _no_sensors(history: History, left_out: list[TagReport]) -> str:
    if history.roles.quality and any(report.tally for report in left_out):
        return (
            f"No reading is usable. If {history.roles.quality!r} marks good readings in its own "
            "way, name that value with --good."
        )
    reasons = " ".join(_notes([], left_out))
    return f"There is no sensor among {listing(history.tables.columns)}. {reasons}".strip()


def _learn_timing(history: History, cells: Cells) -> Schema:
    """A schema that has the period, the gap and the grid, and no tags yet."""
    options, line = history.options, history.line
    schema = Schema((), period=options.period, max_gap=options.max_gap, dated=history.clock.dated)
    if not history.timed:
        return schema
    steps = line.steps
    grid = cells.tag is not None or bool(
        options.period and steps.other_period(options.period, line.starts)
    )
    logged_every, on_change = logging_step(cells, line) if grid else (steps.period(), False)
    period = options.period or logged_every
    if period is None:
        if grid:
            raise InputError("No tag has two readings to tell the period by. Pass --period.")
        return schema
    if not grid and (other := steps.other_period(period, line.starts)):
        raise InputError(
            f"Some rows are {period:g} s apart and others {other:g} s. "
            f"Pass --period {max(period, other):g} to resample them all."
        )
    max_gap = steps.usual_gap(max(period, logged_every or 0))
    if on_change and len(steps.at):
        quiet = np.quantile(steps.length, 0.99, method="lower")
        max_gap = max(max_gap, rounded(_QUIET_MARGIN * quiet, 2))
    return replace(
        schema,
        period=period,
        max_gap=options.max_gap or max_gap,
        grid=grid,
        logged_every=None if on_change else logged_every,
    )


def _with_holds(
    tags: list[Tag], values: np.ndarray, history: History, schema: Schema
) -> tuple[Tag, ...]:
    holds = learn_holds(values, history.line.starts)
    if (hold := history.options.hold) is not None:
        holds = [rows and math.floor(hold / (schema.period or 1) + 1e-6) for rows in holds]
    # Stamps that jitter around a grid's steps leave some steps empty.
    least = int(schema.grid)
    return tuple(replace(t, hold=max(rows, least)) for t, rows in zip(tags, holds, strict=True))


def _labels(history: History) -> Labels | None:
    labels = history.labels()
    if labels and history.options.label is None and history.options.events is None:
        # A column that nobody named and that says `normal` throughout adds nothing.
        return labels if len(labels.classes) > 1 or labels.codes.any() else None
    return labels


def _remembered(history: History, labels: Labels | None) -> ReadOptions:
    roles, options, clock = history.roles, history.options, history.clock
    return replace(
        options,
        events=None,
        group=None,
        encoding=None,
        label=roles.label,
        run=roles.run,
        time=roles.time,
        tag=roles.tag,
        value=roles.value,
        quality=roles.quality,
        normal=labels.classes[0] if labels else options.normal,
        day_first=options.day_first if clock.day_first is None else clock.day_first,
    )


def _notes(sensors: list[TagReport], left_out: list[TagReport]) -> list[str]:
    by_remark: dict[str, list[str]] = {}
    for report in left_out:
        by_remark.setdefault(report.remark, []).append(report.name)
    notes = [f"Left out {listing(names)}: {remark}." for remark, names in by_remark.items()]
    for report in sensors:
        if report.tag and report.tag.states:
            notes.append(f"Each text of {report.name!r} is a sensor: {listing(report.tag.states)}.")
    if bad := {r.name: r.tally.bad for r in sensors if r.tally and r.tally.bad}:
        notes.append(
            f"{sum(bad.values()):,} unusable readings count as missing, in {listing(list(bad))}."
        )
    if held := [report.name for report in sensors if report.filled]:
        notes.append(f"Carried readings forward for slow or on-change tags: {listing(held)}.")
    return notes
