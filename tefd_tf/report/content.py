"""All that the page shows, as plain data. `web/report.js` draws it, from a file or a server."""

import json
from typing import Any

from tefd_tf.evaluation import Evaluation
from tefd_tf.report import alarms, now, wording
from tefd_tf.report.quality import quality
from tefd_tf.report.subject import Subject
from tefd_tf.report.timeline import spells
from tefd_tf.report.trends import trends

MAX_BYTES = 13_000_000  # so that the page can be sent by mail, and opens at once
_LEAST_TREND_BYTES = 1_000_000


def page_content(subject: Subject, title: str) -> dict[str, Any]:
    """It is strict JSON. Times are `Layout`'s; tracks, sensors and states go by their indices."""
    reading, layout, evaluation = subject.reading, subject.layout, subject.evaluation
    runs, listed = reading.runs, alarms.listed_alarms(subject)
    entries = alarms.alarm_entries(subject, listed)
    content = {
        "title": title,
        "rows": len(runs.values),
        "clock": {"kind": layout.clock, "step": layout.step, "zone": _zone(subject)},
        "delays": {"on": subject.delays.on, "off": subject.delays.off},
        "states": subject.names,
        "classCount": len(subject.diagnosis.classes),
        "sensors": subject.sensors,
        "tracks": now.track_entries(subject, listed),
        "alarmCount": len(subject.log.alarms),
        "alarms": entries,
        "spells": spells(subject.diagnosis.state, layout),
        "truth": spells(runs.labels, layout) if evaluation and runs.labels is not None else None,
        "quality": quality(subject),
        "scores": evaluation and _scores(evaluation),
    }
    wanted = [alarms.close_ups(subject, listed[entry["number"]], entry) for entry in entries]
    close_ups = [close_up for each in wanted for close_up in each] + now.latest_rows(subject)
    room = max(MAX_BYTES - len(json.dumps(content)), _LEAST_TREND_BYTES)
    drawn = trends(subject.model, runs, subject.diagnosis, layout, close_ups, room)
    return content | {"trends": drawn}


def _zone(subject: Subject) -> str | None:
    """None for a wall clock in an unknown zone, which is shown as it was written."""
    reading = subject.reading
    if not (reading.clock.dated and reading.clock.zoned):
        return None
    stamps = reading.keys[reading.time_column].dtype
    return reading.clock.timezone or getattr(getattr(stamps, "tz", None), "key", "UTC")


def _scores(evaluation: Evaluation) -> dict[str, Any]:
    figures = wording.explained_headline(evaluation)
    return {
        "figures": [[caption, *each] for caption, each in figures.items()],
        "caveats": wording.caveats(evaluation),
        "faultHeadings": list(wording.FAULT_COLUMNS.items()),
        "faults": [list(row.values()) for row in wording.fault_rows(evaluation)],
        "faultNames": [fault.name for fault in evaluation.faults],
        "classes": evaluation.classes,
        "confusion": evaluation.confusion,
    }
