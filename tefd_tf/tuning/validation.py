"""Held-out logits to compare trials on, with every event seen from an onset."""

import numpy as np

from tefd_tf.backend import keras, ops
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL, ranges
from tefd_tf.errors import InputError
from tefd_tf.evaluation import metrics
from tefd_tf.layers.blend import Blend
from tefd_tf.layers.decision import likeliest_fault, signals
from tefd_tf.training.episodes import Sampler
from tefd_tf.training.front import Prepared
from tefd_tf.training.images import through
from tefd_tf.training.network import Trained

_LEAD_ROWS = 260  # the longest window that is searched


def hits(logits: np.ndarray, labels: np.ndarray, false_alarm_rate: float) -> np.ndarray:
    """`metrics.named_rightly`, for logits."""
    if not (labels != NORMAL).any():
        raise InputError("No fault has rows in the validation fold. Tuning needs more data.")
    odds = np.asarray(signals(logits, np.zeros(len(logits), np.float32)))[:, 0]
    fault, scored = np.asarray(likeliest_fault(logits)), np.ones(len(labels), bool)
    return metrics.named_rightly(odds, fault, labels, scored, false_alarm_rate)


def diagnosis_rate(logits: np.ndarray, labels: np.ndarray, false_alarm_rate: float) -> float:
    right = hits(logits, labels, false_alarm_rate)
    return metrics.mean_rate(metrics.share_per_fault(right, labels, np.ones(len(labels), bool)))


def logits_from_onsets(prepared: Prepared, trained: Trained) -> np.ndarray:
    """`trained.logits`, with normal rows put before the held-out part of a fault's only event.

    Without them the window is full of the fault from the first row, which favours long windows.
    """
    recorded, labels = trained.recorded, prepared.rows.labels
    held_out = np.isin(prepared.folds.of_row, recorded.folds[trained.held_out])
    starts, stops = _without_onset(prepared, held_out)
    chosen = np.flatnonzero(trained.held_out & np.isin(recorded.rows, ranges(starts, stops)))
    if not len(chosen):
        return trained.logits
    lead = np.flatnonzero(held_out & (labels == NORMAL))[-_LEAD_ROWS:]
    episodes = [np.r_[lead, start:stop] for start, stop in zip(starts, stops, strict=True)]
    source, bounds = np.concatenate(episodes), np.cumsum([0, *map(len, episodes)])
    keep = np.flatnonzero(np.isin(source, recorded.rows[chosen]))

    *stages, classifier = trained.stages[len(prepared.front) :]
    samples = Sampler(prepared, stages, list(classifier.input)).along(source, bounds, keep)
    by_fold = through(_by_fold(classifier), samples.features)["logits"]
    logits = trained.logits.copy()
    logits[chosen] = by_fold[np.arange(len(chosen)), samples.folds]
    return logits


def _without_onset(prepared: Prepared, held_out: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Starts and stops of the `held_out` parts of one-event faults that follow no normal row."""
    labels, bounds = prepared.rows.labels, prepared.runs.bounds
    faults = np.where(held_out & (labels > NORMAL) & prepared.folds.in_blocks[labels], labels, 0)
    edges = np.union1d(bounds, np.flatnonzero(np.diff(faults)) + 1)
    starts, stops = edges[:-1], edges[1:]
    bare = (faults[starts] > 0) & (np.isin(starts, bounds) | (labels[starts - 1] != NORMAL))
    return starts[bare], stops[bare]


def _by_fold(classifier: keras.Model) -> keras.Model:
    """A stage whose `logits` are `[batch, time, FOLDS, classes]`: those for each fold's rows."""
    last = classifier.layers[-1]
    if isinstance(last, Blend):  # it averages members, of which each never saw one fold
        members = [last([head[:, :, k : k + 1] for head in last.input]) for k in range(FOLDS)]
    else:
        members = [classifier.output["logits"]] * FOLDS
    return keras.Model(classifier.input, {"logits": ops.stack(members, axis=2)})
