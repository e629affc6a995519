"""Each tag's residuals given the other tags, by ridge regression with a penalty for each tag."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

_PENALTIES = 10.0 ** np.arange(-5, 3)  # in units of a tag's normal variance
_AS_GOOD = 1.02  # the strongest penalty whose held-out error is within this of the best is taken

# From a penalty for each tag to `[columns, sensors]`, the weights of each tag's residual.
Ridge = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class RelationWeights:
    """Attributes, each ending in a row for the constant 1:
    relation: `[sensors + 1, sensors]`, from a row to each tag's error given the other tags.
    forecast: `[stack + 1, sensors]`, from a forecast stack to each tag's error given the rest.
    """

    relation: np.ndarray
    forecast: np.ndarray

    def by_tag(self, rows_per_block: np.ndarray, power: int) -> np.ndarray:
        """`[sensors, errors]`: with `power` 1, how far a lasting offset on each tag moves each
        residual; with 2, how much variance white noise on that tag adds to it."""
        sensors = self.relation.shape[1]
        blocks = self.forecast[:-1].reshape(-1, sensors, sensors) ** power
        forecast = np.tensordot(rows_per_block ** (1.0 - power), blocks, 1)
        return np.hstack([np.eye(sensors), self.relation[:-1] ** power, forecast])


def fit_relations(smooth: np.ndarray, stacks: np.ndarray) -> list[RelationWeights]:
    """The weights without each fold in turn, and last with all of them.

    Args:
        smooth: `[folds, sensors + 1, sensors + 1]`, moments of rows averaged over a few, so that a
            tag's own noise does not hide how it follows the others.
        stacks: `[folds, stack + 1, stack + 1]`, moments of forecast stacks.
    """
    sensors = smooth.shape[1] - 1
    relations = _cross_fit(smooth, _given_the_others)
    forecasts = _cross_fit(stacks, lambda gram: _given_the_past(gram, sensors))
    # Each fold's errors come from the others' weights, or their ties would look too tight.
    with_one = [np.c_[each, np.eye(len(each))[:, -1]] for each in forecasts]
    errors = np.array([each.T @ gram @ each for each, gram in zip(with_one, stacks, strict=False)])
    mixes = _cross_fit(errors, _given_the_others)
    forecasts = [each @ mix for each, mix in zip(with_one, mixes, strict=True)]

    total = stacks.sum(axis=0) / stacks[:, -1, -1].sum()
    now = np.r_[:sensors, -1]
    relation_gain = _unit_gain(relations[-1], total[np.ix_(now, now)])
    forecast_gain = _unit_gain(forecasts[-1], total)
    return [
        RelationWeights(relation * relation_gain, forecast * forecast_gain)
        for relation, forecast in zip(relations, forecasts, strict=True)
    ]


def _cross_fit(grams: np.ndarray, solve: Callable[[np.ndarray], Ridge]) -> list[np.ndarray]:
    total = grams.sum(axis=0)
    # A fold that holds all of the rows cannot be left out.
    ridges = [solve(total - gram if gram[-1, -1] < total[-1, -1] else total) for gram in grams]

    def held_out_errors(penalty: np.ndarray) -> np.ndarray:
        pairs = zip((ridge(penalty) for ridge in ridges), grams, strict=True)
        return np.sum([np.sum(each * (gram @ each), axis=0) for each, gram in pairs], axis=0)

    errors = np.array([held_out_errors(penalty) for penalty in _PENALTIES])
    good = errors <= np.min(errors, axis=0) * _AS_GOOD + 1e-9
    best = _PENALTIES[::-1][np.argmax(good[::-1], axis=0)]
    return [ridge(best) for ridge in (*ridges, solve(total))]


def _given_the_others(gram: np.ndarray) -> Ridge:
    mean, covariance = _centered(gram)
    values, vectors = np.linalg.eigh(covariance)
    usual = np.mean(values) + 1e-12

    def weights(penalties: np.ndarray) -> np.ndarray:
        precision = vectors @ (vectors.T / (values.clip(0)[:, None] + usual * penalties))
        return _with_constant(precision / np.diagonal(precision), mean)

    return weights


def _given_the_past(gram: np.ndarray, sensors: int) -> Ridge:
    mean, covariance = _centered(gram)
    values, vectors = np.linalg.eigh(covariance[sensors:, sensors:])
    cross = vectors.T @ covariance[sensors:, :sensors]

    def weights(penalties: np.ndarray) -> np.ndarray:
        slopes = vectors @ (cross / (values.clip(0)[:, None] + penalties))
        return _with_constant(np.vstack([np.eye(sensors), -slopes]), mean)

    return weights


def _centered(gram: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    mean = gram[-1, :-1] / gram[-1, -1]
    return mean, gram[:-1, :-1] / gram[-1, -1] - np.outer(mean, mean)


def _with_constant(weights: np.ndarray, mean: np.ndarray) -> np.ndarray:
    return np.vstack([weights, -mean @ weights])


def _unit_gain(weights: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return 1 / np.sqrt(np.maximum(np.sum(weights * (moments @ weights), axis=0), 1e-12))
