"""A vector autoregression of normal operation."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.statistics.moments import inverse_root

_PENALTIES = np.geomspace(1e-3, 1e5, 33)[:, None]
_FIRST_PENALTY = 100.0


@dataclass(frozen=True, eq=False)
class NormalModel:
    """Attributes:
    gram: the moments that it was fitted to.
    whiten: `[stack, sensors]`, from a lag stack to independent errors of unit variance.
    """

    gram: np.ndarray
    whiten: np.ndarray

    @property
    def sensors(self) -> int:
        return self.whiten.shape[1]

    def to_own(self) -> np.ndarray:
        """From whitened errors to each sensor's error given the others', at unit variance."""
        root = self.whiten[: self.sensors]
        return root.T / np.linalg.norm(root, axis=1)

    def stack_root(self) -> np.ndarray:
        """R such that |stack @ R| is a whole stack's Mahalanobis distance from normal."""
        sensors, count = self.sensors, self.gram[-1, -1]
        mean, scatter = _centered(self.gram)
        past = scatter[sensors:, sensors:] / count
        doubt = np.tile(_step_variance(scatter / count, sensors), len(past) // sensors)
        root = inverse_root(past + np.diag(doubt * max(len(past) / count, 1e-3)))
        of_past = np.vstack([np.zeros((sensors, len(past))), root, -mean[sensors:] @ root])
        return np.hstack([self.whiten, of_past])


def fit_normal(gram: np.ndarray, sensors: int) -> NormalModel:
    """Ridge regression of each row on those before it, older rows penalised more.

    Each principal direction of the error gets its own penalty, by generalised cross-validation.
    One penalty for all would blur the near-exact relations that controllers impose, and those are
    where a sticking valve shows.
    """
    count = gram[-1, -1]
    mean, scatter = _centered(gram)
    lags = np.arange(1, len(scatter) // sensors)
    prior = np.outer(lags**2, _step_variance(scatter / count, sensors)).ravel() ** -0.5
    power, basis = np.linalg.eigh(scatter[sensors:, sensors:] * np.outer(prior, prior))
    power, basis = np.maximum(power, 0), basis * prior[:, None]
    cross = basis.T @ scatter[sensors:, :sensors]

    def errors(axes: np.ndarray, penalty: np.ndarray) -> np.ndarray:
        """From a stack to its errors along `axes`, enlarged to the size of unseen rows' errors."""
        slopes = basis @ (cross @ axes / (power[:, None] + penalty))
        matrix = np.vstack([axes, -slopes, mean[sensors:] @ slopes - mean[:sensors] @ axes])
        used = (power[:, None] / (power[:, None] + penalty)).sum(axis=0) + 1
        return matrix * count / np.maximum(count - used, 0.1 * count)

    axes, penalty = np.eye(sensors), np.full(sensors, _FIRST_PENALTY)
    spare = np.maximum(count - 1.2 * (1 + (power / (power + _PENALTIES)).sum(axis=1)), 1e-6)
    for _ in range(2):
        to_errors = errors(axes, penalty) @ np.linalg.inv(axes)
        covariance = to_errors.T @ gram @ to_errors
        size = np.sqrt(np.diag(covariance))
        axes = np.linalg.eigh(covariance / np.outer(size, size))[1] / size[:, None]
        total = np.einsum("ij,ij->j", axes, scatter[:sensors, :sensors] @ axes)
        left = total - ((power + 2 * _PENALTIES) / (power + _PENALTIES) ** 2) @ (cross @ axes) ** 2
        penalty = _PENALTIES[np.argmin(np.abs(left) / spare[:, None] ** 2, axis=0), 0]

    enlarged = errors(axes, penalty)
    back = np.linalg.inv(axes)
    covariance = back.T @ (enlarged.T @ gram @ enlarged / count) @ back
    # With few rows per sensor the smallest variances come out too small.
    covariance += np.diag(np.diag(covariance)) * min(sensors / count, 1) ** 8
    plain = enlarged / np.diag(back @ enlarged[:sensors])
    size = np.sqrt(np.diag(covariance))
    root = inverse_root(covariance / np.outer(size, size)) / size[:, None]
    return NormalModel(gram, plain @ back @ root)


def _centered(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = gram[-1, :-1] / gram[-1, -1]
    return mean, gram[:-1, :-1] - gram[-1, -1] * np.outer(mean, mean)


def _step_variance(covariance: np.ndarray, sensors: int) -> np.ndarray:
    """Each sensor's variance given its own last reading."""
    now, before = np.arange(sensors), np.arange(sensors, 2 * sensors)
    explained = covariance[now, before] ** 2 / covariance[before, before]
    return np.maximum(covariance[now, now] - explained, 1e-12)
