"""Sets a network's thresholds from held-out rows, and says how well it validated."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.data.folds import FOLDS, independent_events
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.validation import ClassValidation
from tefd_tf.layers.decision import Decision, likeliest_fault, signals
from tefd_tf.layers.handicap import Handicap
from tefd_tf.layers.novelty import Novelty
from tefd_tf.networks.assembly import Judges
from tefd_tf.statistics.thresholds import fault_thresholds, threshold_for
from tefd_tf.training.control_limits import fit_check, fit_limits, margin
from tefd_tf.training.front import Prepared
from tefd_tf.training.misfit import fit_misfit
from tefd_tf.training.network import Trained
from tefd_tf.training.profiles import Profiles, choose_profiles

_GRACE_ROWS = 20  # an alarm that outlasts its fault by less is no false alarm
_SETTLED_ROWS = 48  # after a fault, until it has left the spans that limits are set on
_NOVELTY_DISCOUNT = 0.9  # in `score`; a strange row is more often harmless than a known fault is
_EARLY_ODDS = 2.0  # the log-odds that a fault needs in a run's first row, above any prior's
_HOPELESS = 2.0  # log-odds off a fault that is seldom found, whose alarms would be nearly all false
_BARRED = 10.0  # in its place: more than the log-odds that such a fault was seen to reach in error
_BLANK_LEEWAY = 0.4  # in `Misfit`'s sizes: about what one blank in twenty adds
_SELDOM = 0.2  # of a fault's held-out rows
_NOVELTY_SHARE = 0.05  # of the false alarms, for faults that no class accounts for


@dataclass(frozen=True, eq=False)
class Calibration:
    judges: Judges
    passed_as: np.ndarray  # per held-out sample: its likeliest fault if abnormal, else normal


def calibrate(
    prepared: Prepared, trained: Trained, of_dynamics: Profiles | None, false_alarm_rate: float
) -> Calibration:
    runs, classes, logits = prepared.runs, prepared.rows.classes, trained.logits
    recorded = trained.recorded
    normal = recorded.labels == NORMAL
    settled = _clear_of_faults(runs, recorded.rows, normal, _SETTLED_ROWS)
    novel_rate = false_alarm_rate * (_NOVELTY_SHARE if classes > 1 else 1)
    limits, excess = fit_limits(prepared, recorded, settled, novel_rate)
    profiles = choose_profiles(prepared, trained, limits, of_dynamics)
    misfit, diffuse = fit_misfit(prepared, trained, settled, profiles)
    diffuse_limit = threshold_for(diffuse[settled], novel_rate / 2) + margin(prepared, novel_rate)
    joined = Novelty(name="novelty")
    joined.assign(diffuse_limit=diffuse_limit, discount=_NOVELTY_DISCOUNT * (classes > 1))
    unflagged = np.zeros((len(excess), 1), np.float32)
    novelty = np.asarray(
        joined(diffuse, excess[:, None].astype(np.float32), unflagged, unflagged[:, 0])
    )

    counted = _clear_of_faults(runs, recorded.rows, normal & trained.held_out, _GRACE_ROWS)
    left = max(false_alarm_rate - np.mean(novelty[counted] > 0), false_alarm_rate / 2)
    handicap, anchor = Handicap(classes, name="handicap"), np.zeros(2)
    if classes > 1:
        own, common = fault_thresholds(logits[counted], left)
        odds = np.asarray(signals(logits[counted] - (own - common), novelty[counted]))[:, 0]
        anchor[0] = threshold_for(odds, left)
        held_back = np.maximum(own - max(anchor[0], common), 0)
        # That one event is unlike the only other says little of the next.
        tried = prepared.folds.in_blocks | (independent_events(runs) >= FOLDS)
        hopeless = _hopeless(logits[trained.held_out], recorded.labels[trained.held_out], left)
        held_back[1:] += _hopeless_handicap(prepared, trained) * (hopeless & tried[1:])
        handicap.assign(handicaps=held_back)
        logits = np.asarray(handicap.held_back(logits, 0.0))
        # Where many faults are about equally likely in normal rows, their odds add up past it.
        odds = np.asarray(signals(logits[counted], novelty[counted]))[:, 0]
        if np.mean(odds > anchor[0]) > left:
            anchor[0] = threshold_for(odds, left)
        # Naming a fault that is less likely than normal spends false alarms that are to spare.
        # Where faults are frequent, the rows that they outlast have used those up.
        with_grace = np.asarray(signals(logits, novelty))[normal & trained.held_out, 0]
        anchor[0] = max(anchor[0], min(np.quantile(with_grace, 1 - left), 0))
        handicap.assign(early=max(_EARLY_ODDS - anchor[0], 0))
    both = np.asarray(signals(logits[counted], novelty[counted]))
    decision = Decision(classes, name="decision")
    decision.assign(anchor=anchor, gain=1 / np.maximum(anchor - np.median(both, axis=0), 0.1))
    decision.assign(limits=profiles.limits, fewest=_fewest_readings(runs))
    score = np.asarray(decision.score(logits, novelty))
    passed_as = np.where(score > 0, np.asarray(likeliest_fault(logits)), NORMAL)
    check = fit_check(prepared, recorded, settled, limits)
    judges = Judges(handicap, limits, check, misfit, joined, decision, _BLANK_LEEWAY)
    return Calibration(judges, passed_as[trained.held_out])


def _hopeless(logits: np.ndarray, labels: np.ndarray, rate: float) -> np.ndarray:
    """`[faults]` bool: even with all of the false alarms to itself, the fault is seldom found."""
    odds = logits[:, 1:] - logits[:, :1]
    passed = odds > np.quantile(odds[labels == NORMAL], 1 - rate, axis=0)
    own = labels[:, None] == np.arange(1, logits.shape[1])
    return np.sum(passed & own, axis=0) < _SELDOM * own.sum(axis=0)


def _hopeless_handicap(prepared: Prepared, trained: Trained) -> float:
    """How far a fault that is seldom found is held back, in log-odds.

    A network learns such a fault by the operating points of its events, and sees it in any odd
    spell of normal operation. Members that learned from different folds disagree there, but a
    single network is sure. Its false alarm then holds the baseline still, and so does not end.
    """
    has_members = trained.held_out.all()
    return _BARRED if prepared.memory and not has_members else _HOPELESS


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
