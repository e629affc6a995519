"""The report's alarms: which are listed, and what is said of each."""

from typing import Any

import numpy as np

from tefd_tf.alarms.attention import has_attention
from tefd_tf.alarms.excerpts import run_around
from tefd_tf.alarms.explain import explained_rows
from tefd_tf.alarms.machine import Alarm
from tefd_tf.alarms.remarks import tags_in
from tefd_tf.alarms.table import news_of
from tefd_tf.data.runs import NORMAL
from tefd_tf.evaluation.alarm_metrics import is_false
from tefd_tf.evaluation.results import right_states
from tefd_tf.progress import bar
from tefd_tf.report.attention import attention_entry
from tefd_tf.report.subject import TOP_SENSORS, Subject
from tefd_tf.report.trends import CloseUp

MAX_ALARMS = 2_000  # each takes a call of the network to explain; standing ones are listed anyway
_RECENT_SHARE = 0.5  # of the room goes to the latest alarms, and the rest to the longest
_ROWS_BEFORE, _ROWS_AFTER = 60, 240  # shown in full around an alarm's onset, and its end


def listed_alarms(subject: Subject) -> dict[int, Alarm]:
    """By their numbers in the alarm table: standing ones, then the latest, then the longest."""
    layout, alarms = subject.layout, dict(enumerate(subject.log.alarms, 1))
    latest = list(reversed(alarms))
    if layout.clock == "dated":  # otherwise each run has a clock of its own
        latest.sort(key=lambda n: -layout.time(alarms[n].end))
    standing = [number for number in latest if stands(subject, alarms[number])]
    longest = sorted(latest, key=lambda n: alarms[n].start - alarms[n].end)
    recent = latest[: int(_RECENT_SHARE * MAX_ALARMS)]
    chosen = list(dict.fromkeys(standing + recent + longest))
    most = max(MAX_ALARMS, len({*standing, *recent}))
    return {number: alarms[number] for number in chosen[:most]}


def stands(subject: Subject, alarm: Alarm) -> bool:
    layout = subject.layout
    track = layout.tracks[layout.track_at(alarm.end)]
    return alarm.ending == "run_ended" and track.current and alarm.end == layout.last_row(track)


def alarm_entries(subject: Subject, alarms: dict[int, Alarm]) -> list[dict[str, Any]]:
    runs, layout, diagnosis = subject.reading.runs, subject.layout, subject.diagnosis
    truth = None
    if subject.evaluation and runs.labels is not None:
        truth = right_states(runs.classes, diagnosis)[runs.labels]
    entries: list[dict[str, Any]] = []
    with bar("Explaining alarms", len(alarms)) as advance:
        for number, alarm in alarms.items():
            joins = subject.joins.get(alarm.onset, {})
            others = [*tags_in(alarm.suspects, runs.sensors), *list(joins)[-TOP_SENSORS:]]
            explained = alarm.verdict != diagnosis.no_data_code and len(entries) < MAX_ALARMS
            news = news_of(subject.reading, alarm, joins)
            entry = {
                "number": number,
                "track": layout.track_at(alarm.start),
                "run": runs.names[layout.run_at(alarm.start)],
                "start": layout.time(alarm.start),
                "end": layout.time(alarm.end),
                "ending": "standing" if stands(subject, alarm) else alarm.ending,
                "state": int(alarm.verdict),
                "names": [int(name) for name in alarm.support],
                "evidence": subject.evidence(*explained_rows(diagnosis, alarm), alarm.end)
                if explained
                else None,
                "others": [runs.sensors.index(tag) for tag in others],
                "news": [[layout.time(row), clause] for row, clause in news],
            }
            if explained and has_attention(subject.model):
                entry["attention"] = attention_entry(subject, *explained_rows(diagnosis, alarm))
            entries.append(entry if truth is None else entry | _judged(subject, alarm, truth))
            advance(1)
    return entries


def _judged(subject: Subject, alarm: Alarm, truth: np.ndarray) -> dict[str, Any]:
    """The class with most rows under the alarm, a fault if any, and how the alarm did."""
    runs, no_data = subject.reading.runs, subject.diagnosis.no_data_code
    assert runs.labels is not None
    rows = slice(alarm.onset, alarm.end + 1)
    labels = runs.labels[rows]
    faults = labels[labels > NORMAL]
    label = int(np.bincount(faults).argmax()) if len(faults) else int(labels.max())
    if is_false(alarm, truth, no_data):
        judgement = "false alarm"
    elif label <= NORMAL or alarm.verdict == no_data:
        judgement = "not scored"
    else:
        right = truth[rows][labels == label][0]
        judgement = "right name" if alarm.verdict == right else "wrong name"
    return {"truth": label, "judgement": judgement}


def close_ups(subject: Subject, alarm: Alarm, entry: dict[str, Any]) -> list[CloseUp]:
    """The alarm's own sensors, as it begins and as it ends."""
    ranked = entry["evidence"]["ranked"] if entry["evidence"] else []
    sensors = list({*(each["sensor"] for each in ranked), *entry["others"]})
    first, stop = run_around(subject.reading.runs, alarm.start)
    opening = min(alarm.onset + _ROWS_AFTER, stop)
    return [
        CloseUp(max(alarm.onset - _ROWS_BEFORE, first), opening, sensors),
        CloseUp(
            min(max(alarm.end - _ROWS_AFTER, opening), stop - 1),
            min(alarm.end + _ROWS_BEFORE, stop),
            sensors,
        ),
    ]
