"""From the time columns of a file, or of one live row, to seconds."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_tf.data.options import SECONDS_PER, ReadOptions
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import bare
from tefd_tf.reading.columns.values import is_plain_number, parse_number
from tefd_tf.reading.columns.vocabulary import obvious
from tefd_tf.reading.time.stamps import DAY, read_stamps

CALENDAR = ("year", "month", "day")
DATES_AS_DAYS = (25569, 73051)  # 1970 and 2100; spreadsheets count days from 1900
_LIKELY_DAYS = (32874, 51136)  # 1990 and 2040
_EPOCH_SECONDS = (6e8, 4e9)  # 1989 and 2096
PACKED = r"^((?:19|20)\d\d)(0\d|1[0-2])([0-3]\d)(?:(\d\d)(\d\d)(\d\d)?)?$"  # 20240131083000
_UNIT_IN_NAME = {
    "ms": "ms|msec|milli(tm|s|seconds?)",
    "s": "s|secs?|seconds?",
    "min": "min(ute)?s?",
    "h": "h|hrs?|hours?(ending|ofday)?|ending",
    "d": "d|days?",
}
_JUDGED_CELLS = 1000
_ISO = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,6})?)?(Z|[-+]\d\d:?\d\d)?")
type Times = tuple[np.ndarray, np.ndarray, Clock]


@dataclass(frozen=True)
class Clock:
    """How a table tells time.

    Attributes:
        dated: seconds count from 1970, not from the start of a run.
        zoned: they are true UTC, not a wall clock's in an unknown zone.
        scale: seconds per unit of a numeric column; None for text and timestamps.
        serial: the numbers are a spreadsheet's days.
        counted: the numbers count rows, so they give an order and no period.
        of_day: hours and minutes without a date, which may wrap at midnight.
        day_first: the order of day and month, if that is known.
        timezone: the zone of stamps that carry none.
    """

    dated: bool = False
    zoned: bool = False
    scale: float | None = None
    serial: bool = False
    counted: bool = False
    of_day: bool = False
    day_first: bool | None = None
    timezone: str | None = None

    def show(self, seconds: np.ndarray) -> Any:
        """Seconds as a column for the user: numbers in their unit, or timestamps."""
        if not self.dated or (self.scale and not self.serial):
            return np.round(seconds / (self.scale or 1), 6)
        stamps = _stamps(seconds)
        zone = self.timezone or "UTC"
        return stamps.tz_localize("UTC").tz_convert(zone) if self.zoned else stamps


def clock_of_model(schema: Schema | None) -> Clock | None:
    return Clock(dated=schema.dated) if schema else None


def read_times(
    parts: Sequence[pd.Series], options: ReadOptions, decimal: str | None, known: Clock | None
) -> Times:
    """Seconds, NaN where a row has no time, taken as early and as late as autumn's hour allows.

    Args:
        parts: the time column, or a date and what adds to it.
        options: those that bear on time apply.
        decimal: the decimal mark.
        known: the clock of the rows before, or as much as a model or other data says of it.
    """
    first, *rest = (_numbers_if_any(typed(part), decimal) for part in parts)
    if [bare(part.name) for part in parts[:3]] == list(CALENDAR):
        first, rest = (first * 10_000 + rest[0] * 100 + rest[1]).rename("date"), rest[2:]
    first = _unpacked(first)
    if rest and rest[0].dtype.kind not in "iuf" and first.dtype.kind not in "iuf":
        first = joined(first, rest.pop(0))
    if first.dtype.kind in "iuf":
        numbers = first.to_numpy(float, na_value=np.nan)
        clock = known if known and known.scale else _clock_of(numbers, first.name, options, known)
        seconds, in_utc = _from_numbers(numbers, clock)
    else:
        day_first = options.day_first if not known or known.day_first is None else known.day_first
        seconds, in_utc, clock = _from_stamps(first, day_first)
    for part in rest:
        if part.dtype.kind in "iuf":
            unit = _unit_in(part.name) or options.time_unit or _unit_beside_date(part, clock, known)
            seconds = seconds + part.to_numpy(float, na_value=np.nan) * SECONDS_PER[unit]
        else:
            seconds = seconds + _from_stamps(part, None)[0]
    return _in_zone(seconds, in_utc, clock, options.timezone)


def read_time(
    cells: Mapping[str, Any], options: ReadOptions, decimal: str | None, known: Clock
) -> Times:
    """`read_times` of one row.

    Building a column takes longer than all else that a live row needs. A lone cell that leaves
    nothing to decide does without: a number on a known clock, a timestamp, or ISO 8601 text.
    """
    cell = next(iter(cells.values())) if len(cells) == 1 else None
    if known.scale and is_plain_number(str(cell)):
        return _in_zone(*_from_numbers(np.array([cell], float), known), known, options.timezone)
    if isinstance(cell, str) and _ISO.fullmatch(cell):
        with suppress(ValueError):  # such as 24:00
            cell = datetime.fromisoformat(cell)
    if isinstance(cell, datetime) and not pd.isna(cell):
        stamp, clock = pd.Timestamp(cell), Clock(dated=True, day_first=known.day_first)
        seconds, in_utc = np.array([stamp.as_unit("us").timestamp()]), stamp.tz is not None
        return _in_zone(seconds, np.array(in_utc), clock, options.timezone)
    parts = [pd.Series([cell], name=name) for name, cell in cells.items()]
    return read_times(parts, options, decimal, known)


def _in_zone(seconds: np.ndarray, in_utc: np.ndarray, clock: Clock, zone: str | None) -> Times:
    """Moves the times that are not `in_utc` from the zone's wall clock to UTC."""
    clock = replace(clock, zoned=clock.dated and bool(zone or in_utc.any()), timezone=zone)
    if not (clock.dated and zone) or in_utc.all():
        return seconds, seconds, clock
    wall = _stamps(seconds)
    early, late = (
        _seconds(wall.tz_localize(zone, np.full(len(wall), summer), "shift_forward"))
        for summer in (True, False)
    )
    return np.where(in_utc, seconds, early), np.where(in_utc, seconds, late), clock


def typed(column: pd.Series) -> pd.Series:
    """A text column as integers or floats, if that is what all of it holds."""
    if column.dtype.kind == "O":
        texts = pa.array(column.astype("str"))
        if (numbers := _cast(texts, pa.int64(), pa.float64())) is not None:
            return pd.Series(np.asarray(numbers), column.index, name=column.name)
    return column


def joined(date: pd.Series, time_of_day: pd.Series | None = None) -> pd.Series:
    if time_of_day is None:
        return date
    days = date.ffill().astype("str").str.replace(r"[ T]00:00:00$", "", regex=True)
    return days + " " + time_of_day.astype("str").str.removeprefix("0 days ")


def epoch_scale(number: float) -> float | None:
    """Seconds per unit, if the number is a time since 1970."""
    fits = (s for s in (1, 1e-3, 1e-6, 1e-9) if _EPOCH_SECONDS[0] < number * s < _EPOCH_SECONDS[1])
    return next(fits, None)


def _cast(texts: pa.Array, *kinds: pa.DataType) -> pa.Array | None:
    """As the first of `kinds` that all of them are, if any."""
    for kind in kinds:
        with suppress(pa.ArrowInvalid):
            pc.cast(texts[:1], kind)  # a failing cast is slow, since it goes through every cell
            return pc.cast(texts, kind)
    return None


def _numbers_if_any(column: pd.Series, decimal: str | None) -> pd.Series:
    """Text as numbers, if most of it is numbers that Arrow cannot read."""
    head = column.iloc[:_JUDGED_CELLS].dropna().tolist() if column.dtype.kind == "O" else []
    if 2 * sum(parse_number(str(cell), decimal) is not None for cell in head) <= len(head):
        return column
    return column.astype(object).map(lambda cell: parse_number(str(cell), decimal)).astype(float)


def _unpacked(column: pd.Series) -> pd.Series:
    """Numbers such as 20240131 as text. Eight digits could be elapsed time, so the name counts."""
    if column.dtype.kind not in "iuf":
        return column
    head = [f"{number:.0f}" for number in column.iloc[:_JUDGED_CELLS].dropna()]
    least = 8 if "date" in bare(column.name) else 12
    if not head or not all(len(text) >= least and re.match(PACKED, text) for text in head):
        return column
    digits = pa.array(column.astype("Int64").astype("str"))
    stamps = pc.replace_substring_regex(digits, PACKED, r"\1-\2-\3 0\4:\5:\6").to_pandas()
    return stamps.str.replace(r" 0::$|:$", "", regex=True)


def _clock_of(numbers: np.ndarray, name: Any, options: ReadOptions, known: Clock | None) -> Clock:
    numbers = numbers[np.isfinite(numbers)]
    head = np.unique(numbers[:_JUDGED_CELLS])
    typical = float(np.median(head)) if len(head) else 0.0
    unit = options.time_unit or _unit_in(name)
    if not unit and obvious("count", [name]):
        return Clock(scale=options.period or 1.0, counted=options.period is None)
    if unit in (None, "d") and DATES_AS_DAYS[0] < typical < DATES_AS_DAYS[1]:
        step = float(np.median(np.diff(head))) if len(head) > 1 else typical % 1
        # Elapsed seconds move in whole milliseconds, and fractions of a day seldom do.
        odd = step < 1 and abs(step * 1e3 - round(step * 1e3)) > 1e-3
        if unit or odd or (known and known.dated) or re.search("date|datum|stamp", bare(name)):
            return Clock(dated=True, scale=DAY, serial=True)
        likely = _LIKELY_DAYS[0] < numbers.min() < numbers.max() < _LIKELY_DAYS[1]
        if likely and step in (0.125, 0.25, 0.5, 1) and not known:
            raise InputError(
                f"Times such as {typical:g} in {name!r} may be seconds or a spreadsheet's days. "
                "Name their unit, s or d, with --time-unit."
            )
    scale = SECONDS_PER[unit] if unit else epoch_scale(typical) or 1.0
    return Clock(dated=epoch_scale(typical * scale) == 1, scale=scale)


def _unit_beside_date(part: pd.Series, clock: Clock, known: Clock | None) -> str:
    if not known and np.ptp(part) > 60 and ((part % 100 < 60) & (part // 100 % 100 < 60)).all():
        raise InputError(
            f"Times such as {part.max():g} in {part.name!r} may be hours and minutes. Write them "
            "with colons, or else name their unit with --time-unit."
        )
    return "d" if clock.serial and part.max() < 1 else "s"


def _unit_in(name: object) -> str | None:
    word = re.findall(r"[a-z]+", f"x {str(name).lower()}")[-1]
    return next((unit for unit, words in _UNIT_IN_NAME.items() if re.fullmatch(words, word)), None)


def _from_numbers(numbers: np.ndarray, clock: Clock) -> tuple[np.ndarray, np.ndarray]:
    """Seconds, and whether they are UTC: an epoch is, and a spreadsheet's days are not."""
    numbers = np.where(np.isinf(numbers), np.nan, numbers)
    if not clock.serial:
        return numbers * (clock.scale or 1), np.array(True)
    # Days are as exact as their digits: the fifth decimal is about a second.
    digits = (n for n in (5, 6, 7) if np.array_equal(numbers, numbers.round(n), equal_nan=True))
    return np.round((numbers - DATES_AS_DAYS[0]) * DAY, next(digits, 8) - 5), np.array(False)


def _from_stamps(column: pd.Series, day_first: bool | None) -> Times:
    """Seconds, which of them are UTC, and the clock."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float), np.array(False), Clock(of_day=True)
    stamps = pd.DatetimeIndex(column) if column.dtype.kind == "M" else None
    if stamps is None:
        texts = pa.array(column.astype("str"))
        if (iso := _cast(texts, pa.timestamp("us"), pa.timestamp("us", "UTC"))) is None:
            texts = pa.table([texts], ["time"])[0].cast(pa.string()).combine_chunks()
            seconds, in_utc, dated, day_first = read_stamps(texts, day_first)
            return seconds, in_utc, Clock(dated, of_day=not dated, day_first=day_first)
        stamps = pd.DatetimeIndex(iso.to_pandas())
    return _seconds(stamps), np.array(stamps.tz is not None), Clock(True, day_first=day_first)


def _stamps(seconds: np.ndarray) -> pd.DatetimeIndex:
    return pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))


def _seconds(stamps: pd.DatetimeIndex) -> np.ndarray:
    return stamps.as_unit("us").asi8.view("timedelta64[us]") / np.timedelta64(1, "s")


def past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day that go on counting where they would wrap."""
    if np.any(seconds > DAY):
        return seconds
    midnights = np.diff(pd.Series(seconds).ffill(), prepend=np.nan) < -DAY / 2
    return seconds + DAY * np.cumsum(midnights)


def through_autumn(early: np.ndarray, late: np.ndarray, series: np.ndarray) -> np.ndarray:
    """Gives each row in the repeated hour to its first pass or its second, by the order of rows.

    `series` has a code per row, shared by the rows of one run and tag.
    """
    twice = np.flatnonzero(early < late)
    if not len(twice):
        return early
    steps = pd.Series(early).groupby(series).diff()
    twice = twice[::-1] if (steps < 0).sum() > (steps > 0).sum() else twice  # newest first
    rows = pd.DataFrame({"at": early[twice], "series": series[twice], "day": late[twice] // DAY})
    night = [rows["series"], rows["day"]]
    back = (rows["at"].groupby(night).diff() < 0).groupby(night)
    # Where time never goes back, as in hourly or sorted rows, each stamp comes twice.
    alike = rows.groupby(["series", "at"])["at"]
    again = 2 * alike.cumcount() >= alike.transform("size")
    second = twice[np.where(back.transform("any"), back.cumsum() % 2 == 1, again)]
    early[second] = late[second]
    return early
