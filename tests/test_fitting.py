import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from conftest import simulate

from tefd_tf import InputError, Runs, fit
from tefd_tf.backend import keras
from tefd_tf.evaluation import evaluate
from tefd_tf.settings import Settings
from tefd_tf.training import checkpoints

SETTINGS = Settings(window=36)


def test_an_interrupted_fit_resumes_to_the_same_model(model, train_runs, tmp_path, monkeypatch):
    save, saved = checkpoints.Checkpoint.save_if_due, []

    def save_then_stop(self, variables, steps):
        save(self, variables, steps)
        saved.append(steps)
        if saved == [50, 100]:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(checkpoints.Checkpoint, "save_if_due", save_then_stop)
    with pytest.raises(KeyboardInterrupt):
        fit(train_runs, SETTINGS, checkpoint=tmp_path / "progress")
    resumed = fit(train_runs, SETTINGS, checkpoint=tmp_path / "progress")
    assert saved[:3] == [50, 100, 150] and not list(tmp_path.iterdir())
    for found, expected in zip(
        resumed.network.get_weights(), model.network.get_weights(), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_a_truncated_checkpoint_starts_afresh(tmp_path, monkeypatch, kept):
    monkeypatch.setattr(checkpoints, "SECONDS_BETWEEN_SAVES", 0)
    checkpoint, weight = checkpoints.Checkpoint(tmp_path, "key"), keras.Variable(np.ones(500))
    checkpoint.save_if_due([weight], 50)
    assert checkpoint.restore([weight]) == 50
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[: int(kept * file.stat().st_size)])
    assert checkpoint.restore([weight]) == 0


@pytest.mark.parametrize("seed", range(2))
def test_units_column_order_and_run_order_do_not_change_the_fit(model, train_runs, test_runs, seed):
    rng = np.random.default_rng(seed)
    order, gain, offset = rng.permutation(6), 10 ** rng.uniform(-3, 3, 6), rng.uniform(-50, 50, 6)

    def changed(runs):
        values = ((runs.values + offset) * gain)[:, order]
        return replace(runs, values=values, sensors=tuple(np.array(runs.sensors)[order].tolist()))

    other = fit(changed(train_runs).select(rng.permutation(len(train_runs))), SETTINGS)
    found, expected = other.diagnose_runs(changed(test_runs)), model.diagnose_runs(test_runs)
    assert np.mean(found.state == expected.state) > 0.998
    np.testing.assert_allclose(found.probabilities, expected.probabilities, atol=0.02)


def test_normal_data_alone_gives_a_detector(train_runs, test_runs):
    detector = fit(replace(train_runs.select(range(4)), labels=None))
    diagnosis = detector.diagnose_runs(test_runs)
    flagged = diagnosis.state == diagnosis.unknown_code
    assert detector.classes == ("normal",)
    assert (
        flagged[test_runs.labels > 0].mean() > 0.93 and flagged[test_runs.labels == 0].mean() < 0.04
    )
    np.testing.assert_array_equal(flagged, diagnosis.probabilities[:, 0] < 0.5)


def test_one_run_per_fault_with_constant_binary_duplicated_and_empty_sensors():
    def widened(runs):
        rows = np.arange(len(runs.values))
        more = np.c_[np.full(len(rows), 7), rows // 37 % 2, runs.values[:, 0], rows * np.nan]
        names = ("setpoint", "pump_on", "flow_again", "spare")
        return replace(runs, values=np.c_[runs.values, more], sensors=runs.sensors + names)

    model, runs = fit(widened(simulate(runs_per_class=1))), widened(simulate(seed=3))
    result = evaluate(runs, model.diagnose_runs(runs))
    assert result.shipped_diagnosis_rate > 0.85 and result.shipped_false_alarm_rate < 0.05
    assert all(each.same_event for each in model.validation[1:])

    runs.values[50:, 6] = 7.5
    moved = model.diagnose_runs(runs.select([0]))
    assert (moved.state[55:] == moved.unknown_code).all()


@pytest.mark.parametrize(
    ("labels", "window", "cause"),
    [
        ([0] * 200, None, "one class only"),
        ([1] * 100 + [2] * 100, None, "No row has the normal class"),
        ([0] * 20 + [1] * 180, None, "at least 50 rows of normal"),
        ([0] * 100 + [1] * 100, 201, "longer than every run"),
    ],
)
def test_data_that_cannot_give_a_model_is_refused(labels, window, cause):
    runs = Runs(np.ones((200, 1)), ("a",), np.array([0, 200]), np.array(labels), ("ok", "x", "y"))
    with pytest.raises(InputError, match=cause):
        fit(runs, Settings(window=window))


def test_a_fit_on_jax_without_tensorflow(tmp_path):
    pytest.importorskip("jax")
    script = """
import sys
sys.modules["tensorflow"] = None
import numpy as np, tefd_tf
from conftest import simulate
from tefd_tf.settings import Settings
tefd_tf.fit(simulate(), Settings(window=20, steps=150)).save(sys.argv[1])
runs = simulate(1, seed=1)
runs.values[::9, 0] = np.nan
print(np.mean(tefd_tf.load(sys.argv[1]).diagnose_runs(runs).state == runs.labels))
"""
    tests = Path(__file__).parent
    paths = os.pathsep.join([str(tests), str(tests.parent)])
    environment = {**os.environ, "KERAS_BACKEND": "jax", "PYTHONPATH": paths}
    command = [sys.executable, "-c", script, tmp_path / "model"]
    assert float(subprocess.check_output(command, env=environment)) > 0.9
