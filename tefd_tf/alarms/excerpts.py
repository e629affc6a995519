"""Attribution over some rows of a history, with the rows before them that it needs."""

from collections.abc import Iterator

import numpy as np

from tefd_tf.alarms.attribution import LEAD_ROWS, Suspect, evidence, rank_sensors
from tefd_tf.data.runs import Runs
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor

_CHUNK_ROWS = 65_536  # bounds the memory; a power of two, so that it holds whole blocks of rows


def run_around(runs: Runs, row: int) -> tuple[int, int]:
    """Start and stop of the run that holds this row."""
    after = np.searchsorted(runs.bounds, row, side="right")
    return int(runs.bounds[after - 1]), int(runs.bounds[after])


def _with_lead(runs: Runs, start: int, stop: int) -> tuple[np.ndarray, int]:
    first = max(run_around(runs, start)[0], start - LEAD_ROWS)
    return runs.values[first:stop], start - first


def rank_over(
    model: Predictor, runs: Runs, diagnosis: Diagnosis, start: int, stop: int, top: int
) -> list[Suspect]:
    """The top sensors of these rows of one run."""
    return rank_sensors(model, *_with_lead(runs, start, stop), top, diagnosis.reference(start))


def evidence_over(
    model: Predictor, runs: Runs, diagnosis: Diagnosis, start: int, stop: int
) -> Iterator[np.ndarray]:
    """`[time, sensors]` for these rows of one run, a chunk at a time."""
    for first in range(start, stop, _CHUNK_ROWS):
        rows, lead = _with_lead(runs, first, min(stop, first + _CHUNK_ROWS))
        yield evidence(model, rows, lead, diagnosis.reference(start))
