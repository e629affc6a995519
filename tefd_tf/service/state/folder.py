"""`StateFolder`: a SQLite database, and copies of the models that were served."""

import hashlib
import json
import shutil
import sqlite3
import uuid
from collections.abc import Iterator
from contextlib import closing, contextmanager
from importlib import resources
from pathlib import Path
from typing import Any

from tefd_tf.errors import InputError
from tefd_tf.storage.files import staged
from tefd_tf.storage.folder import GRAPHS, METADATA, NETWORK, read_metadata

FORMAT_VERSION = 1
DATABASE = "state.sqlite"
_LOCK = "state.lock"
_APPLICATION = int.from_bytes(b"tefd")  # SQLite's mark of whose file it is
_BUSY_SECONDS = 60.0
_MODEL_ID_DIGITS = 12

Database = sqlite3.Connection


def to_json(value: Any) -> str:
    """Cells that JSON lacks, such as timestamps, become text."""
    return _ENCODER.encode(value)


_ENCODER = json.JSONEncoder(default=str, separators=(",", ":"))


def setting(db: Database, name: str, default: Any = None) -> Any:
    found = db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
    return json.loads(found[0]) if found else default


def set_setting(db: Database, name: str, value: Any) -> None:
    db.execute("REPLACE INTO settings VALUES (?, ?)", [name, to_json(value)])


def id_of(model: Path) -> str:
    read_metadata(model)
    return hashlib.sha256((model / METADATA).read_bytes()).hexdigest()[:_MODEL_ID_DIGITS]


class StateFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.models = path / "served-models"
        self.proposal = path / "refit.json"  # the last refitted model, and how it compared

    @contextmanager
    def reading(self) -> Iterator[Database]:
        """One moment's state, for any thread or process, while the service goes on."""
        if not (self.path / DATABASE).is_file():
            raise InputError(f"{self.path} is not a folder that `tefd serve --state` has used.")
        with closing(self._connect()) as db:
            db.execute("BEGIN")
            yield db

    @contextmanager
    def writing(self) -> Iterator[Database]:
        """For the one service that may use the folder. Commits reach the disk before they end."""
        self.path.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(self.path / _LOCK, timeout=0)) as lock:
            try:
                lock.execute("BEGIN EXCLUSIVE")  # the system lifts it however the process ends
            except sqlite3.OperationalError:
                raise InputError(f"Another `tefd serve` is using {self.path}.") from None
            with closing(self._connect(create=True)) as db:
                db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL")
                yield db

    def clear(self) -> None:
        """Forgets everything, unless a service is using the folder."""
        with self.writing():
            pass
        shutil.rmtree(self.path)

    def drop_models_but(self, wanted: list[str]) -> None:
        for path in self.models.glob("[0-9a-f]" * _MODEL_ID_DIGITS):
            if path.name not in wanted:
                shutil.rmtree(path, ignore_errors=True)

    def keep_model(self, source: Path) -> str:
        """Copies a model in, so that it can be gone back to whatever becomes of `source`."""
        model_id = id_of(source)
        if not (target := self.models / model_id).exists():
            with staged(target) as draft:
                draft.mkdir()
                for file in filter(Path.exists, map(source.joinpath, (METADATA, NETWORK, GRAPHS))):
                    shutil.copyfile(file, draft / file.name)
        return model_id

    def _connect(self, create: bool = False) -> Database:
        db = sqlite3.connect(self.path / DATABASE, timeout=_BUSY_SECONDS, check_same_thread=False)
        db.row_factory = sqlite3.Row
        try:
            if create and not db.execute("SELECT 1 FROM sqlite_master").fetchone():
                _create_tables(db)
            application = db.execute("PRAGMA application_id").fetchone()[0]
            version = db.execute("PRAGMA user_version").fetchone()[0]
        except sqlite3.DatabaseError as error:
            db.close()
            raise InputError(f"Cannot open {self.path / DATABASE}: {error}.") from None
        if application == _APPLICATION and version <= FORMAT_VERSION:
            return db
        db.close()
        if application != _APPLICATION:
            raise InputError(f"{self.path / DATABASE} was not written by `tefd serve`.")
        raise InputError(
            f"The state in {self.path} has format version {version}, which is newer than the "
            f"{FORMAT_VERSION} that this tefd-tf reads. Upgrade tefd-tf."
        )


def _create_tables(db: Database) -> None:
    tables = (resources.files(__package__) / "tables.sql").read_text(encoding="utf-8")
    marks = f"PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT_VERSION};"
    with db:
        db.executescript(f"BEGIN; {tables} {marks}")
        set_setting(db, "identity", uuid.uuid4().hex)
