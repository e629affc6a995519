"""`UnitWatch`: one unit's live rows in, its alarm changes out."""

from collections import deque
from dataclasses import replace
from itertools import islice
from typing import Any

import numpy as np

from tefd_tf.alarms import remarks
from tefd_tf.alarms.attribution import LEAD_ROWS, Suspect, evidence, rank_sensors
from tefd_tf.alarms.explain import EXPLAINED_ROWS
from tefd_tf.alarms.machine import Alarm, AlarmMachine, Change
from tefd_tf.alarms.messages import AlarmChange, RowNotice, RowState
from tefd_tf.alarms.spread import BLOCK_ROWS, SpreadWatch
from tefd_tf.data.states import NO_DATA, UNKNOWN, state_names
from tefd_tf.delays import Delays
from tefd_tf.inference.diagnosis import Diagnosis, Reference
from tefd_tf.inference.live import LiveScorer
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import LiveRow


class UnitWatch:
    """Tells what the state machine makes of the rows. It knows nothing of the wall clock.

    Attributes:
        latest: the state of the last row.
        notices: those of the last row.
        alarm: the last change of the standing alarm.
        scorer: diagnoses its rows.
    """

    latest: RowState

    def __init__(self, model: Predictor, delays: Delays, top: int, unit: str | None = None) -> None:
        self.model, self.top = model, top
        self.notices: list[RowNotice] = []
        self.alarm: AlarmChange | None = None
        self.scorer = LiveScorer(model, unit)
        self._reference: Reference | None = None
        self._machine = AlarmMachine(delays, len(model.classes))
        self._names = state_names(model.classes)
        # The time and the readings of the run's last rows.
        self._recent: deque[tuple[Any, np.ndarray]] = deque(
            maxlen=LEAD_ROWS + delays.on + self._machine.reach
        )
        self._age = self._watched = 0  # the rows of its run, and those before the next block
        self._spread = SpreadWatch(len(model.sensors))
        self._sensors: dict[int, list[Suspect]] = {}  # by the name that they came with

    def take(self, row: LiveRow, diagnosis: Diagnosis, place: int) -> list[AlarmChange]:
        """The row has that `place` in a `diagnosis` of `scorer`'s."""
        told = []
        if row.starts_run:
            told = [self._tell(change) for change in self._machine.end_run()]
            self._recent.clear()
            self._age = 0
        changes = self._machine.feed(*self._note(row, diagnosis, place))
        told += [self._tell(change) for change in changes]
        return told + self._watch_spread()

    def summary(self) -> AlarmChange | None:
        """The standing alarm, under the name that would sum it up if it ended now."""
        if not (self.alarm and (alarm := self._machine.alarm)):
            return None
        sensors = self._sensors.get(alarm.verdict, [])
        return replace(self.alarm, state=self._names[alarm.verdict], sensors=sensors)

    def _note(self, row: LiveRow, diagnosis: Diagnosis, place: int) -> tuple[int, str]:
        self._age, self._reference = self._age + 1, diagnosis.reference(place)
        state, fault = int(diagnosis.state[place]), int(diagnosis.fault[place])
        suspect = "" if diagnosis.suspect is None else diagnosis.suspect[place]
        suspect = suspect if isinstance(suspect, str) else ""
        run = dict(row.key)
        time = self._age if row.time_column is None else run.pop(row.time_column)
        tags = remarks.tags_in([suspect], self.model.sensors) if suspect else []
        score = float(diagnosis.score[place])
        self.latest = RowState(run, time, self._names[state], self._names[fault], score, tags)
        notices = (notice for notice in diagnosis.notices if notice.row == place)
        self.notices = [RowNotice(run, time, n.kind, n.sensor, n.text) for n in notices]
        self._recent.append((time, row.values))
        return state, suspect

    def _watch_spread(self) -> list[AlarmChange]:
        alarm, rows = self._machine.alarm, self._machine.rows
        if alarm is None or (unwatched := rows - self._watched) % BLOCK_ROWS:
            return []
        unnamed = self._names[alarm.name] == UNKNOWN
        # No sensor joins a named alarm, so its blocks can wait, and share a call of the network.
        if not unnamed and unwatched + BLOCK_ROWS <= self._machine.reach:
            return []
        found = evidence(self.model, *self._since(self._watched), self._reference)
        *waited, block = np.split(found, unwatched // BLOCK_ROWS)
        for earlier in waited:
            self._spread.joined(earlier, unnamed=False)
        self._watched, joined = rows, self._spread.joined(block, unnamed)
        if not joined:
            return []
        self._sensors[alarm.name] = self._rank(rows - BLOCK_ROWS)
        news = remarks.on_joined(self.model.sensors[sensor] for sensor in joined)
        return [self._tell(Change("updated", rows - 1, alarm.name, alarm), f"{news}.")]

    def _tell(self, change: Change, note: str = "") -> AlarmChange:
        event, row, name, alarm = change
        over, sensors = event in ("cleared", "ended"), self.model.sensors
        if event == "raised":
            self._watched, self._spread, self._sensors = row, SpreadWatch(len(sensors)), {}
        if over:
            name = alarm.verdict
        elif event != "updated" and self._names[name] != NO_DATA:
            first = alarm.onset if event == "raised" else row + 1 - self._machine.delays.rename
            self._sensors[name] = self._rank(first)
        told = AlarmChange(
            event=event,
            run=self.latest.run,
            time=self._time_of(alarm.end),
            start=self.alarm.start if self.alarm else self._time_of(alarm.start),
            state=self._names[name],
            sensors=self._sensors.get(name, []),
            missing=[sensors[i] for i in np.flatnonzero(np.isnan(self._recent[-1][1]))],
            suspect=remarks.tags_in(alarm.suspects, sensors),
            note=note or remarks.ENDINGS.get(alarm.ending) or self._on_suspects(alarm, row),
        )
        self.alarm = None if over else told
        return told

    def _on_suspects(self, alarm: Alarm, row: int) -> str:
        return " ".join(
            f"{clause}."
            for suspect, since in alarm.suspects.items()
            if since == row
            for clause in remarks.on_suspects(suspect, self.model.sensors, self._recent[-1][1])
        )

    def _time_of(self, row: int) -> Any:
        return self._recent[row - self._machine.rows][0]

    def _rank(self, first: int) -> list[Suspect]:
        rows, lead = self._since(first)
        return rank_sensors(
            self.model, rows[: lead + EXPLAINED_ROWS], lead, self.top, self._reference
        )

    def _since(self, first: int) -> tuple[np.ndarray, int]:
        """The readings from the machine's row `first` on, after a lead of so many rows."""
        count = self._machine.rows - first
        skipped = max(len(self._recent) - count - LEAD_ROWS, 0)
        rows = np.array([values for _, values in islice(self._recent, skipped, None)])
        return rows, len(rows) - count
