"""`Table`: one file or DataFrame, whose columns can be read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import tidy
from tefd_tf.reading.columns.values import decimal_mark

CHUNK_CELLS = 4_000_000
_SAMPLE_ROWS = 200
_SAMPLE_CELLS = 5_000


class Table(ABC):
    """`columns` are distinct, and `first_cells` holds each one's first texts."""

    def __init__(
        self,
        name: str,
        header: Sequence[object],
        sample: list[list[str]],
        options: ReadOptions,
        semicolons: bool = False,
    ) -> None:
        if not len(header):
            raise InputError(f"There are no columns in {name}.")
        self.name = name
        self.notes: list[str] = []
        self.units: dict[str, str] = {}
        self.columns = self._distinct(header)
        self.first_cells = {
            column: [row[i] for row in sample[:20] if i < len(row) and row[i]]
            for i, column in enumerate(self.columns)
        }
        self.decimal = self._decimal(sample, options, semicolons)

    @abstractmethod
    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        """Chunks of `columns`. Those in `texts` keep their spelling, such as a run named 007."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def _distinct(self, header: Sequence[object]) -> list[str]:
        columns: dict[str, None] = {}
        for i, cell in enumerate(header):
            name = " ".join(tidy(cell).split()) or f"Unnamed: {i}"
            if name in columns:
                self.note(f"Two columns are named {name!r}; the later is now '{name} ({i + 1})'.")
                name = f"{name} ({i + 1})"
            columns[name] = None
        return list(columns)

    def _decimal(self, sample: list[list[str]], options: ReadOptions, semicolons: bool) -> str:
        mark, doubtful = decimal_mark(islice(chain.from_iterable(sample), _SAMPLE_CELLS))
        mark = mark or options.decimal
        if mark or not doubtful:
            return mark or "."
        if semicolons:
            self.note(f"Read the comma in {doubtful} as a decimal mark; --decimal overrides that.")
            return ","
        raise InputError(
            f"In {self.name}, the comma in {doubtful} may mark decimals or thousands. "
            "Name the decimal mark with --decimal."
        )


def _texts(frame: pd.DataFrame) -> list[list[str]]:
    """The first rows, with only the cells that are not numbers."""
    rows = frame.head(_SAMPLE_ROWS).to_numpy(dtype=object)
    return [
        [str(c) if isinstance(c, str | bool | pd.Timestamp) else "" for c in row] for row in rows
    ]


def _with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """An index that has a name or holds times is data."""
    if any(frame.index.names) or frame.index.dtype.kind in "mM":
        repeats = any(name in frame.columns for name in frame.index.names)
        return frame.reset_index(drop=repeats, names=[n or "time" for n in frame.index.names])
    return frame


class FrameTable(Table):
    def __init__(self, frame: pd.DataFrame, options: ReadOptions) -> None:
        frame = _with_index(frame)
        super().__init__("the DataFrame", list(frame.columns), _texts(frame), options)
        self._frame = frame.set_axis(self.columns, axis=1)

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        step = CHUNK_CELLS // len(self.columns)
        for start in range(0, len(self._frame), step):
            yield self._frame.iloc[start : start + step][columns]


class ParquetTable(Table):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        self._path = path
        with self._open() as file:
            names = file.schema_arrow.names
            head = next(file.iter_batches(_SAMPLE_ROWS), None)
        sample = [] if head is None else _texts(head.to_pandas(ignore_metadata=True))
        super().__init__(str(path), names, sample, options)
        self._stored = dict(zip(self.columns, names, strict=True))

    def _open(self) -> pyarrow.parquet.ParquetFile:
        # Buffered, or a row group of any size would be loaded whole.
        return pyarrow.parquet.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False)

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        stored = [self._stored[column] for column in columns]
        with self._open() as file:
            for batch in file.iter_batches(CHUNK_CELLS // len(self.columns), columns=stored):
                batch = batch.select(stored).rename_columns(columns)
                yield batch.to_pandas(ignore_metadata=True, split_blocks=True)
