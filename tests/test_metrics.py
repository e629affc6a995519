import numpy as np
import pytest

from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.evaluation import metrics


def test_rates_worked_by_hand():
    # Normal scores are 0..99, so 98 and 99 pass at 2% and the threshold is 97.
    score = np.r_[np.arange(100.0), 97, 97.5, 200, 200, 200, 5]
    labels = np.r_[np.zeros(100, int), 1, 1, 1, 1, 3, 3]
    fault = np.r_[np.ones(100, int), 1, 1, 1, 3, 3, 3]
    rates = metrics.diagnosis_rates(score, fault, labels, np.ones(106, bool))
    assert rates == {1: 0.5, 3: 0.5}


def test_a_constant_score_detects_nothing():
    labels = np.r_[np.zeros(50, int), np.ones(50, int)]
    rates = metrics.diagnosis_rates(np.ones(100), np.ones(100, int), labels, np.ones(100, bool))
    assert rates == {1: 0.0}


@pytest.mark.parametrize("rate", [0.001, 0.02, 0.29, 0.5])
def test_the_threshold_passes_the_share_asked_for(rate):
    score = np.random.default_rng(0).normal(size=1000).astype(np.float32)
    assert (score > metrics.threshold_at(score, rate)).sum() == round(rate * 1000)


def test_scoring_starts_at_the_twelfth_row_and_skips_unlabelled_rows():
    labels = np.zeros(27, int)
    labels[12] = -1
    runs = Runs(np.zeros((27, 1)), ("a",), np.array([0, 14, 27]), labels)
    assert np.flatnonzero(metrics.scored_rows(runs)).tolist() == [11, 13, 25, 26]


def test_shipped_rates_come_from_the_state():
    labels, state = np.array([0, 0, 0, 0, 1, 1, 0]), np.array([0, 0, 0, 2, 1, 2, 1])
    scored = np.arange(7) < 6
    assert metrics.shipped_rates(state, labels, scored) == {1: 0.5}
    assert metrics.shipped_false_alarm_rate(state, labels, scored) == 0.25


def test_no_normal_rows_is_an_input_error():
    ones = np.ones(5, int)
    with pytest.raises(InputError, match="normal rows"):
        metrics.diagnosis_rates(ones, ones, ones, ones.astype(bool))
