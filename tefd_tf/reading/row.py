"""`RowReader`: the cells of one live row, read by the rules that a file's columns are read by."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.reading.applying import check_present
from tefd_tf.reading.columns.cells import tag_index
from tefd_tf.reading.columns.layout import Glimpse, Roles
from tefd_tf.reading.columns.names import distinct, fold, is_blank, listing, match, tag_name, tidy
from tefd_tf.reading.columns.quality import Flags
from tefd_tf.reading.columns.roles import expected_names, find_roles
from tefd_tf.reading.columns.values import BAD, LARGEST, assumed_mark, parse_cell, proven_mark
from tefd_tf.reading.columns.vocabulary import obvious, why_not_a_sensor
from tefd_tf.reading.time.stamps import DAY
from tefd_tf.reading.time.times import Clock, read_time

_MOST_HEADERS = 256  # rows that leave out their blank tags have many


class _Layout(NamedTuple):
    names: list[str]
    roles: Roles
    flags: Flags
    columns: dict[int, str]  # in a wide row, by the index of their tags
    unused: list[str]  # the columns of a wide row that the model has no use for


class RowReader:
    """Call `named`, and give its result to `values` and `time`.

    Attributes:
        separator: between the cells, if they come from lines of text. It hints at the decimal mark.
        expected_names: those that a header is likely to hold.
        clock: how the rows so far have told time.
    """

    def __init__(self, schema: Schema, given: ReadOptions) -> None:
        self._schema, self._given = schema, given
        self._options = schema.options.overridden_by(given)
        self.separator, self.expected_names = "", expected_names(self._options, schema)
        self.clock = Clock(dated=schema.dated)
        self._index = {tag.name: i for i, tag in enumerate(schema.tags)}
        for name in match(self._options.ignore, self._index).values():
            del self._index[name]
        self._folded = tag_index(schema.tags, self._options.ignore)
        self._known = [*(tag.name for tag in schema.tags), *self._options.ignore]
        self._known_folded = set(map(fold, self._known))
        self._has_states = any(tag.states for tag in schema.tags)
        self._layouts: dict[tuple[Any, ...], _Layout] = {}
        self._decimal: str | None = None  # once a row has proven it
        self._stamp: tuple[Any, ...] = None, None, None  # the last time cells, clock and result

    @property
    def roles(self) -> Roles:
        """Those of the last row."""
        return self._layout.roles

    def check_columns(self, names: Sequence[str]) -> None:
        roles = {"tag": self._options.tag, "value": self._options.value}
        if not all(match(known, names) or obvious(role, names) for role, known in roles.items()):
            tags = [tag.name for tag in self._schema.tags]
            check_present(self._schema, match(tags, names), names, "the header")

    def named(self, row: Mapping[Any, Any]) -> dict[str, Any]:
        """The row under the names that a file's columns would get."""
        self._header = tuple(row)
        if self._header not in self._layouts:
            self._layouts = self._layouts if len(self._layouts) < _MOST_HEADERS else {}
            self._layouts[self._header] = self._layout_of(row)
        self._layout = self._layouts[self._header]
        return dict(zip(self._layout.names, row.values(), strict=True))

    def _layout_of(self, row: Mapping[Any, Any]) -> _Layout:
        texts = dict(zip(distinct(row, []), map(tidy, row.values()), strict=True))
        glimpse = Glimpse(
            {name: [text] if text else [] for name, text in texts.items()},
            lambda names: pd.DataFrame({n: [texts.get(n) or None] for n in names}, dtype="str"),
        )
        roles = find_roles(glimpse, self._given, self._schema, labels=False)
        by_tag = {name: name for name in texts} | {tag: c for c, (tag, _) in roles.series.items()}
        spelling = match(self._index, by_tag)
        if not roles.tag and not spelling:
            check_present(self._schema, spelling, texts, "the row")
        columns = {self._index[tag]: by_tag[own] for tag, own in spelling.items()}
        flags = Flags(roles.quality, self._options.good, self._schema)
        expected = match([*self._known, self._options.label or ""], texts).values()
        used = {*expected, *columns.values(), *roles.used}
        unused = [name for name in texts if name not in used and not why_not_a_sensor(name)]
        return _Layout(list(texts), roles, flags, columns, unused)

    def unknown_tags(self, cells: dict[str, Any]) -> list[str]:
        """Those in the row that the model neither reads nor was told to ignore."""
        if not self.roles.tag:
            return self._layout.unused
        return [] if fold(name := self._tag_of(cells)) in self._known_folded else [name]

    def _tag_of(self, cells: dict[str, Any]) -> str:
        return tag_name({column: cells[column] for column in self.roles.tag})

    def values(self, cells: dict[str, Any]) -> np.ndarray:
        """`[tags]`."""
        _, roles, flags, columns, _ = self._layout
        if roles.tag:
            i = self._folded.get(fold(self._tag_of(cells)))
            value = next((c for c in roles.value if not is_blank(cells[c])), roles.value[0])
            columns = {} if i is None else {i: value}
        tags, values = self._schema.tags, np.full(len(self._schema.tags), np.nan, np.float32)
        readings = [cells[column] for column in columns.values()]
        if not (roles.quality or self._has_states) and set(map(type, readings)) <= {float, int}:
            numbers = np.array(readings, float)  # a cell at a time takes five times as long
            values[list(columns)] = np.where(np.abs(numbers) >= LARGEST, BAD, numbers)
            return values
        if not (decimal := self._decimal):
            self._decimal, doubtful = proven_mark(cells.values())
            decimal = self._decimal or assumed_mark(
                doubtful, self.separator, self._options.decimal, self._schema.decimal
            )
        rejected = flags.rejected({c: (np.zeros(1, int), [tidy(cells[c])]) for c in roles.quality})
        for i, column in columns.items():
            values[i] = BAD if rejected(column) else parse_cell(cells[column], tags[i], decimal)
        return values

    def time(self, cells: dict[str, Any], expected: float) -> float:
        """`expected` settles the day of a time without one, and the pass of autumn's hour."""
        roles = self.roles
        if not roles.time:
            return math.nan
        if len(roles.time) > 1 and self._stamp[0] and is_blank(cells[roles.time[0]]):
            cells[roles.time[0]] = self._stamp[0][0]  # a date may be written only when it changes
        texts = tuple(cells[name] for name in roles.time)
        if any(tuple(map(cells.get, own)) != texts for _, own in roles.series.values()):
            raise InputError("Expected one time for the row, but each tag has its own.")
        if (texts, self.clock) != self._stamp[:2]:  # in the long layout, many rows share one
            own = {name: cells[name] for name in roles.time}
            found = read_time(own, self._options, self._decimal, self.clock)
            self._stamp = texts, self.clock, found
        (early,), (late,), clock = self._stamp[2]
        if math.isnan(early):
            self._layouts.pop(self._header, None)  # it may have been decided from a row of units
            raise InputError(
                f"Expected a time in {listing(roles.time)}, received {listing(texts)}."
            )
        self.clock = clock
        if clock.of_day and expected > early:
            return float(early + DAY * round((expected - early) / DAY))
        return float(late if abs(late - expected) < abs(early - expected) else early)

    def shown(self, seconds: float) -> dict[str, Any]:
        """A time that no cell holds, as outputs name and show it."""
        return {str(self.roles.time_name): self.clock.show(np.array([seconds])).tolist()[0]}
