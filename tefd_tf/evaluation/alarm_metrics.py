"""How alarms fare against the labels: false alarms, missed events and delays."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.alarms.log import AlarmLog
from tefd_tf.alarms.machine import Alarm
from tefd_tf.data.runs import NORMAL, Runs


@dataclass(frozen=True, eq=False)
class EventDelays:
    """One entry per fault event. Delays are in rows, and infinite if the thing never happened.

    Attributes:
        fault: the event's label.
        detection: from the event's first row until an alarm answers it.
        naming: from its first row until the alarm has the right name.
        clearing: from its end until no alarm stands. NaN if no alarm stood by then, if no
            normal rows follow, or if the plant stopped first.
    """

    fault: np.ndarray
    detection: np.ndarray
    naming: np.ndarray
    clearing: np.ndarray


def event_delays(runs: Runs, log: AlarmLog, truth: np.ndarray, no_data: int) -> EventDelays:
    """`truth` is `[rows]`: the state code that would be right."""
    starts, stops, labels = runs.events()
    shown = log.shown()
    named = _wait(np.flatnonzero((shown == truth) & (shown != NORMAL)), starts, stops)
    # An alarm that stood before the event began, under a wrong name, tells the operator nothing.
    news = [
        change.row
        for change in log.changes
        if change.event in ("raised", "renamed") and change.name != no_data
    ]
    detected = np.minimum(_wait(np.array(news, int), starts, stops), named)

    next_starts, next_stops, next_labels = (np.roll(a, -1) for a in (starts, stops, labels))
    run = np.searchsorted(runs.bounds, starts, side="right")
    recovers = (next_labels == NORMAL) & (np.roll(run, -1) == run) & (next_starts >= stops)
    cleared = _wait(np.flatnonzero(shown == NORMAL), next_starts, next_stops)
    cleared[~recovers | (shown[stops - 1] == NORMAL)] = np.nan
    halts = np.array([alarm.end for alarm in log.alarms if alarm.ending == "stopped"], int)
    cleared[np.isfinite(_wait(halts, stops, next_starts + cleared + 1))] = np.nan

    fault = labels != NORMAL
    return EventDelays(labels[fault], detected[fault], named[fault], cleared[fault])


def _wait(rows: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    """From each start to the first of the sorted `rows` before its stop; infinite if none."""
    first = np.append(rows, np.inf)[np.searchsorted(rows, starts)]
    return np.where(first < stops, first - starts, np.inf)


def is_false(alarm: Alarm, truth: np.ndarray, no_data: int) -> bool:
    """Raised by normal rows alone. One that only ever said `no_data` blames no process."""
    return alarm.verdict != no_data and bool((truth[alarm.onset : alarm.start + 1] == NORMAL).all())


def median_delay(delays: np.ndarray) -> float:
    """What never happened counts as the longest delay. NaN if there was nothing to wait for."""
    awaited = delays[~np.isnan(delays)]
    return float(np.median(awaited)) if len(awaited) else float("nan")
