"""The alarms of a whole diagnosis as a table, in the user's runs and times."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tefd_tf.alarms import remarks
from tefd_tf.alarms.log import AlarmLog, alarm_log
from tefd_tf.alarms.machine import Alarm
from tefd_tf.alarms.spread import find_joins
from tefd_tf.data.states import state_names
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.inference.diagnosis import Diagnosis, beside
from tefd_tf.reading.result import take_rows

if TYPE_CHECKING:
    from tefd_tf.inference.predictor import Predictor
    from tefd_tf.reading import Reading


def locate(reading: Reading, rows: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
    """The run columns and the time of these rows, as the user had them.

    Data without them gets `run`, and in place of a time the row's number in its run, from 1.
    A date that has a column of its own is put before the time.
    """
    runs = reading.runs
    run = np.searchsorted(runs.bounds, rows, side="right") - 1
    keys = take_rows(reading.keys, rows)
    if reading.time_column is None:
        time = pd.Series(rows - runs.bounds[run] + 1, name="row")
    else:
        time = keys[reading.time_column]
        for date in keys.columns.drop([*reading.run_columns, reading.time_column]):
            time = (keys[date].astype(str) + " " + time.astype(str)).rename(time.name)
    if not reading.run_columns:
        return pd.DataFrame({"run": [runs.names[i] for i in run]}), time
    return keys[list(reading.run_columns)], time


def news_of(reading: Reading, alarm: Alarm, joins: dict[str, int]) -> list[tuple[int, str]]:
    """Row and clause of each thing that happened to the alarm's sensors, in order."""
    runs = reading.runs
    news = [
        (row, clause)
        for suspect, row in alarm.suspects.items()
        for clause in remarks.on_suspects(suspect, runs.sensors, runs.values[row])
    ]
    for row in set(joins.values()):
        news.append((row, remarks.on_joined(tag for tag, at in joins.items() if at == row)))
    return sorted(news)


def describe_alarms(
    reading: Reading, diagnosis: Diagnosis, log: AlarmLog, model: Predictor
) -> pd.DataFrame:
    """`alarm_table`, from a log that is already made."""
    names, alarms, runs = state_names(diagnosis.classes), log.alarms, reading.runs
    starts = np.array([alarm.start for alarm in alarms], int)
    ends = np.array([alarm.end for alarm in alarms], int)
    keys, start = locate(reading, starts)
    joins = find_joins(model, runs, diagnosis, log)
    news = [news_of(reading, alarm, joins.get(alarm.onset, {})) for alarm in alarms]
    rows = [row for each in news for row, _ in each]
    times = dict(zip(rows, locate(reading, np.array(rows, int))[1], strict=True))
    notes = [
        " ".join(f"At {times[row]}, {clause}." for row, clause in each)
        + f" {remarks.ENDINGS.get(alarm.ending, '')}"
        for alarm, each in zip(alarms, news, strict=True)
    ]
    columns = {
        "start": start,
        "end": locate(reading, ends)[1],
        "state": [names[alarm.verdict] for alarm in alarms],
        "names": [", ".join(names[code] for code in alarm.support) for alarm in alarms],
        "rows": ends - starts + 1,
        "cleared": np.array([alarm.ending == "cleared" for alarm in alarms], bool),
        "suspect": [", ".join(remarks.tags_in(alarm.suspects, runs.sensors)) for alarm in alarms],
        "note": [note.strip() for note in notes],
    }
    return beside(keys, pd.DataFrame(columns))


def alarm_table(
    reading: Reading,
    diagnosis: Diagnosis,
    model: Predictor,
    delays: Delays = DEFAULT_DELAYS,
) -> pd.DataFrame:
    """One row per alarm.

    Returns:
        The run columns; `start` and `end`; `state`, the name that sums it up; `names`, every name
        that it had; `rows`; `cleared`, whether the plant returned to normal; `suspect`, the tags
        that it does not trust; and a `note` on lost tags, on why it ended and
        on sensors that joined it.
    """
    log = alarm_log(diagnosis, reading.runs.bounds, delays)
    return describe_alarms(reading, diagnosis, log, model)


def notice_lines(reading: Reading, diagnosis: Diagnosis) -> list[str]:
    """Each notice as a sentence that says where it was first seen."""
    keys, times = locate(reading, np.array([notice.row for notice in diagnosis.notices], int))
    runs = keys.to_dict("records") if reading.run_columns else [{}] * len(times)
    return [
        remarks.on_notice(notice.text, run, time)
        for notice, run, time in zip(diagnosis.notices, runs, times, strict=True)
    ]
