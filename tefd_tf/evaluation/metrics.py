"""The headline score, on plain arrays. Labels and names are class codes, with normal as 0."""

import numpy as np

from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.errors import InputError

FIRST_SCORED_ROW = 12  # so that methods with a window and methods without are judged alike
HEADLINE_FALSE_ALARM_RATE = 0.02


def scored_rows(runs: Runs) -> np.ndarray:
    """`[rows]` bool: the labelled rows in which the plant runs, from each run's 12th."""
    if runs.labels is None:
        raise InputError("Scoring needs labelled data: give a label column or an event log.")
    scored = (runs.labels != UNLABELLED) & (runs.ages() >= FIRST_SCORED_ROW - 1)
    return scored if runs.stopped is None else scored & ~runs.stopped


def threshold_at(normal_score: np.ndarray, false_alarm_rate: float) -> float:
    """The lowest threshold that at most this share of the scores is strictly above."""
    if len(normal_score) == 0:
        raise InputError("A threshold for a false-alarm rate needs normal rows; there are none.")
    allowed = int(false_alarm_rate * len(normal_score) + 1e-9)  # 0.29 * 100 is just under 29
    rank = max(len(normal_score) - 1 - allowed, 0)
    return float(np.partition(normal_score, rank)[rank])


def share_per_fault(hit: np.ndarray, labels: np.ndarray, scored: np.ndarray) -> dict[int, float]:
    """For each fault that has scored rows, by its code: the share of them where `hit` is true."""
    rows = np.bincount(labels[scored])
    hits = np.bincount(labels[scored & hit], minlength=len(rows))
    return {
        int(code): float(hits[code] / rows[code]) for code in rows.nonzero()[0] if code != NORMAL
    }


def named_rightly(
    score: np.ndarray,
    fault: np.ndarray,
    labels: np.ndarray,
    scored: np.ndarray,
    false_alarm_rate: float,
) -> np.ndarray:
    """`[rows]` bool: those that pass the threshold and are named correctly.

    The threshold is set on these very rows, so that `false_alarm_rate` of the normal ones pass.
    A score equal to it does not pass: otherwise a constant score would detect everything.
    """
    threshold = threshold_at(score[scored & (labels == NORMAL)], false_alarm_rate)
    return (score > threshold) & (fault == labels)


def diagnosis_rates(
    score: np.ndarray,
    fault: np.ndarray,
    labels: np.ndarray,
    scored: np.ndarray,
    false_alarm_rate: float = HEADLINE_FALSE_ALARM_RATE,
) -> dict[int, float]:
    """Per fault, the share of its rows that are `named_rightly`."""
    hit = named_rightly(score, fault, labels, scored, false_alarm_rate)
    return share_per_fault(hit, labels, scored)


def shipped_rates(state: np.ndarray, labels: np.ndarray, scored: np.ndarray) -> dict[int, float]:
    """Per fault, the share of its rows whose state, by the model's own threshold, names it."""
    return share_per_fault(state == labels, labels, scored)


def shipped_false_alarm_rate(state: np.ndarray, labels: np.ndarray, scored: np.ndarray) -> float:
    """The share of normal rows in any other state; NaN if there are no normal rows."""
    states = state[scored & (labels == NORMAL)]
    return float(np.mean(states != NORMAL)) if len(states) else float("nan")


def mean_rate(rates: dict[int, float]) -> float:
    """The average over faults, each counting alike; NaN if there are none."""
    return float(np.mean(list(rates.values()))) if rates else float("nan")
