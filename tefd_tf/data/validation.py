"""What a model knows of its own training data."""

from dataclasses import dataclass, field

import numpy as np

from tefd_tf.data.runs import Runs

_MARKS = 2_000
_CHUNK_CELLS = 2**20


@dataclass(frozen=True)
class ClassValidation:
    """Attributes:
    name: the class.
    events: how many independent events of it training saw.
    rows: how many rows.
    rate: the share of its held-out rows that were named correctly at the model's threshold; None
        if none was held out.
    confusable_with_normal: a fault of which most held-out rows were called normal.
    same_event: the held-out rows were blocks of time from the one event, which flatters `rate`.
    """

    name: str
    events: int
    rows: int
    rate: float | None
    confusable_with_normal: bool
    same_event: bool


@dataclass(frozen=True)
class Findings:
    """Attributes:
    smallest_shift: by tag, about the smallest lasting shift that raises an alarm, in plant units;
        None if no shift would.
    remarks: sentences on what the model is deaf to, and on what was left out of training.
    unlogged: stretches that were labelled normal and look like a fault. Each has the run columns,
        `start`, `end` and `fault`, as text, like a row of an event log.
    """

    smallest_shift: dict[str, float | None] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    unlogged: list[dict[str, str]] = field(default_factory=list)


def fingerprint(runs: Runs) -> list[int]:
    """The smallest hashes of the rows: a random sample that the same rows will always fall into."""
    hashes = _hashes(runs)
    return np.unique(np.partition(hashes, min(_MARKS, len(hashes) - 1))[:_MARKS]).tolist()


def overlap(marks: list[int], runs: Runs) -> float:
    """An estimate of the share of the rows of `runs` that were in the data that gave `marks`."""
    hashes = _hashes(runs)
    sample = hashes[hashes <= marks[-1]]
    return float(np.isin(sample, marks).mean()) if len(sample) else 0.0


def _hashes(runs: Runs) -> np.ndarray:
    """Of each row with the one before it, where they differ: an idle plant repeats itself."""
    size = max(_CHUNK_CELLS // len(runs.sensors), 1)
    odd = np.random.RandomState(0).randint(2**62, size=len(runs.sensors), dtype=np.uint64) | 1
    chunks = (runs.values[start : start + size] for start in range(0, len(runs.values), size))
    rows = np.concatenate([np.nan_to_num(chunk + 0.0).view(np.uint32) @ odd for chunk in chunks])
    pairs = (rows[1:] * np.uint64(0x9E3779B97F4A7C15) + rows[:-1])[rows[1:] != rows[:-1]]
    return (pairs if len(pairs) else rows[:1]) >> np.uint64(11)  # JSON keeps 53 bits exactly
