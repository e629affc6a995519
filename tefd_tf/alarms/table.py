"""The alarms of a whole diagnosis, and their table."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tefd_tf.alarms.machine import Alarm, AlarmMachine, Change
from tefd_tf.data.runs import NORMAL, Runs
from tefd_tf.data.states import state_names
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.inference.diagnosis import Diagnosis, beside

if TYPE_CHECKING:
    from tefd_tf.reading import Reading


@dataclass(frozen=True, eq=False)
class AlarmLog:
    """Every alarm change over `rows` rows of runs stored end to end, in order."""

    changes: list[Change]
    rows: int

    @property
    def alarms(self) -> list[Alarm]:
        return [change.alarm for change in self.changes if change.event == "raised"]

    def shown(self) -> np.ndarray:
        """`[rows]`: the name of the standing alarm, as an operator sees it, or `NORMAL`."""
        # An alarm that its run's end cuts off still shows on that last row.
        edges = [change.row + (change.event == "ended") for change in self.changes]
        names = [
            change.name if change.event in ("raised", "renamed") else NORMAL
            for change in self.changes
        ]
        return np.repeat(np.array([NORMAL, *names], np.int16), np.diff([0, *edges, self.rows]))


def find_alarms(state: np.ndarray, bounds: np.ndarray, delays: Delays = DEFAULT_DELAYS) -> AlarmLog:
    """Feeds the machine a stretch of one state at a time, so the cost is per stretch, not row."""
    edges = np.union1d(bounds, np.flatnonzero(state[1:] != state[:-1]) + 1)
    ends_run = np.isin(edges[1:], bounds)
    machine = AlarmMachine(delays)
    changes = []
    for code, rows, last in zip(
        state[edges[:-1]].tolist(), np.diff(edges).tolist(), ends_run.tolist(), strict=True
    ):
        if change := machine.feed(code, rows):
            changes.append(change)
        if last and (change := machine.end_run()):
            changes.append(change)
    return AlarmLog(changes, len(state))


def run_around(runs: Runs, row: int) -> tuple[int, int]:
    """Start and stop of the run that holds this row."""
    after = np.searchsorted(runs.bounds, row, side="right")
    return int(runs.bounds[after - 1]), int(runs.bounds[after])


def locate(reading: Reading, rows: np.ndarray) -> tuple[pd.DataFrame, pd.Series]:
    """The run columns and the time of these rows, as the user had them.

    Data without them gets `run`, and in place of a time the row's number in its run, from 1.
    A date that has a column of its own is put before the time.
    """
    runs = reading.runs
    run = np.searchsorted(runs.bounds, rows, side="right") - 1
    keys = reading.keys.iloc[rows].reset_index(drop=True)
    if reading.time_column is None:
        time = pd.Series(rows - runs.bounds[run] + 1, name="row")
    else:
        time = keys[reading.time_column]
        for date in keys.columns.drop([*reading.run_columns, reading.time_column]):
            time = (keys[date].astype(str) + " " + time.astype(str)).rename(time.name)
    if not reading.run_columns:
        return pd.DataFrame({"run": [runs.names[i] for i in run]}), time
    return keys[list(reading.run_columns)], time


def describe_alarms(reading: Reading, diagnosis: Diagnosis, alarms: list[Alarm]) -> pd.DataFrame:
    names = state_names(diagnosis.classes)
    starts = np.array([alarm.start for alarm in alarms], int)
    ends = np.array([alarm.end for alarm in alarms], int)
    keys, start = locate(reading, starts)
    columns = {
        "start": start,
        "end": locate(reading, ends)[1],
        "state": [names[alarm.verdict(diagnosis.no_data_code)] for alarm in alarms],
        "names": [", ".join(names[code] for code in alarm.support) for alarm in alarms],
        "rows": ends - starts + 1,
        "cleared": np.array([alarm.cleared for alarm in alarms], bool),
    }
    return beside(keys, pd.DataFrame(columns))


def alarm_table(
    reading: Reading, diagnosis: Diagnosis, delays: Delays = DEFAULT_DELAYS
) -> pd.DataFrame:
    """One row per alarm.

    Returns:
        The run columns; `start` and `end`; `state`, the name with most rows behind it; `names`,
        every name that it had; `rows`; and `cleared`, false if its run ended first.
    """
    log = find_alarms(diagnosis.state, reading.runs.bounds, delays)
    return describe_alarms(reading, diagnosis, log.alarms)
