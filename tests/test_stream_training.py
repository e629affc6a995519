from dataclasses import replace

import numpy as np
import pytest
from conftest import simulate

from tefd_tf import Runs
from tefd_tf.training.blending import blend_shares, share_between_groups
from tefd_tf.training.episodes import recorded_share


def in_units(runs, spread):
    """Each run as a unit of its own, whose levels are off by `spread` standard deviations."""
    deviation = runs.values[runs.labels == 0].std(axis=0)
    offsets = spread * deviation * np.random.default_rng(0).normal(size=(len(runs), 6))
    values = runs.values + np.repeat(offsets, runs.lengths, axis=0)
    return replace(runs, values=values, groups=np.arange(len(runs)))


def test_the_share_between_groups_is_that_of_an_analysis_of_variance():
    runs = in_units(simulate(classes=("normal",), runs_per_class=8), spread=1)
    values = runs.values.reshape(8, -1, 6).astype(float)
    expected = np.median(values.mean(axis=1).var(axis=0) / values.var(axis=(0, 1)))
    assert share_between_groups(runs) == pytest.approx(expected)
    assert share_between_groups(replace(runs, groups=None)) == 0


def test_the_step_head_counts_for_more_when_units_differ(train_runs):
    labels = train_runs.labels
    noise = np.random.default_rng(0).normal(size=(4, len(labels), 4))
    logits = np.eye(4)[labels] * np.array([2, 2, 1, 0])[:, None, None] + noise
    alike, unlike = (blend_shares(logits, labels, in_units(train_runs, each)) for each in (0, 5))
    assert unlike[2] / unlike.sum() > alike[2] / alike.sum() + 0.1


@pytest.mark.parametrize("bounds", [[0, 400], [0, 100, 200, 300, 400]])
@pytest.mark.parametrize(("onsets", "share"), [([20] * 4, 0), ([0, 20, 35, 60], 0.375)])
def test_faults_on_a_timetable_are_learned_from_splices_alone(onsets, share, bounds):
    labels = (np.arange(100) >= np.c_[onsets]).ravel().astype(np.int32)
    runs = Runs(np.ones((400, 1)), ("a",), np.array(bounds), labels, ("ok", "bad"))
    assert recorded_share(runs) == share
