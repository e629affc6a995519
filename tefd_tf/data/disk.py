"""Arrays that are too large for memory, kept in temporary files and handled a block at a time."""

import math
import tempfile
import threading
import weakref
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import Any, cast

import numpy as np

from tefd_tf.errors import InputError

BLOCK_CELLS = 4_000_000  # 16 MB of readings: little to hold, yet enough to hide a call's overhead


def block_rows(array: np.ndarray) -> int:
    """How many of this array's rows make a block."""
    return max(BLOCK_CELLS // max(math.prod(array.shape[1:]), 1), 1)


def blocks_of(array: np.ndarray) -> Iterator[np.ndarray]:
    size = block_rows(array)
    return (array[start : start + size] for start in range(0, len(array), size))


def empty_on_disk(like: np.ndarray) -> np.ndarray:
    """A `DiskArray` for rows like these. It is typed as the array that it stands in for."""
    return cast(np.ndarray, DiskArray(like.shape[1:], like.dtype))


def stored(blocks: Iterable[np.ndarray]) -> np.ndarray:
    """The blocks end to end: a lone one as it is, and several in a `DiskArray`."""
    blocks = iter(blocks)
    head = list(islice(blocks, 2))
    if len(head) == 1:
        return head[0]
    array = empty_on_disk(head[0])
    for block in chain(head, blocks):
        array[len(array) :] = block
    return array


class DiskArray:
    """Rows in a nameless temporary file. Indexing gives a copy of them as a NumPy array.

    The file is read and not mapped, since mapped pages count towards a process's memory.
    """

    def __init__(self, row_shape: tuple[int, ...], dtype: np.dtype) -> None:
        self.shape, self.dtype = (0, *row_shape), dtype
        self._row_bytes = math.prod(row_shape) * dtype.itemsize
        self._file = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the array)
        self._lock = threading.Lock()
        weakref.finalize(self, self._file.close)

    def __len__(self) -> int:
        return self.shape[0]

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> np.ndarray:
        return np.asarray(self[:], dtype)

    def __setitem__(self, rows: slice, block: np.ndarray) -> None:
        """Writes `block` from `rows.start` on, and grows if that goes past the end."""
        with self._lock:
            try:
                self._file.seek(int(rows.start) * self._row_bytes)
                self._file.write(np.ascontiguousarray(block, self.dtype).data)
                self._file.flush()
            except OSError as error:
                raise InputError(
                    f"Cannot keep the data in {tempfile.gettempdir()}: {error.strerror}. "
                    "Set TMPDIR to a folder with more room."
                ) from error
            self.shape = (max(len(self), int(rows.start) + len(block)), *self.shape[1:])

    def __getitem__(self, index: Any) -> np.ndarray:
        """Takes a slice of rows, perhaps with columns; or row numbers, none of them negative."""
        if isinstance(index, tuple):
            (start, stop), size = self._span(index[0]), block_rows(self[:0])
            firsts = range(start, stop, size) or [start]
            blocks = (self[first : min(first + size, stop)] for first in firsts)
            return np.concatenate([block[:, *index[1:]].copy() for block in blocks])
        if isinstance(index, slice):
            return self._read([self._span(index)])
        rows = np.ravel(index)
        if len(rows) and not 0 <= rows.min() <= rows.max() < len(self):
            raise IndexError(f"Expected rows from 0 to {len(self) - 1}, received {index}.")
        repeats = np.diff(rows, prepend=-1) == 0
        distinct = rows[~repeats]
        spans = np.split(distinct, np.flatnonzero(np.diff(distinct) != 1) + 1)
        found = self._read([(int(span[0]), int(span[-1]) + 1) for span in spans if len(span)])
        found = found[np.cumsum(~repeats) - 1] if repeats.any() else found
        return found.reshape(*np.shape(index), *self.shape[1:])

    def _span(self, rows: slice) -> tuple[int, int]:
        start, stop, step = rows.indices(len(self))
        if step != 1:
            raise IndexError(f"Expected a slice without a step, received {rows}.")
        return start, max(start, stop)

    def _read(self, spans: list[tuple[int, int]]) -> np.ndarray:
        count = sum(stop - start for start, stop in spans)
        rows, done = np.empty((count, *self.shape[1:]), self.dtype), 0
        with self._lock:
            for start, stop in spans:
                self._file.seek(start * self._row_bytes)
                self._file.readinto(
                    rows[done : done + stop - start].reshape(-1).view(np.uint8).data
                )
                done += stop - start
        return rows


def picked(blocks: Iterable[np.ndarray], index: np.ndarray, size: int) -> Iterator[np.ndarray]:
    """`concatenate(blocks)[index]`, `size` rows at a time, from one pass over the blocks.

    Rows that come before their turn wait on disk, so an `index` that rises needs none.
    """
    windows = [_Window(index[start : start + size], start) for start in range(0, len(index), size)]
    aside, offset = None, 0
    for block in blocks:
        end = offset + len(block)
        while windows and windows[0].last < end:
            yield windows.pop(0).finish(aside, block, offset)
        for window in (each for each in windows if each.first < end and each.last >= offset):
            rows = window.share(block, offset)
            if window is windows[0]:
                window.held.append(rows)
            elif len(rows):
                aside = empty_on_disk(block) if aside is None else aside
                aside[window.start + window.on_disk :] = rows
                window.on_disk += len(rows)
        offset = end


class _Window:
    """Collects the rows `index` as they pass: the earliest on disk, and later ones in `held`."""

    def __init__(self, index: np.ndarray, start: int) -> None:
        self.index, self.start, self.on_disk = index, start, 0
        self.in_order = bool((index[1:] >= index[:-1]).all())
        self.rising = index if self.in_order else np.sort(index)
        self.first, self.last = int(self.rising[0]), int(self.rising[-1])
        self.held: list[np.ndarray] = []

    def share(self, block: np.ndarray, offset: int) -> np.ndarray:
        """Its rows of a block that begins at row `offset`."""
        ends = np.array([offset, offset + len(block)], self.rising.dtype)
        return block.take(self.rising[slice(*self.rising.searchsorted(ends))] - offset, axis=0)

    def finish(self, aside: np.ndarray | None, block: np.ndarray, offset: int) -> np.ndarray:
        earliest = [] if aside is None else [aside[self.start : self.start + self.on_disk]]
        rows = np.concatenate([*earliest, *self.held, self.share(block, offset)])
        return rows if self.in_order else rows.take(self.rising.searchsorted(self.index), axis=0)
