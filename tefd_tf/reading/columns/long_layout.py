"""Which columns of a long table name its tags, and which hold its values."""

from dataclasses import replace

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.clocks import kind_of
from tefd_tf.reading.columns.layout import Glimpse, Roles
from tefd_tf.reading.columns.names import FILE_COLUMN, fold, listing
from tefd_tf.reading.columns.structure import Survey
from tefd_tf.reading.columns.values import is_fraction
from tefd_tf.reading.columns.vocabulary import LEGEND, obvious
from tefd_tf.reading.time.times import clock_of_model, read_times

_MOST_FIGURES = 4  # columns of readings beside a name, such as its least, mean and most
_WIDEST = 30  # columns; a wider table is long only if its names say so


def as_long(
    table: Glimpse, roles: Roles, free: list[str], options: ReadOptions, schema: Schema | None
) -> Roles | None:
    """`roles` with its tag and value columns completed from `free`; None for a wide table."""
    cells = table.cells
    value = list(roles.value or obvious("value", free) or obvious("reading", free))
    free = [c for c in free if c not in value and kind_of(cells[c]) not in ("stamp", "date")]
    naming = [c for c in free if not any(is_fraction(cell, table.decimal) for cell in cells[c])]
    known = {fold(tag.name) for tag in schema.tags} if schema else set()
    hints = [c for c in naming if known & set(map(fold, cells[c]))]
    hints += obvious("tag", free if value else [])
    hints += [FILE_COLUMN] if FILE_COLUMN in options.tag and value and table.files else []
    tag = list(roles.tag or hints[:1])
    by_file = len(table.files) > 1 and not (FILE_COLUMN in cells or options.join or roles.run)
    most = _MOST_FIGURES if any(kind_of(cells[c]) == "text" for c in naming) else 1
    may_be_long = tag or (len(free) < _WIDEST and (value or len(free) - len(naming) <= most))
    free, naming = ([c for c in each if c not in tag] for each in (free, naming))

    if roles.time and may_be_long and (free or len(value) > 1 or (by_file and not tag)):
        rows = table.peek(list(dict.fromkeys([*roles.keys, *tag, *value, *free, FILE_COLUMN])))
        times = [rows[column] for column in roles.time]
        seconds, _, clock = read_times(times, options, table.decimal, clock_of_model(schema))
        survey = Survey(rows, seconds, clock.dated, table.decimal, value or free, named=bool(value))
        value = list(roles.value) or survey.values
        within = [*roles.run, *tag, *[FILE_COLUMN] * by_file]
        more = survey.splitters([c for c in naming if c not in value], within, long=bool(tag))
        if by_file and not (tag or more or roles.label):
            more = survey.splitters([FILE_COLUMN], [], long=False)
        rivals = []
        if more and not tag:
            # Beside a column that is called `value`, whole numbers are the historian's own.
            spare = value + more + (naming if survey.named and FILE_COLUMN not in more else [])
            rivals = [c for c in free if c not in spare and survey.varies(c, within + more)]
            if rivals and (FILE_COLUMN in more or schema or not survey.apart(within, more)):
                return None  # runs or like units, each with several sensors
        if more and (rivals or roles.tag):
            raise InputError(
                f"Each time has a row for each value of {listing(more)}. If those name tags, add "
                "the column to --tag, with --value. If they name units or runs, pass it to --unit "
                "or --run."
            )
        tag += more
    if tag and value and not roles.time:
        raise InputError("The long layout needs a time column. Name it with --time.")
    legend = {kind: c for kind in LEGEND for c in obvious(kind, free)[:1] if c not in tag}
    long = replace(roles, tag=tuple(tag), value=tuple(value), legend=legend)
    return long if tag and value else None
