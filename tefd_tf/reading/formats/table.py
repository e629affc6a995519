"""`Table`: one file or DataFrame, whose columns can be read in chunks."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pyarrow.parquet

from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import distinct

CHUNK_CELLS = 4_000_000
_SAMPLE_ROWS = 200


class Table(ABC):
    """
    Attributes:
        columns: distinct names.
        sample: the first rows' cells. Only those that are text can show the decimal mark.
        legend: each column's `description` and `measure`, as far as the header gives them.
        separator: between the cells of a text file.
        decimal: the decimal mark, which `Tables` settles.
        expected_rows: roughly how many there are, to set memory aside for.
    """

    separator = ""
    decimal = "."
    expected_rows: int

    def __init__(
        self,
        name: str,
        header: Sequence[object],
        sample: Sequence[Sequence[object]],
        legend: Mapping[str, list[str]] | None = None,
    ) -> None:
        if not len(header):
            raise InputError(f"There are no columns in {name}.")
        self.name, self.sample = name, sample[:_SAMPLE_ROWS]
        self.notes: list[str] = []
        self.columns = distinct(header, self.notes)
        self.legend = {
            kind: {column: text for column, text in zip(self.columns, row, strict=False) if text}
            for kind, row in (legend or {}).items()
        }

    @abstractmethod
    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        """Chunks of `columns`. Those in `texts` keep their spelling, such as a run named 007."""

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)


class FrameTable(Table):
    def __init__(
        self,
        frame: pd.DataFrame,
        name: str = "the DataFrame",
        legend: Mapping[str, list[str]] | None = None,
    ) -> None:
        if any(frame.index.names) or frame.index.dtype.kind in "mM":  # such an index is data
            repeats = any(level in frame.columns for level in frame.index.names)
            frame = frame.reset_index(drop=repeats, names=[n or "time" for n in frame.index.names])
        super().__init__(
            name, list(frame.columns), frame.head(_SAMPLE_ROWS).to_numpy(object), legend
        )
        self._frame, self.expected_rows = frame.set_axis(self.columns, axis=1), len(frame)

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        step = CHUNK_CELLS // len(self.columns)
        for start in range(0, len(self._frame), step):
            yield self._frame.iloc[start : start + step][columns]


class ParquetTable(Table):
    def __init__(self, path: Path) -> None:
        self._path = path
        with self._open() as file:
            names, self.expected_rows = file.schema_arrow.names, file.metadata.num_rows
            head = next(file.iter_batches(_SAMPLE_ROWS), None)
        sample = [] if head is None else head.to_pandas(ignore_metadata=True).to_numpy(object)
        super().__init__(str(path), names, sample)
        self._stored = dict(zip(self.columns, names, strict=True))

    def _open(self) -> pyarrow.parquet.ParquetFile:
        # Buffered, or a row group of any size would be loaded whole.
        return pyarrow.parquet.ParquetFile(self._path, buffer_size=1 << 16, pre_buffer=False)

    def read(self, columns: list[str], texts: Collection[str]) -> Iterator[pd.DataFrame]:
        stored = [self._stored[column] for column in columns]
        with self._open() as file, ThreadPoolExecutor(1) as worker:
            batches = file.iter_batches(CHUNK_CELLS // len(self.columns), columns=stored)
            coming = worker.submit(next, batches, None)
            while (batch := coming.result()) is not None:
                coming = worker.submit(next, batches, None)  # while the caller decodes this one
                batch = batch.select(stored).rename_columns(columns)
                yield batch.to_pandas(ignore_metadata=True, split_blocks=True)
