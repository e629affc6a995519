"""The one state machine that turns per-row states into alarms, for files and for live rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tefd_tf.data.runs import NORMAL
from tefd_tf.delays import Delays

# `ended`: the run stopped while the alarm stood, which is not the plant returning to normal.
Event = Literal["raised", "renamed", "cleared", "ended"]


@dataclass
class Alarm:
    """Rows count from the first one that the machine was fed; names are state codes.

    Attributes:
        onset: the first of the abnormal rows that raised it.
        start: the row at which it was raised.
        name: what it is called now.
        end: the row at which it cleared or its run ended; the latest row while it stands.
        cleared: whether it ended because the states returned to normal.
        support: for each name that it has had, in order, the rows in that state since.
    """

    onset: int
    start: int
    name: int
    end: int
    cleared: bool = False
    support: Counter[int] = field(default_factory=Counter)

    def verdict(self, no_data: int) -> int:
        """The name with most rows behind it. Lost data never hides a fault that was named."""
        return max(self.support, key=lambda name: (name != no_data, self.support[name]))


class Change(NamedTuple):
    event: Event
    row: int
    name: int
    alarm: Alarm


class AlarmMachine:
    """Every state but normal counts as abnormal, so `no_data` raises alarms and clears none."""

    def __init__(self, delays: Delays) -> None:
        self.delays = delays
        self.rows = 0
        self.alarm: Alarm | None = None
        self._state = NORMAL
        self._state_since = 0
        self._abnormal_since = 0

    def feed(self, state: int, rows: int = 1) -> Change | None:
        """Takes `rows` rows of one state, to the same effect as taking them one by one."""
        first = self.rows
        self.rows += rows
        if state != self._state:
            if self._state == NORMAL:
                self._abnormal_since = first
            self._state, self._state_since = state, first

        alarm = self.alarm
        if alarm is None:
            due = self._abnormal_since + self.delays.on - 1
            if state == NORMAL or due >= self.rows:
                return None
            self.alarm = Alarm(onset=self._abnormal_since, start=due, name=state, end=self.rows - 1)
            return self._name(self.alarm, "raised", due)
        alarm.end = self.rows - 1
        if state == NORMAL:
            due = self._state_since + self.delays.off - 1
            return self._close(alarm, "cleared", due) if due < self.rows else None
        if state == alarm.name:
            alarm.support[state] += rows
            return None
        due = self._state_since + self.delays.rename - 1
        return self._name(alarm, "renamed", due) if due < self.rows else None

    def end_run(self) -> Change | None:
        """Nothing carries over to the next run."""
        self._state = NORMAL
        return self._close(self.alarm, "ended", self.rows - 1) if self.alarm else None

    def _name(self, alarm: Alarm, event: Event, row: int) -> Change:
        alarm.name = self._state
        alarm.support[alarm.name] += self.rows - row
        return Change(event, row, alarm.name, alarm)

    def _close(self, alarm: Alarm, event: Event, row: int) -> Change:
        alarm.end, alarm.cleared = row, event == "cleared"
        self.alarm = None
        return Change(event, row, alarm.name, alarm)
