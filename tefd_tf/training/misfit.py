"""Fits `Misfit`: what normal operation looks like as a whole, and each fault's profile."""

import numpy as np

from tefd_tf.data.thinning import at_most
from tefd_tf.layers.class_evidence import VIEWS
from tefd_tf.layers.misfit import Misfit, novelty_of
from tefd_tf.layers.residuals import KINDS
from tefd_tf.networks.stages import layer_of
from tefd_tf.statistics.profiles import PROFILE_RANK, fit_normal_activity
from tefd_tf.statistics.thresholds import widening
from tefd_tf.training.front import Prepared
from tefd_tf.training.network import Trained
from tefd_tf.training.profiles import Profiles

_MOST_ROWS = 3_000
_NOVELTY_SPANS = (49, 13)  # those under these many rows: as a rule up to 32, and up to 8
_CHUNK_ROWS = 1024


def fit_misfit(
    prepared: Prepared, trained: Trained, plainly_normal: np.ndarray, profiles: Profiles
) -> tuple[Misfit, np.ndarray]:
    """The layer, and the recorded samples' held-out `novelty`. `plainly_normal` masks those."""
    recorded = trained.recorded
    activity, each_class = recorded.features["activity"], profiles.each_class
    pooling, sensors = layer_of(trained.stages, "spans"), len(prepared.levels)
    # Tags that wander, switches and setpoints are left to the control limits.
    steadiness = prepared.moving / widening(prepared.levels)
    steadiness = np.tile(steadiness, activity.shape[1] // sensors).astype(np.float32)
    spans = np.repeat([*pooling.spans, *pooling.spread_spans], KINDS * sensors)
    within = spans[:, None] < _NOVELTY_SPANS
    averaging = (within / within.sum(axis=0)).astype(np.float32)
    spreads = len(pooling.spread_spans) * KINDS * sensors
    normal = at_most(_MOST_ROWS, np.flatnonzero(plainly_normal))
    novelty = np.zeros(len(activity), np.float32)
    for fold in np.unique(recorded.folds):
        others = normal[recorded.folds[normal] != fold]
        center, gain = fit_normal_activity(activity[others if len(others) else normal], sensors)
        rows = np.flatnonzero(recorded.folds == fold)
        for part in np.array_split(rows, len(rows) // _CHUNK_ROWS + 1):
            errors = (activity[part] - center) * gain * steadiness
            errors[:, -spreads:] = np.maximum(errors[:, -spreads:], 0)
            novelty[part] = novelty_of(errors, averaging, np)

    sizes = activity.shape[1], len(each_class[0].center), sensors, len(each_class)
    options = {"by_limits": profiles.by_limits, "finds_stuck": False}
    layer = Misfit(*sizes, KINDS, VIEWS, PROFILE_RANK, spreads, **options, name="misfit")
    center, gain = fit_normal_activity(activity[normal], sensors)
    layer.assign(
        normal_center=center,
        normal_gain=gain * steadiness,
        averaging=averaging,
        center=[each.center for each in each_class],
        gain=[each.gain for each in each_class],
        onto=np.hstack([each.onto for each in each_class]),
        back=np.vstack([each.back for each in each_class]),
    )
    return layer, novelty
