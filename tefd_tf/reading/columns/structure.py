"""Knows a long table by its structure: columns of few names that tell whose reading a row is."""

import numpy as np
import pandas as pd

from tefd_tf.data.schema import Tag
from tefd_tf.limits import MAX_SENSORS
from tefd_tf.reading.columns.names import FILE_COLUMN, bare, fold
from tefd_tf.reading.columns.values import SWITCH_WORDS, Tally, decode
from tefd_tf.reading.columns.vocabulary import LEGEND, obvious, why_not_a_sensor

_FEW = 0.02  # a share of rows that accidents explain
_UNEVEN = 0.3  # the share of steps that are off the usual one, where tags have their own clocks
_MOST_BLANKS = 0.1  # of a column of names
_APART = 3  # between tags, readings jump this many times further than within one
_ASIDE = ("unit", "comment", *LEGEND)  # these name tags if nothing else does
_OFF_STEP = 10  # a step is off the usual one if it differs by more than one part in so many
_UNSPLIT = 10  # one in so many repeated times may stay unsplit, as doubled rows do
_SIGNS_NEEDED = 2  # that a column names tags, since runs and states each show one of them


def takes_turns(readings: np.ndarray, count: int) -> bool:
    """Whether a column looks like so many tags, a row of each after another."""
    jumps, own = (pd.Series(readings).diff(lag).abs().median() for lag in (1, count))
    return bool(jumps > _APART * own)


class Survey:
    """A table's rows in time order, as codes, for asking which columns split them.

    Args:
        table: text columns.
        seconds: each row's time.
        dated: whether those are dates, which do not repeat from run to run as elapsed time does.
        decimal: the decimal mark.
        candidates: the columns that may hold the values.
        named: whether those are called so.

    Attributes:
        values: the likeliest column of values, and those that are filled where it is blank.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        seconds: np.ndarray,
        dated: bool,
        decimal: str,
        candidates: list[str],
        named: bool,
    ) -> None:
        order = np.argsort(seconds, kind="stable")[: np.isfinite(seconds).sum()]
        self._table, self._seconds = table.iloc[order], pd.Series(seconds[order])
        self._dated, self._decimal, self.named = dated, decimal, named
        found = {c: pd.factorize(self._table[c], use_na_sentinel=False) for c in table}
        self._names = {column: names for column, (_, names) in found.items()}
        self._codes = pd.DataFrame({column: codes for column, (codes, _) in found.items()})
        self.values = self._values(candidates)

    def splitters(self, columns: list[str], within: list[str], long: bool) -> list[str]:
        """Those of `columns` that name tags, among the rows that agree in `within`.

        Runs and like units repeat each other's times too, and a state may change in every row.
        So unless the table is known to be `long`, it takes two signs that a column names tags.
        """
        most = min(MAX_SENSORS, len(self._codes) / 2)
        few = [column for column in columns if self.values and 1 < len(self._names[column]) <= most]
        few = [c for c in few if long or self._table[c].isna().mean() < _MOST_BLANKS]
        few = [c for c in few if len({*map(fold, self._names[c])} & {*SWITCH_WORDS}) < 2]
        texts = [c for c in few if self._numbers(c).isna().all() and c != FILE_COLUMN]
        aside = [c for role in _ASIDE for c in obvious(role, few)]
        few.sort(key=lambda c: (not obvious("tag", [c]), c not in texts, c in aside))
        if found := few and self._split_repeats(few, within):
            signs = self.named + self.apart(within, found)
            if len(obvious("unit", found)) < len(found):
                signs += self._dated + (found[0] in texts or bare(found[0]).endswith("id"))
            return found if long or signs >= _SIGNS_NEEDED else []
        for column in few:
            if self._come_singly(within, column):
                steps = self._seconds.groupby(self._group(within)).diff().dropna()
                off = np.abs(steps - steps.median()) > steps.median() / _OFF_STEP
                uneven = np.mean(off) > _UNEVEN
                if self.named + self.apart(within, [column]) + int(uneven) >= _SIGNS_NEEDED:
                    return [column]
        return []

    def _numbers(self, column: str) -> pd.Series:
        readings = decode(self._table[column], Tag(column), self._decimal, Tally())
        return pd.Series(readings).where(np.isfinite(readings))

    def _values(self, columns: list[str]) -> list[str]:
        if not self.named:
            numbers = {c: self._numbers(c) for c in columns if not why_not_a_sensor(c)}
            columns = [c for c in numbers if numbers[c].count() > _FEW * self._table[c].count()]
            columns.sort(key=lambda c: (not (numbers[c] % 1).any(), -len(self._names[c])))
        chosen, filled = [], np.zeros(len(self._table), bool)
        for column in columns:
            if not (filled & (own := self._table[column].notna().to_numpy())).any():
                chosen.append(column)
                filled |= own
        return chosen

    def varies(self, column: str, within: list[str]) -> bool:
        """Whether a column holds readings of its own, and is no id or counter."""
        steps = self._numbers(column).groupby(self._group(within)).diff()
        return bool((steps > 0).any() and (steps < 0).any())

    def _group(self, columns: list[str]) -> pd.Series:
        """A code for each row, shared by the rows that agree in these columns."""
        return self._codes.groupby(columns or np.zeros(len(self._codes)), sort=False).ngroup()

    def _split_repeats(self, columns: list[str], within: list[str]) -> list[str]:
        """The fewest and first of `columns` that leave each time one reading."""

        def count(more: list[str]) -> int:
            return self._seconds.groupby([self._seconds, self._group(within + more)]).ngroups

        split, readings = count(columns), count(columns + self.values)
        repeats = readings - count([])
        if repeats <= _FEW * len(self._codes) or readings - split > repeats / _UNSPLIT:
            return []
        for column in columns[::-1]:
            if count(fewer := [c for c in columns if c != column]) >= split - _FEW * repeats:
                columns = fewer
        return columns

    def apart(self, within: list[str], columns: list[str]) -> bool:
        """Whether readings jump where the names in `columns` change."""
        readings = pd.concat(map(self._numbers, self.values), axis=1).max(axis=1)
        own = readings.groupby(self._group(within + columns)).diff().abs()
        changes = self._group(columns).groupby(self._group(within)).diff().abs() > 0
        jumps = readings.groupby(self._group(within)).diff().abs()[changes]
        return bool(jumps.median() > _APART * own.median())

    def _come_singly(self, within: list[str], column: str) -> bool:
        """Whether names come a row at a time, where a plant's state would last."""
        codes = self._codes[column]
        lone = codes.groupby(self._group(within)).diff() != 0
        return bool(lone[codes != codes.mode()[0]].mean() > 0.5 and lone.mean() > _FEW)
