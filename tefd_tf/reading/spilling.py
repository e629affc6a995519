"""Reads data with a model's schema, and keeps the readings on disk if they are many."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from tefd_tf.data import disk
from tefd_tf.data.schema import Schema
from tefd_tf.reading import applying
from tefd_tf.reading.columns.cells import row_hashes
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.columns.values import Tally
from tefd_tf.reading.formats.sources import Source
from tefd_tf.reading.result import Reading


def read_large(schema: Schema, source: Source, labels: bool = False, **overrides: Any) -> Reading:
    """As `read_with`, but `runs.values` is a `DiskArray` if it is more than a block.

    The run, time and label columns are held in memory, and so is data that is put on a grid.
    """
    schema, history = applying._open(schema, source, labels, overrides)
    if applying._uses_grid(schema, history):
        return applying._read_whole(schema, history, labels)
    spelling = applying._spelling(schema, history)
    tags, tallies = list(schema.tags), [Tally() for _ in schema.tags]

    @cache
    def hashes() -> np.ndarray:
        again = history.cells.blocks(tags, spelling, [Tally() for _ in tags])
        return np.concatenate([row_hashes(block) for block in again])

    def sensors() -> Iterator[np.ndarray]:
        holder, line, first = Holder(schema.tags), history.line, 0
        blocks = map(np.ascontiguousarray, history.cells.blocks(tags, spelling, tallies))
        for block in disk.picked(
            blocks, line.rows, max(disk.BLOCK_CELLS // len(schema.sensors), 1)
        ):
            starts = line.starts[first : first + len(block)]
            yield holder.sensors(history.blanked(block, first), starts)
            first += len(block)

    applying._arrange(schema, history, history.cells.wide([], {}), False, hashes)
    history.line = replace(history.line)  # without its cached steps, which are 16 bytes a row
    values = disk.stored(sensors())
    pa.default_memory_pool().release_unused()
    history.notes += applying._missing_notes(schema, tallies)
    return history.reading(schema, values, labels=history.labels() if labels else None)
