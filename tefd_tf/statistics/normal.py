"""A vector autoregression of normal operation."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.statistics.moments import inverse_root
from tefd_tf.statistics.sparse import sparse_whitening

_FEWEST_ROWS = 12  # with fewer, the rest are taken to be independent noise
_LEAST_RIDGE = 1e-3  # of a step's variance; the ridge shrinks to this as rows grow many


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
        ridge = np.tile(_step_variance(scatter / count, sensors), len(past) // sensors)
        root = inverse_root(past + np.diag(ridge * max(len(past) / count, _LEAST_RIDGE)))
        of_past = np.vstack([np.zeros((sensors, len(past))), root, -mean[sensors:] @ root])
        return np.hstack([self.whiten, of_past])


def fit_normal(gram: np.ndarray, sensors: int) -> NormalModel:
    """Regresses each sensor on a few of the others and a few earlier readings.

    A sensor depends on few others, and controllers tie some together almost exactly. A sparse fit
    finds those ties in a few hundred rows, where a ridge penalty would blur them; and they are
    where a sticking valve shows.
    """
    gram = gram + np.eye(len(gram)) * max(_FEWEST_ROWS - gram[-1, -1], 0)
    mean, scatter = _centered(gram)
    # An order that follows from the data, and not from the columns of the file.
    steps = _step_variance(scatter / gram[-1, -1], sensors)
    order = np.r_[np.argsort(-steps, kind="stable"), np.arange(sensors, len(scatter))]
    whiten = np.empty((len(scatter), sensors))
    whiten[order] = sparse_whitening(scatter[np.ix_(order, order)], gram[-1, -1], sensors)
    return NormalModel(gram, np.vstack([whiten, -mean @ whiten]))


def _centered(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = gram[-1, :-1] / gram[-1, -1]
    return mean, gram[:-1, :-1] - gram[-1, -1] * np.outer(mean, mean)


def _step_variance(covariance: np.ndarray, sensors: int) -> np.ndarray:
    """Each sensor's variance given its own last reading."""
    now, before = np.arange(sensors), np.arange(sensors, 2 * sensors)
    explained = covariance[now, before] ** 2 / covariance[before, before]
    return np.maximum(covariance[now, now] - explained, 1e-12)
