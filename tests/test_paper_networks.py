import numpy as np
import pytest

from tefd_tf.backend import keras, on_tensorflow, ops
from tefd_tf.errors import InputError
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.networks.lg_cnn import MODELS, build_lg_cnn
from tefd_tf.training.attn_cnn_cpu import BatchLastAttnCnn
from tefd_tf.training.lg_cnn_cpu import FoldedLgCnn

needs_tensorflow = pytest.mark.skipif(not on_tensorflow(), reason="uses tf.GradientTape")


@pytest.mark.parametrize(
    ("model", "global_branch", "count"),
    [(1, True, 321_668), (2, False, 716_528), (2, True, 719_952), (3, False, 1_500_656)],
)
def test_lg_cnn_has_the_published_parameter_counts(model, global_branch, count):
    network = build_lg_cnn(20, 50, 20, MODELS[model], global_branch)
    assert sum(np.prod(weight.shape) for weight in network.trainable_weights) == count


@pytest.mark.parametrize("widths", [(3,), (4, 2, 5), (4, 3, 2, 5)])
@pytest.mark.parametrize("shape", [(1, 1), (7, 3)])
def test_lg_cnn_takes_any_window_and_sensor_count(widths, shape):
    logits = build_lg_cnn(*shape, 3, widths)({"scaled": np.ones((2, *shape), np.float32)})
    assert logits.shape == (2, 3)


def test_wrong_widths_are_refused():
    with pytest.raises(InputError, match="three positive widths"):
        build_attn_cnn(12, 52, 22, (3, 5))
    with pytest.raises(InputError, match="one, three or four"):
        build_lg_cnn(20, 50, 20, (8, 8))


def test_an_image_too_large_to_train_is_refused_before_its_weights_are_made():
    with pytest.raises(InputError, match="window times sensors"):
        build_lg_cnn(2048, 1000, 20)


@pytest.fixture
def float64():
    """In float32 a near tie in a max-pool can fall either way, and the gradient follows it."""
    keras.config.set_floatx("float64")
    keras.config.set_dtype_policy("float64")
    yield
    keras.config.set_floatx("float32")
    keras.config.set_dtype_policy("float32")


def as_built(network):
    return network


def assert_matches_twin(network, form, twin, inputs, layer_names):
    """Outputs and gradients in training, then outputs in inference, to 1e-4."""
    import tensorflow as tf
    import torch

    from benchmarks.torch_networks import in_torch_layout

    rng, twin = np.random.default_rng(1), twin.double()
    weights = [w for name in layer_names for w in network.get_layer(name).trainable_weights]
    for weight, parameter in zip(weights, twin.parameters(), strict=True):
        if weight.ndim == 1:
            weight.assign_add(rng.normal(0, 0.2, weight.shape))
        parameter.data = in_torch_layout(weight.numpy()).contiguous()
    labels = np.arange(len(inputs["scaled"])) % 3
    tensors = [torch.tensor(value) for value in inputs.values()]

    expected = twin(*tensors)
    torch.nn.functional.cross_entropy(expected, torch.tensor(labels)).backward()
    with tf.GradientTape() as tape:
        logits = form(network)(inputs, training=True)
        loss = ops.mean(ops.sparse_categorical_crossentropy(labels, logits, from_logits=True))
    np.testing.assert_allclose(logits, expected.detach(), atol=1e-4)
    for gradient, parameter in zip(tape.gradient(loss, weights), twin.parameters(), strict=True):
        np.testing.assert_allclose(in_torch_layout(gradient.numpy()), parameter.grad, atol=1e-4)
    np.testing.assert_allclose(network(inputs), twin.eval()(*tensors).detach(), atol=1e-4)


@needs_tensorflow
@pytest.mark.parametrize("form", [as_built, BatchLastAttnCnn])
def test_attn_cnn_matches_pytorch(form, float64):
    peers = pytest.importorskip("benchmarks.torch_networks")
    rng = np.random.default_rng(0)
    inputs = {
        "scaled": rng.normal(size=(8, 12, 52)),
        "prior": rng.integers(2, size=(8, 1, 52)).astype(float),
    }
    network = build_attn_cnn(12, 52, 22, prior="label", dropout=0)
    names = [f"{kind}_{block}" for block in "1234" for kind in ("conv", "norm")] + ["logits"]
    assert_matches_twin(network, form, peers.AttnCnn(12, 52, 22, dropout=0), inputs, names)


@needs_tensorflow
@pytest.mark.parametrize("form", [as_built, FoldedLgCnn])
def test_lg_cnn_matches_pytorch(form, float64):
    peers = pytest.importorskip("benchmarks.torch_networks")
    inputs = {"scaled": np.random.default_rng(0).normal(0.5, 1, (32, 20, 49))}
    names = "local local_norm local_squeeze global global_norm global_squeeze"
    names += " strided strided_norm hidden logits"
    widths = (4, 6, 10)
    network, twin = build_lg_cnn(20, 49, 3, widths), peers.LgCnn(20, 49, 3, widths)
    assert_matches_twin(network, form, twin, inputs, names.split())
