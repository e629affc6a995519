"""What the pooled features of one class look like, to tell when a row is like none of them."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.extmath import randomized_svd

PROFILE_RANK = 8  # principal components in a profile
_POWER_ROUNDS = 3  # enough for the components that stand out, and the others hardly count
_KIND_WEIGHTS = np.array([[0.3], [1], [0.7]])  # readings, prediction errors, steps
_FLOOR = 0.015  # variance that every feature is granted, so that a constant one does not decide
_NORMAL_FLOOR = 0.05  # the same for the features of normal operation


@dataclass(frozen=True, eq=False)
class Profile:
    """errors = (x - center) * gain - ((x - center) @ onto) @ back.

    That is each feature's standardised departure, less most of what lies along the few directions
    in which the class's events differ among themselves, such as their size and age.
    """

    center: np.ndarray
    gain: np.ndarray
    onto: np.ndarray
    back: np.ndarray

    def errors(self, features: np.ndarray) -> np.ndarray:
        centered = features - self.center
        return centered * self.gain - centered @ self.onto @ self.back


def fit_profile(features: np.ndarray) -> Profile:
    """Probabilistic principal components of `features` `[rows, features]`."""
    center = features.mean(axis=0)
    scale = 1 / np.sqrt(features.var(axis=0) + _FLOOR)
    standard = (features - center) * scale
    variances, axes = _leading_components(standard)
    onto = axes * (1 - 1 / np.sqrt(np.maximum(variances, 1)))
    gain = 1 / np.sqrt((standard - standard @ onto @ axes.T).var(axis=0) + _FLOOR * scale**2)
    return Profile(center, scale * gain, onto * scale[:, None], axes.T * gain)


def _leading_components(standard: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """`PROFILE_RANK` variances and their axes, which are zero where the data has fewer."""
    # The random start lies along the rows, so that column order does not change the model.
    axes, sizes, _ = randomized_svd(
        standard.T, PROFILE_RANK, n_iter=_POWER_ROUNDS, transpose=False, random_state=0
    )
    lacking = (0, PROFILE_RANK - len(sizes))
    return np.pad(sizes**2 / len(standard), lacking), np.pad(axes, ((0, 0), lacking))


def fit_normal_activity(activity: np.ndarray, sensors: int) -> tuple[np.ndarray, np.ndarray]:
    """The center and gain that standardise normal `activity` `[rows, features * kinds * sensors]`.

    A feature that happened to be quiet is granted the median variance of its kind. The readings'
    own features count less than the prediction errors', since readings wander slowly and a short
    history shows only part of their range.
    """
    variance = activity.var(axis=0).reshape(-1, len(_KIND_WEIGHTS), sensors)
    variance = np.maximum(variance, np.median(variance, axis=-1, keepdims=True)) + _NORMAL_FLOOR
    return activity.mean(axis=0), (_KIND_WEIGHTS / np.sqrt(variance)).ravel().astype(np.float32)
