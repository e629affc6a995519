"""Text files, read a block at a time."""

import csv
import io
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial, reduce
from itertools import islice
from pathlib import Path
from typing import BinaryIO, cast

import charset_normalizer
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from tefd_tf.errors import InputError
from tefd_tf.reading.formats.dialect import SAMPLE_LINES, TOTALS, WHITESPACE, sniff, split
from tefd_tf.reading.formats.table import Table
from tefd_tf.threads import thread_count

BLOCK_CHARACTERS = 8 << 20
_SAMPLE_BYTES = 1 << 20
# Given every encoding to choose from, the detector takes a lone degree sign for Korean.
_ENCODINGS = ["utf_8", "utf_16", "cp1252", "cp1251"]
_EMPTY = "Empty rows, skipped"


class TextTable(Table):
    """CSV, TSV or whitespace-separated text."""

    def __init__(self, path: Path, encoding: str | None, expected: Collection[str]) -> None:
        self._path = path
        self._encoding = encoding or self._detect_encoding()
        with self._open() as text:
            lines = list(islice(text, SAMPLE_LINES))
        if not "".join(lines).strip():
            raise InputError(f"{path} is empty.")
        dialect = sniff(lines, expected)
        super().__init__(str(path), dialect.header, dialect.sample, dialect.legend)
        self.separator, self._skip = dialect.separator, dialect.skip
        self.notes += dialect.notes
        line_length = max(len(self.columns), *map(len, lines[len(lines) // 2 :]))
        self.expected_rows = path.stat().st_size // line_length
        if self._encoding.startswith("cp") and not encoding:
            self.note(f"Read as {self._encoding}. If names look wrong, pass --encoding.")

    def _opener(self) -> BinaryIO:
        if self._path.suffix.lower() == ".gz":
            return cast(BinaryIO, pa.input_stream(self._path, compression="gzip"))
        return self._path.open("rb")

    def _detect_encoding(self) -> str:
        with self._opener() as stream:
            head = stream.read(_SAMPLE_BYTES)
        if len(head) == _SAMPLE_BYTES:
            head = head[: head.rfind(b"\n") // 2 * 2]  # not in the middle of a character
        fitting = charset_normalizer.from_bytes(head, cp_isolation=_ENCODINGS, threshold=1.0)
        if not fitting:
            raise InputError(
                f"{self._path} is not text in a known encoding. Name one with --encoding."
            )
        return min(fitting, key=lambda guess: guess.encoding != "utf_8").encoding

    def _open(self) -> io.TextIOWrapper:
        return io.TextIOWrapper(self._opener(), self._encoding, errors="replace")

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        """Parses the next blocks on other cores while the caller decodes this one."""
        oddities: Counter[str] = Counter()
        parse, threads = partial(self._chunk, columns=columns, texts=texts), thread_count()
        with closing(self._blocks(oddities)) as blocks, ThreadPoolExecutor(threads) as pool:
            for chunk, found in pool.map(parse, blocks, buffersize=threads):
                oddities.update(found)
                yield chunk
        for oddity, count in (+oddities).items():
            self.note(f"{oddity}: {count:,}.")

    def _chunk(
        self, block: str, columns: list[str], texts: Collection[str]
    ) -> tuple[pd.DataFrame, Counter[str]]:
        """The block's rows, and how often each oddity was met in it."""
        oddities: Counter[str] = Counter()
        table = self._parse_clean(block, columns, texts, oddities)
        if table is None:
            table = self._parse(self._mended(block, oddities), columns, texts)
        return table.select(columns).to_pandas(split_blocks=True, use_threads=False), oddities

    def _blocks(self, oddities: Counter[str]) -> Generator[str]:
        with self._open() as text:
            for _ in range(self._skip):
                text.readline()
            while block := text.read(BLOCK_CHARACTERS):
                rest = text.readline()
                # A quoted cell may hold line breaks.
                if '"' in block and (block.count('"') + rest.count('"')) % 2:
                    for line in islice(text, SAMPLE_LINES):
                        rest += line
                        if line.count('"') % 2:
                            break
                if not rest and (totals := TOTALS.search(block, max(0, len(block) - 50_000))):
                    block = block[: totals.start() + 1]
                    oddities["Rows of totals, skipped"] += 1
                block += rest
                if "\ufffd" in block:
                    self.note(f"Some characters are not {self._encoding}. Pass --encoding.")
                yield block

    def _parse_clean(
        self, block: str, columns: list[str], texts: Collection[str], oddities: Counter[str]
    ) -> pa.Table | None:
        """None if the block may have ragged rows."""
        if self.separator == WHITESPACE:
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
        oddities[_EMPTY] += len(whole) - len(table)
        return table

    def _parse(self, block: str, columns: list[str], texts: Collection[str]) -> pa.Table:
        return pyarrow.csv.read_csv(
            pa.py_buffer((block or "\n").encode()),
            pyarrow.csv.ReadOptions(column_names=self.columns, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values='"' in block),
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
            yield from split(io.StringIO(block), self.separator, strict=True)
        except csv.Error as error:
            raise InputError(f"A quote in {self.name} is not closed ({error}).") from error

    def _mended(self, block: str, oddities: Counter[str]) -> str:
        """The block with every row as wide as the header."""
        width, separator = len(self.columns), self.separator
        mended = io.StringIO()
        writer = csv.writer(mended, delimiter=separator)
        for row in self._rows(block):
            if any(cell.strip() for cell in row[width:]):
                raise InputError(
                    f"{self.name} has {width} columns, but this row has {len(row)} cells: "
                    f"{separator.join(row)[:200]!r}. Quote cells that hold {separator!r}."
                )
            if not any(cell.strip() for cell in row):
                oddities[_EMPTY] += len(row) > 1
            elif len(row) == 1 < width:
                oddities["Lines that are not rows of the table, skipped"] += 1
            else:
                oddities["Rows that end early, taken as blank there"] += len(row) < width
                writer.writerow((row + [""] * width)[:width])
        return mended.getvalue()
