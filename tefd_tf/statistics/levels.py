"""Histograms of each residual, per class."""

import numpy as np

LEVELS = np.arange(-8.0, 9, 2)  # the bins' centres, in the units of the compressed residuals
_LEAST_SHARE = 0.01  # so that no one residual can rule a class out


def level_counts(residuals: np.ndarray, known: np.ndarray) -> np.ndarray:
    """`[residuals, levels]`, with each known value shared between its two nearest levels."""
    distance = np.abs(np.clip(residuals, LEVELS[0], LEVELS[-1])[..., None] - LEVELS)
    return np.einsum("rcl,rc->cl", np.maximum(1 - distance / (LEVELS[1] - LEVELS[0]), 0), known)


def log_shares(counts: np.ndarray) -> np.ndarray:
    """From counts `[classes, residuals, levels]`, normal first, to floored log-probabilities.

    A sensor never seen during a fault is taken to behave there as it does when normal.
    """
    usual = counts[0] / np.maximum(counts[0].sum(axis=-1, keepdims=True), 1)
    return np.log((counts + usual) / (counts.sum(axis=-1, keepdims=True) + 1) + _LEAST_SHARE)
