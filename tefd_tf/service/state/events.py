"""The log: every change of an alarm, every notice, and all that an operator did, in order."""

import json
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from sqlite3 import Row
from typing import Any

from tefd_tf.service.state.folder import Database, to_json

ALL = -1  # as SQLite spells no limit


def stamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


def log(
    db: Database,
    event: str,
    note: str = "",
    *,
    unit: str = "",
    alarm: int | None = None,
    row_time: Any = None,
    state: str = "",
    sensors: Sequence[str] = (),
    shelved: bool = False,
    operator: str = "",
) -> None:
    what = [event, alarm, unit, to_json(row_time), state, to_json(sensors), shelved, note, operator]
    db.execute(f"INSERT INTO events VALUES (NULL{', ?' * 10})", [time.time(), *what])


def after(db: Database, last_id: int, since: float = 0, most: int = ALL) -> list[dict[str, Any]]:
    query = "SELECT * FROM events WHERE id > ? AND at >= ? ORDER BY id LIMIT ?"
    return [_entry(record) for record in db.execute(query, [last_id, since, most])]


def last_id(db: Database) -> int:
    return db.execute("SELECT max(id) FROM events").fetchone()[0] or 0


def notices_of(db: Database, unit: str, most: int) -> list[dict[str, Any]]:
    """The latest first. A notice has its kind for a `state`."""
    query = (
        "SELECT * FROM events WHERE alarm IS NULL AND event = 'notice' AND unit = ?"
        " ORDER BY id DESC LIMIT ?"
    )
    return [_entry(record) for record in db.execute(query, [unit, most])]


def _entry(record: Row) -> dict[str, Any]:
    return dict(record) | {
        "at": stamp(record["at"]),
        "time": json.loads(record["time"]),
        "sensors": json.loads(record["sensors"]),
        "shelved": bool(record["shelved"]),
    }
