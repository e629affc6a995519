"""Thresholds that hold on new data, from held-out scores that are few and not independent."""

import numpy as np

_FEWEST_IN_TAIL = 10


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """A level that at most about `rate` of new normal scores will pass. `scores` is in time order.

    High scores come in bursts, and few bursts fix a quantile poorly, so the rate is first lowered
    by its own standard error.
    """
    scores = scores.astype(np.float64)
    bursts = rate * effective_size(scores > np.quantile(scores, 1 - rate))
    rate /= 1 + 1 / np.sqrt(max(bursts, 0.1))
    seen = min(max(rate, _FEWEST_IN_TAIL / len(scores)), max(rate, 0.25))
    level = np.quantile(scores, 1 - seen)
    # A rate too small to be seen in this many scores is reached along an exponential tail.
    return float(level + np.mean(scores[scores >= level] - level) * np.log(seen / rate) + 1e-4)


def effective_size(series: np.ndarray) -> float:
    """How many independent values `series` is worth, by its autocorrelation."""
    centered = series - series.mean()
    if not centered.any():
        return 1.0
    spectrum = np.fft.rfft(centered, 2 * len(series))
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: len(series)]
    positive = covariance[: np.argmax(covariance <= 0)]
    return len(series) / max(2 * positive.sum() / covariance[0] - 1, 1)
