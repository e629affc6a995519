"""Quality flags: which columns hold them, and which readings they reject."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import (
    Names,
    bare,
    factorize,
    fold,
    is_blank,
    tidy,
    without_place,
)
from tefd_tf.reading.columns.vocabulary import obvious

_AFFIRMS, _DENIES = "(is)?(good|valid)|validity", "(is)?(questionable|bad|uncertain)"
_WORD = (
    r"(opc|opcua|data|value|tag)?(quality|qual|status|integrity)(code|flag|detail|id)?"
    rf"|qc(flag)?|q|{_AFFIRMS}|{_DENIES}"
)
_TRUE, _FALSE = ("true", "t", "yes", "1"), ("false", "f", "no", "0")
# A reading that is in alarm, or set by hand, is still a true one.
_GOOD = re.compile(r"\d*(good.*|g|true|normal|valid|(ok|alarm|unackedalarm|overridden)+\d*)")
_BAD = re.compile(r"bad|uncertain|questionable|fault|fail|error|stale|down|invalid|false")
_AFTER_TAG = re.compile(r"(?<=.)([\W_]*(valuey?|val|pv)|[\W_]v)?(\s*[(\[].*)?$", re.I)
_MOST_FLAGS = 20  # more different values are readings, such as a flow called Q
_RARE = 0.2  # a status that is 1 in more of the rows is a machine's, not a reading's
_SURE = re.compile(r"good|bad|uncertain|\{", re.I)
_DA_GOOD = range(192, 220)  # in the low byte; the high one is the vendor's
_UA_SEVERITY = 1 << 30  # the top two bits of 32, which are 0 for good
_UA_SUBCODE, _UA_INFO = 1 << 16, 1 << 10  # a good code other than 0 has one of these


def _code(flag: object) -> int | None:
    text = tidy(flag).lower()
    if not re.fullmatch(r"-?\d+|0x[0-9a-f]+", text):
        return None
    return int(text, 16 if "x" in text else 10) % (1 << 32)


def _is_da_good(flag: object) -> bool:
    code = _code(flag)
    return code is not None and code < _UA_SUBCODE and code % 256 in _DA_GOOD


def _verdict(word: str, flag: object, zero_is_good: bool = True) -> bool | None:
    """Whether a flag in a column of this name means good; None if it follows no known usage."""
    code = _code(flag)
    if is_blank(flag) or not bare(flag) or _is_da_good(flag):
        return True
    if re.fullmatch(f"{_AFFIRMS}|{_DENIES}", word) and fold(flag) in _TRUE + _FALSE:
        return (fold(flag) in _TRUE) == bool(re.fullmatch(_AFFIRMS, word))
    if code is None:
        return True if _GOOD.fullmatch(bare(flag)) else False if _BAD.search(bare(flag)) else None
    if code >= _UA_SEVERITY or not zero_is_good:
        return False
    return True if code == 0 or code >= _UA_SUBCODE or code & _UA_INFO else None


def _parts(column: str) -> tuple[str, str] | None:
    """The tag that the name of a column of flags speaks of, if any, and its word for quality."""
    name = bare(without_place(column))
    found = re.fullmatch(rf"(?P<tag>.*?)(?P<word>{_WORD})", name)
    found = found or re.fullmatch(r"(?P<word>quality|status|qc)(?P<tag>.+)", name)
    return (found["tag"], found["word"]) if found else None


def word_of(column: str) -> str:
    return (_parts(column) or ("", bare(column)))[1]


def flag_owners(names: Iterable[str], columns: Collection[str]) -> dict[str, str | None]:
    """Those of `names` that are named like flags, with the column that each judges, or None."""
    owners = {bare(_AFTER_TAG.sub("", name)): name for name in columns if not _parts(name)}
    owners |= {bare(name): name for name in columns}
    found = {name: parts for name in names if (parts := _parts(name))}
    words, order = Counter(found.values()), list(columns)
    flags: dict[str, str | None] = {}
    for name, (tag, word) in found.items():
        if not tag and words[tag, word] > 1:  # each value is followed by its flag
            before = [column for column in order[: order.index(name)] if column not in found]
            flags[name] = before[-1] if before else None
        elif not tag or tag in owners:
            flags[name] = owners[tag] if tag else None
    return flags


def _holds_flags(column: str, cells: pd.Series, owner: str | None) -> bool:
    """Whether a wide table's column is what its name says. `Pump status` may be a sensor."""
    codes, flags = factorize(cells)
    shares, word = dict(zip(flags, np.bincount(codes) / len(codes), strict=True)), word_of(column)
    known = sum(share for flag, share in shares.items() if _verdict(word, flag) is not None) > 0.5
    if len(flags) > _MOST_FLAGS:
        return False
    if owner is None and word in ("status", "quality", "q"):  # these may be labels, or a product's
        sure = (_SURE.match(f) or _is_da_good(f) or (_code(f) or 0) >= _UA_SEVERITY for f in flags)
        return known and any(sure)
    if owner and word not in ("status", "q"):
        return not any(re.fullmatch(r"-?\d+[.,]\d+", flag) for flag in flags)
    return known and not (word == "status" and shares.get("1", 0) > _RARE)


def in_wide_table(
    flags: Mapping[str, str | None], others: list[str], peek: Callable[[list[str]], pd.DataFrame]
) -> dict[str, str | None]:
    """Those of `flags` that hold flags. `others` are the columns that may be sensors."""
    only = next(iter(obvious("value", others)), None) if len(others) == 1 else None
    table = peek(list(flags)) if flags else {}
    return {n: owner for n, owner in flags.items() if _holds_flags(n, table[n], owner or only)}


class Flags:
    """Judges flags as they come. A 0 is good, as in OPC UA, until a 192 shows that it is OPC DA.

    Attributes:
        owners: for each column of flags, the column that it judges, or None for the whole row.
        zero_is_good: the words, such as `status`, of the columns in which it is.
    """

    def __init__(
        self, owners: Mapping[str, str | None], good: Iterable[str], schema: Schema | None
    ) -> None:
        self.owners, self._good = owners, {fold(flag) for flag in good}
        self._words = {column: word_of(column) for column in owners}
        self.zero_is_good = set(self._words.values())
        if schema:
            self.zero_is_good -= {*map(word_of, schema.options.quality)} - {*schema.zero_is_good}
        if any(map(_code, self._good)):
            self.zero_is_good.clear()
        self._rows = 0
        self._strange: Counter[tuple[str, str]] = Counter()

    def rejected(self, flags: Mapping[str, Names]) -> Callable[[str | None], np.ndarray | None]:
        """From some rows' flags, a function that gives the rows rejected in a column, if any."""
        for column, (_, names) in flags.items():
            if any(map(_is_da_good, names)):
                self.zero_is_good.discard(self._words[column])
        rejected: dict[str | None, np.ndarray] = {}
        for column, (codes, names) in flags.items():
            word, owner = self._words[column], self.owners[column]
            verdicts = [
                fold(flag) in self._good or _verdict(word, flag, word in self.zero_is_good)
                for flag in names
            ]
            for i in (i for i, verdict in enumerate(verdicts) if verdict is None):
                self._strange[column, names[i]] += int((codes == i).sum())
            self._rows += len(codes)
            rejected[owner] = ~np.array(verdicts, bool)[codes] | rejected.get(owner, False)
        row = rejected.get(None)
        return lambda name: rejected[name] | (row is not None and row) if name in rejected else row

    def check(self) -> None:
        """Refuses flags whose usual value is not known to be good or bad."""
        for (column, flag), count in self._strange.most_common(1):
            if 2 * count * len(self.owners) > self._rows:
                raise InputError(
                    f"Most flags in {column!r} are {flag!r}. If that means good, pass it to "
                    "--good. If the column holds no flags, pass it to --keep or --ignore."
                )
