"""Thresholds that hold on new data, from held-out scores that are few and not independent."""

import numpy as np
from scipy import fft, special

_FEWEST_IN_TAIL = 10  # scores; a quantile with fewer beyond it is extrapolated
_FAR_TAIL = 0.9999  # about where a limit lies, among the hundreds that are watched at once
_ONE_FAULT = 0.3  # the share of the false alarms that a single fault may raise
_LEVELS_TRIED = 100
_WIDEST = 30.0  # times; with one value, Student's t would make a limit all but infinite
_FEWEST_BURSTS = 0.1  # bounds how far a rate is lowered for its standard error
_WIDEST_TAIL = 0.25  # beyond this share of the scores, they no longer fall off like a tail


def threshold_for(scores: np.ndarray, rate: float) -> float:
    """A level that at most about `rate` of new normal scores will pass. `scores` is in time order.

    High scores come in bursts, and few bursts fix a quantile poorly, so the rate is first lowered
    by its own standard error.
    """
    scores = scores.astype(np.float64)
    bursts = rate * float(effective_size(scores > np.quantile(scores, 1 - rate)))
    rate /= 1 + 1 / np.sqrt(max(bursts, _FEWEST_BURSTS))
    seen = min(max(rate, _FEWEST_IN_TAIL / len(scores)), max(rate, _WIDEST_TAIL))
    level = np.quantile(scores, 1 - seen)
    # A rate too small to be seen in this many scores is reached along an exponential tail.
    return float(level + np.mean(scores[scores >= level] - level) * np.log(seen / rate) + 1e-4)


def fault_thresholds(logits: np.ndarray, rate: float) -> tuple[np.ndarray, float]:
    """From held-out `logits` of normal rows: each class's threshold on its log-odds, and the one
    that most have in common.

    No fault may then raise more than its share of the false alarms. One that resembles some normal
    spell would otherwise set the threshold for all of them.
    """
    odds = logits[:, 1:] - logits[:, :1]
    own = np.quantile(odds, 1 - rate * max(_ONE_FAULT, 1 / odds.shape[1]), axis=0)
    levels = np.linspace(own.min(), own.max(), _LEVELS_TRIED)
    rates = np.array([np.mean((odds > np.maximum(own, level)).any(axis=1)) for level in levels])
    common = levels[np.argmax(rates <= max(rate, rates[-1]))]
    return np.r_[common, np.maximum(own, common)], float(common)


def effective_size(series: np.ndarray) -> np.ndarray:
    """How many independent values `series` is worth along axis 0, by its autocorrelation."""
    spectrum = fft.rfft(series - series.mean(axis=0), fft.next_fast_len(2 * len(series)), axis=0)
    covariance = fft.irfft(np.abs(spectrum) ** 2, axis=0)[: len(series)]
    positive = np.sum(covariance * np.cumprod(covariance > 0, axis=0), axis=0)
    return len(series) / np.maximum(2 * positive / (covariance[0] + 1e-12) - 1, 1)


def widening(sizes: np.ndarray) -> np.ndarray:
    """How much wider a limit must be for resting on so few independent values: Student's t
    against the normal distribution, far in the tail."""
    wider = special.stdtrit(np.maximum(sizes, 1), _FAR_TAIL) / special.ndtri(_FAR_TAIL)
    return np.minimum(wider, _WIDEST)
