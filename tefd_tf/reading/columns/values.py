"""From cells to numbers.

Until holds are applied, NaN means that nothing was logged, and `BAD` that something unusable was.
The difference matters: a slow tag's last reading stands through the first and not the second.
"""

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tefd_tf.data.schema import Tag
from tefd_tf.reading.columns.names import factorize, fold, is_blank, tidy

BAD = math.inf
LARGEST = 1e30  # beyond this lie only historians' markers, such as float32's maximum
SWITCH_WORDS = {
    **dict.fromkeys(["false", "off", "no", "closed", "stopped", "inactive", "disabled"], 0.0),
    **dict.fromkeys(["true", "on", "yes", "open", "running", "active", "enabled"], 1.0),
}
_MOST_TEXTS = 1_000  # distinct texts tallied per tag
_ENOUGH_VOTES = 25
_PLAIN = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?", re.IGNORECASE)
_SPACED = re.compile(r"(?<=\d)[ '\u2019](?=\d{3}\b)")
_GROUPED = {
    ".": re.compile(r"[-+]?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def parse_number(text: str, decimal: str | None) -> float | None:
    """The number that `text` spells, if any. `decimal` settles 1,234 and 1.234."""
    text = unicodedata.normalize("NFKC", text).replace("\u2212", "-")
    text = _SPACED.sub("", text.strip(' \t"\0').removesuffix("%").rstrip())
    marks = [character for character in text if character in ".,"]
    if len(marks) > 1:  # these can be read in one way only
        decimal = marks[-1] if marks[0] != marks[-1] else _other(marks[0])
    if decimal and _GROUPED[decimal].fullmatch(text):
        text = text.replace(_other(decimal), "")
    text = text.replace(",", ".")
    return float(text) if _NUMBER.fullmatch(text) else None


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def decimal_mark(cells: Iterable[str]) -> tuple[str | None, str | None]:
    """The decimal mark that most cells prove, and a cell such as 1,234 that needs it."""
    votes: Counter[str] = Counter()
    doubtful = None
    for cell in cells:
        marks = re.findall(r"[.,]", cell)
        if not marks or (number := parse_number(cell, ".")) is None:
            continue
        if number != parse_number(cell, ","):
            doubtful = cell if marks == [","] else doubtful
        else:
            votes[marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])] += 1
            if votes.total() == _ENOUGH_VOTES:
                break
    return (votes.most_common(1)[0][0] if votes else None), doubtful


def parse_cell(cell: object, tag: Tag, decimal: str | None) -> float:
    """One cell's reading, or the index of its state; NaN if blank and `BAD` if unusable."""
    if is_blank(cell):
        return math.nan
    if tag.states:
        states = [fold(state) for state in tag.states]
        return states.index(fold(cell)) if fold(cell) in states else BAD
    number = parse_number(str(cell), decimal)
    if number is None:
        return SWITCH_WORDS.get(fold(cell), BAD) if tag.switch else BAD
    return number if abs(number) < LARGEST else BAD


@dataclass
class Tally:
    """What a tag's cells held: usable readings, unusable ones, and the texts among them."""

    good: int = 0
    bad: int = 0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    texts: Counter[str] = field(default_factory=Counter)

    def add(self, readings: np.ndarray) -> None:
        if not np.isfinite(readings).all():
            self.bad += int(np.isinf(readings).sum())
            readings = readings[np.isfinite(readings)]
        if len(readings):
            self.good += len(readings)
            self.low = min(self.low, float(readings.min()))
            self.high = max(self.high, float(readings.max()))
            self.whole = self.whole and bool((readings == np.rint(readings)).all())


def decode(column: pd.Series, tag: Tag, decimal: str, tally: Tally) -> np.ndarray:
    """`parse_cell` of a whole column, as float32."""
    if column.dtype.kind in "biuf" and not tag.states:
        numbers = column.to_numpy(na_value=np.nan) if _is_masked(column) else column.to_numpy()
    else:
        numbers = _decode_texts(column, tag, decimal, tally)
    with np.errstate(over="ignore"):
        readings = numbers.astype(np.float32)
    readings[np.abs(readings) >= LARGEST] = BAD
    tally.add(readings)
    return readings


def _is_masked(column: pd.Series) -> bool:
    return isinstance(column.dtype, pd.api.extensions.ExtensionDtype)


def _decode_texts(column: pd.Series, tag: Tag, decimal: str, tally: Tally) -> np.ndarray:
    texts = tally.texts
    if column.dtype == object:  # may hold bytes, which `astype` would decode
        column = column.map(str, na_action="ignore")
    column = column.astype("str").str.strip()
    numbers = np.empty(len(column))
    # One status text among a million numbers must not send them all through Python.
    plain = column.str.fullmatch(_PLAIN.replace(r"\.", re.escape(decimal))).to_numpy(bool)
    plain = plain & (not tag.states)
    digits = column[plain] if decimal == "." else column[plain].str.replace(",", ".")
    numbers[plain] = digits.astype("float64[pyarrow]").to_numpy(float)
    if len(texts) >= _MOST_TEXTS and not tally.good:  # comments or ids, not worth parsing
        numbers[~plain] = BAD
        return numbers
    codes, cells = pd.factorize(column[~plain], use_na_sentinel=False)
    numbers[~plain] = np.array([parse_cell(cell, tag, decimal) for cell in cells])[codes]
    for cell, count in zip(cells, np.bincount(codes), strict=True):
        if len(texts) < _MOST_TEXTS and not is_blank(cell) and parse_number(cell, decimal) is None:
            texts[tidy(cell)] += int(count)
    return numbers


def is_good(quality: object, good: tuple[str, ...]) -> bool:
    """Whether a quality flag lets its reading be used. 192 to 219 are OPC's codes for good."""
    flag = fold(quality)
    if is_blank(quality) or flag.startswith("good") or flag in ("ok", "g", *map(fold, good)):
        return True
    return flag.isdecimal() and 192 <= int(flag) < 220


def good_rows(quality: pd.Series, good: tuple[str, ...]) -> np.ndarray:
    codes, flags = factorize(quality)
    return np.array([is_good(flag, good) for flag in flags], dtype=bool)[codes]
