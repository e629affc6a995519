import numpy as np
import pytest

from tefd_tf.backend import on_tensorflow
from tefd_tf.data.runs import UNLABELLED
from tefd_tf.data.windows import window_ends, window_spans
from tefd_tf.errors import InputError
from tefd_tf.statistics import prior
from tefd_tf.training.pipeline import balanced_draws, shuffled_epochs, window_batches


def first_batch(batches):
    if on_tensorflow():
        return next(batches.to_dataset().as_numpy_iterator())
    return batches.assemble(batches.tables, batches.order[0])


def test_the_papers_worked_example():
    rows = np.float32(
        [
            [0.50, 0.10, 0.91, 0.40],
            [0.49, 0.11, 0.90, 0.40],
            [0.48, 0.09, 0.91, 0.41],
            [0.51, 0.11, 0.92, 0.39],
            [0.60, 0.01, 0.10, 0.38],
        ]
    )
    bounds, masks = np.array([0, 5]), np.float32([[0, 0, 0, 0], [1, 1, 1, 0], [0, 1, 0, 1]])
    spans = window_spans(bounds, window_ends(bounds, 3)[None])
    batches = window_batches({"scaled": rows}, np.array([0, 0, 0, 0, 1]), spans, 3, masks)
    inputs, labels = first_batch(batches)
    np.testing.assert_array_equal(inputs["scaled"], [rows[0:3], rows[1:4], rows[2:5]])
    np.testing.assert_array_equal(labels, [0, 0, 1])
    np.testing.assert_array_equal(inputs["prior"][:, 0], masks[[0, 0, 1]])


@pytest.mark.parametrize("seed", range(20))
def test_window_ends_match_a_loop_over_runs(seed):
    rng = np.random.default_rng(seed)
    bounds = np.r_[0, np.cumsum([*rng.integers(1, 15, 6), 10])]
    width, step = rng.integers(1, 10, 2)
    expected = [
        end for run in range(7) for end in range(bounds[run] + width - 1, bounds[run + 1], step)
    ]
    assert window_ends(bounds, width, step).tolist() == expected


def test_an_early_window_repeats_its_own_runs_first_row():
    rows, bounds = np.arange(8, dtype=np.float32)[:, None], np.array([0, 4, 8])
    spans = window_spans(bounds, np.array([[0, 3, 4, 5]]))
    inputs, _ = first_batch(window_batches({"scaled": rows}, np.zeros(8), spans, 3))
    assert inputs["scaled"][..., 0].tolist() == [[0, 0, 0], [1, 2, 3], [4, 4, 4], [4, 4, 5]]


def test_a_window_longer_than_every_run_is_refused():
    with pytest.raises(InputError, match="window of 6 rows is longer than every run"):
        window_ends(np.array([0, 5, 8]), 6)


def test_an_epoch_has_each_row_once():
    order = shuffled_epochs(np.arange(10, 17), 2, 4, np.random.default_rng(0))
    assert order.shape == (4, 4)
    assert sorted(order.ravel()[:7]) == sorted(order.ravel()[7:14]) == list(range(10, 17))


def test_draws_are_balanced_and_skip_unlabelled_rows_and_absent_classes():
    labels = np.repeat([0, UNLABELLED, 3, 1], [1000, 500, 3, 100])
    drawn = labels[balanced_draws(labels, 200, 100, np.random.default_rng(0), normal_weight=2)]
    np.testing.assert_allclose(np.bincount(drawn.ravel()) / 20_000, [0.5, 0.25, 0, 0.25], atol=0.02)


@pytest.mark.parametrize("balanced", [False, True])
def test_correlation_matches_numpy_in_any_chunks(balanced, monkeypatch):
    monkeypatch.setattr(prior, "_CHUNK_CELLS", 100)
    rng = np.random.default_rng(0)
    labels = rng.choice([UNLABELLED, 0, 1, 2], 400, p=[0.1, 0.6, 0.1, 0.2])
    values = (rng.normal(size=(400, 3)) + labels[:, None] * [1, -0.3, 0] + 1e6).astype(np.float32)
    correlation = prior.class_sensor_correlation(values, labels, 3, balanced)
    for fault in (1, 2):
        rows = np.isin(labels, [0, fault])
        weights = 1 / np.bincount(labels[rows])[labels[rows]] if balanced else None
        covariance = np.cov(labels[rows], values[rows].T, aweights=weights)
        expected = covariance[0, 1:] / np.sqrt(covariance[0, 0] * np.diag(covariance)[1:])
        np.testing.assert_allclose(correlation[fault], expected, atol=1e-9)


def test_correlation_is_zero_where_undefined():
    values = np.float32([[0.1, 1], [0.1, 2], [0.1, 5], [0.1, 7], [0.1, 6]])
    correlation = prior.class_sensor_correlation(values, np.array([0, 0, 1, 1, 1]), 3)
    assert prior.attention_matrix(correlation, 1e-12).tolist() == [[0, 0], [0, 1], [0, 0]]


def test_attention_matrix_keeps_either_sign_from_the_threshold_up():
    assert prior.attention_matrix(np.array([[0.07, -0.5, 0.069]]), 0.07).tolist() == [[1, 1, 0]]
