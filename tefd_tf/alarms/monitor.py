"""`Monitor`: a row in, alarm changes out, in constant memory."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tefd_tf.alarms.attribution import LEAD_ROWS, Suspect, rank_sensors
from tefd_tf.alarms.machine import AlarmMachine, Change, Event
from tefd_tf.data.states import NO_DATA, state_names
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.inference.live import LiveScorer
from tefd_tf.reading import LiveReader, LiveRow

if TYPE_CHECKING:
    from tefd_tf.inference.predictor import Predictor


@dataclass(frozen=True)
class RowState:
    """What `diagnose` would write for one row.

    Attributes:
        run: the run columns as given, by name, and the date if it has a column of its own.
        time: the time as given; without one, the row's number in its run, from 1.
    """

    run: dict[str, Any]
    time: Any
    state: str
    fault: str
    score: float


@dataclass(frozen=True)
class AlarmChange:
    """Something for an operator to see.

    Attributes:
        event: `raised`, `renamed`, `cleared`, or `ended` if the run stopped during the alarm.
        run: as in `RowState`.
        time: when this happened.
        start: when the alarm was raised.
        state: its name; once it is over, the name with most rows behind it.
        sensors: the top sensors of the rows that last gave it that name.
        missing: the sensors without a reading at that time.
    """

    event: Event
    run: dict[str, Any]
    time: Any
    start: Any
    state: str
    sensors: list[Suspect]
    missing: list[str]


class Monitor:
    """Gives the same states and alarms as diagnosing the same rows at once.

    Args:
        model: a fitted or loaded one.
        delays: before an alarm is raised, renamed and cleared.
        top: how many sensors to rank for an alarm.
        options: `ReadOptions` that replace those that the model remembers.

    Attributes:
        states: of the rows that the last call completed. That is one row, but for long-layout
            data any number of grid steps.
        alarm: the last change of the standing alarm, or None if none stands.
    """

    def __init__(
        self, model: Predictor, delays: Delays = DEFAULT_DELAYS, top: int = 3, **options: Any
    ) -> None:
        self.model = model
        self.top = top
        self.states: list[RowState] = []
        self.alarm: AlarmChange | None = None
        self.reader = LiveReader(model.schema, **options)
        self._machine = AlarmMachine(delays)
        self._scorer = LiveScorer(model)
        self._names = state_names(model.classes)
        self._no_data = self._names.index(NO_DATA)
        self._suspects: dict[int, list[Suspect]] = {}  # by the name that they came with
        self._kept = LEAD_ROWS + max(delays.on, delays.rename)
        self._recent = np.empty((0, len(model.sensors)), np.float32)
        self._age = 0

    @property
    def restart_rows(self) -> int:
        """How many of the last rows a new monitor needs to take up the states and the alarm."""
        delays = self._machine.delays
        return self.model.history + delays.on + delays.rename + delays.off

    def update(self, row: Mapping[str, Any]) -> list[AlarmChange]:
        """Takes one row, by column name.

        Raises:
            InputError: if the row cannot be placed. The monitor is then as it was before.
        """
        return self._take(self.reader.update(row))

    def flush(self) -> list[AlarmChange]:
        """Call at the end of a long-layout stream, whose last grid step is still open."""
        return self._take(self.reader.flush())

    def _take(self, rows: list[LiveRow]) -> list[AlarmChange]:
        self.states = []
        changes = []
        for row in rows:
            if row.starts_run:
                if change := self._machine.end_run():
                    changes.append(self._announce(change))
                self._recent, self._age = self._recent[:0], 0
            if change := self._machine.feed(self._diagnose(row)):
                changes.append(self._announce(change))
        return changes

    def _diagnose(self, row: LiveRow) -> int:
        self._recent = np.concatenate([self._recent[1 - self._kept :], row.values[None]])
        last = self._scorer.diagnose(row.values, row.starts_run)
        self._age += 1
        state, fault = int(last.state[0]), int(last.fault[0])
        run = dict(row.key)
        time = self._age if row.time_column is None else run.pop(row.time_column)
        self._latest = RowState(
            run, time, self._names[state], self._names[fault], float(last.score[0])
        )
        self.states.append(self._latest)
        return state

    def _announce(self, change: Change) -> AlarmChange:
        latest, standing = self._latest, change.event in ("raised", "renamed")
        name = change.name if standing else change.alarm.verdict(self._no_data)
        if standing and name != self._no_data:
            delays = self._machine.delays
            count = delays.on if change.event == "raised" else delays.rename
            rows = self._recent[-count - LEAD_ROWS :]
            self._suspects[name] = rank_sensors(self.model, rows, len(rows) - count, self.top)
        announced = AlarmChange(
            event=change.event,
            run=latest.run,
            time=latest.time,
            start=self.alarm.start if self.alarm else latest.time,
            state=self._names[name],
            sensors=self._suspects.get(name, []),
            missing=[self.model.sensors[i] for i in np.flatnonzero(np.isnan(self._recent[-1]))],
        )
        self.alarm = announced if standing else None
        return announced
