"""What a fitted model does with new rows."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from conftest import CLASSES, simulate

from tefd_tf import InputError, Runs
from tefd_tf.evaluation import evaluate
from tefd_tf.inference import graph


def test_it_diagnoses_unseen_runs_at_the_chosen_rate(model):
    runs = simulate(runs_per_class=10, seed=5)
    result = evaluate(runs, model.diagnose_runs(runs))
    assert result.shipped_diagnosis_rate > 0.93
    assert 0.001 < result.shipped_false_alarm_rate <= 0.025


def test_a_new_fault_is_unknown_and_no_old_name_is_likely(model):
    runs = simulate(seed=6, classes=("normal", "overspeed"))
    diagnosis = model.diagnose_runs(runs)
    unknown = diagnosis.state == diagnosis.unknown_code
    assert unknown[runs.labels == 1].mean() > 0.9
    assert diagnosis.probabilities[unknown].max() < 0.5


def test_validation_counts_independent_events(model):
    assert [(each.name, each.events) for each in model.validation[1:]] == [
        (name, 4) for name in CLASSES[1:]
    ]
    assert all(each.rate > 0.9 and not each.confusable_with_normal for each in model.validation)


def test_overlap_with_the_training_data(model, train_runs, test_runs):
    assert model.overlap(train_runs.select([3, 9])) > 0.99
    assert model.overlap(test_runs) == 0


def test_a_row_depends_on_its_window_alone(model, test_runs):
    run = test_runs.select([3])
    values = run.values.copy()
    values[:100] += 50
    values[170:] = np.nan
    before, after = (model.diagnose_runs(each).score for each in (run, replace(run, values=values)))
    clear = slice(99 + model.history, 170)
    np.testing.assert_allclose(before[clear], after[clear], atol=1e-5)
    assert before[clear.start - 1] != after[clear.start - 1]


@pytest.mark.parametrize("seed", range(3))
def test_run_order_and_chunk_size_change_nothing(model, test_runs, seed, monkeypatch):
    rng = np.random.default_rng(seed)
    holes = np.where(rng.random(test_runs.values.shape) < 0.02, np.nan, test_runs.values)
    runs = replace(test_runs, values=holes)
    expected, order = model.diagnose_runs(runs), rng.permutation(len(runs))
    monkeypatch.setattr(graph, "_BATCH_ROWS", int(rng.integers(40, 200)))
    found = model.diagnose_runs(runs.select(order))
    rows = np.arange(len(holes)).reshape(len(runs), -1)[order].ravel()
    np.testing.assert_allclose(found.probabilities, expected.probabilities[rows], atol=1e-5)
    np.testing.assert_array_equal(found.state, expected.state[rows])


@pytest.mark.parametrize("seed", range(5))
def test_no_nan_reaches_an_output(model, test_runs, seed):
    rng = np.random.default_rng(seed)
    odd = rng.choice([np.nan, np.inf, -np.inf, 3e38, -3e38, 0, 1e-40], test_runs.values.shape)
    values = np.where(rng.random(odd.shape) < rng.random(), odd, test_runs.values)
    diagnosis = model.diagnose_runs(replace(test_runs, values=values))
    assert np.isfinite(diagnosis.score).all()
    np.testing.assert_allclose(diagnosis.probabilities.sum(axis=1), 1, atol=1e-5)


def test_a_few_missing_tags_are_borne_and_too_many_are_no_data(model, test_runs):
    values = test_runs.values.copy()
    values[:, 4] = np.nan
    values[50:60, :3] = np.nan
    diagnosis = model.diagnose_runs(replace(test_runs, values=values))
    assert np.flatnonzero(diagnosis.state == diagnosis.no_data_code).tolist() == list(range(50, 60))
    assert np.mean(diagnosis.state == test_runs.labels) > 0.93


def test_a_table_comes_back_in_its_own_order_whatever_its_columns(model, test_runs):
    table = test_runs.to_frame()
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    expected = model.diagnose(table).loc[shuffled.index].reset_index(drop=True)
    pd.testing.assert_frame_equal(model.diagnose(shuffled), expected, atol=1e-5)


def test_runs_of_other_sensors_or_another_period_are_refused(model, test_runs):
    with pytest.raises(InputError, match="Expected the sensors"):
        model.diagnose_runs(Runs(np.zeros((3, 1)), ("other",), np.array([0, 3])))
    with pytest.raises(InputError, match="a row every 60"):
        model.diagnose_runs(replace(test_runs, period=1.0))
