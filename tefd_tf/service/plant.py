"""`Plant`: a `Monitor` whose every step is stored before anyone is told of it."""

import hashlib
import math
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any

from tefd_tf.alarms.messages import AlarmChange, RowNotice
from tefd_tf.alarms.monitor import Monitor
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.states import NO_DATA
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Reference
from tefd_tf.limits import DEFAULT_KEEP_DAYS, MAX_REFUSED_ROWS
from tefd_tf.reading import LiveRow
from tefd_tf.reading.time.stamps import DAY
from tefd_tf.service import models
from tefd_tf.service.admission import Admission, read_row
from tefd_tf.service.models import Served
from tefd_tf.service.rebuilding import rebuild
from tefd_tf.service.state import alarms, checkpoints, codec, events, rows
from tefd_tf.service.state.checkpoints import Checkpoints, Outline
from tefd_tf.service.state.folder import Database

_REPLAYED_AT_ONCE = 50_000  # rows
_LONGEST_REASON = 1_000  # characters; a reason quotes what was sent


@dataclass(frozen=True)
class Policy:
    """How the plant is watched. The first three are `Monitor`'s."""

    reading: ReadOptions = field(default_factory=ReadOptions)
    delays: Delays = DEFAULT_DELAYS
    silence: float | None = None
    keep_days: float = DEFAULT_KEEP_DAYS


@dataclass
class Receipt:
    """What became of the rows of one request.

    Attributes:
        accepted: how many were new.
        duplicates: how many had been taken before.
        refused: the place of each other row, from 0, and why.
        states: unit, time and state of each row that they completed.
        newest: the latest of their times, in seconds from 1970, if that is known.
    """

    accepted: int = 0
    duplicates: int = 0
    refused: list[tuple[int, str]] = field(default_factory=list)
    states: list[dict[str, Any]] = field(default_factory=list)
    newest: float | None = None


class Plant:
    """For one thread. After an error in any method, its memory is ahead of `db`: call `restore`.

    Attributes:
        units: how each stood at the last commit. Other threads may read it.
    """

    def __init__(self, db: Database, served: Served, policy: Policy) -> None:
        self.db, self.served, self.policy = db, served, policy
        self.units: dict[str, dict[str, Any]] = {}
        self._swept = 0
        self.restore()

    def restore(self) -> None:
        """Takes up each unit where the last commit left it."""
        self._renew_monitor()
        self._outlines = checkpoints.outlines(self.db)
        self._counts = {unit: rows.count(self.db, unit) for unit in self._outlines}
        monitor, stale = self.monitor, dict(self._outlines)
        with self._transaction():
            for unit, checkpoint in self._checkpoints.valid():
                monitor.reader.progress[unit], feed = codec.decode(checkpoint, monitor.model)
                if feed:
                    monitor.adopt(unit, feed)
                del stale[unit]
            replayed = self._replayed()
            while some := list(islice(replayed, _REPLAYED_AT_ONCE)):
                for outcome in monitor.take_together(some):
                    self._record(outcome.told)
            self._rebuild(stale, "The service was started with another release or other options.")
            running = [unit for unit, feed in monitor.feeds.items() if not feed.finished]
            if len(running) == 1 and not self._outlines[running[0]].names_unit:
                monitor.expect_successor(running[0])
            self._moved |= monitor.feeds.keys()
        for feed in monitor.feeds.values():  # no row could come meanwhile
            feed.heard = time.monotonic()

    def take(self, requests: Sequence[Sequence[Any]]) -> list[Receipt]:
        """Stores and diagnoses the rows of some requests, together."""
        admission = Admission(self.db, self.monitor.reader, self.served.model.schema)
        with self._transaction():
            receipts: list[Receipt] = []
            senders: list[Receipt] = []  # one for each row that is placed
            for sent in requests:
                receipts.append(self._admit(admission, sent))
                senders += receipts[-1:] * (len(admission.placed) - len(senders))
            placed, numbers = admission.placed, list(map(self._count, admission.placed))
            outcomes = self.monitor.take_together(placed)
            states = [outcome.state for outcome in outcomes]
            rows.append(self.db, zip(numbers, placed, states, strict=True))
            for number, row, outcome, receipt in zip(
                numbers, placed, outcomes, senders, strict=True
            ):
                self._record(outcome.told, {row.owner: number})
                self._log_notices(row.owner, outcome.notices)
                if not row.filler:
                    state = outcome.state
                    receipt.states += [
                        {"unit": row.owner, "time": state.time, "state": state.state}
                    ]
            self._changed.update(self._checkpoints.due())
            if not all(row.names_unit for row in placed):  # a new run may have finished others
                feeds = self.monitor.feeds.items()
                self._changed.update(
                    u for u, f in feeds if f.finished != self._outlines[u].finished
                )
        return receipts

    def tick(self) -> None:
        """What time alone brings about. Call it about twice a second."""
        with self._transaction():
            self._record(self.monitor.silences())
            alarms.end_shelves(self.db)
            oldest = time.time() - self.policy.keep_days * DAY
            self._swept = rows.expire(self.db, self._swept, oldest)

    def take_up(self, served: Served, operator: str = "", back: bool = False) -> None:
        """Goes on with another model. Standing alarms keep their ids, if it agrees with them."""
        before, progress = self.served, self.monitor.reader.progress
        quiet = {unit: time.monotonic() - feed.heard for unit, feed in self.monitor.feeds.items()}
        outlines = {unit: self._outline(unit) for unit in progress}
        try:
            self.served = served
            self._renew_monitor()
            self.monitor.reader.progress = progress
            with self._transaction():
                models.note_served(self.db, served, back)
                note = f"The model {served.id} took over from {before.id}."
                events.log(self.db, "model", note, operator=operator)
                self._rebuild(outlines, note)
        except BaseException:
            self.served = before
            raise
        for unit, feed in self.monitor.feeds.items():
            feed.heard = time.monotonic() - quiet[unit]

    def retire(self, unit: str, operator: str) -> None:
        """Stops watching a unit, and ends its alarm. Its rows and alarms stay."""
        if unit not in self.monitor.feeds:
            raise alarms.NotFound(f"There is no unit {unit!r}.")
        with self._transaction():
            note = "The unit was retired."
            self._record((unit, replace(each, note=note)) for each in self.monitor.forget(unit))
            events.log(self.db, "retired", unit=unit, operator=operator)
            self._checkpoints.drop(unit)
            del self._outlines[unit]
        del self.units[unit]

    def reference(self, unit: str) -> Reference | None:
        """The unit's present baseline and levels."""
        state = self.monitor.feeds[unit].unit.scorer.unit if unit in self.monitor.feeds else None
        return (state.baseline.estimate, state.levels) if state else None

    def save_all(self) -> None:
        """So that the next start has nothing to replay."""
        with self._transaction():
            self._changed.update(self._checkpoints.unsaved)

    @contextmanager
    def _transaction(self) -> Iterator[None]:
        self._changed: set[str] = set()  # units that need a checkpoint in this transaction
        self._moved: set[str] = set()  # units that look different after it
        with self.db:
            yield
            progress, feeds = self.monitor.reader.progress, self.monitor.feeds
            for unit in self._changed & progress.keys():
                checkpoint = codec.encode((progress[unit], feeds.get(unit)))
                self._checkpoints.save(unit, self._outline(unit), checkpoint)
            if self._changed:
                self._checkpoints.trim()
        for unit in (self._changed | self._moved) & feeds.keys():
            self.units[unit] = self._status(unit)

    def _renew_monitor(self) -> None:
        policy, options = self.policy, self.policy.reading.given()
        self.monitor = Monitor(self.served.model, policy.delays, silence=policy.silence, **options)
        valid_for = repr((codec.code_version(), self.served.id, policy.delays, options))
        self._checkpoints = Checkpoints(self.db, hashlib.sha256(valid_for.encode()).hexdigest())

    def _replayed(self) -> Iterator[LiveRow]:
        reader = self.monitor.reader
        for row in self._checkpoints.to_replay():
            with suppress(InputError):  # it came at the wrong period the first time too
                yield from reader.place(read_row(reader, self.served.model.schema, row))

    def _rebuild(self, outlines: dict[str, Outline], note: str) -> None:
        self._record(rebuild(self.db, self.monitor, outlines, note))
        self._changed.update(outlines)

    def _admit(self, admission: Admission, sent: Sequence[Any]) -> Receipt:
        receipt, journal, reader = Receipt(), [], self.monitor.reader
        for place, row in enumerate(sent):
            if len(receipt.refused) >= MAX_REFUSED_ROWS:
                receipt.refused.append((place, "Too many rows before it were refused."))
                continue
            try:
                if (arrival := admission.read(row)) is None:
                    receipt.duplicates += 1
                    continue
                # Even a row at the wrong period moves its unit's clock on.
                journal.append((arrival.owner, row))
                if arrival.owner not in reader.progress:
                    self._outlines[arrival.owner] = Outline()
                    self._changed.add(arrival.owner)
                admission.place(arrival)
            except InputError as error:
                receipt.refused.append((place, str(error)[:_LONGEST_REASON]))
            else:
                receipt.accepted += 1
                if reader.cells.clock.zoned:
                    receipt.newest = max(receipt.newest or -math.inf, arrival.seconds)
        self._checkpoints.journal(journal)
        return receipt

    def _count(self, row: LiveRow) -> int:
        """The row's number among its unit's."""
        unit, outline = row.owner, self._outlines[row.owner]
        outline.time_column, outline.names_unit = row.time_column, row.names_unit
        if unit not in self.monitor.feeds:
            self._changed.add(unit)
        self._moved.add(unit)
        self._counts[unit] = (self._counts.get(unit) or rows.count(self.db, unit)) + 1
        return self._counts[unit]

    def _record(
        self, told: Iterable[tuple[str, AlarmChange]], numbers: dict[str, int] | None = None
    ) -> None:
        """`numbers` are those of the rows that the changes came with, if not each unit's last."""
        for unit, change in told:
            alarms.record(self.db, unit, change, (numbers or {}).get(unit, self._counts[unit]))
            self._changed.add(unit)

    def _log_notices(self, unit: str, notices: list[RowNotice]) -> None:
        for each in notices:
            if each.kind != "discarded":  # that is told of every such row, and would fill the log
                what = {"row_time": each.time, "state": each.kind, "sensors": [each.sensor]}
                events.log(self.db, "notice", each.text, unit=unit, **what)

    def _outline(self, unit: str) -> Outline:
        outline, feed = self._outlines[unit], self.monitor.feeds.get(unit)
        if clock := self.monitor.reader.progress[unit].clock:
            outline.dated, outline.zoned = bool(clock.dated), bool(clock.zoned)
            outline.timezone = clock.timezone
        if feed:
            state, normal = feed.unit.scorer.unit, self.monitor.model.normal_value
            outline.finished, outline.settled = feed.finished, state.warm_up is None
            outline.normal = (normal + state.levels).tolist() if state.levels.any() else []
        return outline

    def _status(self, unit: str) -> dict[str, Any]:
        feed = self.monitor.feeds[unit]
        latest, alarm = feed.unit.latest, feed.alarm
        return {
            "unit": unit,
            "time": latest.time,
            "state": NO_DATA if feed.silent else latest.state,
            "score": latest.score if math.isfinite(latest.score) else None,
            "suspect": latest.suspect,
            "alarm": alarm and alarm.state,
            "finished": feed.finished,
        }
