"""Finds the table in the first lines of a file: its separator, header, units and descriptions."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate
from statistics import median_high

from tefd_tf.errors import Guess
from tefd_tf.reading.columns.names import bare, fold
from tefd_tf.reading.columns.values import parse_number, split_unit
from tefd_tf.reading.columns.vocabulary import LEGEND, obvious, says_time
from tefd_tf.reading.time.stamps import kind_of_text

WHITESPACE = " "
SAMPLE_LINES = 400
MOST_TITLE_ROWS = 300
TOTALS = re.compile(r'\n[,;|\t" ]*(totals?|sum|average|mean):?"?[,;|\t].*[\s,;|]*\Z', re.I)
_FIELD = re.compile(r'"[^"]*"|\S+(?: \d{1,2}:\d\d\S*(?: [AP]M\b)?)?')  # a date keeps its time
_MOST_UNIT_ROWS = 3
_LONGEST_UNIT = 7  # characters, as in `mmol/kg`; a row of mostly longer texts describes its tags
_LAST_ROWS = 30  # these show the table's width, whatever stands above it


@dataclass(frozen=True)
class Dialect:
    """`skip` lines, or rows of a sheet, come before the data, and `sample` is its first rows."""

    header: list[str]
    legend: dict[str, list[str]]
    skip: int
    sample: list[list[str]]
    notes: list[str]
    separator: str = ","


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == WHITESPACE:
        return ([cell.strip('"') for cell in _FIELD.findall(line)] for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def sniff(lines: list[str], expected: Collection[str]) -> Dialect:
    separator = _separator(lines)
    rows, ends = [], [0]
    reader = split(lines, separator)
    for count, row in enumerate(reader, 1):
        if any(cell.strip() for cell in row):
            rows.append([cell.strip() for cell in row])
            ends.append(getattr(reader, "line_num", count))
    if not rows:
        return Dialect([""], {}, len(lines), [], [])
    found = find_header(rows, expected)
    return replace(found, skip=ends[found.skip], separator=separator)


def find_header(rows: list[list[str]], expected: Collection[str]) -> Dialect:
    """`rows` are not empty, and `expected` are names that a header is likely to hold."""
    width = _usual([len(row) for row in rows if not row[0].startswith("#")] or [len(rows[-1])])
    at = _header_row(rows, width, {fold(name) for name in expected})
    notes = [f"Skipped {at} lines above the header."] if at else []
    names_a_figure = any(
        cell and not _is_figure(cell) and _is_figure(below)
        for cell, below in zip(rows[at], rows[-1], strict=False)
    )
    if _is_headless(rows[at]) and not names_a_figure:
        notes.append(Guess(f"There is no header, so the columns are column_1 to column_{width}."))
        return Dialect([f"column_{i + 1}" for i in range(width)], {}, at, rows[at:], notes)
    first = at + 1
    if any(map(has_figures, rows[first:])):
        while first <= at + _MOST_UNIT_ROWS and not has_figures(rows[first]):
            first += 1
            notes.append(f"Took row {first} as units or descriptions, not as readings.")
    names, below = rows[at], rows[at + 1 : first]
    if names[0] == "#" and len(names) > width:  # NumPy writes the header as a comment
        names = names[1:]
    names = [names[0].removeprefix("# "), *names[1:]]
    filled = list(filter(None, names))
    if at and len(set(filled)) < len(filled) and sum(map(bool, rows[at - 1])) > 1:
        names = _stacked(rows[at - 1], names)
    elif (
        below and sum(bool(b and not n) for n, b in zip(names[1:], below[0][1:], strict=False)) > 1
    ):
        names = _stacked(names, below.pop(0))
    # Above the header, a shorter row such as `Description,March` speaks of the whole file.
    above = [row for row in rows[:at] if sum(map(bool, row)) > max(2, width / 2)]
    legend = _legend(above + below, below)
    full = [row for row in rows[first:] if len(row) == width and row[-1]]
    if 1 < len(names) == width - 1 and 0 < len({row[0] for row in full}) == len(full):
        # R gives its row names no header.
        names, legend = ["", *names], {kind: ["", *row] for kind, row in legend.items()}
    return Dialect(names, legend, first, rows[first:], notes)


def _legend(block: list[list[str]], below: list[list[str]]) -> dict[str, list[str]]:
    """The rows of descriptions and units: in `block` by their first cell, `below` by length."""
    legend = {kind: row for row in block if (kind := _title(row))}
    for row in [row for row in below if row not in legend.values()]:
        usual = median_high([len(cell) for cell in row[1:] if cell] or [len(row[0])])
        legend.setdefault("description" if usual > _LONGEST_UNIT else "measure", row)
    return legend


def _title(row: list[str]) -> str | None:
    return next((kind for kind in LEGEND if obvious(kind, [bare(row[0])])), None)


def _stacked(upper: list[str], lower: list[str]) -> list[str]:
    """A header in two rows, of which the upper names each group of columns once."""
    padded = upper + [""] * len(lower)
    groups: Iterator[str] = accumulate(padded, lambda before, name: name or before)
    pairs = zip(groups, lower, strict=False)
    return [f"{group} {name}" if group and name else name for group, name in pairs]


def _separator(lines: list[str]) -> str:
    """The one that splits most lines as it splits the last ones.

    csv.Sniffer takes decimal commas for separators, and gives up at title rows.
    """
    lines = [line for line in lines if line.strip()]
    lines = [line for line in lines if not line.startswith("#")] or lines
    text = "".join(lines)

    def agreement(separator: str) -> int:
        widths = [len(row) for row in split(lines, separator)] if separator in text else [1]
        return widths.count(_usual(widths)) if _usual(widths) > 1 else 0

    # Spaces in a banner and in cells such as `5 kW` can line up by chance.
    last = next(split(lines[-1:], WHITESPACE), [])
    spaced = not any(re.search("[,;|]", c) and parse_number(c, None) is None for c in last)
    best = max(("\t", ";", "|", ","), key=agreement)
    if agreement(WHITESPACE) > agreement(best) * (1 if spaced else 2):
        return WHITESPACE
    return best if agreement(best) else ","


def _usual(widths: list[int]) -> int:
    return median_high(widths[-min(max(3, len(widths) // 3), _LAST_ROWS) :])


def _is_figure(cell: str) -> bool:
    number = split_unit(cell)[0] if re.search(r"[ .,]", cell) else cell  # 1A is a name
    return parse_number(number, None) is not None or kind_of_text(cell) != "text"


def has_figures(row: list[str]) -> bool:
    return any(map(_is_figure, row))


def _header_row(rows: list[list[str]], width: int, expected: set[str]) -> int:
    """The row with most names. Titles are short, and units and group names repeat."""
    rows, least = rows[:MOST_TITLE_ROWS], max(2, sum(map(_is_figure, rows[-1])))
    # A banner may hold figures too. It lasts while a row of new names is still to come.
    banner = 0
    for at, row in enumerate(rows[:-1]):
        if len({*row} - {""}) >= least and not has_figures(row) and row not in rows[:at]:
            banner = at
    scores: list[tuple[int, ...]] = []
    figured = 0
    for at, row in enumerate(rows):
        names = {cell for cell in row[: width + 1] if cell and not _is_figure(cell)}
        filled = sum(map(bool, row))
        is_data = at >= banner and filled > max(2, width - 2) and _is_headless(row)
        if is_data and scores and max(scores)[0]:
            break
        fits = 2 * filled >= min(width, len(row)) and len(row) >= width - 1
        known = len(expected & {fold(name) for name in names})
        index_header = len(row) > 1 and not row[0] and all(row[1:])
        count = min(len(names) + index_header, width)
        timely = any(map(says_time, names)) and not has_figures(row)
        # A table's first column may be called `Description` too, but then another is its time.
        count -= bool(_title(row) and not any(obvious(role, row) for role in ("time", "date")))
        known = known if known > 1 else 0
        scores.append((fits, known, count, timely, figured, min(filled, width)))
        figured += at < banner and has_figures(row)
        if is_data:
            break
    return scores.index(max(scores))


def _is_headless(row: list[str]) -> bool:
    """Whether a row holds readings. Whole numbers may be names, if no two are the same."""
    figures = [cell for cell in row if _is_figure(cell)]
    if 2 * len(figures) < sum(map(bool, row)) or not figures:
        return False
    if not all(cell.isdecimal() for cell in figures) or len(set(figures)) < len(figures):
        return True
    return len(figures) == len(row) and row != [str(int(row[0]) + i) for i in range(len(row))]
