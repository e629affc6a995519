"""`Monitor`: rows in, alarm changes out, in constant memory for each unit."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

from tefd_tf.alarms.feed import Feed
from tefd_tf.alarms.messages import AlarmChange, RowNotice, RowState
from tefd_tf.alarms.unit import UnitWatch
from tefd_tf.data.states import NO_DATA
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.inference.predictor import Predictor
from tefd_tf.limits import MAX_LIVE_UNITS
from tefd_tf.reading import LiveReader, LiveRow

_LEAST_SILENCE = 10.0  # seconds; pipes and networks hold up a fast feed for less than this
_UNTIMED_SILENCE = 600.0  # seconds, for a model that does not know how often rows come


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
        self._names_units = bool(options.get("unit") or model.schema.options.unit)
        self._feeds: dict[str, Feed] = {}  # by owner; the one heard from last comes last
        self._may_finish: list[str] = []  # runs whose rows have not been seen to interleave
        self._unheard: AlarmChange | None = None  # the alarm of a feed that never began

    @property
    def restart_rows(self) -> int:
        """How many of the last rows a new monitor needs to take up the states and the alarm."""
        return self.model.history + self.delays.on + self.delays.rename + self.delays.off

    @property
    def alarm(self) -> AlarmChange | None:
        """The last change of the standing alarm, if any, of the unit that was heard from last."""
        return next(reversed(self._feeds.values())).alarm if self._feeds else self._unheard

    @property
    def alarms(self) -> dict[str, AlarmChange]:
        """The last change of each standing alarm, by the name of its unit or run."""
        return {owner: feed.alarm for owner, feed in self._feeds.items() if feed.alarm}

    def update(self, row: Mapping[str, Any]) -> list[AlarmChange]:
        """Takes one row, by column name.

        Raises:
            InputError: if the row cannot be placed. The monitor is then as it was before.
        """
        return self._take(self.reader.update(row))

    def flush(self) -> list[AlarmChange]:
        """Call at the end of a long-layout stream, whose last grid steps are still open."""
        finished = [feed for feed in self._feeds.values() if feed.finished]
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
        deadline, note = self._clock() - self.silence, f"No usable row for {self.silence:g} s."
        if not (self._feeds or self._unheard) and self._began < deadline:
            self._unheard = AlarmChange("raised", {}, None, None, NO_DATA, note=note)
            return [self._unheard]
        silent = (feed for feed in self._feeds.values() if feed.heard < deadline)
        return [change for feed in silent for change in feed.fall_silent(note)]

    def _take(self, rows: list[LiveRow]) -> list[AlarmChange]:
        self.states, self.notices = [], []
        changes = []
        if rows and self._unheard:
            changes, self._unheard = [replace(self._unheard, event="cleared", note="")], None
        for row in rows:
            changes += self._turn_to(row.owner)
            feed = self._feeds[row.owner]
            changes += feed.take(row)
            feed.heard = self._clock()
            self.notices += feed.unit.notices
            if not row.filler:
                self.states.append(feed.unit.latest)
        return changes

    def _turn_to(self, owner: str) -> list[AlarmChange]:
        """Makes `owner` the one heard from last, and finishes the runs that it has replaced."""
        over: list[Feed] = []
        if owner not in self._feeds:
            if len(self._feeds) >= MAX_LIVE_UNITS:
                forgotten = next(iter(self._feeds))
                over = [self._feeds.pop(forgotten)]
                self._may_finish = [name for name in self._may_finish if name != forgotten]
            unit = UnitWatch(
                self.model, self.delays, self.top, owner if self._names_units else None
            )
            self._feeds[owner] = Feed(unit, self._clock())
            self._may_finish += [] if self._names_units else [owner]
        elif owner != next(reversed(self._feeds)):
            self._feeds[owner] = self._feeds.pop(owner)
            self._may_finish = [name for name in self._may_finish if name != owner]
        elif self._may_finish[-1:] == [owner]:  # a new run's second row in a row
            over = [self._feeds[name] for name in self._may_finish[:-1]]
            self._may_finish = [owner]
        return [change for feed in over for change in feed.finish()]
