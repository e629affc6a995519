"""`Monitor`: rows in, alarm changes out, in constant memory for each unit."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from tefd_tf.alarms.feed import Feed
from tefd_tf.alarms.messages import AlarmChange, RowNotice, RowState
from tefd_tf.alarms.unit import UnitWatch
from tefd_tf.data.states import NO_DATA
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.live import diagnose_together
from tefd_tf.inference.predictor import Predictor
from tefd_tf.limits import MAX_LIVE_UNITS
from tefd_tf.reading import LiveReader, LiveRow

_LEAST_SILENCE = 10.0  # seconds; pipes and networks hold up a fast feed for less than this
_UNTIMED_SILENCE = 600.0  # seconds, for a model that does not know how often rows come

Told = list[tuple[str, AlarmChange]]  # each change with the name of its unit or run


class Outcome(NamedTuple):
    """What came of a row. It may end the alarms of the runs that its own has replaced."""

    state: RowState
    notices: list[RowNotice]
    told: Told


class Monitor:
    """Gives the same states and alarms as diagnosing the same rows at once.

    Args:
        model: a fitted or loaded one.
        delays: before an alarm is raised, renamed and cleared.
        top: how many sensors to rank for an alarm.
        silence: the seconds without a row after which `check` raises `no_data`. By default, as
            long as the gap that ends a run.
        clock: gives the seconds that `silence` is measured in.
        options: `ReadOptions` that replace those that the model remembers.

    Attributes:
        states: of the rows that the last call completed. That is one row, but none for a row that
            is doubled or late, and for long-layout data any number of grid steps.
        notices: of those rows.
        feeds: by the name of their unit or run; the one heard from last comes last.
    """

    def __init__(
        self,
        model: Predictor,
        delays: Delays = DEFAULT_DELAYS,
        top: int = 3,
        *,
        silence: float | None = None,
        clock: Callable[[], float] = time.monotonic,
        **options: Any,
    ) -> None:
        if silence is None:
            gap = options.get("max_gap") or model.schema.max_gap or _UNTIMED_SILENCE
            silence = max(gap, _LEAST_SILENCE)
        if not silence > 0:
            raise InputError(f"Expected a silence of more than 0 seconds, received {silence}.")
        self.model, self.delays, self.top, self.silence = model, delays, top, silence
        self.states: list[RowState] = []
        self.notices: list[RowNotice] = []
        self.reader = LiveReader(model.schema, **options)
        self._clock, self._began = clock, clock()
        self.feeds: dict[str, Feed] = {}
        self._may_finish: list[str] = []  # runs whose rows have not been seen to interleave
        self._unheard: AlarmChange | None = None  # the alarm of a feed that never began

    @property
    def restart_rows(self) -> int:
        """How many of the last rows a new monitor needs to take up the states and the alarm."""
        return self.model.history + self.delays.on + self.delays.rename + self.delays.off

    @property
    def alarm(self) -> AlarmChange | None:
        """The last change of the standing alarm, if any, of the unit that was heard from last."""
        return next(reversed(self.feeds.values())).alarm if self.feeds else self._unheard

    @property
    def alarms(self) -> dict[str, AlarmChange]:
        """The last change of each standing alarm, by the name of its unit or run."""
        return {owner: feed.alarm for owner, feed in self.feeds.items() if feed.alarm}

    def update(self, row: Mapping[str, Any]) -> list[AlarmChange]:
        """Takes one row, by column name.

        Raises:
            InputError: if the row cannot be placed. The monitor is then as it was before.
        """
        return self._take(self.reader.update(row))

    def flush(self) -> list[AlarmChange]:
        """Call at the end of a long-layout stream, whose last grid steps are still open."""
        finished = [feed for feed in self.feeds.values() if feed.finished]
        changes = self._take(self.reader.flush())
        # Their last step is no sign of life, and their alarms have been ended already.
        over = [feed.unit.latest.run for feed in finished]
        for feed in finished:
            feed.finish()
        return [change for change in changes if change.run not in over]

    def check(self) -> list[AlarmChange]:
        """Raises `no_data` for each unit that has sent no usable row for `silence` seconds.

        Call it every second or so, whether or not rows come.
        """
        if not (self.feeds or self._unheard) and self._began < self._clock() - self.silence:
            self._unheard = AlarmChange("raised", {}, None, None, NO_DATA, note=self._silent_note)
            return [self._unheard]
        return [change for _, change in self.silences()]

    def silences(self) -> Told:
        """`check`, for the units that have sent a row before."""
        deadline, note = self._clock() - self.silence, self._silent_note
        silent = ((owner, feed) for owner, feed in self.feeds.items() if feed.heard < deadline)
        return [(owner, change) for owner, feed in silent for change in feed.fall_silent(note)]

    def take_together(self, rows: Sequence[LiveRow]) -> list[Outcome]:
        """Takes rows of `reader`'s, of any units, in as few calls of the network as they allow."""
        latest, waiting = {row.owner: row for row in rows}, defaultdict(list)
        owned = {owner: self._feed_for(row) for owner, row in latest.items()}
        for row in rows:
            waiting[owned[row.owner].unit.scorer].append(row)
        diagnoses, outcomes = diagnose_together(waiting), []
        places: Counter[str] = Counter()
        for row in rows:
            feed = owned[row.owner]
            outcomes.append(self._tell(feed, row, diagnoses[feed.unit.scorer], places[row.owner]))
            places[row.owner] += 1
        return outcomes

    def new_feed(self, row: LiveRow) -> Feed:
        """For the row's unit or run, which it has not yet taken."""
        unit = UnitWatch(self.model, self.delays, self.top, row.owner if row.names_unit else None)
        return Feed(unit, self._clock())

    def adopt(self, owner: str, feed: Feed) -> None:
        """Carries on with a feed from elsewhere, whose silence counts from now."""
        self.feeds[owner], feed.heard = feed, self._clock()

    def expect_successor(self, run: str) -> None:
        """Has an adopted run finish, as any other does, when a new one sends two rows in a row."""
        self.feeds[run] = self.feeds.pop(run)
        self._may_finish = [run]

    def forget(self, owner: str) -> list[AlarmChange]:
        """Ends the alarm of a unit or run. Should it send a row again, it starts afresh."""
        self._may_finish = [name for name in self._may_finish if name != owner]
        self.reader.progress.pop(owner, None)
        return self.feeds.pop(owner).finish()

    @property
    def _silent_note(self) -> str:
        return f"No usable row for {self.silence:g} s."

    def _feed_for(self, row: LiveRow) -> Feed:
        return self.feeds.get(row.owner) or self.new_feed(row)

    def _take(self, rows: list[LiveRow]) -> list[AlarmChange]:
        self.states, self.notices = [], []
        changes = []
        if rows and self._unheard:
            changes, self._unheard = [replace(self._unheard, event="cleared", note="")], None
        for row in rows:
            feed = self._feed_for(row)
            diagnosis = feed.unit.scorer.diagnose(row.values, row.starts_run, row.stopped)
            state, notices, told = self._tell(feed, row, diagnosis, 0)
            changes += [change for _, change in told]
            self.notices += notices
            self.states += [] if row.filler else [state]
        return changes

    def _tell(self, feed: Feed, row: LiveRow, diagnosis: Diagnosis, place: int) -> Outcome:
        told = self._turn_to(row, feed)
        told += [(row.owner, change) for change in feed.take(row, diagnosis, place)]
        feed.heard = self._clock()
        return Outcome(feed.unit.latest, feed.unit.notices, told)

    def _turn_to(self, row: LiveRow, feed: Feed) -> Told:
        """Makes the row's feed the one heard from last, and finishes the runs that it replaced."""
        owner, told = row.owner, []
        if owner not in self.feeds:
            if len(self.feeds) >= MAX_LIVE_UNITS:
                oldest = next(iter(self.feeds))
                told = [(oldest, change) for change in self.forget(oldest)]
            self.feeds[owner] = feed
            self._may_finish += [] if row.names_unit else [owner]
        elif owner != next(reversed(self.feeds)):
            self.feeds[owner] = self.feeds.pop(owner)
            self._may_finish = [name for name in self._may_finish if name != owner]
        elif self._may_finish[-1:] == [owner]:  # a new run's second row in a row
            *over, _ = self._may_finish
            told = [(name, change) for name in over for change in self.feeds[name].finish()]
            self._may_finish = [owner]
        return told
