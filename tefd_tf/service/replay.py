"""`tefd demo --live`: Tennessee Eastman's test runs, sent to the service as a few units."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path
from typing import Any

import httpx
import numpy as np

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.datasets import load_braatz
from tefd_tf.datasets.plant import PERIOD, TEST_ONSET
from tefd_tf.service.plant import Policy
from tefd_tf.service.server import Service, Wiring, open_service
from tefd_tf.service.state.folder import StateFolder

# Each unit's test run, and the rows before its fault begins. Run 0 has no fault.
_UNITS = {
    "Line A": (4, 6),
    "Line B": (0, 0),
    "Line C": (14, 30),
    "Line D": (1, 60),
    "Line E": (7, 100),
}
_FAULT_ROWS = 240  # then the normal run follows, and then the fault again
_FIRST_DAY = datetime(2025, 3, 3, 6, tzinfo=UTC)  # of an invented calendar
_HISTORY_ROWS = 60  # sent at once, so that the trends are not empty
_SECONDS_PER_ROW = 0.5


@contextmanager
def replayed_service(model: Path, state: Path, port: int) -> Iterator[Service]:
    """A service on an emptied `state`, to which rows are being sent."""
    StateFolder(state).clear()
    runs, done = load_braatz()[1], threading.Event()
    with open_service(model, state, Policy(ReadOptions(unit="unit")), Wiring(port=port)) as service:
        threading.Thread(target=_send, args=(service.url, runs, done), daemon=True).start()
        try:
            yield service
        finally:
            done.set()


def _send(url: str, runs: Runs, done: threading.Event) -> None:
    cycles = {unit: _cycle(runs, *story) for unit, story in _UNITS.items()}
    unsent: list[dict[str, Any]] = []
    with httpx.Client(trust_env=False) as client:
        for step in count():
            stamp = (_FIRST_DAY + timedelta(seconds=step * PERIOD)).isoformat()
            for unit, cycle in cycles.items():
                readings = zip(runs.sensors, cycle[step % len(cycle)].tolist(), strict=True)
                unsent.append({"unit": unit, "time": stamp, **dict(readings)})
            if step < _HISTORY_ROWS:
                continue
            try:
                client.post(f"{url}/api/rows", json=unsent).raise_for_status()
                unsent.clear()
            except httpx.HTTPError:
                pass  # they are sent again with the next
            if done.wait(_SECONDS_PER_ROW):
                return


def _cycle(runs: Runs, run: int, wait: int) -> np.ndarray:
    """The run into its fault, and then normal rows."""
    normal = runs.select([0]).values
    if not run:
        return normal
    faulty = runs.select([run]).values[TEST_ONSET - _HISTORY_ROWS - wait : TEST_ONSET + _FAULT_ROWS]
    return np.concatenate([faulty, normal[:_FAULT_ROWS]])
