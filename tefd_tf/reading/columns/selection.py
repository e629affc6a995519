"""Reads the columns or tags of training data, and keeps those that are sensors."""

import numpy as np

from tefd_tf.data.schema import Tag
from tefd_tf.errors import Guess, InputError
from tefd_tf.reading.columns.cells import Cells, check_tag_count
from tefd_tf.reading.columns.names import listing, match, natural
from tefd_tf.reading.columns.stopped import comparisons
from tefd_tf.reading.columns.structure import takes_turns
from tefd_tf.reading.columns.tags import (
    TagReport,
    classify,
    needs_second_pass,
    why_not_a_measurement,
)
from tefd_tf.reading.columns.values import is_fraction
from tefd_tf.reading.columns.vocabulary import obvious, why_not_a_sensor
from tefd_tf.reading.history import HistoryReader

_IGNORED = "--ignore names it"


def read_sensors(history: HistoryReader, left_out: list[TagReport]) -> Cells:
    """Reads and arranges the tags that are sensors, and adds the others to `left_out`."""
    options = history.options
    cells = _read(history, _candidates(history, left_out))
    if cells.tag is not None and (nameless := int((cells.tag < 0).sum())):
        history.notes.append(f"Rows that name no tag, left out: {nameless:,}.")
    history.flags.check()
    history.arrange(cells, cells.hashes)
    _refuse_interleaving(history, cells)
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


def _refuse_interleaving(history: HistoryReader, cells: Cells) -> None:
    """As many rows per time as a column has texts are several tags or plants taking turns."""
    shared = history.line.steps.shared
    if cells.tag is not None or not len(shared) or (usual := np.median(shared)) < 2:
        return
    for i, (tag, tally) in enumerate(zip(cells.tags, cells.tallies, strict=True)):
        is_value, is_kept = obvious("value", [tag.name]), match(history.options.keep, [tag.name])
        if is_value and takes_turns(cells.values[history.line.rows, i], int(usual)):
            raise InputError(
                f"Each time has {usual:g} rows, and {tag.name!r} jumps between them as between "
                "tags. Name the column that tells them apart with --tag, or export it too."
            )
        if not tally.good and len(tally.texts) == usual and not is_kept:
            raise InputError(
                f"Each time has one row per value of {tag.name!r}. If that column names tags, pass "
                "it to --tag, with --value. If it names units, pass it to --unit; if runs, to "
                "--run; if it is a sensor, to --keep."
            )


def _candidates(history: HistoryReader, left_out: list[TagReport]) -> list[Tag] | None:
    """The columns that may be sensors, by name. None in the long layout, whose tags are in rows."""
    roles, options, columns = history.roles, history.options, history.tables.columns
    ignored, kept = (match(names, columns).values() for names in (options.ignore, _kept(history)))
    used = set(roles.used)
    tags = []
    for column in (column for column in columns if column not in used):
        if column in ignored:
            remark: str | None = _IGNORED
        elif roles.long:
            remark = "the long layout has no use for it"
        else:
            remark = None if column in kept else why_not_a_sensor(column)
        if remark:
            left_out.append(TagReport(column, remark=remark))
        else:
            tags.append(Tag(column, switch=True))
    check_tag_count(len(tags))
    if roles.long:
        return None
    unasked = [report.name for report in left_out if report.remark != _IGNORED]
    _refuse_shifted_header(history, unasked, len(tags))
    return tags


def _refuse_shifted_header(history: HistoryReader, left_out: list[str], named: int) -> None:
    """Readings under blank names, beside names over blank cells or in most of the table."""
    cells, columns = history.tables.first_cells, history.tables.columns
    nameless = [c for c in obvious("unnamed", left_out) if c != columns[0]]
    nameless = [c for c in nameless if any(is_fraction(cell, None) for cell in cells[c])]
    beside = [c for name in nameless for c in columns[columns.index(name) - 1 :][:3]]
    if len(nameless) > named or any(not (cells[c] or obvious("unnamed", [c])) for c in beside):
        raise InputError(
            f"The header does not line up with the rows: {listing(nameless)} hold readings but "
            "have no name. Mend the header, or pass them to --keep or --ignore."
        )


def _kept(history: HistoryReader) -> list[str]:
    tested = [name for each in comparisons(history.options.stopped) for name, _, _ in each]
    return [*history.options.keep, *tested]


def _read(history: HistoryReader, tags: list[Tag] | None) -> Cells:
    if history.roles.long:
        return history.cells.long(tags)[0]
    return history.cells.wide(tags or [], {tag.name: tag.name for tag in tags or []})


def _is_measurement(
    history: HistoryReader, cells: Cells, i: int, left_out: list[TagReport]
) -> bool:
    tag, tally = cells.tags[i], cells.tallies[i]
    remark = why_not_a_measurement(tag, tally, cells.values[:, i], history.line)
    if remark is None or match(_kept(history), [tag.name]):
        return True
    left_out.append(TagReport(tag.name, remark=f"{remark} (--keep overrides that)", tally=tally))
    return False


def _no_sensors(history: HistoryReader, left_out: list[TagReport]) -> str:
    if history.roles.quality and any(report.tally for report in left_out):
        return (
            f"No reading is usable. If {listing(list(history.roles.quality))} marks good readings "
            "in its own way, name that value with --good."
        )
    reasons = " ".join(left_out_notes(left_out))
    return f"There is no sensor among {listing(history.tables.columns)}. {reasons}".strip()


def left_out_notes(left_out: list[TagReport]) -> list[str]:
    by_remark: dict[str, list[str]] = {}
    for report in left_out:
        by_remark.setdefault(report.remark, []).append(report.name)
    return [
        (str if remark == _IGNORED else Guess)(f"Left out {listing(names)}: {remark}.")
        for remark, names in by_remark.items()
    ]
