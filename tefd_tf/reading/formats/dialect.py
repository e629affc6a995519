"""Finds the table in the first lines of a text file: separator, header and units."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from statistics import median_high

from tefd_tf.reading.columns.names import fold
from tefd_tf.reading.columns.values import parse_number

WHITESPACE = " "
_DATE = re.compile(
    r"\d{1,4}[-/. ](\d{1,2}|[a-z]{3,9})[-/. ]\d{1,4}(t|\b)|[a-z]{3,9} \d{1,2},? \d{4}"
    r"|(.* )?\d{1,2}:\d\d\b",
    re.IGNORECASE,
)
_FIELD = re.compile(r'"[^"]*"|\S+(?: \d{1,2}:\d\d\S*(?: [AP]M\b)?)?')  # a date keeps its time
_MOST_TITLE_ROWS = 60
_MOST_UNIT_ROWS = 3


@dataclass(frozen=True)
class Dialect:
    """`skip` lines come before the data, and `sample` is its first rows."""

    separator: str
    header: list[str]
    units: list[str]
    skip: int
    sample: list[list[str]]
    notes: list[str]


def split(lines: Iterable[str], separator: str, strict: bool = False) -> Iterator[list[str]]:
    if separator == WHITESPACE:
        return ([cell.strip('"') for cell in _FIELD.findall(line)] for line in lines)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def is_date(text: str) -> bool:
    return bool(_DATE.match(text.strip()))


def sniff(lines: list[str], expected: Collection[str]) -> Dialect:
    """`expected` are names that a header is likely to hold."""
    separator = _separator(lines)
    rows, ends = _rows(lines, separator)
    width = _usual([len(row) for row in rows])
    at = _header_row(rows, width, {fold(name) for name in expected})
    notes = [f"Skipped {at} lines above the header."] if at else []
    names_a_figure = any(
        cell and not _is_figure(cell) and _is_figure(below)
        for cell, below in zip(rows[at], rows[-1], strict=False)
    )
    if _is_headless(rows[at]) and not names_a_figure:
        header = [f"column_{i + 1}" for i in range(width)]
        notes.append(f"There is no header, so the columns are named column_1 to column_{width}.")
        return Dialect(separator, header, [], ends[at - 1] if at else 0, rows[at:], notes)
    first = at + 1
    if any(map(_figures, rows[first:])):
        while first <= at + _MOST_UNIT_ROWS and not _figures(rows[first]):
            notes.append(f"Took line {ends[first]} as units or descriptions, not as readings.")
            first += 1
    header, units = rows[at], rows[at + 1] if first > at + 1 else []
    if header[0] == "#" and len(header) > width:  # NumPy writes the header as a comment
        header = header[1:]
    header[0] = header[0].removeprefix("# ")
    full = [row for row in rows[first:] if len(row) == width and row[-1]]
    if 1 < len(header) == width - 1 and 0 < len({row[0] for row in full}) == len(full):
        header, units = ["", *header], ["", *units]  # R gives its row names no header
    return Dialect(separator, header, units, ends[first - 1], rows[first:], notes)


def _separator(lines: list[str]) -> str:
    """The one that splits most lines as it splits the last ones.

    csv.Sniffer takes decimal commas for separators, and gives up at title rows.
    """
    lines = [line for line in lines if line.strip()]
    text = "".join(lines)

    def agreement(separator: str) -> int:
        widths = [len(row) for row in split(lines, separator)] if separator in text else [1]
        return widths.count(_usual(widths)) if _usual(widths) > 1 else 0

    best = max(("\t", ";", "|", ",", WHITESPACE), key=agreement)
    return best if agreement(best) else ","


def _usual(widths: list[int]) -> int:
    """The table's width, which the last rows show best."""
    return median_high(widths[-max(3, len(widths) // 3) :])


def _rows(lines: list[str], separator: str) -> tuple[list[list[str]], list[int]]:
    """The rows that are not empty, and the number of the line on which each ends."""
    rows, ends = [], []
    reader = split(lines, separator)
    for count, row in enumerate(reader, 1):
        if any(cell.strip() for cell in row):
            rows.append([cell.strip() for cell in row])
            ends.append(getattr(reader, "line_num", count))
    return (rows, ends) if rows else ([[""]], [len(lines)])


def _is_figure(cell: str) -> bool:
    return parse_number(cell, None) is not None or is_date(cell)


def _figures(row: list[str]) -> bool:
    return any(map(_is_figure, row))


def _header_row(rows: list[list[str]], width: int, expected: set[str]) -> int:
    """The row with most names. Titles are short, and units and group names repeat."""
    scores: list[tuple[bool, int, int, int]] = []
    for row in rows[:_MOST_TITLE_ROWS]:
        names = {cell for cell in row if cell and not _is_figure(cell)}
        filled = sum(map(bool, row))
        is_data = filled > max(2, width - 2) and _is_headless(row)
        if is_data and scores and max(scores)[0]:
            break
        index_header = len(row) > 1 and not row[0] and all(row[1:])
        fits = 2 * filled >= min(width, len(row)) and len(row) >= width - 1
        known = len(expected & {fold(name) for name in names})
        scores.append((fits, known if known > 1 else 0, len(names) + index_header, filled))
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
