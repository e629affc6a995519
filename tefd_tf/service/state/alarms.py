"""The stored alarms: what the monitor said of each, and what the operators did about it."""

import json
import time
from dataclasses import asdict
from sqlite3 import Row
from typing import Any

from tefd_tf.alarms.attribution import Suspect
from tefd_tf.alarms.messages import AlarmChange
from tefd_tf.errors import InputError
from tefd_tf.service.state import events, rows
from tefd_tf.service.state.folder import Database, to_json

_OPEN = "(end IS NULL OR NOT acknowledged)"
_RETRY_SECONDS = 120  # the same action again so soon is a request that was sent twice


class NotFound(InputError):
    """There is no such alarm or unit."""


def record(db: Database, unit: str, change: AlarmChange, row: int) -> None:
    """Stores a change that came with the unit's row of this number."""
    if change.event == "raised":
        first_row = rows.number_at(db, unit, change.start, row)
        db.execute(
            "INSERT INTO alarms (unit, start, first_row, state, sensors, suspect, note)"
            " VALUES (?, ?, ?, ?, '[]', '[]', '')",
            [unit, to_json(change.start), first_row, change.state],
        )
    alarm = standing(db, unit)
    assert alarm is not None
    told = {"state": change.state, "note": change.note or alarm["note"]}
    told["suspect"] = to_json(change.suspect)
    if change.sensors:
        told["sensors"] = to_json([asdict(sensor) for sensor in change.sensors])
    if change.event in ("cleared", "ended"):
        told |= {"end": to_json(change.time), "ending": change.event}
        _update(db, alarm["id"], last_row=rows.number_at(db, unit, change.time, row))
    _update(db, alarm["id"], **told)
    _follow_shelf(db, alarm["id"])
    _log(db, alarm["id"], change.event, change.note, row_time=change.time)


def standing(db: Database, unit: str) -> Row | None:
    query = "SELECT * FROM alarms INDEXED BY standing_alarms WHERE unit = ? AND end IS NULL"
    return db.execute(query, [unit]).fetchone()


def as_change(alarm: Row, run: dict[str, Any]) -> AlarmChange:
    """A standing alarm, as a feed holds it."""
    start, suspect = json.loads(alarm["start"]), json.loads(alarm["suspect"])
    sensors = [Suspect(**sensor) for sensor in json.loads(alarm["sensors"])]
    return AlarmChange("raised", run, start, start, alarm["state"], sensors, suspect=suspect)


def of_unit(db: Database, unit: str) -> list[Row]:
    return db.execute("SELECT * FROM alarms WHERE unit = ? ORDER BY id", [unit]).fetchall()


def listed(db: Database, unit: str | None, latest: int) -> list[dict[str, Any]]:
    """So many of the `latest`, and all that stand or await acknowledgement, oldest first."""
    own = "(?1 IS NULL OR unit = ?1)"
    query = (
        f"SELECT * FROM alarms WHERE id IN (SELECT id FROM alarms WHERE {_OPEN} AND {own}"
        f" UNION SELECT * FROM (SELECT id FROM alarms WHERE {own} ORDER BY id DESC LIMIT ?2))"
    )
    return [entry(db, alarm) for alarm in db.execute(f"{query} ORDER BY id", [unit, latest])]


def find(db: Database, alarm_id: int) -> Row:
    # As text, since SQLite takes no integer of more than 64 bits.
    alarm = db.execute("SELECT * FROM alarms WHERE id = ?", [str(alarm_id)]).fetchone()
    if alarm is None:
        raise NotFound(f"There is no alarm {alarm_id}.")
    return alarm


def entry(db: Database, alarm: Row) -> dict[str, Any]:
    """As the API shows it."""
    query = "SELECT at, operator, note FROM events WHERE alarm = ? AND event = 'comment'"
    comments = db.execute(f"{query} ORDER BY id", [alarm["id"]])
    cells = ("start", "end", "sensors", "suspect")
    return {
        **{name: alarm[name] for name in ("id", "unit", "state", "ending", "note", "verdict")},
        **{name: json.loads(alarm[name] or "null") for name in cells},
        "acknowledged": bool(alarm["acknowledged"]),
        "shelved": _is_shelved(alarm),
        "shelved_until": events.stamp(alarm["shelved_until"]) if _is_shelved(alarm) else None,
        "comments": [
            {"at": events.stamp(at), "operator": operator, "text": text}
            for at, operator, text in comments
        ],
    }


def acknowledge(db: Database, alarm: Row, operator: str) -> None:
    if not alarm["acknowledged"]:
        _update(db, alarm["id"], acknowledged=True)
        _log(db, alarm["id"], "acknowledged", "", operator)


def shelve(db: Database, alarm: Row, seconds: float, operator: str) -> None:
    """For 0 seconds takes it off the shelf, with the alarms that followed it there."""
    note = f"For {seconds:g} s."
    if not seconds and _is_shelved(alarm):
        query = "UPDATE alarms SET shelved_until = NULL WHERE unit = ? AND shelved_until = ?"
        db.execute(query, [alarm["unit"], alarm["shelved_until"]])
        _log(db, alarm["id"], "unshelved", "", operator)
    elif seconds and not (_is_shelved(alarm) and _is_retry(db, alarm, "shelved", note, operator)):
        _update(db, alarm["id"], shelved_until=time.time() + seconds)
        _log(db, alarm["id"], "shelved", note, operator)


def end_shelves(db: Database) -> None:
    """Logs each standing alarm whose time on the shelf has run out."""
    query = "SELECT id FROM alarms WHERE end IS NULL AND shelved_until <= ?"
    for (alarm_id,) in db.execute(query, [time.time()]).fetchall():
        _update(db, alarm_id, shelved_until=None)
        _log(db, alarm_id, "unshelved", "Its time on the shelf is over.")


def comment(db: Database, alarm: Row, text: str, operator: str) -> None:
    if not _is_retry(db, alarm, "comment", text, operator):
        _log(db, alarm["id"], "comment", text, operator)


def judge(db: Database, alarm: Row, verdict: str, label: str | None, operator: str) -> None:
    """`label` is the class that a refit gives its rows, if any."""
    if (verdict, label) != (alarm["verdict"], alarm["label"]):
        _update(db, alarm["id"], verdict=verdict, label=label)
        _log(db, alarm["id"], "verdict", verdict, operator)


def labels(db: Database) -> list[str]:
    query = "SELECT DISTINCT label FROM alarms WHERE label IS NOT NULL ORDER BY label"
    return [label for (label,) in db.execute(query)]


def _follow_shelf(db: Database, alarm_id: int) -> None:
    """An alarm that no one has shelved shares the shelf of its unit's others of the same name."""
    db.execute(
        "UPDATE alarms SET shelved_until = (SELECT max(shelved_until) FROM alarms AS other"
        " WHERE other.unit = alarms.unit AND other.shelved_until > ?2"
        " AND other.state = alarms.state AND other.id != ?1)"
        " WHERE id = ?1"
        " AND NOT EXISTS (SELECT 1 FROM events WHERE alarm = ?1 AND event = 'shelved')",
        [alarm_id, time.time()],
    )


def _is_shelved(alarm: Row) -> bool:
    return (alarm["shelved_until"] or 0) > time.time()


def _is_retry(db: Database, alarm: Row, event: str, note: str, operator: str) -> bool:
    query = "SELECT note, operator FROM events WHERE alarm = ? AND event = ? AND at > ?"
    recent = [alarm["id"], event, time.time() - _RETRY_SECONDS]
    last = db.execute(f"{query} ORDER BY id DESC", recent).fetchone()
    return last is not None and tuple(last) == (note, operator)


def _update(db: Database, alarm_id: int, **columns: Any) -> None:
    assignments = ", ".join(f"{name} = ?" for name in columns)
    db.execute(f"UPDATE alarms SET {assignments} WHERE id = ?", [*columns.values(), alarm_id])


def _log(
    db: Database, alarm_id: int, event: str, note: str, operator: str = "", row_time: Any = None
) -> None:
    alarm = find(db, alarm_id)
    events.log(
        db,
        event,
        note,
        unit=alarm["unit"],
        alarm=alarm_id,
        row_time=row_time,
        state=alarm["state"],
        sensors=[sensor["sensor"] for sensor in json.loads(alarm["sensors"])],
        shelved=_is_shelved(alarm),
        operator=operator,
    )
