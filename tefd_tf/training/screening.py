"""Fits the layers that screen readings: each tag's valid range, and how it is usually logged."""

import numpy as np
import pandas as pd

from tefd_tf.data.runs import NORMAL, Runs
from tefd_tf.layers.logging_noise import LoggingNoise
from tefd_tf.layers.valid_range import ValidRange
from tefd_tf.statistics.scaling import Scaling
from tefd_tf.statistics.thresholds import effective_size, widening

_MARGINS = (0.5, 5.0)  # ranges beyond the range seen: the least, and the most for a tag that drifts
# Rounding is looked for up to this many normal deviations, or down to this many digits. A valve
# that rests at 100 would pass for rounded if it went further.
_COARSEST_QUANTUM, _DIGITS = 6.0, 3
_STANDS_STILL = 0.9  # a tag with this share of stale rows in training is a switch or a setpoint
_CLEARLY_SMOOTHER = 0.7  # of the least liveliness in training; a mean of two rows halves it
_MOST_CELLS = 2_000_000
_PIECE = 512  # consecutive rows; a long history is sampled in pieces, which keep its steps
_STEP_QUANTILE = 0.99  # steps are clipped here, so that a few jumps do not set the usual one


def independent_levels(scaled: np.ndarray) -> np.ndarray:
    """`[sensors]`: how many independent values each tag took in these normal rows, in order."""
    pairs = scaled[1:] + scaled[:-1] if len(scaled) > 1 else scaled  # dither would hide a drift
    return effective_size(pairs[:: pairs.size // _MOST_CELLS + 1].astype(np.float64))


def fit_range(layer: ValidRange, values: np.ndarray, scaling: Scaling, levels: np.ndarray) -> None:
    """From all training rows, faulty ones too. `levels` is from `independent_levels`."""
    table = pd.DataFrame(values, copy=False)
    low, high = table.min().to_numpy(float), table.max().to_numpy(float)
    width = np.maximum(high - low, scaling.spread)
    margin = np.minimum(_MARGINS[0] * widening(levels), _MARGINS[1])
    gain = 1 / (width * (0.5 + margin))
    layer.assign(center=np.nan_to_num((low + high) / 2), gain=np.nan_to_num(gain))


def fit_logging(layer: LoggingNoise, runs: Runs, scaling: Scaling) -> None:
    """The worst that normal operation showed counts as usual."""
    values, normal = runs.values, np.flatnonzero(runs.labels == NORMAL)
    spread = np.where(np.isfinite(scaling.spread), scaling.spread, 1)
    widest = np.maximum(_COARSEST_QUANTUM * spread, np.abs(scaling.center) / 10 ** (_DIGITS - 1))
    layer.assign(center=scaling.center, coarsest=10 ** np.floor(np.log10(widest)))
    every = len(normal) * values.shape[1] // _MOST_CELLS + 1
    rows = values[normal[np.arange(len(normal)) // _PIECE % every == 0]]
    # A blank is no sign of movement: a tag that training rarely saw must not look frozen later.
    rows = pd.DataFrame(rows).ffill().bfill().fillna(0).to_numpy(np.float32)
    settled = slice(min(layer.span, len(rows) - 1), None)
    stale = np.asarray(layer.stale_counts(rows[None]))[0, settled]
    usual_stale = stale.max(axis=0) / min(layer.span, len(rows))
    steps = np.diff(rows, axis=0, prepend=rows[:1]).astype(float)
    squares = np.minimum(steps**2, np.quantile(steps**2, _STEP_QUANTILE, axis=0))
    layer.assign(
        usual_stale=np.where(_frozen_by_a_fault(runs, usual_stale[0]), 1, usual_stale.clip(max=1)),
        step=np.sqrt(np.mean(squares, axis=0)),
        gain=(usual_stale[0] < _STANDS_STILL) / scaling.spread,
    )
    layer.assign(usual_quantum=np.maximum(*layer.quanta(rows[None]))[0, settled].max(axis=0))
    shares = (stale[:, 0] / min(layer.span, len(rows))).astype(np.float32)
    layer.assign(usual_plant_stale=np.max(layer.plant_share(shares)))
    liveliness = np.asarray(layer.liveliness(rows[None]))[0, settled]
    layer.assign(least_liveliness=_CLEARLY_SMOOTHER * liveliness.min())


def _frozen_by_a_fault(runs: Runs, usual_stale: np.ndarray) -> np.ndarray:
    """`[sensors]` bool: the tag is the only one that stands still through some fault, as a stuck
    valve does. That is a sign to learn from, and no failed transmitter."""
    frozen = np.zeros(len(runs.sensors), bool)
    for label in range(NORMAL + 1, len(runs.classes)):
        rows = np.flatnonzero(runs.labels == label)
        rows = rows[:: len(rows) * len(frozen) // _MOST_CELLS + 1]
        repeats = np.mean(runs.values[rows] == runs.values[rows - 1], axis=0)
        still = (repeats > _STANDS_STILL) & (usual_stale < _STANDS_STILL)
        frozen |= still & (still.sum() == 1)
    return frozen
