"""Carries the readings of slow and on-change tags forward, for a bounded time."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.data.schema import Tag

_DENSE = 0.9  # a tag logged in this share of rows is not slow
_MARGIN = 3  # a reading is held for so many of its tag's cycles, or longest silences
_SAMPLE_ROWS = 20_000
_BLOCK_CELLS = 1_000_000
_FEWEST_CYCLES = 5  # fewer are regular by chance
_SPACING_QUANTILES = [0.1, 0.5, 0.9]
_REGULAR = 1.5  # the most that the highest of those may exceed the lowest by, as a ratio
# Logging on change has more returns to a value than so many, plus so many for each repeat.
_FEWEST_RETURNS, _RETURNS_PER_REPEAT = 10, 5


def learn_holds(values: np.ndarray, starts: np.ndarray) -> list[int]:
    """For how many rows each column's reading stands. 0 for a tag that is logged in every row.

    Such a tag's blanks are dropouts, which the network estimates better than a stale reading does.
    """
    rows, width = values.shape
    masks = (np.isnan(values[block]) for block in _blocks(values))
    blanks = sum((mask.sum(axis=0) for mask in masks if mask.any()), np.zeros(width, int))
    bounds = np.r_[np.flatnonzero(starts), rows]
    on_change = np.any(blanks) and _never_repeats(values[:_SAMPLE_ROWS])
    sparse = np.flatnonzero(blanks > (0 if on_change else (1 - _DENSE) * rows))
    logged = [i for i in sparse if blanks[i] < rows]
    patterns = {i: _LoggingPattern.of(values[:, i], bounds) for i in logged}
    if on_change:
        return [_MARGIN * max((each.longest for each in patterns.values()), default=0)] * width
    # Where most tags are sparse, one that is logged in bursts is on change too.
    mostly_sparse = 2 * sum(each.usual > 1 for each in patterns.values()) > width
    holds = [0] * width
    for i, pattern in patterns.items():
        if pattern.share < _DENSE and (pattern.usual > 1 or mostly_sparse):
            holds[i] = _MARGIN * (pattern.usual if pattern.regular else pattern.longest)
    return holds


def _never_repeats(values: np.ndarray) -> bool:
    """Whether tags return to a value but do not repeat one, as only logging on change does."""
    repeats = returns = 0
    for column in values.T[np.isnan(values).any(axis=0)]:
        logged = column[np.isfinite(column)]
        repeats += int(np.sum(logged[1:] == logged[:-1]))
        returns += int(np.sum(logged[2:] == logged[:-2]))
    return returns > _FEWEST_RETURNS + _RETURNS_PER_REPEAT * repeats


@dataclass(frozen=True)
class _LoggingPattern:
    """How a tag is logged: in which share of rows, and its usual and longest silence in rows."""

    share: float
    usual: int
    longest: int
    regular: bool

    @classmethod
    def of(cls, column: np.ndarray, bounds: np.ndarray) -> _LoggingPattern:
        logged = np.flatnonzero(~np.isnan(column))
        run = np.searchsorted(bounds, logged, side="right")
        silence = np.minimum(np.r_[logged[1:], len(column)], bounds[run]) - logged
        between = silence[:-1][np.diff(run) == 0]
        spacing = between if len(between) > 1 else silence
        low, usual, high = np.quantile(spacing, _SPACING_QUANTILES, method="lower")
        is_switch = np.isin(column[logged], (0, 1)).all()
        even = len(between) >= _FEWEST_CYCLES and high <= _REGULAR * low
        regular = even and usual > 1 and not is_switch
        # Runs that lack the tag do not count against its share.
        return cls(len(logged) / silence.sum(), int(usual), int(silence.max()), bool(regular))


def _blocks(values: np.ndarray) -> list[slice]:
    step = _BLOCK_CELLS // values.shape[1]
    return [slice(start, start + step) for start in range(0, len(values), step)]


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
        for rows in _blocks(values):
            block = values[rows]
            if len(self._held):
                self._hold(block, starts[rows])
            if not (usable := np.isfinite(block)).all():
                block[~usable] = np.nan
                self.missing += len(block) - usable.sum(axis=0)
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
