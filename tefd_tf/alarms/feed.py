"""`Feed`: what the operator is told of a unit, given that its rows may stop coming."""

from dataclasses import replace

from tefd_tf.alarms.machine import Event
from tefd_tf.alarms.messages import AlarmChange
from tefd_tf.alarms.unit import UnitWatch
from tefd_tf.data.states import NO_DATA
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.reading import LiveRow


class Feed:
    """Lays silence over the unit's alarms and leaves its state machine alone, so that rows which
    were only held up still get the alarms that they would get in a file.

    Attributes:
        heard: when the last row came, by the monitor's clock.
        alarm: the last change of the alarm that the operator sees standing.
        finished: whether it is taken for a run that is over, and so is not waited for.
        silent: whether its rows have stopped coming.
    """

    def __init__(self, unit: UnitWatch, heard: float) -> None:
        self.unit, self.heard = unit, heard
        self.alarm: AlarmChange | None = None
        self.finished = False
        self.silent = False

    def take(self, row: LiveRow, diagnosis: Diagnosis, place: int) -> list[AlarmChange]:
        hidden = self.unit.alarm
        changes = self.unit.take(row, diagnosis, place)
        if self.finished and hidden:
            over = changes and changes[0].event == "ended" and row.starts_run
            changes = changes[1:] if over else [self._now(hidden, event="raised"), *changes]
        if self.silent:
            changes = self._after_silence(hidden, changes)
        self.finished = False
        return self._told(changes)

    def fall_silent(self, note: str) -> list[AlarmChange]:
        """Raises `no_data`, or gives the standing alarm that name."""
        if self.finished or (self.alarm and self.alarm.state == NO_DATA):
            return []
        self.silent, latest = True, self.unit.latest
        lost = AlarmChange("raised", latest.run, latest.time, latest.time, NO_DATA, note=note)
        if self.alarm:
            lost = replace(lost, event="renamed", start=self.alarm.start)
        return self._told([lost])

    def finish(self) -> list[AlarmChange]:
        """Ends the standing alarm, which is raised again should the run go on after all."""
        self.finished, self.silent = True, False
        if self.alarm is None:
            return []
        return self._told([self._now(self.unit.summary() or self.alarm, event="ended")])

    def take_over(self, standing: AlarmChange | None, note: str) -> list[AlarmChange]:
        """Takes the operator from the alarm that another feed left `standing` to this unit's."""
        own, self.alarm = self.unit.alarm, standing
        if standing and standing.state == NO_DATA:
            self.silent = True
            return []
        if own is None:
            return self._told([self._now(standing, "ended", note)] if standing else [])
        own = self.unit.alarm = replace(own, start=standing.start if standing else own.time)
        if standing and standing.state == own.state:
            return []
        return self._told([self._now(own, "renamed" if standing else "raised", note)])

    def _after_silence(
        self, hidden: AlarmChange | None, changes: list[AlarmChange]
    ) -> list[AlarmChange]:
        """`changes`, and whatever else takes the operator from `no_data` to the unit's alarm."""
        if not changes and self.unit.latest.state == NO_DATA:
            return []
        self.silent = False
        if hidden:
            return changes or [self._now(hidden, event="renamed")]
        assert self.alarm is not None
        if self.unit.alarm and self.unit.alarm.state == NO_DATA:  # blank rows prolong the silence
            self.unit.alarm = self.alarm
            return []
        return [self._now(self.alarm, event="cleared"), *changes]

    def _now(self, change: AlarmChange, event: Event, note: str = "") -> AlarmChange:
        return replace(change, event=event, time=self.unit.latest.time, note=note)

    def _told(self, changes: list[AlarmChange]) -> list[AlarmChange]:
        if changes:
            self.alarm = None if changes[-1].event in ("cleared", "ended") else changes[-1]
        return changes
