"""Decides whether a row is new, was sent before, or is refused. A refusal changes nothing."""

import math
import time
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

import numpy as np

from tefd_tf.data.schema import Schema
from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_LIVE_UNITS, MAX_NAME_LENGTH, MAX_ROW_CELLS, MAX_TEXT_LENGTH
from tefd_tf.reading import LiveReader, LiveRow
from tefd_tf.reading.columns.holds import Holder
from tefd_tf.reading.columns.names import listing, tidy
from tefd_tf.reading.live import Arrival, Progress
from tefd_tf.reading.time.stamps import DAY
from tefd_tf.reading.time.times import Clock
from tefd_tf.service.state import rows
from tefd_tf.service.state.folder import Database

_EARLIEST = datetime(1990, 1, 1, tzinfo=UTC).timestamp()  # a clock that lost its time says 1970
_MOST_AHEAD = DAY  # more than any time zone explains
_CELLS = frozenset({type(None), bool, int, float, str})


class Admission:
    """Judges the rows of one transaction.

    Attributes:
        placed: the rows that have been completed, and are not yet stored.
    """

    def __init__(self, db: Database, reader: LiveReader, schema: Schema) -> None:
        self._db, self._reader, self._schema = db, reader, schema
        self.placed: list[LiveRow] = []
        self._unstored: defaultdict[tuple[Any, ...], list[np.ndarray]] = defaultdict(list)

    def read(self, row: Any) -> Arrival | None:
        """None for a row that was taken before. Raises `InputError` for one that is refused."""
        _check_shape(row)
        try:
            arrival = read_row(self._reader, self._schema, row)
        except InputError:
            raise
        except (
            ValueError,
            TypeError,
            ArithmeticError,
            LookupError,
        ) as error:  # pandas' and Arrow's
            raise InputError(f"Cannot read the row: {error}") from None
        self._check_names(arrival)
        progress = self._reader.progress.get(arrival.owner)
        if progress is None and len(self._reader.progress) >= MAX_LIVE_UNITS:
            raise InputError(f"Expected at most {MAX_LIVE_UNITS:,} units. Retire one first.")
        if math.isnan(arrival.seconds):
            if self._schema.period and (self._schema.options.time or self._schema.logged_every):
                raise InputError("Expected a time column. Name it with --time.")
            return arrival
        self._check_stamp(arrival, progress)
        return arrival if progress is None or self._is_new(arrival, progress) else None

    def place(self, arrival: Arrival) -> None:
        for row in self._reader.place(arrival):
            self.placed.append(row)
            if not row.filler:
                self._unstored[row.owner, row.run, row.seconds].append(row.values)

    def _check_names(self, arrival: Arrival) -> None:
        cells = self._reader.cells
        if unknown := cells.unknown_tags(arrival.cells):
            raise InputError(
                f"The model has no tag {listing(unknown)}. Mend the name, or pass it to --ignore."
            )
        for column in cells.roles.run:
            name = tidy(arrival.cells[column])
            if not (0 < len(name) <= MAX_NAME_LENGTH and name.isprintable()):
                raise InputError(
                    f"Expected a name of 1 to {MAX_NAME_LENGTH} printable characters in "
                    f"{column!r}, received {name!r}."
                )

    def _check_stamp(self, arrival: Arrival, progress: Progress | None) -> None:
        """One wrong stamp would make all the unit's later rows look late."""
        cells = self._reader.cells
        before = progress.clock if progress else None
        leaps = progress is not None and arrival.seconds - progress.last > _EARLIEST
        if before and (before.dated != cells.clock.dated or (leaps and not before.dated)):
            expected = "a date" if before.dated else "an elapsed time"
            raise InputError(f"Expected {expected}, as before, received {self._time(arrival)}.")
        if cells.clock.counted or not (cells.clock.dated or self._schema.dated):
            return
        # A replay may run ahead of the server's clock, but it does not leap.
        latest = max(time.time(), progress.last if progress else 0) + _MOST_AHEAD
        if not _EARLIEST <= arrival.seconds <= latest:
            raise InputError(
                f"Expected a date from 1990 to a day from now, received {self._time(arrival)}. "
                "Check the sender's clock."
            )

    def _is_new(self, arrival: Arrival, progress: Progress) -> bool:
        now, same_run = arrival.seconds, arrival.run == progress.run
        if same_run and not now <= progress.last:
            return True
        if same_run and arrival.on_grid:  # tags arrive in no fixed order
            recent = progress.last - now <= (self._schema.max_gap or math.inf)
            return recent and bool((now > progress.logged[~np.isnan(arrival.values)]).any())
        within = (self._schema.period or 0) if arrival.on_grid else 0
        taken = rows.readings_at(self._db, arrival.owner, arrival.run, now, within)
        taken += self._unstored.get((arrival.owner, arrival.run, now), [])
        if same_run and now == progress.last and self._schema.stamps == "coarse":
            sensors = Holder(self._schema.tags).sensors(
                arrival.values[None].copy(), np.ones(1, bool)
            )
            return not any(((sensors == each) | np.isnan(sensors)).all() for each in taken)
        if taken:
            return False
        if not same_run and (now > progress.last or not self._reader.cells.clock.dated):
            return True
        raise InputError(
            f"The time {self._time(arrival)} is not after that of the last row of "
            f"{arrival.owner!r}. Send each unit's rows in order."
        )

    def _time(self, arrival: Arrival) -> str:
        return listing([arrival.cells[name] for name in self._reader.cells.roles.time])


def _check_shape(row: Any) -> None:
    if not isinstance(row, dict) or not set(map(type, row.values())) <= _CELLS:
        raise InputError("Expected a row: an object of numbers and texts by column name.")
    texts = [*row, *(cell for cell in row.values() if type(cell) is str)]
    if len(row) > MAX_ROW_CELLS or max(map(len, texts), default=0) > MAX_TEXT_LENGTH:
        raise InputError(
            f"Expected at most {MAX_ROW_CELLS:,} cells, of up to {MAX_TEXT_LENGTH:,} characters."
        )


def read_row(reader: LiveReader, schema: Schema, row: dict[str, Any]) -> Arrival:
    """A new unit's times are read by what they are, whatever the last sender's were."""
    reader.cells.clock = Clock(dated=schema.dated)
    return reader.read(row)
