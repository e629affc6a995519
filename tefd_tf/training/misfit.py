"""Fits `Misfit`, and finds from held-out rows how far a known fault strays from its profile."""

import numpy as np

from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL
from tefd_tf.layers.class_evidence import VIEWS
from tefd_tf.layers.misfit import Misfit, novelty_of, size_of
from tefd_tf.layers.residuals import KINDS
from tefd_tf.layers.span_pooling import signature
from tefd_tf.networks.stages import layer_of
from tefd_tf.statistics.profiles import PROFILE_RANK, fit_calm, fit_profile
from tefd_tf.statistics.thresholds import widening
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.network import Trained

_MOST_ROWS = 3_000  # per class and kind of sample
_NOVELTY_SPANS = (49, 13)  # those under these many rows: as a rule up to 32, and up to 8
_NO_FLOOR = -100.0  # `LoggingNoise` finds frozen tags, and tells them from coarse logging
_KNOWN_SHARE = 0.99  # of a fault's held-out rows that lie within its limit, before the margin
# By how many events there were. A new one may differ from a few by more than they do themselves;
# with many, the spliced and blanked held-out rows stray further than real ones.
_MARGINS = {1: 0.5, 5: 0.18, 12: 0.13, 30: -0.12}


def fit_misfit(
    trained: Trained, plainly_normal: np.ndarray, events: np.ndarray, prepared: Prepared
) -> tuple[Misfit, np.ndarray, np.ndarray]:
    """The layer, each class's limit on `misfit`, and the recorded samples' held-out `novelty`.

    `plainly_normal` is a mask over those; `events` counts each class's.
    """
    recorded = trained.recorded
    activity, classes = recorded.features["activity"], len(events)
    pooling, sensors = layer_of(trained.stages, "spans"), len(prepared.levels)
    # Tags that wander, switches and setpoints are left to the control limits.
    steadiness = prepared.moving / widening(prepared.levels)
    steadiness = np.tile(steadiness, activity.shape[1] // sensors).astype(np.float32)
    spans = np.repeat([*pooling.spans, *pooling.spread_spans], KINDS * sensors)
    within = spans[:, None] < _NOVELTY_SPANS
    averaging = (within / within.sum(axis=0)).astype(np.float32)
    spreads = len(pooling.spread_spans) * KINDS * sensors
    calm = _sample(plainly_normal)
    novelty = np.zeros(len(activity), np.float32)
    for fold in np.unique(recorded.folds):
        others = calm[recorded.folds[calm] != fold]
        center, gain = fit_calm(activity[others if len(others) else calm], sensors)
        rows = np.flatnonzero(recorded.folds == fold)
        for part in np.array_split(rows, len(rows) // 1024 + 1):
            errors = (activity[part] - center) * gain * steadiness
            errors[:, -spreads:] = np.maximum(errors[:, -spreads:], 0)
            novelty[part] = novelty_of(errors, averaging, np)

    profiles, limits = [], np.zeros(classes)
    for label in range(classes):
        # The evidence of a faint class can be nil in each fold's statistics and not in the whole's.
        parts = [_signatures(each, label, classes) for each in (trained.spliced, trained.refitted)]
        features, folds = (np.concatenate(each) for each in zip(*parts, strict=True))
        profiles.append(fit_profile(features))
        if label != NORMAL:
            margin = np.interp(events[label], list(_MARGINS), list(_MARGINS.values()))
            limits[label] = _held_out_limit(features, folds) + margin

    sizes = activity.shape[1], len(profiles[0].center), sensors, classes
    layer = Misfit(*sizes, KINDS, VIEWS, PROFILE_RANK, spreads, name="misfit")
    center, gain = fit_calm(activity[calm], sensors)
    layer.assign(
        calm_center=center,
        calm_gain=gain * steadiness,
        averaging=averaging,
        floors=np.full(layer.floors.shape, _NO_FLOOR),
        center=[each.center for each in profiles],
        gain=[each.gain for each in profiles],
        onto=np.hstack([each.onto for each in profiles]),
        back=np.vstack([each.back for each in profiles]),
    )
    return layer, limits, novelty


def _sample(chosen: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(chosen)
    return rows[:: len(rows) // _MOST_ROWS + 1]


def _signatures(samples: Samples, label: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    rows = _sample(samples.labels == label)
    activity, trend = (samples.features[name][rows] for name in ("activity", "trend"))
    return signature(activity, trend, VIEWS * classes, np), samples.folds[rows]


def _held_out_limit(features: np.ndarray, folds: np.ndarray) -> float:
    if len(np.unique(folds)) == 1:
        return float(size_of(fit_profile(features).errors(features), np).max() + 1)
    sizes = [
        size_of(fit_profile(features[folds != fold]).errors(features[folds == fold]), np)
        for fold in np.unique(folds[folds < FOLDS])
    ]
    return float(np.quantile(np.concatenate(sizes), _KNOWN_SHARE))
