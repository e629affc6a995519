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
from itertools import islice, product

import numpy as np
import pandas as pd

from tefd_tf.data.schema import Tag
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import fold, is_blank, tidy

BAD = math.inf
LARGEST = 1e30  # beyond this lie only historians' markers, such as float32's maximum
SWITCH_WORDS = {
    **dict.fromkeys(["false", "off", "no", "closed", "stopped", "inactive", "disabled"], 0.0),
    **dict.fromkeys(["true", "on", "yes", "open", "running", "active", "enabled"], 1.0),
}
_MOST_TEXTS = 1_000  # distinct texts tallied per tag
_ENOUGH_VOTES = 25
_PLAIN = r"-?[0-9]+(\.[0-9]+)?([eE][-+]?[0-9]+)?"
is_plain_number = re.compile(_PLAIN).fullmatch
_NUMBERS = (int, float, np.integer, np.floating)
_JUDGED_CELLS = 5_000
_PREFIXES = {"": 1.0, "k": 1e3, "M": 1e6, "G": 1e9, "m": 1e-3, "\xb5": 1e-6}
_WITH_UNIT = re.compile(
    r"([-+\u2212]?[\d.,]*\d(?:[eE][-+]?\d+)?)\s*((?:(?:°|deg)\s?|%|[^\W\d_])[^\s:_]{0,9})"
)
# Words that follow a number in a status, a state or a date.
_NO_UNIT = re.compile(
    r"^(?!Volts|Watts|Celsius)[A-Z][A-Za-z]{4}"
    r"|(?i:^(bad|err|fail|fault|stop|run|e\d)|^(off|on|auto|st|nd|rd|th)$)"
)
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


def is_fraction(text: str, decimal: str | None) -> bool:
    return bool((parse_number(split_unit(text)[0], decimal) or 0) % 1)


def _other(mark: str) -> str:
    return "," if mark == "." else "."


def split_unit(text: str) -> tuple[str, str]:
    """`50.1` and `kW` from `50.1 kW`. Other texts come back whole, with no unit."""
    found = _WITH_UNIT.fullmatch(text.strip())
    return (found[1], found[2]) if found and not _NO_UNIT.search(found[2]) else (text, "")


def unit_factor(unit: str, wanted: str) -> float | None:
    """What turns readings in one unit into the other, if they differ by no more than a prefix."""
    if unit == wanted or not (unit and wanted):
        return 1.0
    for own, other in product(_PREFIXES, repeat=2):
        if unit.startswith(own) and wanted == other + unit[len(own) :] and unit != own:
            return _PREFIXES[own] / _PREFIXES[other]
    return None


def proven_mark(cells: Iterable[object]) -> tuple[str | None, str]:
    """The decimal mark that most cells prove, and a cell such as 1,234 that needs it."""
    votes: Counter[str] = Counter()
    doubtful = ""
    for cell in (split_unit(c)[0] for c in islice(cells, _JUDGED_CELLS) if isinstance(c, str)):
        marks = re.findall(r"[.,]", cell)
        if not marks or (number := parse_number(cell, ".")) is None:
            continue
        if number != parse_number(cell, ","):
            doubtful = cell if "," not in doubtful else doubtful
        else:
            votes[marks[-1] if marks.count(marks[-1]) == 1 else _other(marks[-1])] += 1
            if votes.total() == _ENOUGH_VOTES:
                break
    return (votes.most_common(1)[0][0] if votes else None), doubtful


def assumed_mark(
    doubtful: str, separator: str, given: str | None, remembered: str | None
) -> str | None:
    """Where no cell proves a mark: the one given, or that semicolons or a model suggest."""
    mark = given or ("," if separator == ";" and "," in doubtful else remembered)
    if mark or "," not in doubtful:
        return mark
    raise InputError(
        f"The comma in {doubtful} may mark decimals or thousands. Name the decimal mark with "
        "--decimal."
    )


def parse_cell(cell: object, tag: Tag, decimal: str | None) -> float:
    """One cell's reading, or the index of its state; NaN if blank and `BAD` if unusable."""
    if isinstance(cell, _NUMBERS) and not tag.states:
        return BAD if abs(float(cell)) >= LARGEST else float(cell)
    if isinstance(cell, str) and not tag.states and decimal != "," and is_plain_number(cell):
        return parse_cell(float(cell), tag, decimal)
    if is_blank(cell):
        return math.nan
    if tag.states:
        states = [fold(state) for state in tag.states]
        return states.index(fold(cell)) if fold(cell) in states else BAD
    digits, unit = split_unit(str(cell))
    number, factor = parse_number(digits, decimal), unit_factor(unit, tag.unit)
    if number is None or factor is None:
        return SWITCH_WORDS.get(fold(cell), BAD) if tag.switch else BAD
    return parse_cell(number * factor, tag, decimal)


@dataclass
class Tally:
    """What a tag's cells held: usable readings, unusable ones, and the texts and units in them."""

    good: int = 0
    bad: int = 0
    low: float = math.inf
    high: float = -math.inf
    whole: bool = True
    texts: Counter[str] = field(default_factory=Counter)
    units: Counter[str] = field(default_factory=Counter)

    def add(self, readings: np.ndarray) -> None:
        low, high = readings.min(initial=math.inf), readings.max(initial=-math.inf)
        if not (low > -BAD and high < BAD):  # so too if any is NaN
            self.bad += int(np.isinf(readings).sum())
            return self.add(readings[np.isfinite(readings)])
        self.good += len(readings)
        self.low, self.high = min(self.low, float(low)), max(self.high, float(high))
        self.whole = self.whole and bool((readings == np.rint(readings)).all())


def decode(
    column: pd.Series, tag: Tag, decimal: str, tally: Tally, rejected: np.ndarray | None = None
) -> np.ndarray:
    """`parse_cell` of a whole column, as float32. Rows that a flag `rejected` are unusable."""
    if rejected is not None:
        readings = np.full(len(column), BAD, np.float32)
        readings[~rejected] = decode(column[~rejected], tag, decimal, tally)
        tally.bad += int(rejected.sum())
        return readings
    if column.dtype.kind in "biuf" and not tag.states:
        is_masked = isinstance(column.dtype, pd.api.extensions.ExtensionDtype)
        numbers = column.to_numpy(float, na_value=np.nan) if is_masked else column.to_numpy()
    else:
        numbers = _decode_texts(column, tag, decimal, tally)
    with np.errstate(over="ignore"):
        readings = numbers.astype(np.float32)
    readings[np.abs(readings) >= LARGEST] = BAD
    tally.add(readings)
    return readings


def _decode_texts(column: pd.Series, tag: Tag, decimal: str, tally: Tally) -> np.ndarray:
    texts = tally.texts
    if column.dtype == object:  # numbers among texts, or bytes, which `astype` would decode
        column = column.map(
            lambda cell: str(cell).replace(".", decimal if isinstance(cell, float) else "."),
            na_action="ignore",
        )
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
        if is_blank(cell):
            continue
        if unit := split_unit(cell)[1]:
            tally.units[unit] += int(count)
        if len(texts) < _MOST_TEXTS and parse_number(cell, decimal) is None:
            texts[tidy(cell)] += int(count)
    return numbers
