"""Each class as a departure from the normal model, along a few directions."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.statistics.moments import inverse_root
from tefd_tf.statistics.normal import NormalModel, fit_normal

MAX_RANK = 12
# How many rows of normal behaviour each class is assumed to have beside its own.
_PRIOR_ROWS_OF_SLOPES = 300.0
_PRIOR_ROWS_OF_COVARIANCE = 100.0
_SLOPE_RIDGE = 1e-3  # keeps the prior invertible where controllers tie sensors together
_MEAN_PRIOR = 0.02  # a shift of the mean is one number per sensor, and needs little shrinkage
_WEIGHT_ROUNDS = 2  # the weights depend on the normal model, and it depends on them


@dataclass(frozen=True, eq=False)
class Departure:
    """Attributes:
    directions: `[sensors, rank]`, orthonormal, among the normal model's whitened errors.
    whiten: `[stack, rank]`, from a lag stack with those errors in place of its first row to
        the class's own whitened errors along them.
    log_volume: the log-determinant of that whitening.
    strength: about twice the log-likelihood that the class gains per row.
    """

    directions: np.ndarray
    whiten: np.ndarray
    log_volume: float
    strength: float


def fit_departure(gram: np.ndarray, normal: NormalModel) -> Departure:
    """From the moments of one class. With no rows, the result is the normal model."""
    sensors, count, normal_count = normal.sensors, gram[-1, -1], normal.gram[-1, -1]
    past = gram[sensors:, sensors:]
    prior = normal.gram[sensors:, sensors:] / normal_count + _SLOPE_RIDGE * np.eye(len(past))
    prior[-1, :] = prior[:, -1] = 0
    prior[-1, -1] = _MEAN_PRIOR
    inverse = np.linalg.inv(past + _PRIOR_ROWS_OF_SLOPES * prior)
    slopes = inverse @ (gram[sensors:] @ normal.whiten)
    correction = np.vstack([np.zeros((sensors, sensors)), slopes])

    def covariance(to_errors: np.ndarray) -> np.ndarray:
        assumed = _PRIOR_ROWS_OF_COVARIANCE * np.eye(to_errors.shape[1])
        return (to_errors.T @ gram @ to_errors + assumed) / (count + _PRIOR_ROWS_OF_COVARIANCE)

    spread, axes = np.linalg.eigh(covariance(normal.whiten - correction))
    spread = np.maximum(spread, 1e-6)
    gain = (
        slopes.T @ past @ slopes / max(count, 1) + (axes * (spread - 1 - np.log(spread))) @ axes.T
    )
    gains, directions = (part[..., ::-1][..., :MAX_RANK] for part in np.linalg.eigh(gain))

    # Sampling noise alone reaches about this gain (the edge of the Marchenko-Pastur law).
    fitted = np.sum(inverse * past) + sensors / 2
    chance = (sensors**0.5 + fitted**0.5) ** 2 * (1 / max(count, 1) + 1 / normal_count)
    trust = 1 - chance / np.maximum(gains, chance)
    to_errors = normal.whiten @ directions - correction @ directions * trust
    identity = np.eye(len(trust))
    shrunk = identity + np.sqrt(np.outer(trust, trust)) * (covariance(to_errors) - identity)
    root = inverse_root(shrunk)
    whiten = np.vstack([directions, -slopes @ directions * trust]) @ root
    return Departure(directions, whiten, np.linalg.slogdet(root)[1], trust @ gains)


def weights_in_normal(grams: np.ndarray, sensors: int) -> np.ndarray:
    """`[classes]`: how much each class's moments may count toward the normal model.

    The rows of a faint fault are nearly normal, so they are used for the normal model too. Without
    them, the fault's model would fit normal rows better than the normal model does, merely for
    having seen more of them.
    """
    weights = np.eye(len(grams))[0]
    for _ in range(_WEIGHT_ROUNDS):
        normal = fit_normal(np.tensordot(weights, grams, 1), sensors)
        weights[1:] = [1 / (1 + fit_departure(gram, normal).strength ** 2) for gram in grams[1:]]
    return weights
