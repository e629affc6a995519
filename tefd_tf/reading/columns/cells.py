"""`Cells`: the readings of a wide or a long table, decoded, in file order."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from tefd_tf.data.schema import Tag
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_SENSORS
from tefd_tf.reading.columns.names import factorize
from tefd_tf.reading.columns.roles import Roles
from tefd_tf.reading.columns.values import BAD, Tally, decode, good_rows
from tefd_tf.reading.formats.sources import Tables
from tefd_tf.reading.labels import check_label_count


@dataclass(eq=False)
class Cells:
    """
    Attributes:
        context: the run, time, label and group columns.
        file: `[rows]`, the part that each row came from.
        tags: what `values` holds.
        tallies: one per tag.
        values: `[rows, tags]` in the wide layout, `[rows]` in the long one.
        tag: in the long layout, `[rows]` indices into `tags`, or -1 for other tags.
    """

    context: pd.DataFrame
    file: np.ndarray
    tags: list[Tag]
    tallies: list[Tally]
    values: np.ndarray
    tag: np.ndarray | None = None

    def by_tag(self, rows: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each tag, the positions in `rows` at which it was logged, and what was."""
        positions = None if self.tag is None else _positions(self.tag[rows], len(self.tags))
        for column in range(len(self.tags)):
            if positions is None:
                at, readings = np.arange(len(rows)), self.values[rows, column]
            else:
                at, readings = positions[column], self.values[rows[positions[column]]]
            yield at[~np.isnan(readings)], readings[~np.isnan(readings)]

    def hashes(self) -> np.ndarray:
        return row_hashes(self.values)

    def only(self, columns: list[int]) -> "Cells":
        """These tags, in this order."""
        if columns == list(range(len(self.tags))):
            return self
        tags, tallies = [self.tags[i] for i in columns], [self.tallies[i] for i in columns]
        if self.tag is None:
            return replace(self, tags=tags, tallies=tallies, values=self.values.take(columns, 1))
        renumbered = np.full(len(self.tags) + 1, -1, np.int16)
        renumbered[columns] = np.arange(len(columns))
        return replace(self, tags=tags, tallies=tallies, tag=renumbered[self.tag])


def row_hashes(values: np.ndarray) -> np.ndarray:
    return pd.util.hash_pandas_object(pd.DataFrame(values, copy=False), index=False).to_numpy()


def _positions(codes: np.ndarray, count: int) -> list[np.ndarray]:
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.searchsorted(codes[order], np.arange(count)))[1:]


def check_tag_count(count: int) -> None:
    if count > MAX_SENSORS:
        raise InputError(f"Expected at most {MAX_SENSORS} sensors, received {count}.")


class _Context:
    """Collects the context columns of each chunk."""

    def __init__(self, tables: Tables, roles: Roles) -> None:
        self._tables, self._roles = tables, roles
        self._columns: dict[str, list[pd.Series]] = {name: [] for name in roles.context}
        self._sizes = np.zeros(len(tables.parts), np.int64)

    def add(self, part: int, chunk: pd.DataFrame) -> None:
        self._sizes[part] += len(chunk)
        if self._roles.label:
            check_label_count(chunk[self._roles.label])
        for name, pieces in self._columns.items():
            repeats = chunk[name].dtype == "str" and name != self._roles.time
            pieces.append(chunk[name].astype("category") if repeats else chunk[name].copy())

    def finish(self) -> tuple[pd.DataFrame, np.ndarray]:
        if not self._sizes.sum():
            raise InputError(f"There are no rows of data in {self._tables.name}.")
        columns = {name: _joined(self._columns.pop(name)) for name in self._roles.context}
        pa.default_memory_pool().release_unused()
        frame = pd.DataFrame(columns, index=pd.RangeIndex(self._sizes.sum()), copy=False)
        parts = np.arange(len(self._sizes), dtype=np.min_scalar_type(-len(self._sizes)))
        return frame, np.repeat(parts, self._sizes)


def _joined(pieces: list[pd.Series]) -> pd.Series:
    if all(piece.dtype == "category" and piece.cat.categories.dtype == "str" for piece in pieces):
        return pd.Series(union_categoricals(pieces, ignore_order=True))
    return pd.concat(pieces, ignore_index=True)


def wide_blocks(
    tables: Tables,
    roles: Roles,
    tags: list[Tag],
    spelling: Mapping[str, str],
    tallies: list[Tally],
    context: _Context | None = None,
) -> Iterator[np.ndarray]:
    """`[rows, tags]` for each chunk. `spelling` has the column of each tag that is present."""
    texts = [*roles.context, *(spelling[t.name] for t in tags if t.states and t.name in spelling)]
    columns = [*(roles.context if context else []), *spelling.values()]
    for part, chunk in tables.chunks(list(dict.fromkeys(columns)), texts):
        if context:
            context.add(part, chunk)
        block = np.full((len(tags), len(chunk)), np.nan, np.float32)
        for i, tag in enumerate(tags):
            if tag.name in spelling:
                column = chunk[spelling[tag.name]]
                block[i] = decode(column, tag, tables.parts[part].decimal, tallies[i])
        yield block.T


def read_wide(tables: Tables, roles: Roles, tags: list[Tag], spelling: Mapping[str, str]) -> Cells:
    context, tallies = _Context(tables, roles), [Tally() for _ in tags]
    # Grown in place, since joining the blocks afterwards would hold every row twice.
    values, rows = np.empty((0, len(tags)), np.float32), 0
    for block in wide_blocks(tables, roles, tags, spelling, tallies, context):
        if rows + len(block) > len(values):
            values.resize((rows + max(len(block), rows // 8), len(tags)), refcheck=False)
        values[rows : rows + len(block)] = block
        rows += len(block)
    values.resize((rows, len(tags)), refcheck=False)
    return Cells(*context.finish(), tags, tallies, values)


def read_long(
    tables: Tables, roles: Roles, tag_for: Callable[[str], Tag | None], good: tuple[str, ...]
) -> Cells:
    """`tag_for` gives the tag that a name in the data stands for, or None to pass it over."""
    context = _Context(tables, roles)
    found: dict[Tag, tuple[int, Tally]] = {}
    values, indices = [], []
    texts = [*roles.context, *filter(None, [roles.tag, roles.quality])]
    for part, chunk in tables.chunks(list(dict.fromkeys([*texts, str(roles.value)])), texts):
        context.add(part, chunk)
        readings = np.full(len(chunk), BAD, np.float32)
        index = np.full(len(chunk), -1, np.int16)
        usable = good_rows(chunk[roles.quality], good) if roles.quality else None
        codes, names = factorize(chunk[roles.tag])
        for name, rows in zip(names, _positions(codes, len(names)), strict=True):
            if (tag := tag_for(name)) is None:
                continue
            index[rows], tally = found.setdefault(tag, (len(found), Tally()))
            check_tag_count(len(found))
            if usable is not None:
                tally.bad += int((~usable[rows]).sum())
                rows = rows[usable[rows]]
            column = chunk[roles.value].iloc[rows]
            readings[rows] = decode(column, tag, tables.parts[part].decimal, tally)
        values.append(readings)
        indices.append(index)
    frame, file = context.finish()
    tallies = [tally for _, tally in found.values()]
    return Cells(frame, file, list(found), tallies, np.concatenate(values), np.concatenate(indices))
