from dataclasses import replace

import numpy as np
import pytest
from conftest import CLASSES, ONSET, SENSORS

from tefd_tf.backend import keras, ops
from tefd_tf.errors import InputError
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.imaging import POOLED, feature_places, plain_means
from tefd_tf.networks.stages import chain, history_of
from tefd_tf.settings import Settings
from tefd_tf.statistics.prior import relative_attention_matrix, tail_correlation
from tefd_tf.training import papers
from tefd_tf.training.episodes import Sampler
from tefd_tf.training.front import prepare
from tefd_tf.training.images import choose_images

ATTN_CNN = Settings("attn_cnn", window=32, steps=200)
LG_CNN = Settings("lg_cnn", window=32, steps=150)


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


def test_with_a_baseline_the_image_holds_no_plain_mean(train_runs, images):
    prepared = prepare(train_runs, replace(ATTN_CNN, memory=128))
    pooling = prepared.pooling(ATTN_CNN)
    recorded = Sampler(prepared, pooling, (*POOLED, "trend")).recorded()
    drifting = choose_images(prepared, pooling, recorded, ATTN_CNN)
    shown = (each.stage.get_layer("tail_features").columns.numpy() for each in (images, drifting))
    assert [np.isin(columns, plain_means(pooling)).any() for columns in shown] == [True, False]


def test_the_label_mask_is_out_of_reach():
    with pytest.raises(InputError, match="none, outlier or predicted"):
        Settings("attn_cnn", prior="label")
