"""Fits `Relations` to normal rows, and finds how its residuals respond to a bad reading."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import uniform_filter1d

from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import Runs
from tefd_tf.inference.scoring import Scorer
from tefd_tf.layers.error_pooling import SHORT_SPANS, ErrorPooling
from tefd_tf.layers.relations import FORECAST_LAGS, Relations, forecast_stack
from tefd_tf.statistics.relations import RelationWeights, fit_relations

_MOST_CELLS = 12_000_000  # of forecast stacks; tens of thousands of rows fix the weights
_BLANK_ERRORS = 4.0  # the estimate of a blank is taken to be off by twice its relation's deviation
_RIPPLE_QUANTILE = 0.995  # squares are clipped here, so that a few jumps do not set the variance


def fit_weights(
    layer: Relations,
    scaled: np.ndarray,
    runs: Runs,
    rows: np.ndarray,
    folds: np.ndarray,
    noise: np.ndarray,
) -> list[RelationWeights]:
    """As `fit_relations`, from these normal `rows` of `scaled`, which has no blanks."""
    sensors, blocks = scaled.shape[1], _rows_per_block(layer)
    rows = rows[:: len(rows) * len(blocks) * sensors // _MOST_CELLS + 1]
    inputs = keras.Input((None, sensors))
    stacker = keras.Model(inputs, {"stack": forecast_stack(inputs, layer.spans)})
    stack = Scorer(stacker, layer.lookback + 1).over(scaled.__getitem__, runs.bounds, rows)["stack"]
    recent = slice((FORECAST_LAGS + 1) * sensors, (FORECAST_LAGS + 2) * sensors)

    def moments(columns: np.ndarray, floor: np.ndarray) -> np.ndarray:
        parts = [columns[folds[rows] == fold] for fold in range(FOLDS)]
        parts = [np.c_[part, np.ones(len(part))] for part in parts]
        return np.array([part.T @ part + np.diag(np.r_[floor, 0] * len(part)) for part in parts])

    floors = np.outer(1 / blocks, noise).ravel()
    return fit_relations(moments(stack[:, recent], noise), moments(stack, floors))


def _rows_per_block(layer: Relations) -> np.ndarray:
    return np.array([1.0] * (FORECAST_LAGS + 1) + list(layer.spans))


@dataclass(frozen=True, eq=False)
class Responses:
    """Attributes:
    to_offset: `[sensors, errors]`, how far an offset of 1 on a tag moves each residual.
    to_noise: the same shape: the usual variances that noise of 1 on it adds to each one's ripple.
    ripple: `[errors]`, the deviation of each residual's ripple in normal operation.
    floor: `[errors]`, the part of that which is the noise floor.
    unexplained: `[sensors]`, the share of a tag's normal variance that the others do not imply.
    """

    to_offset: np.ndarray
    to_noise: np.ndarray
    ripple: np.ndarray
    floor: np.ndarray
    unexplained: np.ndarray

    def assign_to(self, layer: ErrorPooling) -> None:
        blank = _BLANK_ERRORS * self.unexplained
        layer.assign(sensitivity=self.to_noise, blank_noise=blank, ripple_gain=1 / self.ripple)
        layer.assign(ripple_share=1 - (self.floor / self.ripple) ** 2)


def fit_responses(
    layer: Relations, weights: RelationWeights, errors: np.ndarray, noise: np.ndarray
) -> Responses:
    """`errors` are the held-out residuals of normal rows, in time order."""
    blocks, sensors, span = _rows_per_block(layer), len(noise), SHORT_SPANS[1]
    to_offset, to_noise = (weights.by_tag(blocks, power) for power in (1, 2))
    squares = np.square(errors - uniform_filter1d(errors, span, axis=0, origin=(span - 1) // 2))
    squares = squares[:: squares.size // _MOST_CELLS * 4 + 1]
    variance = np.minimum(squares, np.quantile(squares, _RIPPLE_QUANTILE, axis=0)).mean(axis=0)
    floor = noise @ to_noise + 1e-8
    variance += floor
    own = np.diagonal(weights.relation)
    unexplained = np.mean(np.square(errors[:, sensors : 2 * sensors] / own), axis=0)
    return Responses(
        to_offset,
        to_noise / variance,
        np.sqrt(variance),
        np.sqrt(floor),
        np.minimum(unexplained, 1),
    )
