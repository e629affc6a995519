"""Decides a table's layout, once for a file or a feed."""

from dataclasses import replace

from tefd_tf.data.options import ReadOptions, flag
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.clocks import own_times, time_columns
from tefd_tf.reading.columns.layout import Glimpse, Roles
from tefd_tf.reading.columns.long_layout import as_long
from tefd_tf.reading.columns.names import FILE_COLUMN, fold, listing, match, side_by_side
from tefd_tf.reading.columns.quality import flag_owners, in_wide_table
from tefd_tf.reading.columns.values import SWITCH_WORDS
from tefd_tf.reading.columns.vocabulary import obvious, why_not_a_sensor


def expected_names(options: ReadOptions, schema: Schema | None) -> list[str]:
    """What a header is likely to hold. Not the label, which must have no say in a diagnosis."""
    tags = [tag.name for tag in schema.tags] if schema else []
    return [*tags, *options.run, *options.time, *options.tag, *options.value]


def find_roles(table: Glimpse, given: ReadOptions, schema: Schema | None, labels: bool) -> Roles:
    """A role goes to the column that is given, else remembered, else obvious.

    A column that `given` names must exist. Without `labels`, no label column is looked for.
    """
    columns, remembered = table.cells, schema.options if schema else ReadOptions()
    sensors = [tag.name for tag in schema.tags] if schema else []
    labels = labels and given.events is None
    roles = ["run", "unit", "time", "tag", "value", "quality", "group", *["label"] * labels]
    chosen = {role: _chosen(role, table, given, remembered) for role in roles}
    reserved = [*sensors, *given.keep, *given.ignore, *remembered.ignore, remembered.label or ""]
    taken = {*match(reserved, columns).values(), *(c for found in chosen.values() for c in found)}
    free = {column: cells for column, cells in columns.items() if column not in taken}

    # A column of True and False named Run is a motor's state.
    ids = obvious("run", free) + obvious("unit", free)
    ids = [name for name in ids if not set(map(fold, free[name])) & set(SWITCH_WORDS)]
    run = tuple(dict.fromkeys(chosen["unit"][:1] + (chosen["run"] or obvious("run", ids))))
    label = (chosen["label"] or obvious("label", free)) if labels else []
    if len(label) > 1:
        raise InputError(f"{listing(label)} all look like labels. Choose one with --label.")
    unit, group, only_label = (
        next(iter(x), None) for x in (chosen["unit"], chosen["group"], label)
    )
    time = time_columns(chosen["time"], columns, {c: free[c] for c in free if c not in run})
    found = Roles(run, unit, time, only_label, group)
    flags = flag_owners([*chosen["quality"], *([] if given.quality else free)], columns)
    told = {column: flags.get(column) for column in chosen["quality"]}
    left = [c for c in free if c not in (*found.used, *flags) and not obvious("label", [c])]

    present = list(match(sensors, columns).values())
    if 2 * len(present) <= len(sensors) or given.tag or given.value:
        named = replace(found, tag=tuple(chosen["tag"]), value=tuple(chosen["value"]))
        if long := as_long(table, named, left, remembered.overridden_by(given), schema):
            return replace(long, quality=dict.fromkeys([*told, *flags]))
    if given.tag or given.value:
        raise InputError("The long layout needs both --tag and --value.")
    guessed = {column: owner for column, owner in flags.items() if column not in told}
    others = [c for c in left if not why_not_a_sensor(c)] + present
    found = replace(found, quality=told | in_wide_table(guessed, others, table.peek))
    if not run and (assets := obvious("unit", ids)):
        found = replace(found, run=tuple(assets), unit=assets[0] if len(assets) == 1 else None)
    if given.time:
        return found
    unread = [*obvious("label", free), *match([remembered.label or ""], columns).values()]
    return _with_series(table, found, others, sensors, unread)


def _chosen(role: str, table: Glimpse, given: ReadOptions, remembered: ReadOptions) -> list[str]:
    for options in (given, remembered):
        columns = [*table.cells, *[FILE_COLUMN] * (options is given and role in ("tag", "run"))]
        names = getattr(options, role)
        names = [names] if isinstance(names, str) else names or []
        names = [
            n for name in names for n in ([name] if match([name], columns) else name.split(","))
        ]
        found = match(names, columns)
        if options is given and (absent := [name for name in names if name not in found]):
            raise InputError(
                f"{flag(role)} names {listing(absent)}, but the columns are "
                f"{listing(list(table.cells), 60)}."
            )
        if found and (role != "time" or len(found) == len(names)):
            return [found[name] for name in names if name in found]
    return []


def _with_series(
    table: Glimpse, roles: Roles, others: list[str], sensors: list[str], labels: list[str]
) -> Roles:
    """`roles` with each tag's own times, if each has a time column or a file of its own."""
    apart = {*roles.run, roles.label, roles.group, *roles.quality, *labels}
    series = own_times({c: cells for c, cells in table.cells.items() if c not in apart}, sensors)
    if series:
        return replace(roles, time=next(iter(series.values()))[1], series=series)
    if roles.time and side_by_side([set(own) & set(others) for own in table.files]):
        return replace(roles, series={column: (column, roles.time) for column in others})
    return roles
