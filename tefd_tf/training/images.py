"""Chooses the features in the papers' networks' image, and fits the class-sensor prior."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.scoring import Scorer
from tefd_tf.layers.tail_features import TailFeatures, in_tails
from tefd_tf.networks.imaging import (
    POOLED,
    baseline_means,
    build_features,
    feature_places,
    plain_means,
)
from tefd_tf.settings import Settings
from tefd_tf.statistics.prior import tail_correlation
from tefd_tf.statistics.tails import fit_tails
from tefd_tf.statistics.thresholds import effective_size
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared

_PER_FAULT = 20  # features; the rest of the image stays blank, or noise would win its max-pools
_MOST_CELLS = 30_000_000  # samples times features, which is plenty for quantiles and correlations
_READY_SHARE, _CHECKED_ROWS = 0.9, 1000  # of the faulty rows must have a baseline, among so many
_WILD = 0.05  # of the normal rows may be upsets, without stretching normal's range
_RIPPLE = 0.3  # about the noise of a pooled feature, in standard deviations of a single row


@dataclass(frozen=True, eq=False)
class Images:
    """Attributes:
    stage: gives the chosen features and the evidence.
    places: of those features in the image, as `ResidualImage` takes them.
    correlation: R, `[classes, sensors]`: the mean `tail_correlation` of a sensor's features.
    independent: `[features]`, how many independent values of each normal operation showed.
    from_baseline: `[features]` bool, those that are measured from the baseline.
    recorded: the samples of the runs themselves, with the stage's outputs as features.
    held_out: `[recorded]` bool, those of the fold that is kept for calibration.
    allowed: `[rows]` bool, the rows of the runs that may be learned from.
    """

    stage: keras.Model
    places: np.ndarray
    correlation: np.ndarray
    independent: np.ndarray
    from_baseline: np.ndarray
    recorded: Samples
    held_out: np.ndarray
    allowed: np.ndarray


def choose_images(
    prepared: Prepared, pooling: Sequence[keras.Model], recorded: Samples, settings: Settings
) -> Images:
    """The papers' networks take too long to train once per fold, so one fold is held out."""
    classes, fold = prepared.rows.classes, _fairest_fold(recorded)
    allowed = prepared.folds.may_learn(prepared.runs, settings.recipe.window)[:, fold]
    features, labels = _some_features(recorded, allowed[recorded.rows])
    center, gains = fit_tails(
        features[labels == NORMAL], np.full(features.shape[1], _RIPPLE), _WILD
    )
    independent = effective_size(features[labels == NORMAL])
    correlation = tail_correlation(in_tails(features, center, gains, np), labels, classes)

    shown = feature_places(pooling, len(prepared.runs.sensors))
    candidates = np.unique(shown)
    if _baseline_is_ready(prepared, recorded):
        candidates = np.setdiff1d(candidates, plain_means(pooling))
    ranked = np.argsort(-correlation[NORMAL + 1 :, candidates], axis=1, kind="stable")
    columns = np.unique(candidates[ranked[:, :_PER_FAULT]])
    layer = TailFeatures(len(columns), name="tail_features")
    layer.assign(columns=columns, center=center[columns], gains=gains[:, columns])
    stage = build_features(pooling, layer, classes)
    return Images(
        stage,
        places=np.where(np.isin(shown, columns), np.searchsorted(columns, shown) + 1, 0),
        correlation=correlation[:, shown].mean(axis=(1, 3)),
        independent=independent[columns],
        from_baseline=np.isin(columns, baseline_means(pooling)),
        recorded=replace(recorded, features=through(stage, recorded.features)),
        held_out=recorded.folds == fold,
        allowed=allowed,
    )


def through(stage: keras.Model, features: Arrays, keep: np.ndarray | None = None) -> Arrays:
    """The outputs of a stage that reads single rows, for the samples `keep` of `features`."""
    bounds = np.array([0, len(next(iter(features.values())))])
    scorer = Scorer(stage, history=1)
    return scorer.over(lambda at: {name: features[name][at] for name in stage.input}, bounds, keep)


def _baseline_is_ready(prepared: Prepared, recorded: Samples) -> bool:
    """Whether the plant drifts, and its faults come late enough to be measured from a baseline.

    Plain means would then take a new operating point for a fault, and since the baseline holds
    still during an alarm, that one would not end.
    """
    faulty = recorded.rows[recorded.labels != NORMAL]
    rests_on = prepared.baselines.at(faulty[:: len(faulty) // _CHECKED_ROWS + 1])[:, 1]
    return bool(prepared.memory and np.mean(rests_on.any(axis=1)) >= _READY_SHARE)


def _fairest_fold(recorded: Samples) -> int:
    """The one whose share of the normal rows is nearest to even."""
    shares = np.bincount(recorded.folds[recorded.labels == NORMAL], minlength=FOLDS)
    unfair = np.abs(np.log((shares + 1e-9) / shares.mean())).round(1)
    return FOLDS - 1 - int(np.argmin(unfair[::-1]))  # among equals the last, to spare the onsets


def _some_features(samples: Samples, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`[some, features]` and their labels: `allowed` samples, about half of them normal."""
    width = sum(samples.features[name][0].size for name in POOLED)
    labels = np.unique(samples.labels[allowed])
    quota = _MOST_CELLS // width // (2 * len(labels)) + 1
    parts = []
    for label in labels:
        rows = np.flatnonzero(allowed & (samples.labels == label))
        parts.append(rows[:: len(rows) // (quota * (len(labels) if label == NORMAL else 1)) + 1])
    rows = np.concatenate(parts)
    features = [samples.features[name][rows].reshape(len(rows), -1) for name in POOLED]
    return np.concatenate(features, axis=1), samples.labels[rows]
