"""`AlarmLog`: what the state machine makes of a whole diagnosis."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tefd_tf.alarms.machine import Alarm, AlarmMachine, Change
from tefd_tf.data.runs import NORMAL
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.inference.diagnosis import Diagnosis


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
        edges, names = [0], [NORMAL]
        for event, row, name, alarm in self.changes:
            over = event in ("cleared", "ended")
            # An alarm that its run's end cuts off still shows on that last row.
            edges.append(row + (over and alarm.ending == "run_ended"))
            names.append(NORMAL if over else name)
        return np.repeat(np.array(names, np.int16), np.diff([*edges, self.rows]))


def alarm_log(
    diagnosis: Diagnosis, bounds: np.ndarray, delays: Delays = DEFAULT_DELAYS
) -> AlarmLog:
    return find_alarms(diagnosis.state, bounds, delays, len(diagnosis.classes), diagnosis.suspect)


def find_alarms(
    state: np.ndarray,
    bounds: np.ndarray,
    delays: Delays,
    classes: int,
    suspect: pd.Categorical | None = None,
) -> AlarmLog:
    """Feeds the machine a stretch of like rows at a time. Codes below `classes` are classes."""
    differs = state[1:] != state[:-1]
    if suspect is not None:
        differs |= suspect.codes[1:] != suspect.codes[:-1]
    edges = np.union1d(bounds, np.flatnonzero(differs) + 1)
    starts = edges[:-1]
    tags = [""] * len(starts) if suspect is None else suspect[starts].to_numpy(object, na_value="")
    stretches = zip(state[starts].tolist(), tags, np.diff(edges).tolist(), strict=True)
    machine = AlarmMachine(delays, classes)
    changes = []
    for stretch, ends_run in zip(stretches, np.isin(edges[1:], bounds), strict=True):
        changes += machine.feed(*stretch)
        if ends_run:
            changes += machine.end_run()
    return AlarmLog(changes, len(state))
