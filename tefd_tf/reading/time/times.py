"""From a time column to seconds."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pandas.tseries.api import guess_datetime_format

from tefd_tf.data.options import SECONDS_PER, ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import fold, tidy
from tefd_tf.reading.columns.roles import COUNT
from tefd_tf.reading.columns.values import parse_number

DAY = 86400.0
_SERIAL_1970, _SERIAL_2100 = 25569, 73051  # spreadsheets count days from 1900
_DAY_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](?:(\d{4})|(\d\d))\b"
_DURATION = r"(\d+ days?,? )?\d+:\d\d:\d\d(\.\d+)?"
_OF_DAY = rf"{_DURATION}|\d{{1,2}}:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?"
_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)$"
_ZONE_NAME = r" [A-Z]{1,3}[SDE]T$"  # such as CEST; these are not unique, so --timezone decides
_UNIT_IN_NAME = {"ms": "ms", "min": "min(ute)?s?", "h": "h|hrs?|hours?", "d": "d|days?"}


@dataclass(frozen=True)
class Clock:
    """How a column tells time.

    Attributes:
        dated: seconds count from 1970, not from the start of a run.
        zoned: they are true UTC, not a wall clock's in an unknown zone.
        scale: seconds per unit of a numeric column; None for text and timestamps.
        serial: the numbers are a spreadsheet's days.
        counted: the numbers count rows, so they give an order and no period.
        of_day: hours and minutes without a date, which may wrap at midnight.
        day_first: the order of day and month, if the column has one.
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

    def from_numbers(self, numbers: Any) -> Any:
        if self.serial:
            return np.round((numbers - _SERIAL_1970) * DAY)
        return numbers * self.scale

    def show(self, seconds: np.ndarray) -> Any:
        """Seconds as a column for the user: numbers in their unit, or timestamps."""
        if not self.dated or (self.scale and not self.serial):
            return np.round(seconds / (self.scale or 1), 6)
        stamps = pd.DatetimeIndex(np.round(seconds * 1e6).astype("datetime64[us]"))
        return (
            stamps.tz_localize("UTC").tz_convert(self.timezone or "UTC") if self.zoned else stamps
        )


def typed(column: pd.Series) -> pd.Series:
    """A text column as integers or floats, if that is what all of it holds."""
    if column.dtype == "str":
        for kind in (pa.int64(), pa.float64()):
            if (numbers := _cast(column, kind)) is not None:
                return numbers
    return column


def with_date(date: pd.Series, time_of_day: pd.Series) -> pd.Series:
    days = date.astype("str").str.replace(" 00:00:00", "")
    return (days + " " + time_of_day.astype("str")).rename(time_of_day.name)


def _cast(column: pd.Series, kind: pa.DataType) -> pd.Series | None:
    texts = pa.array(column)
    try:
        pc.cast(texts[:1], kind)  # a failing cast is slow, since it goes through every cell
        return pc.cast(texts, kind).to_pandas().rename(column.name)
    except pa.ArrowInvalid:
        return None


def read_times(
    column: pd.Series, options: ReadOptions, decimal: str | None = None, dated: bool = False
) -> tuple[np.ndarray, Clock]:
    """Seconds, NaN where a cell is no time. `dated` says that dates are expected."""
    if column.dtype.kind == "m":
        return column.dt.total_seconds().to_numpy(float), Clock(of_day=True)
    if column.dtype.kind == "M":
        return _from_stamps(column, options.timezone)
    if column.dtype.kind not in "iuf":
        column = typed(column.astype("str").reset_index(drop=True))
    if column.dtype.kind in "iuf":
        return _from_numbers(column.to_numpy(float, na_value=np.nan), column.name, options, dated)
    for kind in (pa.timestamp("us"), pa.timestamp("us", "UTC")):
        if (stamps := _cast(column, kind)) is not None:
            return _from_stamps(stamps, options.timezone)
    column = column.str.strip()
    head = column.dropna().head(20)
    if 2 * sum(parse_number(cell, decimal) is not None for cell in head) > len(head):
        codes, cells = pd.factorize(column.fillna(""))
        numbers = np.array([parse_number(cell, decimal) for cell in cells], dtype=float)
        return _from_numbers(numbers[codes], column.name, options, dated)
    if 2 * head.str.fullmatch(_OF_DAY).sum() > len(head):
        return _from_times_of_day(column), Clock(of_day=True)
    return _from_texts(column, options)


def read_time(cell: object, clock: Clock, after: float) -> float:
    """`read_times` for one cell of a stream whose last row came at `after`."""
    if clock.scale:
        number = parse_number(str(cell), None)
        return np.nan if number is None else float(clock.from_numbers(number))
    text = re.sub(_ZONE_NAME, "", tidy(cell))
    if parts := re.match(_DAY_MONTH, text):
        day_first = _day_first(np.array([parts.groups()[:2]], int), clock.day_first, text)
        day, month = (parts[1], parts[2]) if day_first else (parts[2], parts[1])
        text = f"{parts[3] or '20' + parts[4]}-{month}-{day}{text[parts.end() :]}"
    try:
        if clock.of_day and re.fullmatch(_DURATION, text):
            stamp = pd.Timestamp(0) + pd.Timedelta(text)
        else:
            stamp = pd.Timestamp(f"1970-01-01 {text}" if clock.of_day else text)
        if stamp.tzinfo is None and clock.timezone and not clock.of_day:
            early, late = (
                stamp.tz_localize(clock.timezone, summer, "shift_forward").timestamp()
                for summer in (True, False)
            )
            return late if early < after else early
        seconds = stamp.timestamp()
    except ValueError:
        return np.nan
    if clock.of_day and after > seconds:
        seconds += DAY * round((after - seconds) / DAY)
    return seconds


def _from_numbers(
    numbers: np.ndarray, name: object, options: ReadOptions, dated: bool
) -> tuple[np.ndarray, Clock]:
    if np.isinf(numbers).any():
        numbers = np.where(np.isinf(numbers), np.nan, numbers)
    head = np.unique(numbers[:1000][~np.isnan(numbers[:1000])])
    typical = float(np.median(head)) if len(head) else 0.0
    unit = options.time_unit or _unit_in(str(name))
    if not unit and _SERIAL_1970 < typical < _SERIAL_2100 and (dated or _steps_in_days(head)):
        clock = Clock(dated=True, scale=DAY, serial=True)
        stamps = pd.Series(pd.to_datetime(clock.from_numbers(numbers), unit="s", errors="coerce"))
        seconds, wall = _from_stamps(stamps, options.timezone)
        return seconds, replace(clock, zoned=wall.zoned, timezone=wall.timezone)
    if not unit and 1.97e13 < typical < 2.1e13:  # such as 20240131083000
        stamps = pd.to_datetime(
            pd.Series(numbers).map("{:.0f}".format), format="%Y%m%d%H%M%S", errors="coerce"
        )
        return _from_stamps(stamps, options.timezone)
    if not unit and COUNT.fullmatch(fold(name)):
        clock = Clock(scale=options.period or 1.0, counted=options.period is None)
        return clock.from_numbers(numbers), clock
    scales = [SECONDS_PER[unit]] if unit else [1.0, 1e-3, 1e-6, 1e-9]
    epoch = next((scale for scale in scales if 6e8 < typical * scale < 4e9), None)
    clock = Clock(bool(epoch), bool(epoch), epoch or scales[0], timezone=options.timezone)
    return clock.from_numbers(numbers), clock


def _unit_in(name: str) -> str | None:
    word = re.findall(r"[a-z]+", f"x {name.lower()}")[-1]
    return next((unit for unit, words in _UNIT_IN_NAME.items() if re.fullmatch(words, word)), None)


def _steps_in_days(numbers: np.ndarray) -> bool:
    """Whether the usual step is a round number of seconds only if the unit is a day."""
    step = np.median(np.diff(numbers)) if len(numbers) > 1 else 1.0
    return bool(step < 0.1 and abs(step * 1e3 - round(step * 1e3)) > 1e-3)


def _from_times_of_day(column: pd.Series) -> np.ndarray:
    is_duration = column.str.fullmatch(_DURATION)
    durations = pd.to_timedelta(column.where(is_duration), errors="coerce").dt.total_seconds()
    others = _seconds(_parse("1970-01-01 " + column.mask(is_duration)))
    return np.where(is_duration, durations, others)


def past_midnight(seconds: np.ndarray) -> np.ndarray:
    """Times of day that go on counting where they would wrap."""
    if np.any(seconds >= DAY):
        return seconds
    midnights = np.diff(pd.Series(seconds).ffill(), prepend=np.nan) < -DAY / 2
    return seconds + DAY * np.cumsum(midnights)


def _from_texts(column: pd.Series, options: ReadOptions) -> tuple[np.ndarray, Clock]:
    codes, cells = pd.factorize(column.fillna(""))
    texts, day_first = pd.Series(cells), None
    dates = texts[texts.str.match(_DAY_MONTH)]
    if len(dates):
        pairs = dates.str[:10].drop_duplicates().str.extract(r"(\d+)\D(\d+)").to_numpy(int)
        day_first = _day_first(pairs, options.day_first, dates.iloc[0])
        order = r"-\2-\1" if day_first else r"-\1-\2"
        for year, century in ((r"(\d{4})", ""), (r"(\d\d)", "20")):
            pattern = rf"^(\d{{1,2}})[./-](\d{{1,2}})[./-]{year}\b"
            replaced = pc.replace_substring_regex(pa.array(texts), pattern, rf"{century}\3{order}")
            texts = replaced.to_pandas()
    texts = texts.str.replace(r"(:\d\d),(\d+)", r"\1.\2", regex=True)
    texts = texts.str.replace(_ZONE_NAME, "", regex=True)
    stamps = _parse(texts).take(codes).reset_index(drop=True)
    has_offset = texts.str.contains(_OFFSET).to_numpy(bool)[codes]
    seconds, clock = _from_stamps(stamps.dt.tz_localize(None), options.timezone)
    seconds = np.where(has_offset, _seconds(stamps), seconds)
    return seconds, replace(clock, zoned=clock.zoned or has_offset.any(), day_first=day_first)


def _day_first(pairs: np.ndarray, given: bool | None, example: str) -> bool | None:
    first_is_day, second_is_day = pairs.max(axis=0) > 12
    if first_is_day and second_is_day:
        raise InputError("Some dates have the day first and others the month. Write them one way.")
    if first_is_day or second_is_day:
        return bool(first_is_day)
    if given is None and (pairs[:, 0] != pairs[:, 1]).any():
        raise InputError(
            f"The date in {example!r} may have the day or the month first. "
            "Pass --day-first or --month-first."
        )
    return given


def _parse(texts: pd.Series) -> pd.Series:
    """Timestamps in UTC, by the fastest parser that knows each text."""

    def attempt(cells: pd.Series, form: str) -> pd.Series:
        return pd.to_datetime(cells, format=form, errors="coerce", utc=True).dt.as_unit("us")

    # pandas would also read `now`, `May` and `12`.
    texts = texts.where(texts.str.contains(r"\d{4}\D|\D\d{4}|\d\W[A-Za-z]{3}\W\d\d"))
    stamps = attempt(texts, "ISO8601")
    for guess in (True, False):
        rest = texts[stamps.isna()].dropna()
        if len(rest) and (form := guess_datetime_format(rest.iloc[0]) if guess else "mixed"):
            stamps = stamps.fillna(attempt(rest, form))
    return stamps


def _seconds(stamps: pd.Series) -> np.ndarray:
    if stamps.dt.tz is not None:
        stamps = stamps.dt.tz_convert(None)
    return stamps.to_numpy("datetime64[us]").view("timedelta64[us]") / np.timedelta64(1, "s")


def _from_stamps(stamps: pd.Series, timezone: str | None) -> tuple[np.ndarray, Clock]:
    seconds = _seconds(stamps)
    clock = Clock(dated=True, zoned=bool(timezone) or stamps.dt.tz is not None, timezone=timezone)
    if stamps.dt.tz is not None or timezone is None:
        return seconds, clock
    early, late = (
        _seconds(stamps.dt.tz_localize(timezone, np.full(len(stamps), summer), "shift_forward"))
        for summer in (True, False)
    )
    # In the hour that autumn repeats, every step back changes from the first pass to the second.
    twice = np.flatnonzero(early < late)
    back = pd.Series(np.diff(seconds[twice], prepend=np.nan) < 0)
    second_pass = twice[back.groupby(seconds[twice] // DAY).cumsum().to_numpy() % 2 == 1]
    early[second_pass] = late[second_pass]
    return early, clock
