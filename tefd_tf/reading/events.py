"""Labels rows from an event log. Time outside every event is normal."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import Guess, InputError
from tefd_tf.reading.columns.clocks import kind_of
from tefd_tf.reading.columns.names import (
    bare,
    factorize,
    fold,
    is_blank,
    listing,
    match,
    without_ending,
)
from tefd_tf.reading.formats.sources import Tables
from tefd_tf.reading.time.stamps import DAY
from tefd_tf.reading.time.times import Clock, joined, read_times

_WHEN = r"(time|date|datetime|timestamp|at|s|sample|row)?"
# In order of preference.
_COLUMNS = {
    "start": [rf"(start|begin|from|onset)(ed)?{_WHEN}", r".*(start|begin|onset|raised).*|.*timeon"],
    "end": [rf"(end|stop|to|until|finish)(ed)?{_WHEN}", r".*(end|stop|cleared).*|.*timeoff"],
    "fault": [
        r"(fault|label|class|failure)(name|type|code|number|id)?",
        r"(event)?(type|name)?|cause",
        r".*(message|description|text|reason|cause).*",
        r".*(fault|failure|alarm).*",
    ],
}
_MARGIN = 1e-4  # seconds; for rounding in the stamps
_OUTSIDE, _IN_TWO = 0, 1


def label_from_events(
    options: ReadOptions,
    clock: Clock,
    seconds: np.ndarray,
    bounds: np.ndarray,
    runs: pd.DataFrame,
    notes: list[str],
) -> tuple[np.ndarray, list[str]]:
    """A code per row, and the name of each code. An event includes its start and its end.

    `runs` has the run columns' values for each run that `bounds` delimits.
    """
    assert options.events is not None
    tables = Tables(options.events, replace(options, query=None), [*_COLUMNS, "run"])
    log = tables.whole(tables.columns)
    begin, finish, fault = _columns(tables, options.event_columns)
    notes += tables.notes
    if not options.event_columns and list(map(fold, begin + finish + fault)) != list(_COLUMNS):
        notes.append(Guess(f"Took {listing(begin + finish + fault)} for --event-columns."))
    starts, ends = _spans(log[begin], log[finish], options, clock, tables.decimal)
    faults, names = factorize(log[fault[0]])
    owners = _owners(log, runs)

    codes = np.full(len(seconds), _OUTSIDE, np.int32)
    first, last = seconds[bounds[:-1]], seconds[bounds[1:] - 1]
    unused = 0
    for event in np.argsort(starts, kind="stable"):
        start, end, code = starts[event] - _MARGIN, ends[event] + _MARGIN, faults[event] + 2
        covered = 0
        for run in owners[event][(first[owners[event]] <= end) & (last[owners[event]] >= start)]:
            times = seconds[bounds[run] : bounds[run + 1]]
            rows = slice(*np.searchsorted(times, [start, end]))
            span = codes[bounds[run] : bounds[run + 1]][rows]
            # An event that starts just as another ends takes that instant.
            clash = (span != _OUTSIDE) & (span != code) & (times[rows] > start + 2 * _MARGIN)
            clash[:-1] |= clash[1:] & (span[:-1] != _OUTSIDE) & (span[:-1] != code)
            span[:] = np.where(clash, _IN_TWO, code)
            covered += len(span)
        unused += not covered
    if unused == len(log):
        span_text = " to ".join(map(str, clock.show(np.array([first.min(), last.max()]))))
        raise InputError(
            f"No event covers a row. The data goes from {span_text}, and the first event starts "
            f"at {log[begin[0]].iloc[0]}. Check the times, their zone and the run names."
        )
    if unused:
        notes.append(f"Events that cover no row of this data: {unused} of {len(log)}.")
    if clashes := int((codes == _IN_TWO).sum()):
        notes.append(f"Rows in two different events, left unlabelled: {clashes:,}.")
    return codes, [options.normal or "normal", "", *names]


def _columns(tables: Tables, given: Sequence[str]) -> list[list[str]]:
    """The columns of the start, the end and the fault: as given, by name, or by what they hold."""
    if names := ",".join(given).split(",") if given else []:
        found = match(names, tables.columns)
        if len(names) == len(found) == len(_COLUMNS):
            return [[found[name]] for name in names]
    kinds = {name: kind_of(cells) for name, cells in tables.first_cells.items()}
    texts = [c for c in kinds if kinds[c] == "text" and tables.first_cells[c]]
    stamps = [name for name, kind in kinds.items() if kind in ("stamp", "date", "epoch")]
    numbers = [name for name, kind in kinds.items() if kind == "number" and stamps]
    by_content = {"start": stamps[:1], "end": stamps[1:], "fault": texts}
    columns = []
    for role, patterns in _COLUMNS.items():
        fitting = [c for c in kinds if c not in (stamps if role == "fault" else texts + numbers)]
        named = [c for pattern in patterns for c in fitting if re.fullmatch(pattern, bare(c))]
        named += [c for c in tables.columns if fold(c) == role]
        halves = list(match([f"{role} date", f"{role} time"], named).values())
        chosen = halves if len(halves) == 2 else [*match([role], named).values(), *named][:1]
        if given or not (chosen or len(by_content[role]) == 1):
            raise InputError(
                "Expected the columns start, end and fault in the event log, or three that "
                f"--event-columns names. It has {listing(tables.columns)}."
            )
        columns.append(chosen or by_content[role])
    return columns


def _spans(
    begin: pd.DataFrame,
    finish: pd.DataFrame,
    options: ReadOptions,
    clock: Clock,
    decimal: str | None,
) -> tuple[np.ndarray, np.ndarray]:
    """In the data's seconds. A blank end lasts to the end of the data."""
    start, end = (joined(*(parts[name] for name in parts)) for parts in (begin, finish))
    cells = pd.concat([start, end], ignore_index=True).rename("time")
    like = Clock(dated=clock.dated, day_first=clock.day_first)
    seconds, late, own = read_times([cells], replace(options, time_unit=None), decimal, like)
    if own.scale and not own.dated and not clock.dated:
        seconds = seconds * (clock.scale or 1)  # numbers are in the unit of the time column
    starts, ends = np.split(seconds, 2)
    ends = np.where(ends < starts, late[len(starts) :], ends)  # in the hour that autumn repeats
    ends = np.where([is_blank(cell) for cell in end], np.inf, ends)
    if len(wrong := np.flatnonzero(~(starts <= ends))):
        raise InputError(
            f"Event {wrong[0] + 1} goes from {start.iloc[wrong[0]]!r} to {end.iloc[wrong[0]]!r}. "
            "Expected two times, the start first."
        )
    if own.dated != clock.dated:
        dates, other = ("event log", "data") if own.dated else ("data", "event log")
        raise InputError(f"The {dates} has dates, but the {other} has none. Check --time.")
    if own.zoned != clock.zoned:
        zoned, other = ("event log", "data") if own.zoned else ("data", "event log")
        raise InputError(
            f"The times in the {zoned} have a time zone, and those in the {other} have none. "
            "Name it with --timezone, such as UTC or Europe/Berlin."
        )
    if own.dated and not own.scale and cells.dtype == "str" and not cells.str.contains(":").any():
        ends = ends + DAY - 10 * _MARGIN  # a log of whole days
    return starts, ends


def _owners(log: pd.DataFrame, runs: pd.DataFrame) -> list[np.ndarray]:
    """The runs that each event applies to: all, unless it names one."""
    shared = match(runs.columns, log.columns)
    generic = match(["run"], log.columns).get("run")
    everywhere = np.arange(len(runs))
    if generic and not shared and len(runs.columns) == 1:
        shared = {runs.columns[0]: generic}
    elif generic and not shared and len(runs.columns):
        raise InputError(
            f"Expected the run columns {listing(list(runs.columns))} in the event log."
        )
    elif generic and not shared and log[generic].nunique() > 1:
        raise InputError("The event log names several runs, but the data has none. Pass --run.")
    if not shared:
        return [everywhere] * len(log)

    def keys(frame: pd.DataFrame) -> list[tuple[str, ...]]:
        # A log may name a file without its ending.
        return [tuple(without_ending(fold(cell)) for cell in row) for row in frame.to_numpy(object)]

    named: dict[tuple[str, ...], list[int]] = {}
    for run, key in enumerate(keys(runs[list(shared)])):
        named.setdefault(key, []).append(run)
    return [
        np.array(named.get(key, []), int) if any(key) else everywhere
        for key in keys(log[list(shared.values())])
    ]
