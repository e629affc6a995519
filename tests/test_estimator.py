from dataclasses import replace

import joblib
import numpy as np
import pytest
import tensorflow as tf
from conftest import simulate
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from tefd_tf import FaultClassifier

ASSUME_INDEPENDENT_ROWS = {
    "check_methods_sample_order_invariance": "a row's state depends on the rows before it",
    "check_methods_subset_invariance": "a row on its own has no history",
    "check_classifiers_train": "its labels change at random from row to row, and faults persist",
}


@pytest.fixture
def eager():
    """The checks fit dozens of tiny models, which take longer to trace than to run."""
    tf.config.run_functions_eagerly(True)
    yield
    tf.config.run_functions_eagerly(False)


@pytest.mark.filterwarnings("ignore::UserWarning")
@parametrize_with_checks([FaultClassifier(steps=1, window=2)])
def test_scikit_learn_conventions(estimator, check, eager):
    if reason := ASSUME_INDEPENDENT_ROWS.get(check.func.__name__):
        pytest.skip(reason)
    check(estimator)


def test_grouped_cross_validation_of_a_table(train_runs):
    table = train_runs.to_frame()
    X, y = table.drop(columns="label"), table["label"].astype(str)
    groups = train_runs.per_row(np.arange(len(train_runs)) % 2)
    classifier = FaultClassifier(window=20, steps=200)
    assert cross_val_score(classifier, X, y, groups=groups, cv=GroupKFold(2)).min() > 0.9


def test_pipeline_clone_and_joblib_with_arrays_and_numbered_labels(train_runs, test_runs, tmp_path):
    numbers = np.array([30, 10, 40, 20])
    classifier = clone(FaultClassifier(window=20, steps=200, normal=30))
    pipeline = make_pipeline(StandardScaler(), classifier)
    runs = train_runs.per_row(np.arange(len(train_runs)))
    pipeline.fit(train_runs.values, numbers[train_runs.labels], faultclassifier__runs=runs)
    joblib.dump(pipeline, tmp_path / "pipeline.joblib")
    loaded = joblib.load(tmp_path / "pipeline.joblib")

    run = test_runs.select([3])
    probabilities = loaded.predict_proba(run.values)
    np.testing.assert_allclose(probabilities, pipeline.predict_proba(run.values), atol=1e-5)
    assert np.mean(loaded.classes_[probabilities.argmax(axis=1)] == numbers[run.labels]) > 0.9
    assert loaded.score(run.values, numbers[run.labels]) > 0.9

    new = simulate(1, seed=4, classes=("normal", "overspeed")).select([1]).values
    new[-1] = np.nan
    assert loaded.predict(new)[-2:].tolist() == [-1, -2]


def test_score_starts_each_run_afresh_and_weighs_rows(train_runs):
    two = train_runs.select([4, 0])  # a leak, and straight after it a normal run
    X, y, runs = two.values, two.labels, two.per_row(np.arange(2))
    classifier = FaultClassifier(window=20, steps=50).fit(X, y, runs)
    right = classifier.predict(X, runs) == y
    assert classifier.score(X, y, runs=runs) == right.mean() > classifier.score(X, y)
    assert classifier.score(X, y, sample_weight=right, runs=runs) == 1


def test_every_row_gets_a_state_although_some_are_lost_or_doubled(train_runs, monkeypatch):
    table = train_runs.select([0, 4]).to_frame().drop(index=[30, 31])
    table = table.iloc[[0, *range(len(table))]]
    X, y = table.drop(columns="label"), (table["label"] != "normal").astype(int)
    classifier = FaultClassifier(window=4, steps=1).fit(X, y)
    diagnose = type(classifier.model_).diagnose_runs

    def in_turn(model, runs):
        return replace(diagnose(model, runs), state=np.arange(len(runs.values)) % 6)

    monkeypatch.setattr(type(classifier.model_), "diagnose_runs", in_turn)
    states = classifier.predict(X)
    assert len(states) == len(X)
    assert states[:7].tolist() == [0, 0, 1, -1, -2, -3, -4]
