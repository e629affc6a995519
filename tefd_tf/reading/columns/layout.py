"""`Roles`: a table's layout as plain data, and the `Glimpse` that it is decided from."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from tefd_tf.reading.columns.clocks import Columns
from tefd_tf.reading.columns.vocabulary import obvious


@dataclass(frozen=True)
class Glimpse:
    """What a layout is decided from.

    Attributes:
        cells: each column's first cells.
        peek: gives whole columns as text. `file` among them names each row's file.
        files: the columns that each file has.
        decimal: the decimal mark.
    """

    cells: Columns
    peek: Callable[[list[str]], pd.DataFrame]
    files: Sequence[Collection[str]] = ()
    decimal: str = "."


@dataclass(frozen=True)
class Roles:
    """Columns as the data spells them.

    Attributes:
        run: those that name the run, `unit` first.
        time: one, or a date and those that add to it.
        tag: in the long layout, those that together name the tag.
        value: in the long layout, those of which the first that is filled has the reading.
        quality: for each column of flags, the column that it judges, or None for the whole row.
        series: where tags do not share rows, each column's tag and its own time columns.
        legend: in the long layout, the columns of each tag's `description` and `measure`.
    """

    run: tuple[str, ...]
    unit: str | None
    time: tuple[str, ...]
    label: str | None
    group: str | None
    tag: tuple[str, ...] = ()
    value: tuple[str, ...] = ()
    quality: Mapping[str, str | None] = field(default_factory=dict)
    series: Mapping[str, tuple[str, tuple[str, ...]]] = field(default_factory=dict)
    legend: Mapping[str, str] = field(default_factory=dict)

    @property
    def long(self) -> bool:
        """Whether each reading has a time of its own."""
        return bool(self.tag or self.series)

    @property
    def time_per_tag(self) -> bool:
        return len({time for _, time in self.series.values()}) > 1

    @property
    def keys(self) -> list[str]:
        """The columns that place a row."""
        return list(dict.fromkeys([*self.run, *self.time]))

    @property
    def context(self) -> list[str]:
        """The keys, the label and the group."""
        return list(dict.fromkeys(filter(None, [*self.keys, self.label, self.group])))

    @property
    def used(self) -> list[str]:
        """The columns that are no sensors of a wide table."""
        own = [name for value, (_, time) in self.series.items() for name in (value, *time)]
        long = [*self.tag, *self.value, *self.legend.values()]
        return list(dict.fromkeys([*self.context, *long, *self.quality, *own]))

    @property
    def time_name(self) -> str | None:
        """What outputs call the time."""
        if len(self.time) > 2 or self.time_per_tag:
            return next(iter(obvious("time", self.time)), "time")
        return self.time[-1] if self.time else None

    def as_options(self) -> dict[str, Any]:
        """The `ReadOptions` that would say the same."""
        return {
            "run": self.run[bool(self.unit) :],
            "unit": self.unit,
            "time": () if self.time_per_tag else self.time,
            "label": self.label,
            "tag": self.tag,
            "value": self.value,
            "quality": tuple(self.quality),
        }
