"""Each unit's live state: a checkpoint now and then, and a journal of the rows sent since.

A unit is saved in the same transaction as any change of its alarm, so replaying the journal
tells of no alarm twice.
"""

import json
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, dataclass, field
from itertools import islice
from typing import Any

from tefd_tf.service.state.folder import Database, to_json

_ROWS_PER_CHECKPOINT = 128  # saving takes about as long as ten rows, and a restart replays half


@dataclass
class Outline:
    """What is needed, besides a unit's stored rows, to rebuild it for other code or another model.

    Attributes:
        time_column, names_unit: as in its `LiveRow`s.
        dated, zoned, timezone: as in its `Clock`.
        finished: as in its `Feed`.
        settled: whether its warm-up is over.
        normal: its own mean of each sensor, if it runs at other levels than training saw.
    """

    time_column: str | None = None
    names_unit: bool = False
    dated: bool = False
    zoned: bool = False
    timezone: str | None = None
    finished: bool = False
    settled: bool = False
    normal: list[float] = field(default_factory=list)


def outlines(db: Database) -> dict[str, Outline]:
    found = db.execute("SELECT unit, outline FROM units")
    return {unit: Outline(**json.loads(outline)) for unit, outline in found}


def outline_of(db: Database, unit: str) -> Outline:
    """A blank one for a unit that was retired."""
    found = db.execute("SELECT outline FROM units WHERE unit = ?", [unit]).fetchone()
    return Outline(**json.loads(found[0])) if found else Outline()


class Checkpoints:
    """`fingerprint` stands for the code, model and options that a checkpoint is valid for."""

    def __init__(self, db: Database, fingerprint: str) -> None:
        self._db, self._fingerprint = db, fingerprint
        query = (
            "SELECT max(id) FROM (SELECT id FROM journal UNION ALL SELECT journal_id FROM units)"
        )
        self._last_id = db.execute(query).fetchone()[0] or 0
        self.unsaved: dict[str, int] = {}  # each unit's first entry since its checkpoint, in order
        self._rows_since_last = 0

    def valid(self) -> Iterator[tuple[str, bytes]]:
        query = "SELECT unit, checkpoint FROM units WHERE fingerprint = ?"
        return iter(self._db.execute(query, [self._fingerprint]))

    def to_replay(self) -> Iterator[dict[str, Any]]:
        """The rows that were sent since the valid checkpoints."""
        query = "SELECT unit, journal_id FROM units WHERE fingerprint = ?"
        saved = dict(map(tuple, self._db.execute(query, [self._fingerprint])))
        for entry_id, unit, row in self._db.execute("SELECT * FROM journal ORDER BY id"):
            if entry_id > saved.get(unit, entry_id):
                self.unsaved.setdefault(unit, entry_id)
                yield json.loads(row)

    def journal(self, sent: Iterable[tuple[str, Mapping[str, Any]]]) -> None:
        entries = []
        for unit, row in sent:
            self._last_id += 1
            self.unsaved.setdefault(unit, self._last_id)
            entries.append((self._last_id, unit, to_json(row)))
        self._db.executemany("INSERT INTO journal VALUES (?, ?, ?)", entries)
        self._rows_since_last += len(entries)

    def due(self) -> list[str]:
        """The units whose turn it is. Taking turns spreads the work, and bounds the journal."""
        count, self._rows_since_last = divmod(self._rows_since_last, _ROWS_PER_CHECKPOINT)
        return list(islice(self.unsaved, count))

    def save(self, unit: str, outline: Outline, checkpoint: bytes) -> None:
        values = [unit, to_json(asdict(outline)), self._last_id, self._fingerprint, checkpoint]
        self._db.execute("REPLACE INTO units VALUES (?, ?, ?, ?, ?)", values)
        self.unsaved.pop(unit, None)

    def drop(self, unit: str) -> None:
        self._db.execute("DELETE FROM units WHERE unit = ?", [unit])
        self.unsaved.pop(unit, None)

    def trim(self) -> None:
        needed = next(iter(self.unsaved.values()), self._last_id + 1)
        self._db.execute("DELETE FROM journal WHERE id < ?", [needed])
