import numpy as np
import pytest
from conftest import simulate
from scipy.signal import lfilter
from sklearn.decomposition import PCA
from sklearn.linear_model import Ridge

from tefd_tf.data.folds import FOLDS, assign_folds
from tefd_tf.data.runs import UNLABELLED, Runs
from tefd_tf.data.thinning import excerpt, thinned_rows
from tefd_tf.statistics.faults import fit_departure, weights_in_normal
from tefd_tf.statistics.moments import gram, stacks
from tefd_tf.statistics.normal import fit_normal
from tefd_tf.statistics.profiles import PROFILE_RANK, fit_profile
from tefd_tf.statistics.relations import fit_relations
from tefd_tf.statistics.scaling import fit_scaling
from tefd_tf.statistics.thresholds import effective_size, threshold_for


def autoregression(rows, sensors, seed, pole=0.8):
    return lfilter(
        [1], [1, -pole], np.random.default_rng(seed).normal(size=(rows, sensors)), axis=0
    )


def moments(values, lags=2):
    return gram(values, np.arange(lags, len(values)), lags, np.full(values.shape[1], 1e-10))


def errors(values, whiten, lags=2):
    return np.vstack(list(stacks(values, np.arange(lags, len(values)), lags))) @ whiten


def test_gram_in_chunks_is_the_plain_product():
    values = np.random.default_rng(0).normal(size=(90_000, 3)).astype(np.float32)
    stack = np.c_[values[2:], values[1:-1], values[:-2], np.ones(len(values) - 2)]
    np.testing.assert_allclose(moments(values), stack.T @ stack, rtol=1e-8)


def test_normal_model_whitens_rows_that_it_never_saw():
    mixing = np.eye(8) + np.eye(8, k=1)
    whiten = fit_normal(moments(autoregression(2000, 8, 0) @ mixing), 8).whiten
    white = errors(autoregression(20_000, 8, 1) @ mixing, whiten)
    np.testing.assert_allclose(np.cov(white.T), np.eye(8), atol=0.15)


def test_normal_model_finds_a_controller_among_many_sensors_in_few_rows():
    def plant(seed, slack):
        values = autoregression(400, 30, seed)
        values[:, 1] = values[:, 0] + slack * autoregression(400, 1, seed + 9, pole=0.99)[:, 0]
        return values

    model = fit_normal(moments(plant(0, 1e-3)), 30)
    healthy, sticky = (
        errors(plant(1, slack), model.whiten) @ model.to_own() for slack in (1e-3, 4e-3)
    )
    assert healthy[:, 1].std() == pytest.approx(1, abs=0.2)
    assert sticky[:, 1].std() == pytest.approx(4, abs=0.8)


def test_a_departure_is_found_where_there_is_one_and_only_there():
    shaken = autoregression(2000, 6, 2) * [1, 1, 3, 1, 1, 1]
    grams = np.array(
        [moments(autoregression(2000, 6, 0)), moments(autoregression(2000, 6, 1)), moments(shaken)]
    )
    normal = fit_normal(grams[0], 6)
    assert fit_departure(grams[1], normal).strength < 0.05
    departure = fit_departure(grams[2], normal)
    assert departure.log_volume == pytest.approx(-np.log(3), abs=0.1)
    assert np.abs(departure.directions[:, 0] @ normal.to_own()).argmax() == 2
    np.testing.assert_allclose(weights_in_normal(grams, 6), [1, 1, 0], atol=0.05)


def test_scaling_survives_a_sentinel_a_constant_and_an_empty_tag():
    values = np.c_[
        np.random.default_rng(0).normal(5, 2, 4000), np.full(4000, 7), np.full(4000, np.nan)
    ]
    values[9, 0] = -1e9
    scaling = fit_scaling(values, np.ones(4000, bool))
    np.testing.assert_allclose([scaling.center[0], scaling.spread[0]], [5, 2], atol=0.1)
    assert scaling.center[1] == 7 and 0 < scaling.spread[1] < 1e-3
    assert np.isinf(scaling.spread[2])


def test_effective_size_of_an_autoregression():
    assert effective_size(autoregression(50_000, 1, 0)[:, 0]) == pytest.approx(50_000 / 9, rel=0.2)


@pytest.mark.parametrize(("rows", "rate"), [(500, 0.02), (20_000, 0.02), (2000, 0.001)])
def test_threshold_holds_on_average_without_being_far_too_high(rows, rate):
    fresh = autoregression(200_000, 1, 99)
    passed = [np.mean(fresh > threshold_for(each, rate)) for each in autoregression(rows, 40, 0).T]
    assert rate / 20 < np.mean(passed) <= rate


def test_folds_keep_runs_whole_and_share_out_each_class():
    runs = simulate(runs_per_class=8)
    by_run = assign_folds(runs).of_row.reshape(len(runs), -1)
    assert (by_run == by_run[:, :1]).all()
    assert all(np.bincount(folds).tolist() == [2] * FOLDS for folds in by_run[8:, 0].reshape(3, 8))


def test_folds_keep_groups_whole():
    runs = simulate(runs_per_class=6)
    groups = np.arange(len(runs)) % 6
    grouped = Runs(runs.values, runs.sensors, runs.bounds, runs.labels, runs.classes, groups=groups)
    folds = assign_folds(grouped).of_row
    assert all(len(set(folds[runs.per_row(groups) == group])) == 1 for group in range(6))


def test_a_single_event_is_cut_into_blocks_with_a_gap():
    labels = np.repeat([0, 1], 400)
    runs = Runs(np.zeros((800, 1)), ("a",), np.array([0, 800]), labels, ("normal", "leak"))
    folds = assign_folds(runs)
    assert folds.in_blocks.all()
    assert folds.of_row.tolist() == np.tile(np.repeat(range(4), 100), 2).tolist()
    assert np.flatnonzero(~folds.may_learn(runs, window=10)[:400, 1]).tolist() == list(
        range(100, 210)
    )


def test_thinning_keeps_a_rare_fault_whole_and_spreads_the_rest():
    labels = np.zeros(200_000, np.int32)
    labels[150_000:150_700], labels[:5000] = 1, UNLABELLED
    values = np.arange(200_000.0)[:, None]
    runs = Runs(values, ("row",), np.array([0, 200_000]), labels, ("normal", "rare"))
    sample = excerpt(runs, thinned_rows(runs, 20_000))
    rows = sample.values[:, 0].astype(int)
    assert len(rows) <= 21_000 and np.count_nonzero(sample.labels == 1) == 700
    assert (sample.labels == labels[rows]).all() and rows.min() < 6000 and rows.max() > 195_000
    assert (np.diff(rows)[sample.ages()[1:] > 0] == 1).all()


def test_a_profile_lies_along_the_principal_components_in_any_column_order():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(500, 3)) @ rng.normal(size=(3, 60)) + rng.normal(size=(500, 60))
    standard = (features - features.mean(axis=0)) / features.std(axis=0)
    along = PCA(3).fit_transform(standard)
    errors = fit_profile(features).errors(features)
    assert np.linalg.norm(errors.T @ along) < 0.5 * np.linalg.norm(standard.T @ along)
    order = rng.permutation(60)
    shuffled = fit_profile(features[:, order]).errors(features[:, order])
    np.testing.assert_allclose(shuffled, errors[:, order], atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 20), (3, 20), (40, 2)])
def test_a_profile_of_few_rows_or_features_has_the_full_rank(shape):
    features = np.random.default_rng(0).normal(size=shape)
    profile = fit_profile(features)
    assert profile.onto.shape == profile.back.T.shape == (shape[1], PROFILE_RANK)
    assert np.isfinite(profile.errors(features)).all()


def test_a_tight_relation_is_the_regression_and_a_lone_tag_gets_none():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(2000, 4))
    rows[:, 0] = rows[:, 1] - 2 * rows[:, 2] + 0.05 * rows[:, 0] + 3
    stack = np.c_[rows, np.roll(rows, 1, axis=0)]

    def by_fold(columns):
        parts = np.split(np.c_[columns, np.ones(len(columns))], FOLDS)
        return np.array([part.T @ part for part in parts])

    weights = fit_relations(by_fold(rows), by_fold(stack))[-1].relation
    weights = weights / np.diagonal(weights)
    reference = Ridge(alpha=1e-6).fit(rows[:, 1:], rows[:, 0])
    np.testing.assert_allclose(-weights[1:, 0], [*reference.coef_, reference.intercept_], atol=0.02)
    assert np.abs(weights[:3, 3]).max() < 0.005
