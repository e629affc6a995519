"""`Cells`: the readings of a wide or a long table, decoded, in file order."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pyarrow as pa
from pandas.api.types import union_categoricals

from tefd_tf.data.schema import Tag
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_SENSORS
from tefd_tf.reading.columns.layout import Roles
from tefd_tf.reading.columns.names import Names, factorize, fold, match, tag_name, tidy
from tefd_tf.reading.columns.quality import Flags
from tefd_tf.reading.columns.values import Tally, decode
from tefd_tf.reading.columns.vocabulary import LEGEND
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

    def tags_by_file(self) -> Iterable[set[int]]:
        """Which tags each file of a long table has."""
        return [] if self.tag is None else pd.Series(self.tag).groupby(self.file).unique().map(set)

    def hashes(self) -> np.ndarray:
        return row_hashes(self.values)

    def only(self, columns: list[int]) -> Cells:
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


def tag_index(tags: Iterable[Tag], ignore: Iterable[str]) -> dict[str, int]:
    """Each tag's place by its folded name, for the names in a long table's rows."""
    ignored = set(map(fold, ignore))
    return {fold(tag.name): i for i, tag in enumerate(tags) if fold(tag.name) not in ignored}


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
        for name, pieces in self._columns.items():
            repeats = chunk[name].dtype == "str" and name not in self._roles.time
            pieces.append(chunk[name].astype("category") if repeats else chunk[name].copy())
        if self._roles.label:
            check_label_count(self._columns[self._roles.label][-1])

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


def _flagged(flags: Flags, chunk: pd.DataFrame) -> Callable[[str | None], np.ndarray | None]:
    return flags.rejected({column: factorize(chunk[column]) for column in flags.owners})


class CellReader:
    """Applies a layout to its tables, as often as reading takes."""

    def __init__(self, tables: Tables, roles: Roles, flags: Flags) -> None:
        self._tables, self._roles, self._flags = tables, roles, flags
        self._legend: dict[str, dict[str, str]] = {kind: {} for kind in LEGEND}
        for part, spelling in zip(tables.parts, tables.spellings, strict=True):
            names = {own: roles.series.get(c, [c])[0] for c, own in spelling.items()}
            for kind, texts in part.legend.items():
                self._legend[kind] |= {names[column]: text for column, text in texts.items()}

    def legend(self, kind: str, tags: Iterable[Tag]) -> dict[Tag, str]:
        """What the header, or the rows read so far, give as each tag's description or measure."""
        texts, by_name = self._legend[kind], {tag.name: tag for tag in tags}
        return {by_name[name]: texts[own] for name, own in match(by_name, texts).items()}

    def blocks(
        self,
        tags: list[Tag],
        spelling: Mapping[str, str],
        tallies: list[Tally],
        context: _Context | None = None,
    ) -> Iterator[np.ndarray]:
        """`[rows, tags]` for each chunk. `spelling` has the column of each tag that is present."""
        texts = [*(self._roles.context if context else []), *self._roles.quality]
        texts += [spelling[tag.name] for tag in tags if tag.states and tag.name in spelling]
        columns = list(dict.fromkeys([*texts, *spelling.values()]))
        for part, chunk in self._tables.chunks(columns, texts):
            if context:
                context.add(part, chunk)
            decimal, rejected = self._tables.parts[part].decimal, _flagged(self._flags, chunk)
            block = np.full((len(tags), len(chunk)), np.nan, np.float32)
            for i, tag in enumerate(tags):
                if column := spelling.get(tag.name):
                    block[i] = decode(chunk[column], tag, decimal, tallies[i], rejected(column))
            yield block.T

    def wide(self, tags: list[Tag], spelling: Mapping[str, str]) -> Cells:
        context, tallies = _Context(self._tables, self._roles), [Tally() for _ in tags]
        # Grown in place, since joining the blocks afterwards would hold every row twice.
        # Room that is never written to takes no memory, so there is a quarter to spare.
        expected = sum(part.expected_rows for part in self._tables.parts)
        values, rows = np.empty((expected + expected // 4, len(tags)), np.float32), 0
        for block in self.blocks(tags, spelling, tallies, context):
            if rows + len(block) > len(values):
                values.resize((rows + max(len(block), rows // 8), len(tags)), refcheck=False)
            values[rows : rows + len(block)] = block
            rows += len(block)
        values.resize((rows, len(tags)), refcheck=False)
        return Cells(*context.finish(), tags, tallies, values)

    def long(self, tags: list[Tag] | None, ignore: Iterable[str] = ()) -> tuple[Cells, list[str]]:
        """The readings of `tags`, or with None of every tag, and the names passed over."""
        context, found = _Context(self._tables, self._roles), list(tags or [])
        tallies, known = [Tally() for _ in found], tag_index(found, ignore)
        values, indices, others = [], [], []
        for part, chunk, (codes, names), cells, rejected in self._readings():
            context.add(part, chunk)
            decimal = self._tables.parts[part].decimal
            values.append(np.full(len(chunk), np.nan, np.float32))
            indices.append(np.full(len(chunk), -1, np.int16))
            for name, rows in zip(names, _positions(codes, len(names)), strict=True):
                if tags is None and name and fold(name) not in known:
                    known[fold(name)] = len(found)
                    found.append(Tag(name, switch=True))
                    tallies.append(Tally())
                    check_tag_count(len(found))
                if (i := known.get(fold(name))) is None:
                    others.append(name)
                    continue
                bad = None if rejected is None else rejected[rows]
                indices[-1][rows] = i
                values[-1][rows] = decode(cells.iloc[rows], found[i], decimal, tallies[i], bad)
            for kind, column in self._roles.legend.items():
                texts = map(tidy, chunk[column].groupby(codes).first())
                self._legend[kind] |= {n: t for n, t in zip(names, texts, strict=True) if t}
        readings, tag = np.concatenate(values), np.concatenate(indices)
        return Cells(*context.finish(), found, tallies, readings, tag), list(dict.fromkeys(others))

    def _readings(self) -> Iterator[tuple[int, pd.DataFrame, Names, pd.Series, np.ndarray | None]]:
        """Rows of one reading each: their part, context, tags, cells, and which are rejected."""
        roles = self._roles
        texts = [column for column in roles.used if column not in (*roles.value, *roles.series)]
        for part, chunk in self._tables.chunks(roles.used, texts):
            rejected = _flagged(self._flags, chunk)
            if roles.tag:
                cells = chunk[roles.value[0]]
                for other in roles.value[1:]:
                    cells = cells.astype(object).fillna(chunk[other].astype(object))
                yield part, chunk, _tag_names(chunk[list(roles.tag)]), cells, rejected(None)
            for column, (name, time) in roles.series.items():
                logged = (chunk[column].notna() & chunk[time[-1]].notna()).to_numpy()
                own = {common: chunk[each] for common, each in zip(roles.time, time, strict=True)}
                rows, bad = chunk[roles.context].assign(**own)[logged], rejected(column)
                bad = bad if bad is None else bad[logged]
                if len(rows):
                    names = np.zeros(len(rows), int), [name]
                    yield part, rows, names, chunk[column][logged], bad


def _tag_names(columns: pd.DataFrame) -> Names:
    codes = columns.groupby(list(columns), sort=False, dropna=False).ngroup().to_numpy()
    first = columns.iloc[np.unique(codes, return_index=True)[1]]
    return codes, [tag_name(row) for row in first.to_dict("records")]
