import numpy as np
import pytest
from scipy.special import expit, softmax

from layers import GlobalBranch, OutlierMask, PredictedMask, PriorAttention
from tefd_tf.backend import keras
from tefd_tf.layers import each_window
from tefd_tf.networks.windowed import over_runs


def normal(*shape):
    return np.random.default_rng(sum(shape)).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("prior_shape", [(2, 4, 5), (2, 1, 5), (2, 5), None])
def test_prior_attention_matches_equations_6_to_10(prior_shape):
    maps = normal(2, 4, 5, 3)
    prior = None if prior_shape is None else (normal(*prior_shape) > 0).astype(np.float32)
    fused = expit(maps.mean(-1)) + expit(maps.max(-1))
    fused += 0 if prior is None else prior.reshape(2, -1, 5)
    layer = PriorAttention()
    expected = maps * softmax(fused, axis=(1, 2))[..., None]
    np.testing.assert_allclose(layer(maps, prior), expected, atol=1e-6)
    assert layer.weights == []


def test_prior_attention_names_a_prior_of_the_wrong_shape():
    with pytest.raises(ValueError, match=r"Expected a prior \[batch, 4, 5\]"):
        PriorAttention()(normal(2, 4, 5, 3), normal(2, 5, 4))


def test_global_branch_is_an_outer_product_per_channel():
    image, layer = normal(2, 4, 5, 2), GlobalBranch(3)
    layer.build(image.shape)
    tall, tall_bias, fat, fat_bias = normal(4, 1, 2, 3), normal(3), normal(1, 5, 2, 3), -normal(3)
    layer.set_weights([tall, tall_bias, fat, fat_bias])
    products = np.asarray(layer(image))
    for sample, channel in np.ndindex(2, 3):
        per_row = (image[sample] * fat[..., channel]).sum(axis=(1, 2)) + fat_bias[channel]
        per_sensor = (image[sample] * tall[..., channel]).sum(axis=(0, 2)) + tall_bias[channel]
        expected = np.outer(per_row, per_sensor)
        np.testing.assert_allclose(products[sample, ..., channel], expected, atol=1e-4)


def test_outlier_mask_marks_readings_beyond_three_sigma():
    np.testing.assert_array_equal(OutlierMask()(np.float32([[[3, -3.1, 0, 9]]])), [[[0, 1, 0, 1]]])


def test_predicted_mask_weights_the_attention_matrix_by_the_posterior():
    evidence, matrix = normal(1, 3, 2), np.float32([[0, 0, 0, 1], [1, 0, 1, 1]])
    layer = PredictedMask(4, sharpness=2)
    layer.build(evidence.shape)
    layer.set_weights([matrix])
    expected = [softmax(2 * evidence[0, row:].sum(axis=0)) @ matrix for row in range(3)]
    np.testing.assert_allclose(layer(evidence)[0], expected, atol=1e-6)


@pytest.mark.parametrize("block_cells", [1, 24, 10_000])
def test_each_window_sees_its_own_runs_last_rows_in_blocks_of_any_size(block_cells, monkeypatch):
    monkeypatch.setattr(each_window, "_BLOCK_CELLS", block_cells)
    window = keras.Input((3, 2), name="scaled")
    image = keras.layers.Identity(name="image")(window)
    model = over_runs(keras.Model({"scaled": window}, keras.layers.Flatten()(image)))
    rows = normal(2, 5, 2)
    padded = np.pad(rows, [(0, 0), (2, 0), (0, 0)], "edge")
    expected = np.stack([padded[:, time : time + 3].reshape(2, 6) for time in range(5)], axis=1)
    np.testing.assert_allclose(model({"scaled": rows})["logits"], expected, atol=1e-6)
