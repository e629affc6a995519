"""`tefd_tf.evaluate`: reads labelled data, diagnoses it and scores the result, in one call."""

from dataclasses import replace
from typing import Any, overload

from tefd_tf.data.runs import Runs
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.evaluation import Evaluation
from tefd_tf.evaluation import evaluate as evaluate_diagnosis
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Source, read_runs, read_with


@overload
def evaluate(
    model: Predictor, data: Source | Runs, delays: Delays = ..., **options: Any
) -> Evaluation: ...


@overload
def evaluate(
    runs: Runs, diagnosis: Diagnosis, /, delays: Delays = ..., *, overlap: float = ...
) -> Evaluation: ...


def evaluate(model: Any, data: Any, delays: Delays = DEFAULT_DELAYS, **options: Any) -> Evaluation:
    """Scores a model on labelled data, as `tefd evaluate` does.

    `evaluate(runs, diagnosis)` scores a diagnosis that has been made already.

    Args:
        model: from `fit` or `load`.
        data: files, a folder, a URL, a DataFrame or `Runs`.
        delays: of the alarms that are scored.
        options: reading options, such as `label` or `events`, that replace the remembered ones.
    """
    if isinstance(model, Runs) and isinstance(data, Diagnosis):
        return evaluate_diagnosis(model, data, delays, **options)
    if not isinstance(model, Predictor):
        raise InputError(f"Expected a model from `fit` or `load`, received {type(model).__name__}.")
    if isinstance(data, Runs):
        unlabelled = read_runs(model.schema, data, **options).runs
        runs = replace(unlabelled, labels=data.labels, classes=data.classes)
    else:
        runs = read_with(model.schema, data, labels=True, **options).warn().runs
    return evaluate_diagnosis(runs, model.diagnose_runs(runs), delays, model.overlap(runs))
