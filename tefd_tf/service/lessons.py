"""The stored rows as training data: labelled by the verdicts, and normal where no alarm stood."""

from dataclasses import dataclass
from itertools import pairwise
from sqlite3 import Row

import numpy as np

from tefd_tf.alarms.attribution import LEAD_ROWS, evidence
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.states import NO_DATA, STOPPED
from tefd_tf.delays import DEFAULT_DELAYS
from tefd_tf.inference.predictor import Predictor
from tefd_tf.service.state import alarms, checkpoints, rows
from tefd_tf.service.state.folder import Database

_MOST_ROWS = 200_000  # besides those around verdicts; more would only slow the fit
_LEAST_ROWS_OF_A_UNIT = 2_000  # fewer units with longer runs, since each run starts blind
_DOUBTFUL_ROWS = DEFAULT_DELAYS.takeover  # before an alarm, in which a fault may have begun
_HELD_OUT_SHARE = 0.25
_TELLING_SENSORS = 3


@dataclass(frozen=True)
class Lessons:
    """Attributes:
    runs: less each unit's own levels, if it has any. A unit's runs share their name.
    judged: `[rows]`, the id of the alarm whose verdict labelled the row, or else 0.
    """

    runs: Runs
    judged: np.ndarray

    def held_out(self) -> np.ndarray:
        """`[rows]` bool: a fault's latest alarm if it has several, and the end of all else."""
        starts, stops, labels = self.runs.stretches()
        edges = np.union1d(np.r_[starts, stops], np.flatnonzero(np.diff(self.judged)) + 1)
        held = np.zeros(len(self.judged), bool)
        for start, stop in pairwise(edges):
            held[stop - int(_HELD_OUT_SHARE * (stop - start)) : stop] = True
        for label in np.unique(labels[labels > NORMAL]):
            own = self.runs.labels == label
            if len(events := np.unique(self.judged[own])) > 1:
                held[own] = self.judged[own] == events[-1]
        return held & (self.runs.labels != UNLABELLED)


def lessons(db: Database, model: Predictor) -> Lessons | None:
    """None if no row is stored."""
    units, classes = rows.units(db), tuple(dict.fromkeys([*model.classes, *alarms.labels(db)]))
    share = max(_MOST_ROWS // max(len(units), 1), _LEAST_ROWS_OF_A_UNIT)
    values, labels, judged, stopped, starts, names = [], [], [], [], [], []
    for place, unit in enumerate(units):
        own = alarms.of_unit(db, unit)
        spans = [
            (alarm["first_row"] - rows.ROWS_BEFORE_VERDICT, alarm["last_row"])
            for alarm in own
            if alarm["label"]
        ]
        if place * share < _MOST_ROWS:
            spans.append((rows.count(db, unit) - share + 1, None))
        if not (excerpt := rows.Excerpt.of(db, unit, *spans)).records:
            continue
        normal = checkpoints.outline_of(db, unit).normal
        values.append(excerpt.values - (np.array(normal) - model.normal_value if normal else 0))
        of_rows, by_alarm = _labels(model, excerpt, values[-1], own, classes)
        labels.append(of_rows)
        judged.append(by_alarm)
        stopped.append(excerpt.column("stopped", bool))
        starts.append(excerpt.starts)
        names += [f"{unit} (stored)"] * int(starts[-1].sum())
    if not values:
        return None
    runs = Runs(
        np.concatenate(values),
        model.sensors,
        np.flatnonzero(np.concatenate([*starts, [True]])),
        np.concatenate(labels),
        classes,
        tuple(names),
        period=model.period,
        descriptions=model.descriptions,
        units=model.units,
        stopped=np.concatenate(stopped) if any(map(np.any, stopped)) else None,
    )
    return Lessons(runs, np.concatenate(judged))


def _labels(
    model: Predictor,
    excerpt: rows.Excerpt,
    values: np.ndarray,
    own: list[Row],
    classes: tuple[str, ...],
) -> tuple[np.ndarray, np.ndarray]:
    """For each row: its label, and the alarm whose verdict gave it."""
    numbers = excerpt.column("number")
    labels, judged = np.full(len(numbers), NORMAL, np.int32), np.zeros(len(numbers), int)

    def span(alarm: Row, lead: int) -> slice:
        last = numbers[-1] if alarm["last_row"] is None else alarm["last_row"]
        return slice(*np.searchsorted(numbers, [alarm["first_row"] - lead, last + 1]))

    for alarm in own:
        if alarm["label"] != classes[NORMAL] and alarm["state"] != NO_DATA:
            labels[span(alarm, _DOUBTFUL_ROWS)] = UNLABELLED
    for alarm in (alarm for alarm in own if alarm["label"]):
        label, those = classes.index(alarm["label"]), span(alarm, DEFAULT_DELAYS.on - 1)
        if label != NORMAL and alarm["ending"] == "cleared" and those.stop > those.start:
            those = slice(those.start, those.start + _fault_rows(model, values, those))
        labels[those], judged[those] = label, alarm["id"]
    blind = np.isin(excerpt.column("state"), (NO_DATA, STOPPED)) | excerpt.column("filler", bool)
    labels[blind] = UNLABELLED
    return labels, judged


def _fault_rows(model: Predictor, values: np.ndarray, alarm: slice) -> int:
    """How many of a cleared alarm's rows show the fault. The rest only have it in their window."""
    lead = min(alarm.start, LEAD_ROWS)
    found = evidence(model, values[alarm.start - lead : alarm.stop], lead)
    telling = np.argsort(-found.sum(axis=0))[:_TELLING_SENSORS]
    strength = np.log1p(found[:, telling].sum(axis=1))
    during, after = strength[: len(strength) // 2 + 1], strength[-DEFAULT_DELAYS.off :]
    last = int(np.argmax(np.cumsum(strength - (during.mean() + after.mean()) / 2)))
    return max(last + 1, len(strength) - model.history)
