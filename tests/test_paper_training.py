from dataclasses import replace

import numpy as np
import pytest
from conftest import CLASSES, ONSET, SENSORS

from tefd_tf.backend import keras, ops
from tefd_tf.data.runs import NORMAL
from tefd_tf.errors import InputError
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.imaging import POOLED, feature_places, plain_means
from tefd_tf.networks.stages import chain, history_of
from tefd_tf.settings import Settings
from tefd_tf.statistics.prior import relative_attention_matrix, tail_correlation
from tefd_tf.training import calibration, papers
from tefd_tf.training.episodes import Sampler
from tefd_tf.training.front import prepare
from tefd_tf.training.held_baseline import with_held_baselines
from tefd_tf.training.images import choose_images
from tefd_tf.training.network import Trained

ATTN_CNN = Settings("attn_cnn", window=32, steps=200)
LG_CNN = Settings("lg_cnn", window=32, steps=150)
MEMORY = 128


@pytest.fixture(scope="module")
def prepared(train_runs):
    return prepare(train_runs, ATTN_CNN)


@pytest.fixture(scope="module")
def pooling(prepared):
    return prepared.pooling(ATTN_CNN)


@pytest.fixture(scope="module")
def images(prepared, pooling):
    recorded = Sampler(prepared, pooling, (*POOLED, "trend")).recorded()
    return choose_images(prepared, pooling, recorded, ATTN_CNN)


@pytest.fixture(scope="module")
def train(prepared, pooling, images):
    sampler = Sampler(prepared, [*pooling, images.stage], list(images.stage.output))
    spliced = sampler.spliced(np.random.default_rng(0))
    return lambda settings: papers.train_on_images(prepared, images, spliced, settings)[0]


@pytest.fixture(scope="module", params=[ATTN_CNN, LG_CNN], ids=lambda each: each.network)
def trained(request, train):
    return train(request.param), request.param


def logits_of(classifier, images):
    features = images.recorded.features
    return np.asarray(
        classifier({name: features[name][None, ::20] for name in classifier.input})["logits"]
    )


def test_it_names_every_class_in_runs_that_it_never_saw(
    trained, prepared, pooling, images, test_runs
):
    stages = [*prepared.front, *pooling, images.stage, trained[0]]
    none = np.zeros((1, 1, 2, 3 * len(SENSORS)), np.float32)
    scorer = Scorer(chain(stages, ["logits"]), history_of(stages))
    found = scorer.over(
        lambda at: {"rows": test_runs.values[at], "baseline": none}, test_runs.bounds
    )
    right = (found["logits"].argmax(axis=1) == test_runs.labels).reshape(len(test_runs), -1)
    assert right[:, ONSET + 10 :].mean(axis=1).min() > 0.8


def test_the_same_seed_gives_the_same_weights_but_for_rounding(trained, train):
    """TensorFlow starts a sum of gradients from whichever term another thread has let go of."""
    first, again = (
        np.concatenate([weight.numpy().ravel() for weight in each.trainable_weights])
        for each in (trained[0], train(trained[1]))
    )
    assert np.abs(first - again).mean() < 0.2 * np.abs(first).mean()  # another seed: about 1


def test_it_saves_and_loads(trained, images, tmp_path):
    trained[0].save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    np.testing.assert_allclose(logits_of(loaded, images), logits_of(trained[0], images), atol=1e-3)


@pytest.mark.parametrize("prior", ["none", "outlier", "predicted"])
def test_training_sees_the_image_and_mask_that_the_saved_layers_give(prior, train, monkeypatch):
    schedules = []
    monkeypatch.setattr(papers.loop, "train", lambda _, batches, *a, **k: schedules.append(batches))
    for variation in ("_NOISE", "_DOUBT", "_DROPPED", "_RESIZED"):
        monkeypatch.setattr(papers, variation, 0.0)
    classifier = train(replace(ATTN_CNN, prior=prior)).layers[-1].classifier
    (batches,) = schedules
    tables = {name: ops.convert_to_tensor(table) for name, table in batches.tables.items()}
    batch, _ = batches.assemble(tables, batches.order[0])
    assert ("prior" in batch) == (prior != "none")
    rows = {name: batches.tables[name][batches.order[0, :, :1]] for name in classifier.input}
    for name, layer in {"scaled": "image", "prior": "mask"}.items():
        if name in batch:
            saved = keras.Model(classifier.input, classifier.get_layer(layer).output)(rows)
            np.testing.assert_allclose(batch[name], saved, atol=1e-5)
            assert np.ptp(np.asarray(saved)) > 0.5


def test_the_prior_finds_a_shift_and_a_swing_alike(images):
    matrix = relative_attention_matrix(images.correlation, Settings.prior_threshold)
    marked = {
        name: [SENSORS[i] for i in np.flatnonzero(row)]
        for name, row in zip(CLASSES, matrix, strict=True)
    }
    assert marked == {
        "normal": [],
        "leak": ["pressure"],
        "noisy": ["level"],
        "drift": ["temperature"],
    }


def test_a_faint_fault_still_has_a_sensor_in_its_mask():
    labels = np.repeat([0, 1], 20_000)
    tails = np.random.default_rng(0).normal(0, 0.4, (len(labels), 5))
    tails[labels == 1, 3] *= 1.1
    correlation = tail_correlation(tails, labels, 2)
    assert correlation.max() < 0.07
    assert relative_attention_matrix(correlation, 0.8).tolist() == [[0] * 5, [0, 0, 0, 1, 0]]


@pytest.mark.parametrize("window", [1, 12, 260])
def test_each_column_of_the_image_shows_one_sensor_whatever_the_window(prepared, window):
    pooling = prepared.pooling(replace(ATTN_CNN, window=window))
    places = feature_places(pooling, len(SENSORS))
    assert len(places) == len(pooling[0].get_layer("spans").spans)
    assert (places % len(SENSORS) == np.arange(len(SENSORS))[:, None]).all()


@pytest.fixture(scope="module")
def drifting(train_runs):
    """As `prepared`, `pooling` and `images`, with a baseline."""
    prepared = prepare(train_runs, replace(ATTN_CNN, memory=MEMORY))
    pooling = prepared.pooling(ATTN_CNN)
    recorded = Sampler(prepared, pooling, (*POOLED, "trend")).recorded()
    return prepared, pooling, choose_images(prepared, pooling, recorded, ATTN_CNN)


def test_with_a_baseline_the_image_holds_no_plain_mean(drifting, images):
    _, pooling, from_baseline = drifting
    layers = (each.stage.get_layer("tail_features") for each in (images, from_baseline))
    plain = [np.isin(layer.columns.numpy(), plain_means(pooling)).any() for layer in layers]
    assert plain == [True, False]


def test_a_held_baseline_moves_the_shifts_of_normal_rows_by_the_drift_since(drifting):
    prepared, _, images = drifting
    rows = np.arange(len(prepared.runs.values))
    estimates = np.ones((len(rows), *prepared.baselines.estimates.shape[1:]), np.float32)
    estimates[:, 0] = rows[:, None]  # so the drift of a residual is the number of rows held
    rising = replace(prepared, baselines=BaselineTrack(rows, estimates))
    samples, gains = images.recorded, images.stage.get_layer("tail_features").gains.numpy()
    held = with_held_baselines(rising, images, samples, np.random.default_rng(0))
    before, after = (
        tails / np.where(tails > 0, *gains)
        for tails in (samples.features["tails"], held.features["tails"])
    )
    moved = after - before
    rows_held = moved[:, images.from_baseline][:, 0].round()
    np.testing.assert_allclose(moved, np.outer(rows_held, images.from_baseline), atol=0.01)
    assert not rows_held[samples.labels != NORMAL].any()
    assert rows_held.min() == 0 < rows_held.max()
    assert (rows_held <= np.maximum(prepared.runs.ages()[samples.rows] - MEMORY, 0)).all()


def test_the_baseline_moves_just_the_features_that_are_marked_so(drifting):
    _, pooling, images = drifting
    stage = chain([pooling[-1], images.stage], ["tails"])
    ones = {name: np.ones((1, 1, *x.shape[2:]), np.float32) for name, x in stage.input.items()}
    first, second = (
        np.asarray(stage(ones | {"baseline": offset * ones["baseline"]})["tails"])[0, 0]
        for offset in (1, 2)
    )
    np.testing.assert_array_equal(first != second, images.from_baseline)


def test_without_a_baseline_no_sample_changes(prepared, images):
    rng = np.random.default_rng(0)
    assert with_held_baselines(prepared, images, images.recorded, rng) is images.recorded


def test_only_a_single_network_with_a_baseline_bars_a_hopeless_fault(prepared, images, drifting):
    single, members = (
        Trained([], images.recorded, held_out, np.empty(0))
        for held_out in (images.held_out, np.ones_like(images.held_out))
    )
    usual = calibration._hopeless_handicap(prepared, members)
    assert calibration._hopeless_handicap(prepared, single) == usual
    assert calibration._hopeless_handicap(drifting[0], members) == usual
    assert calibration._hopeless_handicap(drifting[0], single) > usual


def test_the_label_mask_is_out_of_reach():
    with pytest.raises(InputError, match="none, outlier or predicted"):
        Settings("attn_cnn", prior="label")
