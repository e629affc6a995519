import numpy as np
import pytest

from tefd_tf.backend import keras, on_tensorflow, ops
from tefd_tf.errors import InputError
from tefd_tf.layers import PriorAttention
from tefd_tf.networks.attn_cnn import build_attn_cnn
from tefd_tf.networks.lg_cnn import MODELS, build_lg_cnn
from tefd_tf.training.cpu_form import CpuForm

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


def training_step(model, inputs):
    """The logits, the gradients and the state that is left, from a state that is then put back."""
    import tensorflow as tf

    before = [variable.numpy() for variable in model.variables]
    with tf.GradientTape() as tape:
        logits = model(inputs, training=True)
        loss = ops.sum(ops.sin(logits))
    found = [logits, *tape.gradient(loss, model.trainable_variables), *model.get_weights()]
    for variable, value in zip(model.variables, before, strict=True):
        variable.assign(value)
    return found


def assert_trains_as_built(network, shortcuts):
    rng, fast = np.random.default_rng(0), CpuForm(network)
    for weight in network.trainable_weights:
        weight.assign_add(rng.normal(0, 0.2, weight.shape))
    inputs = {name: rng.normal(0.5, 2, (6, *x.shape[1:])) for name, x in network.input.items()}
    assert sum(any(fast.matches(layer)) for layer in network.layers) == shortcuts
    steps = training_step(fast, inputs), training_step(network, inputs)
    for found, expected in zip(*steps, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-4)


@needs_tensorflow
@pytest.mark.parametrize("prior", ["none", "outlier", "predicted", "label", "given"])
def test_the_cpu_form_of_attn_cnn_is_the_plain_layers_for_every_mask(prior, float64):
    extra = {"channels": 2} if prior == "given" else {"noise": 0.5}
    network = build_attn_cnn(4, 9, 3, (2, 2, 2), prior, np.eye(3, 9), dropout=0.3, **extra)
    assert_trains_as_built(network, shortcuts=4 + 4 + 2 + 1)


@needs_tensorflow
def test_the_cpu_form_pads_wide_maps_that_are_smaller_than_their_kernel(float64):
    network = build_attn_cnn(2, 9, 3, (16, 16, 16), "none", dropout=0.3, last_width=16)
    assert_trains_as_built(network, shortcuts=4)


@needs_tensorflow
@pytest.mark.parametrize(
    ("channels", "global_branch", "shortcuts"), [(None, True, 2), (3, True, 1), (None, False, 0)]
)
def test_the_cpu_form_of_lg_cnn_is_the_plain_layers(channels, global_branch, shortcuts, float64):
    network = build_lg_cnn(5, 7, 3, (16, 16, 8), global_branch, dropout=0.3, channels=channels)
    assert_trains_as_built(network, shortcuts)


@needs_tensorflow
def test_the_cpu_form_follows_a_network_that_no_builder_makes(float64):
    layers, image = keras.layers, keras.Input((4, 9, 2), name="scaled")
    maps = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(2, 3, strides=2)(image)))
    maps = layers.ReLU(1.0)(layers.BatchNormalization()(layers.Conv2D(2, 1, padding="same")(maps)))
    shared = layers.Conv2D(2, 3, padding="same")(maps)
    maps = layers.Add()([shared, layers.ReLU()(layers.BatchNormalization()(shared))])
    maps = PriorAttention()(layers.MaxPooling2D((1, 2))(maps))
    assert_trains_as_built(keras.Model({"scaled": image}, layers.Flatten()(maps)), shortcuts=3)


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
@pytest.mark.parametrize("form", [as_built, CpuForm])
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
@pytest.mark.parametrize("form", [as_built, CpuForm])
def test_lg_cnn_matches_pytorch(form, float64):
    peers = pytest.importorskip("benchmarks.torch_networks")
    inputs = {"scaled": np.random.default_rng(0).normal(0.5, 1, (32, 20, 49))}
    names = "local local_norm local_squeeze global global_norm global_squeeze"
    names += " strided strided_norm hidden logits"
    widths = (4, 6, 10)
    network, twin = build_lg_cnn(20, 49, 3, widths), peers.LgCnn(20, 49, 3, widths)
    assert_matches_twin(network, form, twin, inputs, names.split())
