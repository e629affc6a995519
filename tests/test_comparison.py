import numpy as np
import pandas as pd
import pytest

from experiments import peers
from tefd_tf.evaluation import evaluate


def test_rolling_statistics_and_smoothing_stay_within_a_run(test_runs):
    second = pd.DataFrame(test_runs.select([1]).values)
    rows = slice(*test_runs.bounds[1:3])
    expected = second.rolling(8, min_periods=1)
    found = peers.rolling_statistics(test_runs, spans=(8,))[rows]
    np.testing.assert_allclose(found, np.c_[second, expected.mean(), expected.std()], rtol=1e-4)
    smoothed = peers.trailing_mean(test_runs.values, test_runs, 8)[rows]
    np.testing.assert_allclose(smoothed, expected.mean(), rtol=1e-5)


def test_a_classical_peer_is_tuned_and_calibrated(train_runs, test_runs):
    result = evaluate(test_runs, peers.tuned(peers.CANDIDATES["QDA"], train_runs, 0)(test_runs))
    assert result.diagnosis_rate > 0.9 and result.shipped_false_alarm_rate < 0.1


@pytest.mark.parametrize("name", ["GRU", "FCN", "LightGBM"])
def test_the_other_peers_learn(name, train_runs, test_runs, monkeypatch):
    pytest.importorskip("torch")
    pytest.importorskip("lightgbm")
    from benchmarks import peers as others

    monkeypatch.setattr(others, "_STEPS", 60)
    monkeypatch.setattr(others, "_BATCH", 8)
    diagnose = peers.tuned(others.CANDIDATES[name][:1], train_runs, 0)
    assert evaluate(test_runs, diagnose(test_runs)).diagnosis_rate > 0.6


def test_the_benchmarks_twin_of_stream_cnn_gives_the_same_logits():
    torch = pytest.importorskip("torch")
    from benchmarks.torch_networks import StreamHeads
    from benchmarks.training import CASES

    case, rng = CASES["stream_cnn"], np.random.default_rng(0)
    network = case.build(case.window, case.sensors, case.classes)
    network.set_weights([rng.normal(0, 0.1, each.shape) for each in network.get_weights()])
    rows = rng.normal(size=(5, 1, case.sensors)).astype(np.float32)
    twin = StreamHeads(network.get_weights(), 52)(torch.tensor(rows)).detach()
    np.testing.assert_allclose(network({"scaled": rows}), twin, atol=1e-4)
