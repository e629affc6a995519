"""Data augmentation: copies of training rows as a historian might have logged them."""

from collections.abc import Callable

import numpy as np

_BLANK_SHARE = 0.06  # of the readings in a stretch that is blanked
_QUANTA = (0.1, 1.5)  # of the coarsest tag, in its normal deviations: the least and the most
_FINER = (0.13, 1.0)  # each tag's quantum, as a share of that
_DEADBANDS = (0.05, 0.3)  # in normal deviations

# From `[stretches, time, sensors]` in normal deviations, and random numbers, to the same shape.
Degradation = Callable[[np.ndarray, np.random.Generator], np.ndarray]


def degraded(stretches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each stretch degraded in one way, by turns. Readings are in their normal deviations."""
    ways: list[Degradation] = [_blanked, _rounded, _held, _interpolated, _averaged, _one_lost]
    result = np.empty_like(stretches)
    for turn, degrade in enumerate(ways[: len(stretches)]):
        result[turn :: len(ways)] = degrade(stretches[turn :: len(ways)], rng)
    return result


def _drawn(
    ends: tuple[float, float], shape: tuple[int, ...], rng: np.random.Generator
) -> np.ndarray:
    """Evenly on a logarithmic scale."""
    return ends[0] * (ends[1] / ends[0]) ** rng.random(shape)


def _blanked(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(rng.random(x.shape) < _BLANK_SHARE, np.nan, x)


def _one_lost(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.where(
        rng.integers(x.shape[2], size=(len(x), 1, 1)) == np.arange(x.shape[2]), np.nan, x
    )


def _rounded(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    quanta = _drawn(_QUANTA, (len(x), 1, 1), rng) * _drawn(_FINER, x.shape[2:], rng)
    return np.round(x / quanta) * quanta


def _averaged(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    last = np.concatenate([x[:, :1], x[:, :-1]], axis=1)
    before = np.concatenate([x[:, :1], last[:, :-1]], axis=1)
    return np.where(rng.random((len(x), 1, 1)) < 0.5, (x + last) / 2, (x + last + before) / 3)


def _stored(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Which readings a deadband lets through."""
    width = _drawn(_DEADBANDS, (len(x), 1), rng)
    stored, last = np.ones(x.shape, bool), x[:, 0]
    for row in range(1, x.shape[1] - 1):
        stored[:, row] = ~(np.abs(x[:, row] - last) <= width)
        last = np.where(stored[:, row], x[:, row], last)
    return stored


def _held(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    time = np.arange(x.shape[1])[:, None]
    return np.take_along_axis(x, np.maximum.accumulate(time * _stored(x, rng), axis=1), axis=1)


def _interpolated(x: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    time, stored = np.arange(x.shape[1])[:, None], _stored(x, rng)
    before = np.maximum.accumulate(time * stored, axis=1)
    after = np.minimum.accumulate(np.where(stored, time, time[-1])[:, ::-1], axis=1)[:, ::-1]
    start, end = (np.take_along_axis(x, rows, axis=1) for rows in (before, after))
    return start + (end - start) * (time - before) / np.maximum(after - before, 1)
