"""From dates and times written as text to seconds.

Arrow splits each text into a date, a time of day and a zone. Times of day are then arithmetic,
and dates are few enough to be parsed one by one, so a million rows and one take the same path.
"""

import re
from functools import lru_cache

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tefd_tf.errors import InputError

DAY = 86400.0
_STAMP = (
    r"(?i)^\s*(?P<date>.*?)(?:(?:^|[T\s,_:]+)(?P<h>\d+):(?P<m>[0-5]?\d)"
    r"(?::(?P<s>[0-6]?\d)(?:[.,:](?P<fraction>\d+))?)?\s*(?:(?P<half>[ap])\.?m\b\.?)?(?P<rest>.*))?$"
)
_DAY_MONTH = re.compile(r"(?<![\d./-])(\d\d?)[./-] ?(\d\d?)[./-] ?(\d{4}|\d\d)(?![\d.])")
_YEAR_FIRST = re.compile(r"\d{4}[./-](\d\d?)[./-](\d\d?)")
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_SHORT_YEAR = re.compile(rf"(\b\d\d?\W?{_MONTH}\W?)(\d\d)$", re.I)
_DATE = re.compile(
    rf"{_DAY_MONTH.pattern}|{_YEAR_FIRST.pattern}|\d{{8}}T\d{{4}}|\d\W?{_MONTH}\W?\d\d"
    rf"|\b{_MONTH}\W+\d\d?\W+\d{{4}}",
    re.I,
)
_OFFSET = re.compile(r"(?:Z|UTC|GMT)?([-+])(\d\d?):?(\d\d)?\b|\b(?:Z|UTC|GMT)\b")
_ZONE_NAME = re.compile(r"\b[A-Z]{2,5}\b|[\[(].*")  # names are not unique, so --timezone decides
_DAYS = re.compile(r"(?:(\d+) days?)?")
_FIRST_OF_1900S = 69  # two-digit years, as POSIX reads them


def kind_of_text(text: str) -> str:
    """`stamp`, `date`, `time of day` or `text`."""
    has_date = bool(_DATE.search(text))
    if re.search(r"\d:\d\d", text):
        return "stamp" if has_date else "time of day" if text.strip()[0].isdigit() else "text"
    return "date" if has_date and re.search(r"\d{4}|(\d\d\W){2}\d\d|[a-z]", text, re.I) else "text"


def read_stamps(
    texts: pa.Array, day_first: bool | None
) -> tuple[np.ndarray, np.ndarray, bool, bool | None]:
    """Seconds or NaN; which of them are UTC; whether there are dates; and if the day is first."""
    texts = pc.replace_substring_regex(texts, r"(\d \d\d?)\.(\d\d)\.(\d\d)\b", r"\1:\2:\3")
    texts = pc.replace_substring_regex(texts, r"^\s*(\d\d?/\d\d?) ", r"\1/1970 ")  # no year
    parts = pc.extract_regex(pc.replace_substring(texts.fill_null(""), "\n", " "), _STAMP)
    h, m, s, fraction = (parts.field(name) for name in ("h", "m", "s", "fraction"))
    blank = pc.equal(h, "").to_numpy(zero_copy_only=False)
    hours, minutes, seconds = _numbers("0", h), _numbers("0", m), _numbers("0", s)
    half = pc.index_in(pc.utf8_lower(parts.field("half")), pa.array(["a", "p"]))
    half = half.to_numpy(zero_copy_only=False)
    hours = np.where(np.isnan(half) | (hours > 12), hours, hours % 12 + 12 * half)
    days = _joined(parts.field("date"), "\n", parts.field("rest")).dictionary_encode()
    pairs = [text.split("\n") for text in days.dictionary.to_pylist()]
    day_first = _day_first([f"{date} {rest}" for date, rest in pairs], day_first)
    start, is_date, in_utc = np.array([_day(*pair, day_first) for pair in pairs])[days.indices].T
    dated = bool(is_date.any())
    usable = (is_date > 0) & (hours <= 24) if dated else ~blank
    seconds = start + 3600 * hours + 60 * minutes + seconds + _numbers("0.", fraction)
    return np.where(usable, seconds, np.nan), in_utc > 0, dated, day_first


def _joined(*pieces: pa.Array | str) -> pa.Array:
    return pc.binary_join_element_wise(*pieces, "")


def _numbers(prefix: str, digits: pa.Array) -> np.ndarray:
    return pc.cast(_joined(prefix, digits), pa.float64()).to_numpy()


@lru_cache(maxsize=1024)
def _day(date: str, rest: str, day_first: bool | None) -> tuple[float, bool, bool]:
    """When the day starts, whether it is a date at all, and whether that is in UTC."""
    ahead, offset = 0, _OFFSET.search(rest)
    if offset and offset[1]:
        ahead = int(offset[1] + "1") * (3600 * int(offset[2]) + 60 * int(offset[3] or 0))
    text = f"{date} {_ZONE_NAME.sub('', _OFFSET.sub('', rest))}".strip(" ,")
    if days := _DAYS.fullmatch(text):
        return DAY * int(days[1] or 0), False, False
    if found := _DAY_MONTH.search(text):
        day, month = (found[1], found[2]) if day_first else (found[2], found[1])
        text = f"{_year(found[3])}-{month:0>2}-{day:0>2}{text[found.end() :]}"
    text = _SHORT_YEAR.sub(lambda found: found[1] + _year(found[2]), text)
    try:
        # pandas would also read `now`, `May` and `12`.
        stamp = pd.Timestamp(text if re.search(r"\d{4}\D|\D\d{4}", text) else None)
        return stamp.timestamp() - ahead, True, bool(offset or stamp.tzinfo)
    except ValueError, OverflowError:
        return np.nan, False, False


def _year(digits: str) -> str:
    century = "19" if int(digits) >= _FIRST_OF_1900S else "20"
    return digits if len(digits) > 2 else century + digits


def _day_first(dates: list[str], given: bool | None) -> bool | None:
    if not (found := list(filter(None, map(_DAY_MONTH.search, dates)))):
        return given
    numbers, example = np.array([each.groups() for each in found], int), found[0][0]
    first_is_day, second_is_day = numbers[:, :2].max(axis=0) > 12
    others = [each for each in map(_YEAR_FIRST.match, dates) if each]
    if others and max(int(each[2]) for each in others) <= 12 < numbers[:, :2].max(axis=1).min():
        raise InputError(
            f"The times are a mix of dates, such as {others[0][0]}, and text, such as {example}. "
            "A spreadsheet does that when it takes days for months. Export them again as text."
        )
    if len(set(numbers[:, 2])) > len(set(numbers[:, 0])) and len(found[0][3]) == 2:
        raise InputError(f"The year seems to come first in {example!r}. Write it in four digits.")
    if first_is_day and second_is_day:
        raise InputError("Some dates have the day first and others the month. Write them one way.")
    if first_is_day or second_is_day:
        return bool(first_is_day)
    if given is None and (numbers[:, 0] != numbers[:, 1]).any():
        raise InputError(
            f"The date in {example!r} may have the day or the month first. "
            "Pass --day-first or --month-first."
        )
    return given
