"""Chooses the tail head's features, and varies them in training."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.backend import Tensor, ops
from tefd_tf.data.runs import NORMAL
from tefd_tf.layers.tail_features import TailFeatures, all_features, in_tails
from tefd_tf.statistics.tails import fit_tails, most_affected_features
from tefd_tf.training.episodes import Samples
from tefd_tf.training.front import Prepared

POOLED = ("means", "shifts", "spreads")
_CONTAMINATION = 0.05  # of the normal rows may be upsets, without stretching normal's range
NOISE_ROWS = 2048  # drawn once and reused: fresh noise would cost as much as the rest of a step
# A new event differs from the few in training, so those are varied in three ways.
_NOISE = 0.6  # its deviation, in units of normal's range
_DROPPED = 0.15  # the share of the features that are set to zero
_RESIZED = 0.3  # the deviation of the logarithm of a fault's size


@dataclass(frozen=True, eq=False)
class Selection:
    """Attributes:
    layer: gives the chosen features.
    chosen: `[features, members]` bool, those that each member chose from its own folds.
    tails: `[samples, features]`, the layer's output for the samples that it was fitted to.
    """

    layer: TailFeatures
    chosen: np.ndarray
    tails: np.ndarray


def select(
    prepared: Prepared, samples: Samples, allowed: np.ndarray, contamination: float = _CONTAMINATION
) -> Selection:
    """`allowed` is `[samples, members]` bool: what each member may learn from."""
    sensors = prepared.runs.sensors
    means, shifts, spreads = (samples.features[name] for name in POOLED)
    ripple = np.broadcast_to(prepared.responses.ripple, means.shape[1:])
    ripple = all_features(ripple, ripple, np.ones(spreads.shape[1:]), np).ravel()
    features = all_features(means, shifts, spreads, np)
    features = features.reshape(len(features), -1)
    center, gains = fit_tails(
        features[(samples.labels == NORMAL) & allowed.any(axis=1)], ripple, contamination
    )
    for start in range(0, len(features), NOISE_ROWS):  # in place, since they fill much memory
        rows = slice(start, start + NOISE_ROWS)
        features[rows] = in_tails(features[rows], center, gains, np)
    chosen = most_affected_features(features, samples.labels, allowed)
    # In the order of the sensors' names, so that column order does not change the model.
    columns = np.arange(len(center)).reshape(-1, len(sensors))[:, np.argsort(sensors)].ravel()
    columns = columns[chosen[columns].any(axis=1)]
    layer = TailFeatures(len(columns), name="tail_features")
    layer.assign(columns=columns, center=center[columns], gains=gains[:, columns])
    return Selection(layer, chosen[columns], features[:, columns])


def variations(features: int, rng: np.random.Generator) -> np.ndarray:
    """`[NOISE_ROWS, 3, features]`, for `varied`."""
    shape = NOISE_ROWS, features
    sizes = np.broadcast_to(np.exp(_RESIZED * rng.standard_normal((NOISE_ROWS, 1))), shape)
    drawn = [sizes, _NOISE * rng.standard_normal(shape), rng.random(shape) > _DROPPED]
    return np.stack(drawn, axis=1).astype(np.float32)


def varied(tails: Tensor, labels: Tensor, variation: Tensor) -> Tensor:
    """Each fault at another size, on other noise, and with some of its features gone."""
    size, noise, kept = (variation[:, part] for part in range(3))
    return (tails * ops.where(labels[:, None] == NORMAL, 1.0, size) + noise) * kept
