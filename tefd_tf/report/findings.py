"""What a sensor did, against what was expected of it, in a sentence."""

import math

import numpy as np

from tefd_tf.alarms.attribution import Direction
from tefd_tf.report.wording import duration

_LEAST_DIGITS, _MOST_DIGITS = 3, 7  # significant; float32 has no more


def on_measurement(
    readings: np.ndarray, expected: np.ndarray, spread: float, unit: str, direction: Direction
) -> str:
    """`readings` and `expected` are `[rows]`, and `spread` is normal's standard deviation."""
    known = ~np.isnan(readings)
    if not known.any():
        return "no reading"
    readings, normal = readings[known], float(expected[known].mean())

    def amount(value: float) -> str:
        return f"{_number(value, spread)} {unit}".strip()

    against = f"where {amount(normal)} was expected"
    if direction == "frozen":
        return f"frozen at {amount(readings[-1])}, {against}"
    if direction == "swinging":
        lowest = _number(readings.min(), spread)
        return f"swinging from {lowest} to {amount(readings.max())}, {against}"
    mean = float(readings.mean(dtype=float))
    return f"{'high' if mean > normal else 'low'}: {amount(mean)} on average, {against}"


def on_switch(readings: np.ndarray, expected: np.ndarray, period: float | None) -> str:
    """Of its two positions, tells of the one that it held for longer against expectation."""
    on, off = readings > 0.5, readings <= 0.5
    wrongly_on, wrongly_off = (
        int((on & (expected < 0.5)).sum()),
        int((off & (expected >= 0.5)).sum()),
    )
    if not (wrongly_on or wrongly_off):
        if not (on | off).any():
            return "no reading"
        return (
            f"on for {on.sum() / (on | off).sum():.0%} of the time, normally {expected.mean():.0%}"
        )
    position, normal = ("on", "off") if wrongly_on > wrongly_off else ("off", "on")
    lasted = duration(max(wrongly_on, wrongly_off) * (period or 1), period)
    return f"{position} for {lasted}, normally {normal}"


def _number(value: float, spread: float) -> str:
    """With enough digits to show a tenth of the spread."""
    size = abs(float(value)) / spread if spread > 0 else 0
    digits = math.ceil(math.log10(size)) + 2 if 1 < size < math.inf else 0
    digits = min(max(digits, _LEAST_DIGITS), _MOST_DIGITS)
    return f"{float(f'{value:.{digits}g}'):.{_MOST_DIGITS}g}"
