"""Where the attention CNN looked, at each row of an alarm."""

import numpy as np

from tefd_tf.alarms.excerpts import run_around
from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.predictor import Predictor


def has_attention(model: Predictor) -> bool:
    return len(model.classes) > 1 and model.settings.network == "attn_cnn"


def require_attention(model: Predictor) -> None:
    if not has_attention(model):
        raise InputError(
            "This model has no attention to show. Fit one to labelled faults with "
            "--network attn_cnn."
        )


def attention_over(
    model: Predictor, runs: Runs, diagnosis: Diagnosis, start: int, stop: int
) -> np.ndarray:
    """`[time, sensors]` for these rows of one run: each sensor's share of the row's attention."""
    first = max(run_around(runs, start)[0], start - model.history)
    bounds = np.array([first, stop])
    if runs.stopped is not None:  # the network's history begins afresh at a restart
        bounds = np.union1d(bounds, first + 1 + np.flatnonzero(np.diff(runs.stopped[first:stop])))
    graph = model.graph("attention")

    def take(rows: np.ndarray) -> Arrays:
        baseline, levels = diagnosis.reference(rows) or (model.fresh_baseline().estimate, 0)
        inputs = {
            "rows": (runs.values[rows] - levels).astype(np.float32),
            "baseline": np.broadcast_to(baseline, (*rows.shape, *baseline.shape[-2:])),
        }
        return {name: inputs[name] for name in graph.inputs}

    return graph.over(take, bounds, np.arange(start, stop))["attention"]
