"""The state of each unit at its last row."""

from typing import Any

import numpy as np

from tefd_tf.alarms.explain import EXPLAINED_ROWS
from tefd_tf.alarms.machine import Alarm
from tefd_tf.data.runs import NORMAL
from tefd_tf.report.alarms import MAX_ALARMS, stands
from tefd_tf.report.subject import Subject
from tefd_tf.report.tracks import Track
from tefd_tf.report.trends import CloseUp

_LATEST_ROWS = 240  # of every sensor, shown in full


def track_entries(subject: Subject, listed: dict[int, Alarm]) -> list[dict[str, Any]]:
    layout, runs = subject.layout, subject.reading.runs
    standing = {alarm.end: (n, alarm) for n, alarm in listed.items() if stands(subject, alarm)}
    explained = set(list(standing)[:MAX_ALARMS])
    named_at = {c.alarm.end: c.row for c in subject.log.changes if c.event == "renamed"}
    over_at = {layout.run_at(alarm.end): alarm.end for alarm in subject.log.alarms}
    latest = layout.times.max() - (subject.reading.schema.max_gap or np.inf)
    entries = []
    for track in layout.tracks:
        first, last = int(runs.bounds[track.runs[0]]), layout.last_row(track)
        entry: dict[str, Any] = {
            "name": track.name,
            "from": layout.time(first),
            "to": layout.time(last),
            "current": track.current,
            # Only units share a clock, so only a unit can have fallen silent before the others.
            "silent": bool(
                runs.plant_units and layout.clock == "dated" and layout.times[last] < latest
            ),
            "lost": np.flatnonzero(np.isnan(runs.values[last])).tolist(),
        }
        if last in standing:
            number, alarm = standing[last]
            since = alarm.start if alarm.name == alarm.verdict else named_at.get(last, alarm.start)
            entry |= {"alarm": number, "state": int(alarm.name), "since": layout.time(since)}
            if last in explained and alarm.name != subject.diagnosis.no_data_code:
                entry["evidence"] = _latest_evidence(subject, alarm, since)
        else:
            entry |= _without_alarm(subject, track, over_at.get(track.runs[-1], 0))
        entries.append(entry)
    return entries


def _latest_evidence(subject: Subject, alarm: Alarm, since: int) -> dict[str, Any]:
    """Of the alarm's last rows, and none from before the latest news of its sensors."""
    news = max([since, *subject.joins.get(alarm.onset, {}).values()])
    start = max(alarm.onset, news + 1 - subject.delays.on, alarm.end + 1 - EXPLAINED_ROWS)
    return subject.evidence(start, alarm.end + 1, alarm.end)


def _without_alarm(subject: Subject, track: Track, last_alarm: int) -> dict[str, Any]:
    """Normal is since the last alarm, stop or gap. Any other state is since it began."""
    first, last = int(subject.layout.bounds[track.runs[-1]]), subject.layout.last_row(track)
    first = max(first, last_alarm)
    states = subject.diagnosis.state[first : last + 1]
    state = int(states[-1])
    others = states == subject.diagnosis.stopped_code if state == NORMAL else states != state
    since = first + int(np.flatnonzero(others).max(initial=-1)) + 1
    return {"state": state, "since": subject.layout.time(since)}


def latest_rows(subject: Subject) -> list[CloseUp]:
    layout, sensors = subject.layout, list(range(len(subject.sensors)))
    ends = [
        (int(layout.bounds[each.runs[-1]]), layout.last_row(each) + 1) for each in layout.tracks
    ]
    return [CloseUp(max(first, stop - _LATEST_ROWS), stop, sensors) for first, stop in ends]
