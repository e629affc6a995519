"""Polls a query for the rows from the last time stored."""

import hashlib
import time
from collections import deque
from datetime import date, datetime
from pathlib import Path
from typing import Any, NamedTuple

import sqlalchemy as sql

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_REFUSED_ROWS
from tefd_tf.reading.columns.names import listing, match
from tefd_tf.reading.columns.vocabulary import obvious
from tefd_tf.service.addresses import Address
from tefd_tf.service.engine import Engine
from tefd_tf.service.links import TIMEOUT_SECONDS
from tefd_tf.service.sources.source import Source, as_cell
from tefd_tf.service.state.folder import set_setting, setting

_POLL_SECONDS = 1.0
# Rows are not committed in the order of their times. So those that came in the last seconds are
# asked for again, and any that has turned up among them is taken.
_OVERLAP_SECONDS, _OVERLAP_ROWS = 10.0, 10_000
_POSTGRESQL_TIMEOUTS = ("connect_timeout", "keepalives_idle", "keepalives_interval")


class _Seen(NamedTuple):
    time: Any
    cells: int  # their hash
    at: float


class SqlSource(Source):
    def __init__(self, address: Address, engine: Engine) -> None:
        super().__init__(address, engine)
        if not self.options.query:
            raise InputError(f"{address.label} needs --query, such as 'SELECT * FROM history'.")
        # SQLAlchemy would take a colon for a parameter.
        query = sql.text(self.options.query.strip().rstrip(";").replace(":", r"\:") + "\n")
        self._history = query.columns().subquery("history")
        self._database = _database(address)
        self.name = f"{address.label}{address.path}"
        named = f"{self.name} {self.options.query}"
        self._key = "read from " + hashlib.sha256(named.encode()).hexdigest()
        self._since = _restored(engine.act(lambda plant: setting(plant.db, self._key)).result())
        self._seen: deque[_Seen] = deque()
        self._refused: set[int] = set()  # their times may be wrong, so they move nothing on

    def follow(self) -> None:
        with self._database.connect() as connection:
            everything = sql.select(sql.text("*")).select_from(self._history)
            columns = list(connection.execute(everything.where(sql.text("1 = 0"))).keys())
            column = self._time_among(columns)
            ordered = everything.where(sql.column(column).is_not(None)).order_by(sql.column(column))
            while not self.stopping.is_set():
                since = sql.bindparam("since", self._since, sql.types.NullType())
                query = (
                    ordered if self._since is None else ordered.where(sql.column(column) >= since)
                )
                known = self._refused | {each.cells for each in self._seen}
                result = connection.execute(query.execution_options(yield_per=MAX_REFUSED_ROWS))
                self.connected()
                for some in result.mappings().partitions():
                    self._take([dict(row) for row in some], column, known)
                connection.rollback()
                self.stopping.wait(_POLL_SECONDS)

    def _time_among(self, columns: list[str]) -> str:
        found = list(match(self.options.time, columns).values()) or obvious("time", columns)
        if len(found) != 1:
            raise InputError(f"Expected one time column among {listing(columns)}. Pass --time.")
        return found[0]

    def _take(self, found: list[dict[str, Any]], column: str, known: set[int]) -> None:
        now, rows, seen = time.monotonic(), [], []
        for record in found:
            row = {name: as_cell(value) for name, value in record.items()}
            if (cells := hash(repr(row))) not in known:
                rows.append(row)
                seen.append(_Seen(record[column], cells, now))
        if not rows:
            return
        refused = {place for place, _ in self.hand_over(rows)[0].refused}
        self._refused.update(seen[place].cells for place in refused)
        seen = [each for place, each in enumerate(seen) if place not in refused]
        if len(self._refused) > _OVERLAP_ROWS:
            self._refused.clear()
            if not seen:  # to ask for them all every second would only load the database
                raise InputError(f"Its rows are refused. {self.tally.last_refusal}")
        if seen:
            self._move_on(seen, now)

    def _move_on(self, seen: list[_Seen], now: float) -> None:
        recent = self._seen = deque(sorted([*self._seen, *seen], key=lambda each: each.time))
        while len(recent) > _OVERLAP_ROWS or recent[0].at < now - _OVERLAP_SECONDS:
            if (oldest := recent[0].time) == recent[-1].time:
                break
            while recent[0].time == oldest:
                recent.popleft()
        self._since = recent[0].time
        saved = [isinstance(self._since, date), as_cell(self._since)]
        self.engine.act(lambda plant: set_setting(plant.db, self._key, saved)).result()


def _restored(saved: list[Any] | None) -> Any:
    if saved is None:
        return None
    is_date, cell = saved
    return datetime.fromisoformat(cell) if is_date else cell


def _database(address: Address) -> sql.Engine:
    """Read-only where the database can promise that. Nothing is committed in any."""
    try:
        url = sql.make_url(address.url(user=True, options=True)).set(password=address.password)
        options: dict[str, Any] = {}
        if url.get_backend_name() == "postgresql":
            options["execution_options"] = {"postgresql_readonly": True}
            options["connect_args"] = dict.fromkeys(_POSTGRESQL_TIMEOUTS, TIMEOUT_SECONDS)
        if url.get_backend_name() == "sqlite":
            file = Path(url.database or "").resolve().as_uri()
            url = url.set(database=file, query={"mode": "ro", "uri": "true"})
        return sql.create_engine(url, poolclass=sql.NullPool, **options)
    except (sql.exc.SQLAlchemyError, ImportError, ValueError) as error:
        cause = address.describe(error)
    raise InputError(f"Expected an mqtt, opc.tcp or database URL, but for {address.label}: {cause}")
