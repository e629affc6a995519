"""Text files and spreadsheets, read a block at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from functools import reduce
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from python_calamine import CalamineWorkbook

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.formats.dialect import WHITESPACE, sniff, split
from tefd_tf.reading.formats.table import Table

BLOCK_CHARACTERS = 8 << 20
_SAMPLE_BYTES = 1 << 20
_SAMPLE_LINES = 100
# Given every encoding to choose from, the detector takes a lone degree sign for Korean.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_EMPTY = "Empty rows, skipped"
_TOTALS = re.compile(r'\n[,;|\t" ]*(totals?|sum|average|mean):?"?[,;|\t].*[\s,;|]*\Z', re.I)


class TextTable(Table):
    """CSV, TSV or whitespace-separated text."""

    def __init__(
        self,
        name: str,
        opener: Callable[[], BinaryIO],
        options: ReadOptions,
        expected: Collection[str],
    ) -> None:
        self._opener = opener
        self._encoding = options.encoding or self._detect_encoding(name)
        with self._open() as text:
            lines = list(islice(text, _SAMPLE_LINES))
        if not "".join(lines).strip():
            raise InputError(f"{name} is empty.")
        self._dialect = dialect = sniff(lines, expected)
        super().__init__(name, dialect.header, dialect.sample, options, dialect.separator == ";")
        self.units = {n: unit for n, unit in zip(self.columns, dialect.units, strict=False) if unit}
        self.notes += dialect.notes
        if self._encoding.startswith("cp") and not options.encoding:
            self.note(f"Read as {self._encoding}. If names look wrong, pass --encoding.")

    def _detect_encoding(self, name: str) -> str:
        with self._opener() as stream:
            head = stream.read(_SAMPLE_BYTES)
        if len(head) == _SAMPLE_BYTES:
            head = head[: head.rfind(b"\n") // 2 * 2]  # not in the middle of a character
        fitting = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0)
        if not fitting:
            raise InputError(f"{name} is not text in a known encoding. Name one with --encoding.")
        return min(fitting, key=lambda guess: guess.encoding != "utf_8").encoding

    def _open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._opener(), self._encoding, errors="replace")

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        self._oddities: Counter[str] = Counter()
        for block in self._blocks():
            if "\ufffd" in block:
                self.note(f"Some characters are not {self._encoding}. Pass --encoding.")
            table = self._parse_clean(block, columns, texts)
            if table is None:
                table = self._parse(self._mended(block), columns, texts)
            yield table.select(columns).to_pandas(split_blocks=True)
        for oddity, count in (+self._oddities).items():
            self.note(f"{oddity}: {count:,}.")

    def _blocks(self) -> Iterator[str]:
        with self._open() as text:
            for _ in range(self._dialect.skip):
                text.readline()
            while block := text.read(BLOCK_CHARACTERS):
                rest = text.readline()
                # A quoted cell may hold line breaks.
                if '"' in block and (block.count('"') + rest.count('"')) % 2:
                    for line in islice(text, _SAMPLE_LINES):
                        rest += line
                        if line.count('"') % 2:
                            break
                if not rest and (totals := _TOTALS.search(block, max(0, len(block) - 50_000))):
                    block = block[: totals.start() + 1]
                    self._oddities["Rows of totals, skipped"] += 1
                yield block + rest

    def _parse_clean(
        self, block: str, columns: list[str], texts: Collection[str]
    ) -> pa.Table | None:
        """None if the block may have ragged rows."""
        if self._dialect.separator == WHITESPACE:
            return None
        first = self.columns[0]
        try:
            table = self._parse(block, list(dict.fromkeys([first, *columns])), texts)
        except pa.ArrowInvalid:
            return None
        if '"' in block and len(table) < block.count("\n"):
            return None  # Arrow would let a quote that is never closed swallow the rows after it
        if not table[first].null_count:
            return table
        whole = self._parse(block, self.columns, texts)
        table = whole.filter(reduce(pc.or_, map(pc.is_valid, whole.columns)))
        self._oddities[_EMPTY] += len(whole) - len(table)
        return table

    def _parse(self, block: str, columns: list[str], texts: Collection[str]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer((block or "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=self.columns),
            pyarrow.csv.ParseOptions(
                delimiter=self._dialect.separator, newlines_in_values='"' in block
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=columns,
                column_types=dict.fromkeys(texts, pa.string()),
                decimal_point=self.decimal,
                null_values=[""],
                strings_can_be_null=True,
                true_values=[],
                false_values=[],
            ),
        )

    def _rows(self, block: str) -> Iterator[list[str]]:
        try:
            yield from split(io.StringIO(block), self._dialect.separator, strict=True)
        except csv.Error as error:
            raise InputError(f"A quote in {self.name} is not closed ({error}).") from error

    def _mended(self, block: str) -> str:
        """The block with every row as wide as the header."""
        width, separator = len(self.columns), self._dialect.separator
        mended = io.StringIO()
        writer = csv.writer(mended, delimiter=separator)
        for row in self._rows(block):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.name} has {width} columns, but this row has {len(row)} cells: "
                    f"{separator.join(row)[:200]!r}. Quote cells that hold {separator!r}."
                )
            if not any(cell.strip() for cell in row):
                self._oddities[_EMPTY] += len(row) > 1
            elif len(row) == 1 < width:
                self._oddities["Lines that are not rows of the table, skipped"] += 1
            else:
                self._oddities["Rows that end early, taken as blank there"] += len(row) < width
                writer.writerow((row + [""] * width)[:width])
        return mended.getvalue()


def open_text(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    def opener() -> BinaryIO:
        if path.suffix.lower() == ".gz":
            return cast(BinaryIO, pa.input_stream(path, compression="gzip"))
        return path.open("rb")

    return TextTable(str(path), opener, options, expected)


def open_workbook(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    """The sheet with most cells, by way of text, so that titles and units are found alike."""
    with CalamineWorkbook.from_path(path) as book:
        sheets = [
            book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        ]
    sheet = max(sheets, key=lambda sheet: sheet.height * sheet.width)
    text = io.StringIO()
    csv.writer(text, delimiter="\t").writerows(sheet.to_python())
    content = text.getvalue().encode("utf-8-sig")
    table = TextTable(
        str(path), lambda: io.BytesIO(content), ReadOptions(decimal=options.decimal), expected
    )
    if others := [other.name for other in sheets if other is not sheet and other.height]:
        table.note(f"Read the largest sheet, {sheet.name!r}, and not {', '.join(others)}.")
    return table
