"""Splits the lines of a feed into rows, as a file of the same lines would be split."""

import csv
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice

from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import distinct, match
from tefd_tf.reading.formats.dialect import MOST_TITLE_ROWS, Dialect, has_figures, sniff, split
from tefd_tf.reading.live import LiveReader

_ROWS_OF_A_TABLE = 5  # so many lines of one width are no banner, but a table of other tags
Lines = Iterator[tuple[int, str]]
Skip = Callable[[int, Exception], None]


def rows_of(lines: Iterable[str], reader: LiveReader, skip: Skip) -> Iterator[tuple[int, dict]]:
    """Each row with its line's number. `skip` is told of each line that is no row, and why."""
    numbered = ((number, line) for number, line in enumerate(lines, 1) if line.strip())
    dialect, below = _header(numbered, reader)
    names, reader.cells.separator = distinct(dialect.header, []), dialect.separator
    needed = match(reader.cells.expected_names, names).values()
    least = 1 + max(map(names.index, needed), default=len(names) - 1)
    for number, line in below:
        try:
            # A line at a time, so that one unclosed quote cannot swallow the lines after it.
            cells = next(split([line], dialect.separator, strict=True))
            if len(cells) < least or any(cell.strip() for cell in cells[len(names) :]):
                raise InputError(f"Expected {len(names)} cells, received {len(cells)}.")
            if cells == dialect.header:
                raise InputError("It repeats the header.")
        except (InputError, csv.Error) as error:
            skip(number, error)
        else:
            yield number, dict(zip(names, cells + [""] * len(names), strict=False))


def _header(lines: Lines, reader: LiveReader) -> tuple[Dialect, Lines]:
    """The first line that names the model's tags, or that heads a row which names one."""
    refusal, above = InputError("Expected a header line, received nothing."), None
    widths: list[int] = []
    for number, line in islice(lines, MOST_TITLE_ROWS):
        cells = next(split([line], above.separator)) if above else []
        is_row = len(cells) == widths[-1] > 2 and has_figures(cells) if above else False
        if above and is_row and match(reader.cells.expected_names, cells):
            return above, chain([(number, line)], lines)
        above = sniff([line], reader.cells.expected_names)
        try:
            reader.check_columns(above.header)
            return above, lines
        except InputError as error:
            refusal = refusal if widths else error
        widths.append(len(above.header))
        if widths[0] > 2 and widths == widths[:1] * _ROWS_OF_A_TABLE:
            break
    raise refusal
