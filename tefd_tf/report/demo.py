"""The demo's report: Tennessee Eastman's test runs, told as one plant's history."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from tefd_tf.datasets.plant import FAULTS, PERIOD
from tefd_tf.evaluation import evaluate
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Reading
from tefd_tf.reading.time.times import Clock
from tefd_tf.report.page import write_report

_FIRST_DAY = pd.Timestamp("2025-03-03 06:00")
_LAST_RUNS = ("1", "14", "7", "4")  # the page opens on these, which show their sensors well
_NOTE = "The runs are separate simulations. They are shown end to end, on an invented calendar."


def write_demo_report(target: Path, model: Predictor, reading: Reading) -> None:
    """The benchmark numbers its faults and counts seconds, where a plant has names and dates."""
    names = reading.runs.names
    order = [*(name for name in names if name not in _LAST_RUNS), *_LAST_RUNS]
    runs = reading.runs.select([names.index(name) for name in order])
    diagnosis = replace(model.diagnose_runs(runs), classes=_named(model.classes))
    runs = replace(runs, classes=_named(runs.classes))
    seconds = _FIRST_DAY.timestamp() + PERIOD * np.arange(len(runs.values))
    told = replace(reading, runs=runs, seconds=seconds, clock=Clock(dated=True), notes=[_NOTE])
    title = "Tennessee Eastman test runs, on an invented calendar"
    write_report(target, model, told, diagnosis, evaluate(runs, diagnosis), title=title)


def _named(classes: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{FAULTS[name]}, IDV {name}" if name in FAULTS else name for name in classes)
