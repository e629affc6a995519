"""What a unit has learned of its own normal: the slow mean of each residual."""

from dataclasses import dataclass, field

import numpy as np

WARM_UP_ROWS = 16  # the first update; the next ones double this up to the usual interval
_UPDATES_PER_MEMORY = 4
_DOUBTFUL_ROWS = 32  # an alarm after so few rows may mean that they were not normal either
_CLEARANCE = 16  # rows; twice what clears an alarm, and about what a fault takes to show


@dataclass(eq=False)
class Baseline:
    """An exponential mean over about `memory` rows, which takes in a block of rows at a time.

    It takes no row that is abnormal, or near one that is, and so holds still during an alarm.

    Attributes:
        memory: rows; 0 for a model that has no baseline.
        estimate: `[2, errors]`, each residual's offset and the rows behind it, for `FromBaseline`.
        block: the errors, weights and abnormal flags of the rows since the last update, in pieces.
        before: the abnormal flags of the last rows before those.
        age: the rows seen so far.
    """

    memory: int
    estimate: np.ndarray
    block: list[tuple[np.ndarray, ...]] = field(default_factory=list)
    before: list[bool] = field(default_factory=list)
    age: int = 0

    @classmethod
    def fresh(cls, memory: int, errors: int) -> Baseline:
        return cls(memory, np.zeros((2, errors), np.float32))

    @property
    def due(self) -> int:
        """Rows until the next update. `add` takes no more than that at once."""
        interval = max(self.memory // _UPDATES_PER_MEMORY, WARM_UP_ROWS)
        doubled = max(WARM_UP_ROWS, 1 << self.age.bit_length())
        return min(doubled - self.age, interval - self.age % interval)

    def add(self, errors: np.ndarray, weights: np.ndarray, normal: np.ndarray) -> bool:
        """Takes `[rows, errors]` twice and `[rows]` bool. Says whether the estimate was renewed."""
        complete, self.age = len(errors) == self.due, self.age + len(errors)
        self.block.append((errors.copy(), weights.astype(np.float32), ~normal))
        if not complete:
            return False
        errors, weights, abnormal = (np.concatenate(each) for each in zip(*self.block, strict=True))
        flags = np.concatenate([np.array(self.before, bool), abnormal])
        nearby = np.convolve(flags, np.ones(2 * _CLEARANCE + 1))[_CLEARANCE:-_CLEARANCE]
        clear = nearby[len(self.before) :] == 0
        self.block, self.before = [], flags[-_CLEARANCE:].tolist()
        if not clear.any():
            if self.estimate[1].max() <= _DOUBTFUL_ROWS:
                self.estimate = np.zeros_like(self.estimate)
            return False
        (offset, rows), weight = self.estimate, weights[clear].sum(axis=0, dtype=float)
        rows = np.minimum(rows + weight, self.memory)
        change = np.sum(weights[clear] * (errors[clear] - offset), axis=0, dtype=float)
        offset = offset + change / np.maximum(np.maximum(rows, weight), 1e-6)
        self.estimate = np.array([offset, rows], np.float32)
        return True


@dataclass(frozen=True, eq=False)
class BaselineTrack:
    """The baseline that each row was judged by: `estimates[i]` holds from row `starts[i]` on."""

    starts: np.ndarray
    estimates: np.ndarray

    @classmethod
    def of(cls, changes: dict[int, np.ndarray]) -> BaselineTrack:
        starts = sorted(changes)
        return cls(np.array(starts), np.array([changes[row] for row in starts]))

    def at(self, rows: np.ndarray) -> np.ndarray:
        """The estimate for each of `rows`."""
        return self.estimates[np.searchsorted(self.starts, rows, side="right") - 1]
