"""Hashes of training rows, by which an evaluation notices data that the model has seen."""

import numpy as np

from tefd_tf.data.runs import Runs

_MARKS = 2_000  # enough to estimate a share to a few points
_CHUNK_CELLS = 2**20  # bounds the memory
_MIXER = np.uint64(0x9E3779B97F4A7C15)  # odd and irregular, so that the order of two rows counts
_DROPPED_BITS = np.uint64(11)  # JSON keeps 53 bits exactly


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
    pairs = (rows[1:] * _MIXER + rows[:-1])[rows[1:] != rows[:-1]]
    return (pairs if len(pairs) else rows[:1]) >> _DROPPED_BITS
