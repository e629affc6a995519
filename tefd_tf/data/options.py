"""How to read a plant's data. Imports nothing heavy, so the CLI can build it at once."""

import codecs
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any
from zoneinfo import ZoneInfo

from tefd_tf.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

SECONDS_PER = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "d": 86400.0}
_NAMES = ("label", "group", "normal", "unit", "stopped", "query")


@dataclass(frozen=True)
class ReadOptions:
    """Whatever is not given is taken from the data, where that is obvious.

    Attributes:
        label: the column of classes.
        events: an event log (start, end, fault, optionally run), instead of `label`.
        run: the columns that together name a run.
        time: the column of timestamps or seconds, or a date and the columns that add to it.
        group: a column, such as a well or a day, whose rows validation keeps together.
        normal: the label of normal operation.
        ignore: columns or tags to leave out.
        keep: columns to read as sensors although they look like counters, ids or labels.
        exclude: labels, such as a shutdown, whose rows are neither learned from nor scored.
        relabel: `OLD=NEW` pairs, or a mapping, that rename or merge classes.
        recovery: seconds after each fault during which rows are not taken as normal.
        tag: in the long layout, the columns that together name a tag; `file` is the file's name.
        value: in the long layout, the column of readings, or several of which each row fills one.
        quality: the columns that say whether readings are good.
        good: the values of `quality` that mean good, besides Good, OK and OPC's codes.
        period: seconds between rows. Data with a time column is resampled to it.
        max_gap: seconds without a row that end a run.
        hold: seconds for which the reading of a slow or on-change tag stands.
        time_unit: the unit of a numeric time column, a key of `SECONDS_PER`.
        timezone: the zone of timestamps that carry none, such as `Europe/Berlin`.
        day_first: whether 01/02/2024 is in February, where the data cannot settle it.
        decimal: the decimal mark, where the data cannot settle it.
        encoding: the encoding of text files.
        join: the files are parts of one history, not a run each.
        unit: the column that names one of several like units, whose rows may be interleaved.
        stopped: a condition on tags under which the plant is off, such as `Current < 0.1`.
        query: the SQL that selects the data, where the source is a database's URL.
        event_columns: the event log's columns of start, end and fault, if they are not obvious.
    """

    label: str | None = None
    events: str | Path | pd.DataFrame | None = None
    run: Sequence[str] = ()
    time: Sequence[str] = ()
    group: str | None = None
    normal: str | None = None
    ignore: Sequence[str] = ()
    keep: Sequence[str] = ()
    exclude: Sequence[str] = ()
    relabel: tuple[str, ...] = ()
    recovery: float | None = None
    tag: Sequence[str] = ()
    value: Sequence[str] = ()
    quality: Sequence[str] = ()
    good: Sequence[str] = ()
    period: float | None = None
    max_gap: float | None = None
    hold: float | None = None
    time_unit: str | None = None
    timezone: str | None = None
    day_first: bool | None = None
    decimal: str | None = None
    encoding: str | None = None
    join: bool | None = None
    unit: str | None = None
    stopped: str | None = None
    query: str | None = None
    event_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in _LISTS:
            object.__setattr__(self, name, _texts(getattr(self, name)))
        for name in _NAMES:
            if getattr(self, name) is not None:
                object.__setattr__(self, name, str(getattr(self, name)))
        if self.label is not None and self.events is not None:
            raise InputError("Give --label or --events, not both.")
        if wrong := [pair for pair in self.relabel if "=" not in pair]:
            raise InputError(f"Expected OLD=NEW for --relabel, received {wrong[0]!r}.")
        self._check_durations()
        self._check_formats()

    def _check_durations(self) -> None:
        for name, least in {"period": 1e-6, "max_gap": 1e-6, "hold": 0, "recovery": 0}.items():
            seconds = getattr(self, name)
            if seconds is not None and not least <= seconds < math.inf:
                raise InputError(f"Expected positive seconds for {flag(name)}, received {seconds}.")

    def _check_formats(self) -> None:
        if self.time_unit not in (None, *SECONDS_PER):
            raise InputError(
                f"Expected a --time-unit in {list(SECONDS_PER)}, received {self.time_unit!r}."
            )
        if self.decimal not in (None, ".", ","):
            raise InputError(f"Expected '.' or ',' for --decimal, received {self.decimal!r}.")
        for name, look_up in {"timezone": ZoneInfo, "encoding": codecs.lookup}.items():
            try:
                if getattr(self, name) is not None:
                    look_up(getattr(self, name))
            except LookupError, ValueError, OSError:
                raise InputError(f"Unknown {flag(name)} {getattr(self, name)!r}.") from None

    def given(self) -> dict[str, Any]:
        """The options that are set, by name."""
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: value
            for name, value in values.items()
            if (bool(value) if name in _LISTS else value is not None)
        }

    def overridden_by(self, other: ReadOptions) -> ReadOptions:
        base = self if other.events is None else replace(self, label=None)
        return replace(base, **other.given())


_LISTS = tuple(field.name for field in fields(ReadOptions) if field.default == ())


def flag(option: str) -> str:
    """An option's name on the command line."""
    return "--" + option.replace("_", "-")


def _texts(given: Any) -> tuple[str, ...]:
    if given is None:
        return ()
    if isinstance(given, Mapping):
        return tuple(f"{old}={new}" for old, new in given.items())
    return (str(given),) if isinstance(given, str | int | float) else tuple(map(str, given))
