"""The stored rows: each unit's readings as the model took them, with the states that it gave."""

import json
import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from sqlite3 import Row
from typing import Any

import numpy as np

from tefd_tf.alarms.messages import RowState
from tefd_tf.reading import LiveRow
from tefd_tf.service.state.folder import Database, to_json

ROWS_BEFORE_VERDICT = 1_000  # kept with an alarm that has a verdict: what was normal at the time
_SWEPT_AT_ONCE = 10_000  # more than arrive between two sweeps, and no noticeable pause
_LAST = 2**62


def append(db: Database, diagnosed: Iterable[tuple[int, LiveRow, RowState]]) -> None:
    """Each row comes with its number among its unit's."""
    now = time.time()
    records = (
        (
            *(row.owner, number, to_json(row.run), to_json(row.key), to_json(state.time)),
            *(row.seconds, bool(row.starts_run), row.stopped, row.filler),
            row.values.astype("<f4", copy=False).tobytes(),
            *(state.state, state.fault, state.score, ", ".join(state.suspect), now),
        )
        for number, row, state in diagnosed
    )
    db.executemany(f"INSERT INTO rows VALUES (NULL{', ?' * 15})", records)


def count(db: Database, unit: str) -> int:
    """How many rows the unit has ever had."""
    return db.execute("SELECT max(number) FROM rows WHERE unit = ?", [unit]).fetchone()[0] or 0


def units(db: Database) -> list[str]:
    """All that have rows, the one heard from last first."""
    query = "SELECT unit FROM rows INDEXED BY rows_by_number GROUP BY unit ORDER BY max(id) DESC"
    return [unit for (unit,) in db.execute(query)]


def readings_at(
    db: Database, unit: str, run: tuple[str, ...], seconds: float, within: float
) -> list[np.ndarray]:
    found = db.execute(
        "SELECT readings FROM rows INDEXED BY rows_by_time"
        " WHERE unit = ? AND seconds BETWEEN ? AND ? AND run = ? AND NOT filler",
        [unit, seconds - within, seconds + within, to_json(run)],
    )
    return [np.frombuffer(readings, "<f4") for (readings,) in found]


def number_at(db: Database, unit: str, shown: Any, last: int) -> int:
    """Of the unit's latest row, up to number `last`, whose time was shown so."""
    found = db.execute(
        "SELECT number FROM rows WHERE unit = ? AND number <= ? AND time = ? AND NOT filler"
        " ORDER BY number DESC LIMIT 1",
        [unit, last, to_json(shown)],
    ).fetchone()
    return found[0] if found else last


def expire(db: Database, swept: int, before: float) -> int:
    """Deletes some of the rows after id `swept` that were stored `before`. Returns where to go on.

    A unit's last row stays, and so do those that a verdict speaks of.
    """
    last = swept
    query = "SELECT id, stored FROM rows WHERE id > ? ORDER BY id LIMIT ?"
    for row_id, stored in db.execute(query, [swept, _SWEPT_AT_ONCE]):
        if stored >= before:
            break
        last = row_id
    if last > swept:
        db.execute(
            "DELETE FROM rows WHERE id > ? AND id <= ?"
            " AND number < (SELECT max(number) FROM rows AS own WHERE own.unit = rows.unit)"
            " AND NOT EXISTS (SELECT 1 FROM alarms WHERE unit = rows.unit AND label IS NOT NULL"
            " AND number BETWEEN first_row - ? AND coalesce(last_row, number))",
            [swept, last, ROWS_BEFORE_VERDICT],
        )
    return last


@dataclass(frozen=True)
class Excerpt:
    """Some stored rows of one unit, in order."""

    unit: str
    records: Sequence[Row]

    @classmethod
    def of(cls, db: Database, unit: str, *spans: tuple[int, int | None]) -> Excerpt:
        """Each span is a first and a last row number, or None for all that follow."""
        query = "SELECT * FROM rows WHERE unit = ? AND number BETWEEN ? AND ?"
        found = {
            record["number"]: record
            for first, last in spans
            for record in db.execute(query, [unit, first, _LAST if last is None else last])
        }
        return cls(unit, [found[number] for number in sorted(found)])

    def column(self, name: str, dtype: Any = None) -> np.ndarray:
        return np.array([record[name] for record in self.records], dtype)

    @property
    def values(self) -> np.ndarray:
        """`[rows, sensors]`."""
        return np.array([np.frombuffer(record["readings"], "<f4") for record in self.records])

    @property
    def starts(self) -> np.ndarray:
        """`[rows]` bool: a run starts, or the row before is not here."""
        return self.column("starts_run", bool) | (np.diff(self.column("number"), prepend=-1) != 1)

    @property
    def bounds(self) -> np.ndarray:
        return np.r_[np.flatnonzero(self.starts), len(self.records)]

    def live_rows(self, time_column: str | None, names_unit: bool) -> list[LiveRow]:
        return [
            LiveRow(
                values=values,
                starts_run=bool(starts),
                key=json.loads(record["key"]),
                time_column=time_column,
                owner=self.unit,
                run=tuple(json.loads(record["run"])),
                stopped=bool(record["stopped"]),
                filler=bool(record["filler"]),
                seconds=math.nan if record["seconds"] is None else record["seconds"],
                names_unit=names_unit,
            )
            for record, values, starts in zip(self.records, self.values, self.starts, strict=True)
        ]

    def states(self) -> list[dict[str, Any]]:
        """As `tefd diagnose` would list them, without the blanks that stand in for lost rows."""
        columns = ("unit", "number", "state", "fault", "score", "suspect")
        return [
            {"time": json.loads(record["time"])} | {name: record[name] for name in columns}
            for record in self.records
            if not record["filler"]
        ]
