from dataclasses import replace

import numpy as np
import pytest

from tefd_tf.backend import keras
from tefd_tf.data.runs import UNLABELLED
from tefd_tf.errors import InputError
from tefd_tf.settings import Settings
from tefd_tf.training.attn_cnn import train_attn_cnn
from tefd_tf.training.lg_cnn import train_lg_cnn
from tefd_tf.training.rows import TrainingRows

CASES = {
    "attn_cnn": (train_attn_cnn, Settings("attn_cnn", window=4, steps=100)),
    "lg_cnn": (train_lg_cnn, Settings("lg_cnn", window=4, steps=150, widths=(8, 8, 32))),
}


def rows_of(lengths, seed):
    """A run per class; class c raises sensor c. The last run is like class 2, but unlabelled."""
    rng, classes = np.random.default_rng(seed), np.repeat([0, 1, 2, 2], lengths)
    inputs = {
        "scaled": rng.normal(size=(len(classes), 5)) + 8 * np.eye(5)[classes] * classes[:, None],
        "evidence": rng.normal(size=(len(classes), 3)) + 2 * np.eye(3)[classes],
    }
    inputs = {name: array.astype(np.float32) for name, array in inputs.items()}
    labels = np.repeat([0, 1, 2, UNLABELLED], lengths)
    return TrainingRows(inputs, np.r_[0, np.cumsum(lengths)], labels, 3)


TRAINING, TEST = rows_of([2000, 200, 30, 500], 0), rows_of([50] * 4, 1)


def logits_of(model, rows=TEST):
    inputs = {name: rows.inputs[name].reshape(4, 50, -1) for name in model.input}
    return np.asarray(model(inputs)["logits"])


@pytest.fixture(scope="module", params=CASES)
def trained(request):
    train, settings = CASES[request.param]
    return train(TRAINING, settings), train, settings


def test_it_learns_every_class_however_rare(trained):
    right = logits_of(trained[0]).argmax(axis=-1) == np.array([[0], [1], [2], [2]])
    assert right.mean(axis=1).min() > 0.9


def test_a_row_depends_on_its_window_alone(trained):
    changed = {name: array.copy() for name, array in TEST.inputs.items()}
    for array in changed.values():
        array[20] += np.arange(array.shape[1]) + 5
    change = logits_of(trained[0], replace(TEST, inputs=changed)) - logits_of(trained[0])
    assert np.flatnonzero(np.abs(change).max(axis=-1) > 1e-4).tolist() == [20, 21, 22, 23]


def test_the_same_seed_gives_the_same_weights_but_for_rounding(trained):
    """TensorFlow starts a sum of gradients from whichever term another thread has let go of."""
    model, train, settings = trained
    first, again = (
        np.concatenate([weight.numpy().ravel() for weight in each.trainable_weights])
        for each in (model, train(TRAINING, settings))
    )
    assert np.abs(first - again).mean() < 0.05 * np.abs(first).mean()  # another seed: over 1


def test_it_saves_and_loads(trained, tmp_path):
    trained[0].save(tmp_path / "network.keras")
    loaded = keras.saving.load_model(tmp_path / "network.keras")
    np.testing.assert_allclose(logits_of(loaded), logits_of(trained[0]), atol=1e-4)


@pytest.mark.parametrize("prior", ["none", "outlier"])
def test_the_other_masks_need_the_readings_alone(prior):
    model = train_attn_cnn(TRAINING, replace(CASES["attn_cnn"][1], prior=prior))
    assert list(model.input) == ["scaled"]
    assert (logits_of(model)[1].argmax(axis=-1) == 1).mean() > 0.9


def test_the_label_mask_is_out_of_reach():
    with pytest.raises(InputError, match="none, outlier or predicted"):
        Settings("attn_cnn", prior="label")
