"""Labels rows from an event log. Time outside every event is normal."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import factorize, fold, is_blank, listing, match
from tefd_tf.reading.formats.sources import Tables
from tefd_tf.reading.time.times import DAY, Clock, read_times, with_date

_WHEN = r"(time|date|datetime|timestamp|at|s|sample|row)?"
# In order of preference.
_COLUMNS = {
    "start": [rf"(start|begin|from|onset)(ed)?{_WHEN}", r"(event|fault|time|t)(start|begin)"],
    "end": [rf"(end|stop|to|until|finish)(ed)?{_WHEN}", r"(event|fault|time|t)(end|stop)"],
    "fault": [
        r"(fault|label|class|failure)(name|type|code|number|id)?",
        r"(event)?(type|name)?|cause",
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
    log, decimal = _read_log(options, notes)
    begin, finish, fault = (_column(log, role) for role in _COLUMNS)
    starts, ends = _spans(begin, finish, options, clock, decimal)
    faults, names = factorize(fault)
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
            f"at {begin.iloc[0]}. Check the times, their zone and the run names."
        )
    if unused:
        notes.append(f"Events that cover no row of this data: {unused} of {len(log)}.")
    if clashes := int((codes == _IN_TWO).sum()):
        notes.append(f"Rows in two different events, left unlabelled: {clashes:,}.")
    return codes, [options.normal or "normal", "", *names]


def _read_log(options: ReadOptions, notes: list[str]) -> tuple[pd.DataFrame, str]:
    assert options.events is not None
    tables = Tables(options.events, options, [*_COLUMNS, "run"])
    chunks = [chunk for _, chunk in tables.chunks(tables.columns, tables.columns)]
    if not chunks:
        raise InputError(f"The event log {tables.name} holds no events.")
    notes += tables.notes
    return pd.concat(chunks, ignore_index=True), tables.parts[0].decimal


def _column(log: pd.DataFrame, role: str) -> pd.Series:
    names = [c for pattern in _COLUMNS[role] for c in log if re.fullmatch(pattern, fold(c))]
    if not names:
        raise InputError(
            "Expected the columns start, end and fault in the event log, but none of "
            f"{listing(list(log.columns))} is {role!r}."
        )
    halves = list(match([f"{role} date", f"{role} time"], names).values())
    if len(halves) == 2:
        return with_date(log[halves[0]], log[halves[1]])
    return log[match([role], names).get(role, names[0])]


def _spans(
    start: pd.Series, end: pd.Series, options: ReadOptions, clock: Clock, decimal: str
) -> tuple[np.ndarray, np.ndarray]:
    """In the data's seconds. A blank end lasts to the end of the data."""
    cells = pd.concat([start, end], ignore_index=True).rename("time")
    if clock.day_first is not None:
        options = replace(options, day_first=clock.day_first)
    seconds, own = read_times(cells, replace(options, time_unit=None), decimal, clock.dated)
    if own.scale and not own.dated and not clock.dated:
        seconds = seconds * (clock.scale or 1)  # numbers are in the unit of the time column
    starts, ends = np.split(seconds, 2)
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
        bare = re.compile(r"\.(csv|tsv|txt|dat|parquet|xlsx)(\.gz)?$")
        return [tuple(bare.sub("", fold(cell)) for cell in row) for row in frame.to_numpy(object)]

    named: dict[tuple[str, ...], list[int]] = {}
    for run, key in enumerate(keys(runs[list(shared)])):
        named.setdefault(key, []).append(run)
    return [
        np.array(named.get(key, []), int) if any(key) else everywhere
        for key in keys(log[list(shared.values())])
    ]
