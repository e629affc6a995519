"""`Tables`: files, folders or a DataFrame, seen as one table."""

import csv
import os
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd
import pyarrow as pa
from python_calamine import CalamineError

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import match, natural
from tefd_tf.reading.formats.delimited import open_text, open_workbook
from tefd_tf.reading.formats.table import FrameTable, ParquetTable, Table

Source: TypeAlias = str | os.PathLike[str] | Sequence[str | os.PathLike[str]] | pd.DataFrame

_PARQUET = (".parquet", ".pq")
_WORKBOOKS = (".xlsx", ".xlsm", ".xls", ".ods")
_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".gz", *_PARQUET, *_WORKBOOKS)


class Tables:
    """`columns` is the union of the files' columns, spelled as they first appear."""

    def __init__(self, source: Source, options: ReadOptions, expected: Collection[str]) -> None:
        self._skipped: list[str] = []
        if isinstance(source, pd.DataFrame):
            self.parts: list[Table] = [FrameTable(source, options)]
        else:
            self.parts = [_open(path, options, expected) for path in self._files(source, options)]
        self.columns: list[str] = []
        self.spellings: list[dict[str, str]] = []
        for part in self.parts:
            known = match(self.columns, part.columns)
            taken = set(known.values())
            new = [column for column in part.columns if column not in taken]
            self.columns += new
            self.spellings.append(known | {column: column for column in new})

    def _files(self, source: Source, options: ReadOptions) -> list[Path]:
        given: list[Any] = list(source) if isinstance(source, list | tuple) else [source]
        if not given or not all(isinstance(path, str | os.PathLike) for path in given):
            raise InputError(f"Expected paths or a DataFrame, received {type(source).__name__}.")
        files: list[Path] = []
        for path in map(Path, given):
            if not path.exists():
                raise InputError(f"No such file or folder: {path}")
            if not path.is_dir() and not path.is_file():
                raise InputError(f"{path} can be read only once. Save it to a file first.")
            files += self._in_folder(path, options) if path.is_dir() else [path]
        return list({file.resolve(): file for file in files}.values())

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
        notes = [f"{Path(part.name).name}: {note}" for part in self.parts for note in part.notes]
        return self._skipped + notes

    def chunks(
        self, columns: list[str], texts: Collection[str]
    ) -> Iterator[tuple[int, pd.DataFrame]]:
        """The index of each part with its chunks. A column that a part lacks is blank."""
        for index, (part, spelling) in enumerate(zip(self.parts, self.spellings, strict=True)):
            own = {spelling[column]: column for column in columns if column in spelling}
            own_texts = [name for name, column in own.items() if column in texts]
            with _blaming(part.name):
                for chunk in _one_ahead(part.read(list(own) or part.columns[:1], own_texts)):
                    if len(chunk):
                        yield index, chunk.rename(columns=own).reindex(columns=columns)


def _one_ahead(chunks: Iterator[pd.DataFrame]) -> Iterator[pd.DataFrame]:
    """Parses the next chunk on other cores while the caller decodes this one."""
    with ThreadPoolExecutor(1) as worker:
        coming = worker.submit(next, chunks, None)
        while (chunk := coming.result()) is not None:
            coming = worker.submit(next, chunks, None)
            yield chunk


def _open(path: Path, options: ReadOptions, expected: Collection[str]) -> Table:
    with _blaming(str(path)):
        if path.suffix.lower() in _PARQUET:
            return ParquetTable(path, options)
        opener = open_workbook if path.suffix.lower() in _WORKBOOKS else open_text
        return opener(path, options, expected)


@contextmanager
def _blaming(name: str) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeError, csv.Error, pa.ArrowException, CalamineError) as error:
        raise InputError(f"Cannot read {name}: {error}") from error
