"""Names of columns, tags, runs and classes, which people spell in more than one way."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

FILE_COLUMN = "file"  # stands for the name of each row's file, unless a column is called so
type Names = tuple[np.ndarray, list[str]]  # a code per cell, and the name of each code
_BLANKS = {"", "nan", "na", "n/a", "#n/a", "null", "nat", "<na>", "-"}
_WHOLE = re.compile(r"(-?\d+)[.,]0+")
_IGNORED = re.compile(r"[\s_]+|\.$")


def tidy(cell: object) -> str:
    """A cell as a name: trimmed, 1.0 as `1`, and empty if there is none."""
    if not isinstance(cell, str) and pd.isna(cell) is True:
        return ""
    text = unicodedata.normalize("NFC", str(cell)).strip().strip("\0\ufeff")
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def is_blank(cell: object) -> bool:
    """Whether a reading, a time or a label is absent. A name such as NA never is."""
    return tidy(cell).casefold() in _BLANKS


def fold(name: object) -> str:
    """What two spellings of one name have in common: case and spacing do not count."""
    return _IGNORED.sub("", unicodedata.normalize("NFKC", tidy(name)).casefold())


def bare(name: object) -> str:
    """Only the letters and digits of a name."""
    return re.sub(r"\W", "", fold(name))


def distinct(header: Iterable[object], notes: list[str]) -> list[str]:
    """A name for each column. One that is taken already gets its place added."""
    columns: dict[str, None] = {}
    for i, cell in enumerate(header):
        name = " ".join(tidy(cell).split()) or f"Unnamed: {i}"
        if name in columns:
            notes.append(f"Two columns are named {name!r}; the later is now '{name} ({i + 1})'.")
            name = f"{name} ({i + 1})"
        columns[name] = None
    return list(columns)


def without_place(column: str) -> str:
    return re.sub(r" \(\d+\)$", "", column)


def side_by_side(tags: Iterable[set[Any]]) -> bool:
    """Whether files with these tags hold different parts of one plant, not a run each."""
    kinds = set(map(frozenset, tags)) - {frozenset()}
    return len(kinds) > 1 and sum(map(len, kinds)) == len(frozenset().union(*kinds))


def match(wanted: Iterable[str], present: Iterable[str]) -> dict[str, str]:
    """The spelling in `present` of each wanted name that it holds. Exact spellings go first."""
    wanted, spare = list(wanted), dict.fromkeys(present)
    found = {name: name for name in wanted if name in spare}
    by_fold = {fold(name): name for name in reversed(spare) if name not in found}
    for name in wanted:
        if name not in found and fold(name) in by_fold:
            found[name] = by_fold.pop(fold(name))
    return found


def factorize(column: pd.Series) -> Names:
    """A code per cell and the tidy name of each code, by first appearance. Blank is a name too."""
    codes, cells = pd.factorize(column, use_na_sentinel=False)
    merged, names = pd.factorize(np.array([tidy(cell) for cell in cells], dtype=object))
    return merged.astype(np.int32)[codes], list(names)


def run_name(cells: Iterable[object]) -> str:
    """From the cells of a row's run columns, if it has any."""
    return "/".join(map(tidy, cells)) or "1"


def without_ending(file: str) -> str:
    return re.sub(r"(?i)\.(csv|tsv|txt|dat|lvm|parquet|pq|xls[xm]?|ods)(\.gz)?$", "", file)


def tag_name(cells: Mapping[str, object]) -> str:
    """From a row's cells in the columns that together name its tag."""
    parts = [without_ending(tidy(c)) if n == FILE_COLUMN else tidy(c) for n, c in cells.items()]
    return "/".join(filter(None, parts))


def natural(name: str) -> list[str | int]:
    """A sort key that puts `2` before `10`."""
    parts = re.split(r"(\d+)", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)]


def listing(names: Sequence[str], most: int = 12) -> str:
    """Names for a message."""
    shown = ", ".join(map(repr, names[:most])) or "none"
    return shown if len(names) <= most else f"{shown} and {len(names) - most} more"
