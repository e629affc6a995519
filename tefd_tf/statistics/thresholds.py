"""Thresholds that hold on new data, from held-out scores that are few and not independent."""

import numpy as np

_MARGIN = 2.0  # in tail widths over the root of the sample size: 1.4 standard errors at 2%
_FEWEST_IN_TAIL = 10


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """A level that at most about `rate` of new normal scores will pass. `scores` is in time order.

    The quantile is raised by its own uncertainty, which is large when the scores drift slowly.
    """
    scores = scores.astype(np.float64)
    seen = min(max(rate, _FEWEST_IN_TAIL / len(scores)), max(rate, 0.25))
    level = np.quantile(scores, 1 - seen)
    # A rate too small to be seen in this many scores is reached along an exponential tail.
    level += np.mean(scores[scores >= level] - level) * np.log(seen / rate)
    width = np.quantile(scores, 0.98) - np.median(scores)
    return float(level + _MARGIN * width / np.sqrt(effective_size(scores)) + 1e-4)


def effective_size(series: np.ndarray) -> float:
    """How many independent values `series` is worth, by its autocorrelation up to the first zero."""
    centered = series - series.mean()
    if not centered.any():
        return 1.0
    spectrum = np.fft.rfft(centered, 2 * len(series))
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[: len(series)]
    positive = covariance[: np.argmax(covariance <= 0)]
    return len(series) / max(2 * positive.sum() / covariance[0] - 1, 1)
