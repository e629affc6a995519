"""Each sensor's normal value and spread."""

from dataclasses import dataclass

import numpy as np

_FEW_VALUES = 8  # a tag with no more than this many is a switch or a state, not a measurement
_COUNTED_RISES = 100  # with so many and no fall, a tag is a counter
_FLOAT32_STEP = 1e-7  # relative; a spread below this is only rounding
_MOVE_DEVIATIONS = 10  # what a typical move counts as, for a tag that is constant when normal
_LEAST_MOVE = 100  # float32 steps; the spread of a tag that never moved at all
_WIDEST_RATIO = 100  # of a tag's overall spread to its normal one, so that faults stay in scale
_SWITCH_NOISE = 1e-2  # a tag of few values would otherwise seem to be predicted exactly
_MOST_STEPS = 20_000  # plenty for a median
_MAD_TO_DEVIATION = 1.48  # for a normal distribution
_ONE_OUTLIER_IN = 500  # readings, at each end


@dataclass(frozen=True, eq=False)
class Scaling:
    """Attributes, each `[sensors]`:
    center: the mean in normal operation, in plant units.
    spread: the standard deviation there, or a stand-in for a tag that does not move; never zero.
        It is infinite for a tag that is not used.
    noise: variance, in scaled units, to assume even where training shows none.
    flip: in scaled units, the step of a switch that was seen both on and off when normal; else 0.
    """

    center: np.ndarray
    spread: np.ndarray
    noise: np.ndarray
    flip: np.ndarray


def fit_scaling(values: np.ndarray, normal: np.ndarray) -> Scaling:
    """From `values` `[rows, sensors]`, NaN where missing, and `normal` `[rows]` bool."""
    columns = [_fit_sensor(values[:, i].astype(np.float64), normal) for i in range(values.shape[1])]
    return Scaling(*np.array(columns).T)


def _fit_sensor(readings: np.ndarray, normal: np.ndarray) -> tuple[float, float, float, float]:
    seen = np.isfinite(readings)
    if not seen.any() or _is_counter(readings[normal]):
        return 0.0, np.inf, 1.0, 0.0  # its normal is not known, so no reading may count as a fault
    everything = np.sort(readings[seen])
    usual = np.sort(readings[seen & normal]) if (seen & normal).any() else everything
    center = float(np.float32(_winsorized(usual).mean()))
    resolution = max(abs(center) * _FLOAT32_STEP, 1e-30)
    spread, overall = _winsorized(usual).std(), _winsorized(everything).std()
    if spread <= resolution:
        # The tag is constant when normal, so any move is a sign of a fault.
        moves = np.abs(everything - center)
        moves = moves[moves > resolution]
        if len(moves):
            return center, np.median(moves) / _MOVE_DEVIATIONS, 1.0, 0.0
        return center, max(_LEAST_MOVE * resolution, 1e-9), 1.0, 0.0
    floored = max(spread, overall / _WIDEST_RATIO)
    changes = np.count_nonzero(np.diff(everything))
    noise = _SWITCH_NOISE if changes < _FEW_VALUES else max(1e-8, (resolution / floored) ** 2)
    return center, floored, noise, (everything[-1] - everything[0]) / floored * (changes == 1)


def _is_counter(readings: np.ndarray) -> bool:
    """Such as running hours or a totaliser, whose next reading training can never have seen."""
    moves = np.diff(readings[np.isfinite(readings)])
    return bool(np.count_nonzero(moves) >= _COUNTED_RISES and moves.min() >= 0)


def usual_steps(scaled: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """`[sensors]`: a robust size of the moves into `rows`, or 1 for a sensor that made none."""
    rows = rows[:: len(rows) // _MOST_STEPS + 1]
    moves = (column[column > 0] for column in np.abs(scaled[rows] - scaled[rows - 1]).T)
    return np.array(
        [max(_MAD_TO_DEVIATION * np.median(each), 1e-4) if len(each) else 1 for each in moves]
    )


def _winsorized(ordered: np.ndarray) -> np.ndarray:
    """With the outliers pulled in, so that a stray -9999 does not set the scale."""
    outer = len(ordered) // _ONE_OUTLIER_IN
    return np.clip(ordered, ordered[outer], ordered[-1 - outer])
