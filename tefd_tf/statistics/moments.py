"""Second moments of lag stacks: all that the closed-form models need to know of the data."""

from collections.abc import Iterator

import numpy as np

_CHUNK_CELLS = 2**19  # bounds the memory that stacks take
_FEWEST_CHUNK_ROWS = 1024  # a product of fewer rows is mostly overhead


def stacks(scaled: np.ndarray, rows: np.ndarray, lags: int) -> Iterator[np.ndarray]:
    """[x(t), ..., x(t-lags), 1] for each t in `rows`, in float64, a chunk at a time."""
    width = (lags + 1) * scaled.shape[1] + 1
    size = max(_CHUNK_CELLS // width, _FEWEST_CHUNK_ROWS)
    for start in range(0, len(rows), size):
        chosen = rows[start : start + size]
        stack = np.ones((len(chosen), width))
        stack[:, :-1] = scaled[chosen[:, None] - np.arange(lags + 1)].reshape(len(chosen), -1)
        yield stack


def gram(scaled: np.ndarray, rows: np.ndarray, lags: int, noise: np.ndarray) -> np.ndarray:
    """The sum of the stacks' outer products, as if each sensor had `noise` more variance.

    Its last row holds the column sums and ends in the number of rows. Grams add up, so the one for
    any union of folds and classes needs no further pass over the data.
    """
    total = np.diag(np.r_[np.tile(noise, lags + 1), 0] * len(rows))
    for stack in stacks(scaled, rows, lags):
        total += stack.T @ stack
    return total


def inverse_root(matrix: np.ndarray) -> np.ndarray:
    """The symmetric inverse square root."""
    values, vectors = np.linalg.eigh(matrix)
    return (vectors / np.sqrt(np.maximum(values, values[-1] * 1e-14))) @ vectors.T
