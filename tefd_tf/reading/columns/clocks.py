"""Which columns tell the time: one for all tags, several together, or one for each tag."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from itertools import groupby, takewhile

from tefd_tf.reading.columns.names import bare, without_place
from tefd_tf.reading.columns.values import parse_number
from tefd_tf.reading.columns.vocabulary import obvious, says_time
from tefd_tf.reading.time.stamps import kind_of_text
from tefd_tf.reading.time.times import CALENDAR, DATES_AS_DAYS, PACKED, epoch_scale

Columns = Mapping[str, list[str]]  # each one's first cells
_JUDGED_CELLS = 20
_HOUR, _MINUTE, _SECOND = "hour(ending|ofday)?|hr", "minute", "second"
_MILLISECONDS = "millitm|millis(econds?)?|msec"
_FEWEST_GROUPS = 4  # of columns: the times and the values of two tags


def kind_of(cells: list[str]) -> str:
    """`stamp`, `date`, `time of day`, `epoch`, `days`, `number` or `text`: what most cells are."""

    def kind(cell: str) -> str:
        if (number := parse_number(cell, None)) is None:
            return kind_of_text(cell)
        in_days = DATES_AS_DAYS[0] < number < DATES_AS_DAYS[1]
        return "epoch" if epoch_scale(number) else "days" if in_days else "number"

    kinds = Counter(map(kind, cells[:_JUDGED_CELLS]))
    if kinds["stamp"]:  # a spreadsheet writes midnight without its time
        kinds["stamp"] += kinds.pop("date", 0)
    return kinds.most_common(1)[0][0] if cells else "text"


def time_columns(chosen: list[str], columns: Columns, free: Columns) -> tuple[str, ...]:
    """The column of dates, else of elapsed time, then those that add to it, such as the hour."""
    kinds = {name: kind_of(columns[name]) for name in [*chosen, *free]}
    kinds |= {
        n: "date" for n in obvious("date", kinds) if re.match(PACKED, "".join(columns[n][:1]))
    }
    named = [name for name in obvious("time", free) if free[name]]

    def of(*wanted: str) -> list[str]:
        return [n for n in dict.fromkeys([*named, *free]) if kinds[n] in wanted]

    def called(*patterns: str) -> list[str]:
        found = ([n for n in of("number") if re.fullmatch(p, bare(n))] for p in patterns)
        return [names[0] for names in takewhile(bool, found)]

    dates = [*of("date"), *obvious("date", of("days"))]
    if len(chosen) == 1 and kinds[chosen[0]] == "time of day":
        return (*dates[:1], *chosen)
    if len(chosen) == 1 and kinds[chosen[0]] == "date":
        return (*chosen, *of("time of day")[:1])
    if chosen:
        return tuple(chosen)
    calendar, hours = called(*CALENDAR), called(_HOUR, _MINUTE, _SECOND)
    daily = [date for date in dates if len(set(free[date])) == len(free[date])]
    # Beside a date for each row, `05:30` may as well be the day's running time.
    halves = [[d, t] for d in dates for t in of("time of day") if t in named or d not in daily]
    offsets = hours or [name for name in named if kinds[name] in ("number", "days")][:1]
    fine = [n for n in of("days") if says_time(n) or re.search(r"[.,]\d{5}", " ".join(free[n]))]
    rising = [name for name in [*of("epoch"), *fine] if _is_sorted(free[name])]
    best_first = [
        *([*parts, *called(_MILLISECONDS)] for parts in [*([n] for n in of("stamp")), *halves]),
        *([date, *offsets] for date in obvious("date", dates) if date not in daily),
        *([name] for name in [*daily, *filter(says_time, of("epoch"))]),
        *([calendar + hours] if len(calendar) == len(CALENDAR) else []),
        *([name] for name in [*named, *of("time of day"), *dates, *rising]),
        *([name] for name in free if name == "t" or obvious("count", [name])),
    ]
    moving = [parts for parts in best_first if any(len(set(free[name])) > 1 for name in parts)]
    # Where all is at one time so far, as atop a long table, only a clock by name beats a date.
    moving = [p for p in moving if kinds[p[0]] != "number" or p[0] in named or len(p) > 1]
    return tuple(next(iter([*moving, *best_first]), ()))


def _is_sorted(cells: list[str]) -> bool:
    numbers = [number for cell in cells if (number := parse_number(cell, None)) is not None]
    return sorted(numbers) in (numbers, numbers[::-1]) and len(set(numbers)) > 1


def own_times(columns: Columns, sensors: Collection[str]) -> dict[str, tuple[str, tuple[str, ...]]]:
    """If the columns repeat a pattern such as time, value: each value's tag and time columns."""
    names = [name for name, cells in columns.items() if cells or not obvious("unnamed", [name])]
    kinds = {name: kind_of(columns[name]) for name in names}
    first_words = Counter(_words(name)[0] for name in names)

    def is_time(name: str) -> bool:
        if kinds[name] in ("stamp", "date", "time of day"):
            return True
        if obvious("time", [re.sub(r"\.\d+$", "", without_place(name))]):
            return True
        of_a_tag = kinds[name] in ("epoch", "days") or first_words[_words(name)[0]] > 1
        return of_a_tag and says_time(name) and _is_sorted(columns[name])

    groups = [tuple(group) for _, group in groupby(names, is_time)]
    if len(groups) < _FEWEST_GROUPS or len(groups) % 2:
        return {}
    clocks, values = (groups[::2], groups[1::2])[:: 1 if is_time(names[0]) else -1]
    spelled = [_words(re.sub(r"\d", "", time[-1])) for time in clocks]
    alike = any(len({words[at] for words in spelled}) == 1 for at in (0, -1))
    # A date that seldom changes, such as a batch's start, is no tag's clock.
    move = all(2 * len(set(columns[time[-1]])) >= len(columns[time[-1]]) for time in clocks)
    one_kind = len({tuple(map(kinds.get, time)) for time in clocks}) == 1
    if not (move and one_kind and (alike or len(set(map(len, values))) == 1)):
        return {}
    return {
        value: (value if value in sensors else _tag_name(value, time[0]), time)
        for time, group in zip(clocks, values, strict=True)
        for value in group
    }


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", without_place(name).lower()) or [name]


def _tag_name(value: str, time: str) -> str:
    """`Temp` from `Temp Value` beside `Temp Time`, or from a time column with the only name."""
    if obvious("unnamed", [value]):
        return time
    parts = re.fullmatch(r"(.+?)[\W_]+(\w+)", value)
    return parts[1] if parts and obvious("value", [parts[2]]) else value
