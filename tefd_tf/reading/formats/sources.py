"""`Tables`: files, folders, a query or a DataFrame, seen as one table."""

import csv
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from tefd_tf.data.locations import Database, located
from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import FILE_COLUMN, match, natural, tidy
from tefd_tf.reading.columns.values import assumed_mark, proven_mark
from tefd_tf.reading.formats.database import query_table
from tefd_tf.reading.formats.delimited import TextTable
from tefd_tf.reading.formats.table import FrameTable, ParquetTable, Table
from tefd_tf.reading.formats.workbook import WorkbookTable

type Source = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".lvm", ".gz", *_PARQUET, *_WORKBOOKS)


class Tables:
    """
    Attributes:
        columns: the union of the files' columns, spelled as they first appear.
        spellings: for each part, its own name for each of those that it has.
        first_cells: each column's first cells that are not blank.
        decimal: the decimal mark, if the data or the user has shown it.
    """

    def __init__(
        self,
        source: Source,
        options: ReadOptions,
        expected: Collection[str],
        remembered: str | None = None,
    ) -> None:
        """`expected` are names that a header may hold, and `remembered` a model's decimal mark."""
        self._skipped: list[str] = []
        self.parts: list[Table] = []
        self.columns: list[str] = []
        self.spellings: list[dict[str, str]] = []
        self.first_cells: dict[str, list[str]] = {}
        self.decimal: str | None = None
        for part in self._opened(source, options, expected):
            with _blaming(part.name, InputError):
                mark, doubtful = proven_mark(chain.from_iterable(part.sample))
                mark = mark or assumed_mark(doubtful, part.separator, options.decimal, remembered)
            part.decimal, self.decimal = mark or ".", self.decimal or mark
            known = match(self.columns, part.columns)
            taken = set(known.values())
            new = {column: i for i, column in enumerate(part.columns) if column not in taken}
            for column, i in new.items():
                cells = (row[i] for row in part.sample if i < len(row))
                self.first_cells[column] = list(filter(None, map(tidy, cells)))
            part.sample = []  # thousands of files would keep it all
            self.parts.append(part)
            self.columns += new
            self.spellings.append(known | {column: column for column in new})

    def _opened(
        self, source: Source, options: ReadOptions, expected: Collection[str]
    ) -> Iterator[Table]:
        if isinstance(source, pd.DataFrame):
            yield FrameTable(source)
            return
        given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
        if not given or not all(isinstance(path, str | os.PathLike) for path in given):
            raise InputError(f"Expected paths or a DataFrame, received {type(source).__name__}.")
        paths = list(map(located, given))
        if options.query or any(isinstance(path, Database) for path in paths):
            if len(paths) > 1 or not isinstance(paths[0], Database):
                raise InputError("Expected one database URL, with --query, or else only files.")
            yield query_table(paths[0].url, options.query)
            return
        files: list[Path] = []
        for path in paths:
            if not path.exists():
                raise InputError(f"No such file or folder: {re.sub(':.*@', ':***@', str(path))}")
            if not path.is_dir() and not path.is_file():
                raise InputError(f"{path} can be read only once. Save it to a file first.")
            files += self._in_folder(path, options) if path.is_dir() else [path]
        for path in {file.resolve(): file for file in files}.values():
            with _blaming(str(path)):
                if path.suffix.lower() in _PARQUET:
                    yield ParquetTable(path)
                elif path.suffix.lower() in _WORKBOOKS:
                    yield WorkbookTable(path, expected)
                else:
                    yield TextTable(path, options.encoding, expected)

    def _in_folder(self, folder: Path, options: ReadOptions) -> list[Path]:
        log = Path(options.events).resolve() if isinstance(options.events, str | Path) else None
        files = []
        for path in sorted(folder.rglob("*"), key=lambda path: natural(str(path))):
            hidden = any(part.startswith((".", "~$")) for part in path.relative_to(folder).parts)
            if hidden or not path.is_file() or path.resolve() == log:
                continue
            if path.suffix.lower() in _SUFFIXES and path.stem.lower() not in ("readme", "license"):
                files.append(path)
            else:
                self._skipped.append(f"Skipped {path}: not a table.")
        if not files:
            raise InputError(f"{folder} holds no file that ends in {', '.join(_SUFFIXES)}.")
        return files

    @property
    def name(self) -> str:
        more = len(self.parts) - 1
        return self.parts[0].name + (f" and {more} more files" if more else "")

    @property
    def file_names(self) -> list[str]:
        """As short as they can be while distinct."""
        names = [Path(part.name).name for part in self.parts]
        return names if len(set(names)) == len(names) else [part.name for part in self.parts]

    @property
    def notes(self) -> list[str]:
        notes = [type(n)(f"{Path(part.name).name}: {n}") for part in self.parts for n in part.notes]
        return self._skipped + notes

    def chunks(
        self, columns: list[str], texts: Collection[str]
    ) -> Iterator[tuple[int, pd.DataFrame]]:
        """The index of each part with its chunks. A column that a part lacks is blank."""
        names = self.file_names
        for index, (part, spelling) in enumerate(zip(self.parts, self.spellings, strict=True)):
            own = {spelling[column]: column for column in columns if column in spelling}
            own_texts = [name for name, column in own.items() if column in texts]
            with _blaming(part.name):
                for chunk in part.read(list(own) or part.columns[:1], own_texts):
                    chunk = chunk.rename(columns=own).reindex(columns=columns)
                    if FILE_COLUMN in columns and FILE_COLUMN not in self.columns:
                        chunk[FILE_COLUMN] = names[index]
                    if len(chunk):
                        yield index, chunk

    def whole(self, columns: list[str]) -> pd.DataFrame:
        chunks = [chunk for _, chunk in self.chunks(columns, columns)]
        if not chunks:
            raise InputError(f"There are no rows of data in {self.name}.")
        return pd.concat(chunks, ignore_index=True)


@contextmanager
def _blaming(name: str, *more: type[Exception]) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, csv.Error, pa.ArrowException, CalamineError, *more) as error:
        raise InputError(f"Cannot read {name}: {error}") from error
