"""Runs a causal graph over runs of any number and length, a batch of pieces at a time."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from tefd_tf.data.runs import ranges
from tefd_tf.progress import Advance
from tefd_tf.threads import thread_count

Arrays = dict[str, np.ndarray]
Shapes = dict[str, tuple[int, ...]]

_BATCH_ROWS = 2048  # few enough that a batch's features stay in the processor's cache


class Graph(ABC):
    """A computation from arrays `[batch, time, ...]` to others, by name, that never looks ahead.

    Attributes:
        history: the most rows that one output depends on.
        any_shape: False if it compiles anew for each shape, as JAX does, and so should get few.
    """

    history: int
    any_shape = True

    @property
    @abstractmethod
    def inputs(self) -> Shapes:
        """The shape of each, after batch and time."""

    @property
    @abstractmethod
    def outputs(self) -> Shapes:
        """The shape of each, after batch and time."""

    @abstractmethod
    def batch(self, inputs: Any) -> Arrays:
        """The outputs for one batch."""

    def rows(self, inputs: Arrays) -> Arrays:
        """For a graph that reads single rows. Its inputs are among these arrays `[rows, ...]`."""
        count = len(next(iter(inputs.values())))
        rows = slice(None) if self.any_shape else np.arange(1 << count.bit_length()) % count
        outputs = self.batch({name: inputs[name][None, rows] for name in self.inputs})
        return {name: output[0, :count] for name, output in outputs.items()}

    def over(
        self,
        take: Callable[[np.ndarray], Any],
        bounds: np.ndarray,
        keep: np.ndarray | None = None,
        into: Arrays | None = None,
        advance: Advance = lambda rows: None,
    ) -> Arrays:
        """The outputs for each row of the runs between `bounds`.

        Args:
            take: from `[batch, time]` row numbers to the graph's inputs.
            bounds: as in `Runs`.
            keep: rising row numbers; only these rows' outputs are returned.
            into: arrays over all rows to write at `keep`, in place of new ones.
            advance: told how many outputs each batch gave.
        """
        kept = np.arange(bounds[-1]) if keep is None else keep
        results: Arrays = {} if into is None else into
        if not len(kept):
            return results

        def score(batch: tuple[np.ndarray, int, int]) -> int:
            pieces, size, length = batch
            # Padding comes after a piece's rows, where a causal graph cannot read it.
            begins, _, stops = np.resize(pieces, (size, 3)).T[..., None]
            outputs = self.batch(take(np.minimum(begins + np.arange(length), stops - 1)))
            firsts, lasts = np.searchsorted(kept, pieces[:, 1:].T)
            slots, piece = ranges(firsts, lasts), np.repeat(np.arange(len(pieces)), lasts - firsts)
            rows = kept[slots]
            for name, output in outputs.items():
                if name not in results:
                    total = len(kept) if into is None else bounds[-1]
                    results[name] = np.zeros((total, *output.shape[2:]), output.dtype)
                results[name][slots if into is None else rows] = output[
                    piece, rows - pieces[piece, 0]
                ]
            return len(slots)

        batches = _batches(_pieces(bounds, kept, self.history - 1), self.any_shape)
        advance(score(next(batches)))  # alone, since it compiles and allocates
        # Whole batches are shared out, since most operations are too small for that.
        pool = ThreadPoolExecutor(thread_count() if self.any_shape else 1)
        try:
            for count in pool.map(score, batches):
                advance(count)
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def _pieces(bounds: np.ndarray, keep: np.ndarray, lead: int) -> np.ndarray:
    """`[pieces, 3]`: where each one's history begins, and where its outputs start and stop."""
    run = np.searchsorted(bounds, keep, side="right") - 1
    fresh = np.r_[True, (np.diff(run) > 0) | (np.diff(keep) > lead + 32)]
    since_fresh = keep - np.maximum.accumulate(keep * fresh)
    part = since_fresh // max(_BATCH_ROWS - lead, 3 * lead)
    firsts = np.flatnonzero(fresh | (np.diff(part, prepend=0) != 0))
    starts, stops = keep[firsts], keep[np.r_[firsts[1:], len(keep)] - 1] + 1
    return np.c_[np.maximum(starts - lead, bounds[run[firsts]]), starts, stops]


def _batches(pieces: np.ndarray, any_shape: bool) -> Iterator[tuple[np.ndarray, int, int]]:
    """Pieces of like length together, with the batch's size and length after padding."""
    lengths = pieces[:, 2] - pieces[:, 0]
    padded = lengths + -lengths % 32 if any_shape else 4 ** np.ceil(np.log2(lengths + 32) / 2)
    for length in np.unique(padded).astype(int):
        alike = pieces[padded == length]
        size = max(_BATCH_ROWS // length, 1)
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            yield batch, len(batch) if any_shape else size, length
