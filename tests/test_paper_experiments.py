import json

import numpy as np
import pytest
from sklearn.metrics import confusion_matrix, recall_score

from experiments import attn_cnn, lg_cnn
from tefd_tf.data.windows import window_ends
from tefd_tf.datasets import load_braatz
from tefd_tf.errors import InputError
from tefd_tf.networks.lg_cnn import build_lg_cnn


@pytest.fixture(scope="module")
def braatz():
    try:
        return load_braatz()
    except InputError:
        pytest.skip("needs the tep extra")


def test_the_attention_protocol_has_the_papers_windows_and_prior(braatz):
    train = attn_cnn.with_lead_in(braatz[0])
    fault_4 = train.select([4])
    assert np.bincount(fault_4.labels[window_ends(fault_4.bounds, 12)])[[0, 4]].tolist() == [9, 480]
    np.testing.assert_array_equal(fault_4.values[:20], train.values[:20])
    correlation = attn_cnn.paper_correlation(train)
    np.testing.assert_allclose(correlation[4], np.corrcoef(fault_4.labels, fault_4.values.T)[0, 1:])
    assert not correlation[0].any()


def test_the_summary_uses_standard_recall_and_false_positive_rate():
    truth, named = np.random.default_rng(0).integers(3, size=(2, 200))
    summary = attn_cnn.summarise([confusion_matrix(truth, named)])
    np.testing.assert_allclose(summary["fdr"], 100 * recall_score(truth, named, average=None))
    assert summary["fpr"][1] == pytest.approx(100 * np.mean(named[truth != 1] == 1))
    assert summary["paper_average_fpr"] == pytest.approx(100 * np.mean(truth != named))


def test_the_attention_experiment_marks_the_leak_and_writes_its_files(tmp_path, capsys):
    rng = np.random.default_rng(0)
    for fault in range(22):
        np.savetxt(tmp_path / f"d{fault:02}.dat", rng.normal(fault, size=(20, 52)))
        np.savetxt(tmp_path / f"d{fault:02}_te.dat", rng.normal(fault, size=(163, 52)))
    attn_cnn.main([attn_cnn.Mask.label], epochs=1, data=tmp_path, out=tmp_path / "out")
    assert "LEAKS THE ANSWER" in capsys.readouterr().out
    results = json.loads((tmp_path / "out/results.json").read_text())
    assert results["label"]["leaks_the_answer"]
    assert np.sum(results["withheld"]["confusion"]) == 22 * (163 - 11)
    pictures = {path.stem for path in (tmp_path / "out").glob("*.png")}
    assert pictures >= {"attention_matrix", "confusion_label", "feature_maps_label"}


def test_the_lg_protocol_keeps_faulty_rows_of_twenty_faults_and_fifty_sensors(braatz):
    test = lg_cnn.faulty_rows(braatz[1], 7)
    assert test.values.shape == (20 * 800, 50)
    assert np.bincount(test.labels[lg_cnn.images(test)]).tolist() == [40] * 20
    np.testing.assert_array_equal(test.values[0, :5], braatz[1].values[960 + 160, :5])


def test_the_global_branch_widens_the_receptive_field_to_a_row_and_a_column():
    image = np.random.default_rng(0).normal(size=(9, 11)).astype(np.float32)
    plain, wide = (
        lg_cnn.receptive_field(build_lg_cnn(9, 11, 2, (16,), branch), image) > 1e-5
        for branch in (False, True)
    )
    expected = np.zeros((9, 11), bool)
    expected[3:6, 4:7] = True
    np.testing.assert_array_equal(plain, expected)
    expected[4] = expected[:, 5] = True
    np.testing.assert_array_equal(wide, expected)
