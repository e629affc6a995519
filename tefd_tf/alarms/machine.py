"""The one state machine that turns per-row states into alarms, for files and for live rows."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from tefd_tf.data.runs import NORMAL
from tefd_tf.data.states import BAD_SENSOR, NO_DATA, STOPPED, UNKNOWN, state_code
from tefd_tf.delays import Delays

# `updated`: there is news about its sensors. `ended`: it is over, and the plant is not normal.
Event = Literal["raised", "renamed", "updated", "cleared", "ended"]
Ending = Literal["cleared", "stopped", "superseded", "run_ended"]

_SETBACK = 2  # what another row costs a rival name, which so gains only with two rows in three


@dataclass
class Alarm:
    """Rows count from the first one that the machine was fed; names are state codes.

    Attributes:
        onset: the first of the abnormal rows that raised it.
        start: the row at which it was raised, or would have been had no other alarm stood.
        name: what it is called now.
        verdict: the name that sums it up.
        end: the row at which it was over; the latest row while it stands.
        ending: why it is over.
        support: for each name that it has had, in order, the rows in that state since.
        suspects: the values of `Diagnosis.suspect` that it has told of, and at which row.
    """

    onset: int
    start: int
    name: int
    verdict: int
    end: int
    ending: Ending | None = None
    support: Counter[int] = field(default_factory=Counter)
    suspects: dict[str, int] = field(default_factory=dict)


class Change(NamedTuple):
    event: Event
    row: int
    name: int
    alarm: Alarm


class _Mark(NamedTuple):
    """The standing alarm as it was before `row`, in case it turns out to have ended there."""

    row: int
    verdict: int
    support: Counter[int]


@dataclass
class _Rival:
    """A name that may take over. `lead` is a cumulative sum of the rows for and against it."""

    since: _Mark
    lead: int = 0


class AlarmMachine:
    """Follows one unit, whose model has so many `classes`.

    Every state but normal and `stopped` is abnormal, so `no_data` raises alarms and clears none.

    Attributes:
        reach: an alarm that takes over from another is dated back by fewer rows than this.
    """

    def __init__(self, delays: Delays, classes: int) -> None:
        self.delays = delays
        self.reach = 2 * delays.lead_in
        self.rows = 0
        self.alarm: Alarm | None = None
        self._unknown, self._no_data, self._bad_sensor, self._stopped = (
            state_code(state, classes) for state in (UNKNOWN, NO_DATA, BAD_SENSOR, STOPPED)
        )
        self._state = NORMAL
        self._same_rows = self._abnormal_rows = 0
        self._rivals: dict[int, _Rival] = {}
        self._departure: _Mark | None = None  # where the rows last left the alarm's verdict
        self._suspect_rows: Counter[str] = Counter()

    def feed(self, state: int, suspect: str = "", rows: int = 1) -> list[Change]:
        """Takes `rows` like rows, to the same effect as taking them one by one."""
        changes: list[Change] = []
        stop = self.rows + rows
        # By then every delay has run out, even that of a rival which had to begin again.
        settled = self.rows + self.delays.on + self.delays.off + 2 * self.delays.takeover
        while self.rows < min(stop, settled):
            changes += self._step(state, suspect)
            if self.alarm is None and not self._abnormal_rows:
                break
        if rest := stop - self.rows:
            self.rows = stop
            self._same_rows += rest
            if self.alarm:
                self.alarm.end = stop - 1
                self._count(self.alarm, state, rest)
        return changes

    def end_run(self) -> list[Change]:
        """Nothing carries over to the next run."""
        self._state, self._abnormal_rows = NORMAL, 0
        return [self._close(self.alarm, "run_ended")] if self.alarm else []

    def _step(self, state: int, suspect: str) -> list[Change]:
        row, alarm = self.rows, self.alarm
        self.rows += 1
        self._same_rows = self._same_rows + 1 if state == self._state else 1
        self._abnormal_rows = 0 if state in (NORMAL, self._stopped) else self._abnormal_rows + 1
        self._state = state
        if alarm is None:
            if self._abnormal_rows < self.delays.on:
                return []
            self.alarm = alarm = Alarm(row + 1 - self.delays.on, row, state, state, row)
            self._count(alarm, state)
            self._is_news(alarm, suspect, at_once=True)
            return [Change("raised", row, state, alarm)]

        alarm.end = row
        if state == self._stopped:
            return [self._close(alarm, "stopped")]
        if state == NORMAL and self._same_rows >= self.delays.off:
            return [self._close(alarm, "cleared")]
        if since := self._contest(alarm, state):
            return self._split(alarm, since, suspect)

        # A fault does not go away because the tag that showed it has.
        held = state == self._bad_sensor and alarm.verdict < self._unknown
        name = alarm.verdict if held else state
        renamed = name not in (NORMAL, alarm.name) and self._same_rows >= self.delays.rename
        if renamed:
            alarm.name = name
        self._count(alarm, state)
        updated = self._is_news(alarm, suspect, at_once=renamed)
        if not (renamed or updated):
            return []
        return [Change("renamed" if renamed else "updated", row, alarm.name, alarm)]

    def _count(self, alarm: Alarm, state: int, rows: int = 1) -> None:
        if state != alarm.name:
            return
        alarm.support[state] += rows
        if state != alarm.verdict:
            alarm.verdict = self._verdict(alarm.support, alarm.verdict, state)
        if state == alarm.verdict:
            self._departure = None

    def _verdict(self, support: Counter[int], *names: int) -> int:
        """The name with most rows. Lost data hides no name, and nothing hides a lasting fault."""

        def weight(name: int) -> tuple[bool, bool, int]:
            lasting_fault = name < self._unknown and support[name] >= self.delays.takeover
            return name != self._no_data, lasting_fault, support[name]

        return max(names, key=weight)

    def _is_news(self, alarm: Alarm, suspect: str, at_once: bool) -> bool:
        """Records suspect tags once they have lasted, and says whether it just has."""
        if not suspect or suspect in alarm.suspects:
            return False
        self._suspect_rows[suspect] += 1
        if at_once or self._suspect_rows[suspect] >= self.delays.rename:
            alarm.suspects[suspect] = alarm.end
        return suspect in alarm.suspects

    def _contest(self, alarm: Alarm, state: int) -> _Mark | None:
        """Where a new alarm began, if with this row `state` has taken over from the old one."""
        row, rivals = alarm.end, self._rivals
        for name, rival in list(rivals.items()):
            rival.lead += 1 if name == state else -_SETBACK
            if rival.lead <= 0 or row - rival.since.row >= self.reach:
                del rivals[name]
        if state not in (NORMAL, self._no_data, alarm.verdict) and state not in rivals:
            here = _Mark(row, alarm.verdict, alarm.support.copy())
            self._departure = departure = self._departure or here
            since = departure if row - departure.row <= self.delays.lead_in else here
            if self._can_follow(state, since):
                rivals[state] = _Rival(since, lead=1)
        elif state == alarm.verdict:
            self._departure = None
        if state in rivals and rivals[state].lead >= self.delays.takeover:
            return rivals[state].since
        return None

    def _can_follow(self, name: int, before: _Mark) -> bool:
        """Whether the alarm until then was a matter of its own, and `name` is not just its tail."""
        vague = (self._no_data, self._bad_sensor, self._unknown)  # each says more than the last
        if name in vague and before.verdict not in vague[: vague.index(name)]:
            return False
        may_lead_in = before.verdict in (self._bad_sensor, self._unknown)
        enough = self.delays.lead_in if may_lead_in else self.delays.takeover
        return name != before.verdict and before.support[before.verdict] >= enough

    def _split(self, old: Alarm, since: _Mark, suspect: str) -> list[Change]:
        row, name = old.end, self._state
        start = min(since.row + self.delays.on - 1, row)
        new = Alarm(since.row, start, name, name, row, support=old.support - since.support)
        del new.support[since.verdict]
        new.support[name] = max(new.support[name] + 1, self.delays.takeover)
        ended = self._close(old, "superseded")
        old.end, old.verdict, old.support = since.row - 1, since.verdict, since.support
        old.suspects = {tags: at for tags, at in old.suspects.items() if at < since.row}
        self.alarm = new
        self._is_news(new, suspect, at_once=True)
        return [ended, Change("raised", row, name, new)]

    def _close(self, alarm: Alarm, ending: Ending) -> Change:
        alarm.ending = ending
        self.alarm, self._departure = None, None
        self._rivals.clear()
        self._suspect_rows.clear()
        return Change("cleared" if ending == "cleared" else "ended", alarm.end, alarm.name, alarm)
