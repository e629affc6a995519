"""Sets a network's thresholds from held-out rows, and says how well it validated."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.validation import ClassValidation
from tefd_tf.layers.decision import Decision, likeliest_fault, signals
from tefd_tf.layers.misfit import Misfit
from tefd_tf.statistics.thresholds import threshold_for
from tefd_tf.training.front import Prepared
from tefd_tf.training.misfit import fit_misfit
from tefd_tf.training.network import Trained

_GRACE_ROWS = 20  # an alarm that outlasts its fault by less is no false alarm
_NOVELTY_SHARE = 0.05  # of the false alarms, for faults that no class accounts for


@dataclass(frozen=True, eq=False)
class Calibration:
    misfit: Misfit
    decision: Decision
    passed_as: np.ndarray  # per held-out sample: its likeliest fault if abnormal, else normal


def calibrate(prepared: Prepared, trained: Trained, false_alarm_rate: float) -> Calibration:
    runs, classes, logits = prepared.runs, prepared.rows.classes, trained.logits
    normal = trained.recorded.labels == NORMAL
    calm = _clear_of_faults(runs, trained.recorded.rows, normal, trained.history)
    misfit, limits, novelty = fit_misfit(trained, calm, len(runs.sensors), _independent(runs))

    counted = _clear_of_faults(runs, trained.recorded.rows, normal & trained.held_out, _GRACE_ROWS)
    both = np.asarray(signals(logits[counted], novelty[counted]))
    rates = [false_alarm_rate, false_alarm_rate * (_NOVELTY_SHARE if classes > 1 else 1)]
    anchor = np.array([threshold_for(each, rate) for each, rate in zip(both.T, rates, strict=True)])
    decision = Decision(classes, name="decision")
    decision.assign(anchor=anchor, gain=1 / np.maximum(anchor - np.median(both, axis=0), 0.1))
    score = np.asarray(decision.score(logits, novelty))
    threshold = np.arcsinh(max(threshold_for(np.sinh(score[counted]), false_alarm_rate), 0))
    decision.assign(threshold=threshold, limits=limits, fewest=_fewest_readings(runs))
    passed_as = np.where(score > threshold, np.asarray(likeliest_fault(logits)), NORMAL)
    return Calibration(misfit, decision, passed_as[trained.held_out])


def _independent(runs: Runs) -> np.ndarray:
    """`[classes]`: how many events there were, with those of one group counted once."""
    starts, _, labels = runs.events()
    if runs.groups is not None:
        groups = runs.groups[np.searchsorted(runs.bounds, starts, side="right") - 1]
        labels = np.unique([labels, groups], axis=1)[0]
    return np.bincount(labels, minlength=len(runs.classes))


def _clear_of_faults(runs: Runs, rows: np.ndarray, chosen: np.ndarray, reach: int) -> np.ndarray:
    """`chosen`, a mask over `rows`, less those within `reach` after a fault, if enough remain."""
    assert runs.labels is not None
    faulty = np.r_[0, np.cumsum(runs.labels > NORMAL)]
    clear = chosen & (faulty[rows] == faulty[rows - np.minimum(runs.ages()[rows], reach)])
    return clear if clear.sum() >= 0.1 * chosen.sum() else chosen


def _fewest_readings(runs: Runs) -> float:
    """More than half of what the sparser training rows had."""
    assert runs.labels is not None
    readings = np.isfinite(runs.values).sum(axis=1)[runs.labels != UNLABELLED]
    return np.quantile(readings[readings > 0], 0.05, method="lower") // 2 + 1


def summarise(
    runs: Runs, in_blocks: np.ndarray, labels: np.ndarray, passed_as: np.ndarray
) -> list[ClassValidation]:
    """Per class of `runs`, from the `labels` of held-out rows and what they were `passed_as`."""
    assert runs.labels is not None
    classes = len(runs.classes)
    events = np.bincount(runs.events()[2], minlength=classes)
    rows = np.bincount(runs.labels[runs.labels != UNLABELLED], minlength=classes)
    summary = []
    for label, name in enumerate(runs.classes):
        verdicts = passed_as[labels == label]
        rate = float(np.mean(verdicts == label)) if len(verdicts) else None
        missed = bool(label != NORMAL and len(verdicts) and np.mean(verdicts == NORMAL) > 0.5)
        counts = int(events[label]), int(rows[label])
        summary.append(ClassValidation(name, *counts, rate, missed, bool(in_blocks[label])))
    return summary
