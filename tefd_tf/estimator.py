"""`FaultClassifier`: fitting and diagnosis by scikit-learn's conventions."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from tefd_tf.data.runs import UNLABELLED, Runs
from tefd_tf.data.states import OTHER_STATES
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.model import FaultModel
from tefd_tf.reading import Reading, ReadOptions, Schema, read_training, read_with
from tefd_tf.settings import Network, Settings
from tefd_tf.training.fitting import too_few_normal_rows, train_runs


class FaultClassifier(ClassifierMixin, BaseEstimator):
    """Takes rows in time order, NaN where missing, and gives one state per row.

    A DataFrame is read as `tefd fit` reads a file, so its run and time columns are used as such.
    An array is all sensors, and one run unless `runs` is passed with it.

    Args:
        network, window, false_alarm_rate, widths, steps: as in `Settings`.
        normal: the label of normal operation; by default `normal`, `ok`, 0 or False.
        run: the DataFrame's run column, if its name is not an obvious one.
        time: likewise its time column.
        random_state: the seed.

    Attributes:
        model_: the fitted `FaultModel`.
        classes_: the labels, sorted.
    """

    def __init__(
        self,
        network: Network = "stream_cnn",
        *,
        window: int | None = None,
        false_alarm_rate: float = 0.02,
        widths: tuple[int, ...] | None = None,
        steps: int | None = None,
        normal: Any = None,
        run: str | None = None,
        time: str | None = None,
        random_state: int | None = 0,
    ) -> None:
        self.network = network
        self.window = window
        self.false_alarm_rate = false_alarm_rate
        self.widths = widths
        self.steps = steps
        self.normal = normal
        self.run = run
        self.time = time
        self.random_state = random_state

    def fit(self, X: Any, y: Any, runs: Any = None) -> FaultClassifier:
        """`runs` has a value per row; a new run starts wherever it changes."""
        if y is None:
            raise InputError("FaultClassifier requires y to be passed, but the target y is None.")
        X, y = self._checked(X, runs, reset=True), column_or_1d(y, warn=True)
        check_consistent_length(X, y)
        check_classification_targets(y)
        self.classes_, codes, counts = np.unique(y, return_inverse=True, return_counts=True)
        if len(counts) < 2:
            raise InputError(f"Expected two classes or more, received one class: {self.classes_}.")
        normal = self._normal_index(counts)
        # The model has the normal class first.
        self._order = np.r_[normal, np.delete(np.arange(len(counts)), normal)]
        if isinstance(X, pd.DataFrame):
            reading = read_training(X, ReadOptions(run=self.run or (), time=self.time or ())).warn()
            if reading.schema.grid:
                raise InputError("Expected evenly spaced rows: pass the data through read_table.")
            data, schema, order = reading.runs, reading.schema, _one_per_row(reading, X)
        else:
            data = _as_runs(X, tuple(f"x{i}" for i in range(X.shape[1])), runs)
            schema, order = Schema.for_runs(data), np.arange(len(y))

        labels = np.full(len(data.values), UNLABELLED, np.int32)
        labels[order] = np.argsort(self._order)[codes]
        classes = tuple(str(label) for label in self.classes_[self._order])
        data = replace(data, labels=labels, classes=classes)
        if problem := too_few_normal_rows(data):
            warnings.warn(f"{problem} The false-alarm rate will not hold.", stacklevel=2)
        seed = self.random_state or 0
        settings = Settings(
            self.network, self.window, self.false_alarm_rate, seed, self.widths, steps=self.steps
        )
        predictor = train_runs(data, replace(schema, classes=classes), settings)
        self.model_ = FaultModel(**predictor.parts())
        return self

    def predict(self, X: Any, runs: Any = None) -> np.ndarray:
        """Each row's state at the chosen false-alarm rate.

        Besides `classes_` that may be `unknown`, `no_data`, `bad_sensor` or `stopped`. For numeric
        labels those are the integers below both 0 and the least label: as a rule -1 to -4.
        """
        diagnosis, order = self._diagnose(X, runs)
        states, labels = diagnosis.state[order], self.classes_[self._order]
        if states.max() >= len(labels):
            numeric = labels.dtype.kind in "biuf"
            floor = int(min(labels.min(), 0)) if numeric else 0
            numbers = floor - 1 - np.arange(len(OTHER_STATES))
            labels = np.append(labels, numbers if numeric else OTHER_STATES)
        return labels[states]

    def predict_proba(self, X: Any, runs: Any = None) -> np.ndarray:
        """`[rows, classes_]`, before the false-alarm threshold is applied."""
        diagnosis, order = self._diagnose(X, runs)
        return diagnosis.probabilities[order][:, np.argsort(self._order)].astype(np.float64)

    def score(self, X: Any, y: Any, sample_weight: Any = None, runs: Any = None) -> float:
        """The share of rows for which `predict` gives the label in `y`."""
        return float(accuracy_score(y, self.predict(X, runs), sample_weight=sample_weight))

    def _diagnose(self, X: Any, runs: Any) -> tuple[Diagnosis, np.ndarray]:
        check_is_fitted(self, "model_")
        X = self._checked(X, runs, reset=False)
        if isinstance(X, pd.DataFrame):
            reading = read_with(self.model_.schema, X).warn(stacklevel=4)
            return self.model_.diagnose_runs(reading.runs), _one_per_row(reading, X)
        return self.model_.diagnose_runs(_as_runs(X, self.model_.sensors, runs)), np.arange(len(X))

    def _checked(self, X: Any, runs: Any, reset: bool) -> Any:
        check_consistent_length(X, runs)
        named = isinstance(X, pd.DataFrame) and all(isinstance(name, str) for name in X.columns)
        if not named or not (reset or hasattr(self, "feature_names_in_")):
            return validate_data(
                self, X, reset=reset, dtype=np.float32, ensure_all_finite="allow-nan"
            )
        if reset:  # later, the model matches columns by name, in any order
            validate_data(self, X, skip_check_array=True)
        return X if runs is None else X.assign(**{self.run or "run": np.asarray(runs)})

    def _normal_index(self, counts: np.ndarray) -> int:
        labels = self.classes_.tolist()
        if self.normal is not None:
            if self.normal not in labels:
                raise InputError(f"normal is {self.normal!r}, but the labels are {labels}.")
            return labels.index(self.normal)
        for index, label in enumerate(labels):
            if label == 0 or str(label).lower() in ("normal", "ok", "0"):
                return index
        commonest = int(counts.argmax())
        message = f"Taking the commonest label, {labels[commonest]!r}, as normal. Set `normal`."
        warnings.warn(message, stacklevel=3)
        return commonest

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def _one_per_row(reading: Reading, table: pd.DataFrame) -> np.ndarray:
    if len(reading.order) != len(table):
        raise InputError(f"Expected a time in every row. {' '.join(reading.notes)}")
    return reading.order


def _as_runs(values: np.ndarray, sensors: tuple[str, ...], runs: Any) -> Runs:
    if values.shape[1] != len(sensors):
        raise InputError(f"Expected the {len(sensors)} sensors {sensors}: pass a DataFrame.")
    names = np.zeros(len(values)) if runs is None else np.asarray(runs)
    starts = np.flatnonzero(np.r_[True, names[1:] != names[:-1]])
    return Runs(values, sensors, np.r_[starts, len(values)], names=tuple(map(str, names[starts])))
