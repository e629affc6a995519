"""Carries the readings of slow and on-change tags forward, for a bounded time."""

import numpy as np

from tefd_tf.data.schema import Tag

_DENSE = 0.9  # a tag logged in this share of rows is not slow
_MARGIN = 3
_BLOCK_CELLS = 1_000_000


def learn_holds(values: np.ndarray, starts: np.ndarray) -> list[int]:
    """For how many rows each column's reading stands. 0 for a tag that is logged in every row.

    Such a tag's blanks are dropouts, which the network estimates better than a stale reading does.
    """
    coverage = 1 - sum(np.isnan(block).sum(axis=0) for block in _blocks(values)) / len(values)
    holds = [0] * len(coverage)
    if (coverage >= _DENSE).all():
        return holds
    bounds = np.r_[np.flatnonzero(starts), len(starts)]
    spacings, silences, shares = {}, {}, np.ones(len(coverage))
    for column in np.flatnonzero((coverage < _DENSE) & (coverage > 0)):
        logged = np.flatnonzero(~np.isnan(values[:, column]))
        run = np.searchsorted(bounds, logged, side="right")
        silence = np.minimum(np.r_[logged[1:], len(starts)], bounds[run]) - logged
        spacing = silence[:-1][np.diff(run) == 0]
        spacings[column] = np.quantile(spacing, [0.1, 0.5, 0.9]) if len(spacing) >= 5 else None
        silences[column] = int(silence.max())
        shares[column] = len(logged) / silence.sum()  # runs that lack the tag do not count
    mostly_sparse = np.median(shares) < 0.4
    for column, quantiles in spacings.items():
        low, usual, high = (0, np.inf, np.inf) if quantiles is None else quantiles
        if shares[column] >= _DENSE or (usual == 1 and not mostly_sparse):
            continue
        regular = 1 < usual < np.inf and high <= 2 * low and not mostly_sparse
        holds[column] = _MARGIN * int(usual if regular else silences[column])
    return holds


def _blocks(values: np.ndarray) -> list[np.ndarray]:
    step = _BLOCK_CELLS // values.shape[1]
    return [values[start : start + step] for start in range(0, len(values), step)]


class Holder:
    """Turns tags into sensors, a chunk of rows after another."""

    def __init__(self, tags: tuple[Tag, ...]) -> None:
        holds = np.array([tag.hold for tag in tags])
        self.filled = np.zeros(len(tags), np.int64)
        self.missing = np.zeros(len(tags), np.int64)
        self._held = np.flatnonzero(holds)
        self._holds = holds[self._held]
        self._last = np.full(len(self._held), np.nan, np.float32)
        self._age = np.zeros(len(self._held), np.int64)
        self._tag_of_sensor = np.repeat(np.arange(len(tags)), [len(t.sensors) for t in tags])
        self._state = np.concatenate([np.arange(len(t.states)) if t.states else [-1] for t in tags])

    def sensors(self, values: np.ndarray, starts: np.ndarray) -> np.ndarray:
        """`[rows, sensors]`, with NaN where missing, from `[rows, tags]`, which is overwritten."""
        done = 0
        for block in _blocks(values):
            if len(self._held):
                self._hold(block, starts[done : done + len(block)])
            if not (usable := np.isfinite(block)).all():
                block[~usable] = np.nan
                self.missing += len(block) - usable.sum(axis=0)
            done += len(block)
        if (self._state < 0).all():
            return values
        values = values.take(self._tag_of_sensor, axis=1)
        codes = values[:, self._state >= 0]
        values[:, self._state >= 0] = np.where(
            np.isnan(codes), codes, codes == self._state[self._state >= 0]
        )
        return values

    def _hold(self, block: np.ndarray, starts: np.ndarray) -> None:
        # Row 0 is the last reading of the chunks before.
        cells = np.vstack([self._last, block[:, self._held]])
        row = np.arange(len(cells))[:, None]
        settled = ~np.isnan(cells) | np.r_[True, starts][:, None]
        source = np.maximum.accumulate(row * settled, axis=0)
        age = row - source + self._age * (source == 0)
        readings = np.take_along_axis(cells, source, axis=0)
        self._last, self._age = readings[-1].copy(), age[-1]
        readings[age > self._holds] = np.nan
        self.filled[self._held] += ((age > 0) & np.isfinite(readings))[1:].sum(axis=0)
        block[:, self._held] = readings[1:]
