"""Scores a diagnosis against labels, row by row and alarm by alarm."""

import json
import math
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from tefd_tf.alarms.log import alarm_log
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.states import state_names
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.evaluation import metrics
from tefd_tf.evaluation.alarm_metrics import (
    EventDelays,
    event_delays,
    is_false,
    median_delay,
)
from tefd_tf.inference.diagnosis import Diagnosis

SECONDS_PER_DAY = 86_400


@dataclass(frozen=True)
class EventSummary:
    """Medians over events, in seconds, or in rows where the sampling period is unknown.

    An event that was missed, never named or never cleared counts as the longest delay, so a
    median is infinite when that happened to half of them.
    """

    events: int
    missed: int
    never_named: int
    detection_delay: float
    naming_delay: float
    clearing_delay: float


@dataclass(frozen=True)
class FaultResult:
    """One fault of the data. If the model does not know it, its right name is `unknown`."""

    name: str
    known: bool
    rows: int
    diagnosis_rate: float
    shipped_diagnosis_rate: float
    shipped_detection_rate: float
    alarms: EventSummary


@dataclass(frozen=True)
class Evaluation:
    """A figure that the data cannot give, such as false alarms without normal rows, is NaN.

    Attributes:
        rows: how many were scored: the labelled ones, from each run's 12th.
        no_data_rows: those of them without enough data. They are misses on a fault, and are
            left out of the false-alarm rates.
        stopped_rows: rows in which the plant was off. They are not scored.
        training_overlap: the share of rows that the model was trained on.
        diagnosis_rate: the headline, with the threshold set for 2% false alarms on this data.
        shipped_diagnosis_rate: the same mean over faults, with the model's own threshold.
        shipped_false_alarm_rate: the share of normal rows called abnormal with that threshold.
        accuracy: of `state`.
        macro_f1: of `state`, over the classes that the labels hold.
        period: seconds between rows, if known.
        false_alarms: alarms raised by normal rows.
        false_alarms_per_day: of normal operation.
        confusion: row counts, `[classes, states]`.
    """

    rows: int
    no_data_rows: int
    stopped_rows: int
    training_overlap: float
    diagnosis_rate: float
    shipped_diagnosis_rate: float
    shipped_false_alarm_rate: float
    accuracy: float
    macro_f1: float
    period: float | None
    false_alarms: int
    false_alarms_per_day: float
    alarms: EventSummary
    faults: list[FaultResult]
    classes: tuple[str, ...]
    states: tuple[str, ...]
    confusion: list[list[int]]

    def to_json(self) -> str:
        """Strict JSON, which has no NaN or infinity: both become null."""
        fields = asdict(self, dict_factory=lambda pairs: {k: _finite(v) for k, v in pairs})
        unit = "rows" if self.period is None else "seconds"
        return json.dumps({"delay_unit": unit, **fields}, indent=2, allow_nan=False)


def _finite(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def right_states(classes: tuple[str, ...], diagnosis: Diagnosis) -> np.ndarray:
    """For each class of the data, the state code that is right. Index it with labels."""
    codes = {name: code for code, name in enumerate(diagnosis.classes) if code != NORMAL}
    faults = [codes.get(name, diagnosis.unknown_code) for name in classes[1:]]
    return np.array([NORMAL, *faults, UNLABELLED], np.int16)  # a label of -1 picks the last


def evaluate(
    runs: Runs, diagnosis: Diagnosis, delays: Delays = DEFAULT_DELAYS, overlap: float = math.nan
) -> Evaluation:
    """`overlap` is only recorded: see `FaultModel.overlap`."""
    stopped = diagnosis.state == diagnosis.stopped_code
    if runs.labels is not None:
        runs = replace(runs, labels=np.where(stopped, UNLABELLED, runs.labels))
    scored = metrics.scored_rows(runs)
    if runs.labels is None or not scored.any():
        raise InputError(
            f"Nothing to score: no run has a labelled row from row {metrics.FIRST_SCORED_ROW} on."
        )
    labels, state = runs.labels, diagnosis.state
    right = right_states(runs.classes, diagnosis)
    truth = right[labels]
    has_data = state != diagnosis.no_data_code

    headline = _headline_rates(diagnosis, labels, truth, scored)
    shipped = metrics.share_per_fault(state == truth, labels, scored)
    detected = metrics.share_per_fault(has_data & (state != NORMAL), labels, scored)
    states = state_names(diagnosis.classes)
    cells = labels[scored].astype(np.int64) * len(states) + state[scored]
    counts = np.bincount(cells, minlength=len(runs.classes) * len(states))
    confusion = counts.reshape(-1, len(states))

    log = alarm_log(diagnosis, runs.bounds, delays)
    events = event_delays(runs, log, truth, diagnosis.no_data_code)
    false_alarms = sum(is_false(alarm, truth, diagnosis.no_data_code) for alarm in log.alarms)
    normal_days = np.sum(has_data & (labels == NORMAL)) * (runs.period or 0) / SECONDS_PER_DAY

    faults = [
        FaultResult(
            name=runs.classes[code],
            known=bool(right[code] != diagnosis.unknown_code),
            rows=int(confusion[code].sum()),
            diagnosis_rate=headline.get(code, math.nan),
            shipped_diagnosis_rate=shipped.get(code, math.nan),
            shipped_detection_rate=detected.get(code, math.nan),
            alarms=summarise_events(events, events.fault == code, runs.period),
        )
        for code in np.unique(events.fault).tolist()
    ]
    return Evaluation(
        rows=int(scored.sum()),
        no_data_rows=int(confusion[:, diagnosis.no_data_code].sum()),
        stopped_rows=int(stopped.sum()),
        training_overlap=overlap,
        diagnosis_rate=metrics.mean_rate(headline),
        shipped_diagnosis_rate=metrics.mean_rate(shipped),
        shipped_false_alarm_rate=metrics.shipped_false_alarm_rate(state, labels, scored & has_data),
        accuracy=float(np.mean((state == truth)[scored])),
        macro_f1=_macro_f1(confusion, right[:-1]),
        period=runs.period,
        false_alarms=false_alarms,
        false_alarms_per_day=float(false_alarms / normal_days) if normal_days else math.nan,
        alarms=summarise_events(events, events.fault != NORMAL, runs.period),
        faults=faults,
        classes=runs.classes,
        states=states,
        confusion=confusion.tolist(),
    )


def _headline_rates(
    diagnosis: Diagnosis, labels: np.ndarray, truth: np.ndarray, scored: np.ndarray
) -> dict[int, float]:
    has_data = diagnosis.state != diagnosis.no_data_code
    scored = scored & (has_data | (labels != NORMAL))
    if not (labels[scored] == NORMAL).any():
        return {}
    # `fault` is always a fault that the model knows, so only `state` can name a new one rightly.
    named = (diagnosis.fault == truth) | (diagnosis.state == truth)
    fault = np.where(named & has_data, labels, NORMAL)
    return metrics.diagnosis_rates(diagnosis.score, fault, labels, scored)


def _macro_f1(confusion: np.ndarray, right: np.ndarray) -> float:
    """Faults that the model does not know count together, as the one class `unknown`."""
    from sklearn.metrics import f1_score  # here, since importing it takes most of a second

    label, state = confusion.nonzero()
    truth, rows = right[label], confusion[label, state]
    return float(
        f1_score(truth, state, labels=np.unique(truth), average="macro", sample_weight=rows)
    )


def summarise_events(events: EventDelays, chosen: np.ndarray, period: float | None) -> EventSummary:
    """`chosen` is a mask over the events."""
    step = period or 1
    return EventSummary(
        events=int(chosen.sum()),
        missed=int(np.isinf(events.detection[chosen]).sum()),
        never_named=int(np.isinf(events.naming[chosen]).sum()),
        detection_delay=median_delay(events.detection[chosen]) * step,
        naming_delay=median_delay(events.naming[chosen]) * step,
        clearing_delay=median_delay(events.clearing[chosen]) * step,
    )
