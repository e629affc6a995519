"""Which column is the time, the run or the label, and which can never be a sensor."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass

from tefd_tf.data.options import ReadOptions, flag
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import fold, listing, match
from tefd_tf.reading.columns.values import SWITCH_WORDS
from tefd_tf.reading.formats.dialect import is_date

_ID = r"(id|no|nr|num|number|name)?"
_UNIT = r"\W?(ms|s|sec|secs|seconds|min|minutes|h|hr|hours|d|days|utc|local)?\W?"
COUNT = re.compile(rf"(sample|step|timestep|tick){_ID}")
UNNAMED = re.compile(r"unnamed:\d+|indexlevel\d+|index|level0")
# Each pattern must match a whole folded name.
_OBVIOUS = {
    "time": rf"((date\W?|unix|elapsed)?time|(time)?stamp|ts|epoch|elapsed|zeit(stempel)?){_UNIT}"
    r"|seconds|minutes|t\W?(s|sec)\W?",
    "date": r"date|datum|day",
    "run": rf"(simulationrun|run|batch|recording|episode|trial|experiment){_ID}",
    "asset": rf"(well|unit|machine|asset|device|engine){_ID}",
    "label": r"(label|class|fault|failure)s?(id|no|nr|num|number|name|code|type|class|label)?"
    r"|target|(is)?anomaly|isfault|groundtruth",
    "tag": rf"(tag|node|sensor|variable|point|signal|item|parameter|metric|channel){_ID}|name",
    "value": r"value|val|reading|measurement|wert",
    "quality": r"quality|qual|status|quality(code|flag)|statuscode",
    "counter": rf"(row|line|record|seq|sequence|idx){_ID}|id|#|nr",
}
_NOT_SENSORS = {
    "time": "a time",
    "date": "a date",
    "run": "a run id",
    "asset": "a run id",
    "label": "labels",
    "counter": "a row counter",
}


@dataclass(frozen=True)
class Roles:
    """Columns as the data spells them. `date` goes with a `time` that is the time of day.

    `unit` is also the first of `run`.
    """

    run: tuple[str, ...]
    time: str | None
    date: str | None
    label: str | None
    group: str | None
    tag: str | None
    value: str | None
    quality: str | None
    unit: str | None

    @property
    def keys(self) -> list[str]:
        """The columns that place a row."""
        return list(dict.fromkeys(filter(None, [*self.run, self.date, self.time])))

    @property
    def context(self) -> list[str]:
        """The keys, the label and the group."""
        return list(dict.fromkeys(filter(None, [*self.keys, self.label, self.group])))


def obvious(role: str, columns: Collection[str]) -> list[str]:
    return [column for column in columns if re.fullmatch(_OBVIOUS[role], fold(column))]


def why_not_a_sensor(column: str) -> str | None:
    """Judged by name alone."""
    if UNNAMED.fullmatch(fold(column)):
        return "it has no name of its own"
    kinds = [kind for role, kind in _NOT_SENSORS.items() if obvious(role, [column])]
    if COUNT.fullmatch(fold(column)):
        kinds.append("a row counter")
    return f"its name suggests {kinds[0]} (--keep overrides that)" if kinds else None


def find_roles(
    columns: Mapping[str, list[str]],
    given: ReadOptions,
    remembered: ReadOptions,
    sensors: Collection[str] = (),
    labels: bool = False,
) -> Roles:
    """A role goes to the column that is given, else remembered, else obvious from its name.

    Args:
        columns: each column's first cells, by name.
        given: a column named here must exist.
        remembered: a model's options, whose columns may be absent.
        sensors: names that no role may take unasked.
        labels: whether to look for labels at all.
    """

    def named(role: str) -> list[str]:
        for options in (given, remembered):
            names = getattr(options, role)
            names = [names] if isinstance(names, str) else names or []
            names = [n for name in names for n in _one_or_several(name, columns)]
            found = match(names, columns)
            if options is given and (absent := [name for name in names if name not in found]):
                raise InputError(
                    f"{flag(role)} names {listing(absent)}, but the columns are "
                    f"{listing(list(columns), 60)}."
                )
            if found:
                return [found[name] for name in names if name in found]
        return []

    chosen = {role: named(role) for role in ("run", "unit", "time", "tag", "value", "quality")}
    chosen["label"] = named("label") if labels and given.events is None else []
    chosen["group"] = named("group") if given.group else []
    reserved = [*sensors, *given.keep, *given.ignore, *remembered.ignore, remembered.label or ""]
    taken = {*match(reserved, columns).values(), *(c for found in chosen.values() for c in found)}
    free = {column: cells for column, cells in columns.items() if column not in taken}

    def first(role: str) -> str | None:
        return next(iter(chosen.get(role) or obvious(role, free)), None)

    tag, value = first("tag"), first("value")
    if not (tag and value):
        if given.tag or given.value:
            raise InputError("The long layout needs both --tag and --value.")
        tag = value = None
    time, date = _time_and_date(chosen["time"], columns, free)
    # A column of True and False named Run is a motor's state.
    ids = [name for name, cells in free.items() if not set(map(fold, cells)) & set(SWITCH_WORDS)]
    # In the long layout a `unit` is the reading's, not the plant's.
    run, unit = chosen["run"] or obvious("run", ids), chosen["unit"][:1]
    if not (run or unit or tag):
        run = obvious("asset", ids)
        unit = run if len(run) == 1 else []
    label = None
    if labels and given.events is None:
        label = _only_label(chosen["label"] or obvious("label", free))
    group = next(iter(chosen["group"]), None)
    run, quality = list(dict.fromkeys(unit + run)), tag and first("quality")
    return Roles(tuple(run), time, date, label, group, tag, value, quality, next(iter(unit), None))


def _one_or_several(name: str, columns: Collection[str]) -> list[str]:
    return [name] if match([name], columns) else name.split(",")


def _time_and_date(
    chosen: list[str], columns: Mapping[str, list[str]], free: Mapping[str, list[str]]
) -> tuple[str | None, str | None]:
    dated = [name for name, cells in free.items() if 2 * sum(map(is_date, cells)) > len(cells)]
    named = obvious("time", free)
    others = [name for name in free if name == "t" or COUNT.fullmatch(fold(name))]
    best_first = [*chosen, *(name for name in named if name in dated), *named, *dated, *others]
    if not best_first:
        return None, None
    time = best_first[0]
    of_day = any(re.match(r"\s*\d{1,2}:\d\d", cell) for cell in columns[time])
    return time, next(iter(obvious("date", dated)), None) if of_day else None


def _only_label(candidates: list[str]) -> str | None:
    if len(candidates) > 1:
        raise InputError(f"{listing(candidates)} all look like labels. Choose one with --label.")
    return next(iter(candidates), None)
