"""SavedModel and ONNX files that run without this package."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tefd_tf.backend import on_tensorflow, ops
from tefd_tf.data.outputs import PUBLIC_OUTPUTS
from tefd_tf.data.states import state_names
from tefd_tf.errors import InputError
from tefd_tf.inference.compiled import open_session
from tefd_tf.inference.scoring import Scorer
from tefd_tf.storage.files import staged
from tefd_tf.storage.onnx_form import Tensors, to_onnx
from tefd_tf.storage.trials import DisagreementError, require_agreement, trial_inputs

if TYPE_CHECKING:
    from tefd_tf.inference.predictor import Predictor

Runner = Callable[..., dict[str, np.ndarray]]  # takes `rows`, and perhaps `baseline`

_KIND = "tefd-tf export"
_DESCRIPTION = Path("assets.extra", "tefd.json")


def export(model: Predictor, path: Path, format: str) -> None:
    """Writes `path` only if the file, loaded again, gives the model's outputs."""
    writers = {"savedmodel": _write_savedmodel, "onnx": _write_onnx}
    if format not in writers:
        raise InputError(f"Expected a format in {list(writers)}, received {format!r}.")
    if not on_tensorflow():
        raise InputError("Exporting needs the TensorFlow backend: set KERAS_BACKEND=tensorflow.")
    marked = path / _DESCRIPTION if format == "savedmodel" else path
    is_free = not path.exists() or (
        format == "savedmodel" and path.is_dir() and not any(path.iterdir())
    )
    if not is_free and not (marked.is_file() and _KIND.encode() in marked.read_bytes()):
        raise InputError(f"{path} exists and is not a {format} export, so it will not be replaced.")
    with staged(path) as draft:
        _compare(model, writers[format](model, draft))


def _describe(model: Predictor) -> dict[str, Any]:
    return {
        "kind": _KIND,
        "sensors": model.sensors,
        "classes": model.classes,
        "states": state_names(model.classes),
        "period_seconds": model.period,
        "history_rows": model.history,
        "threshold": model.threshold,
        "baseline_memory_rows": model.memory,
    }


def _no_baseline(model: Predictor) -> np.ndarray:
    return model.fresh_baseline().estimate[None, None]


def _served(model: Predictor, inputs: Tensors) -> Tensors:
    """`inputs` are `rows`, and perhaps `baseline`."""
    none = ops.convert_to_tensor(_no_baseline(model))
    outputs = model.network({"baseline": none, **inputs}, training=False)
    return {name: outputs[name] for name in PUBLIC_OUTPUTS}


def _serving_function(model: Predictor, *names: str) -> Any:
    import tensorflow as tf

    specs = [tf.TensorSpec(model.network.input[name].shape, tf.float32, name) for name in names]

    def serve(*tensors: Any) -> Tensors:
        return _served(model, dict(zip(names, tensors, strict=True)))

    return tf.function(serve, input_signature=specs, autograph=False)


def _write_savedmodel(model: Predictor, path: Path) -> Runner:
    import tensorflow as tf

    text = json.dumps(_describe(model))
    module = tf.Module()
    module.weights = [variable.value for variable in model.network.variables]
    module.serve = _serving_function(model, "rows")
    module.describe = tf.function(lambda: {"json": tf.constant(text)}, [], autograph=False)
    # TensorFlow Serving's REST interface cannot call a signature that has no input.
    module.about = tf.function(
        lambda query: {"json": tf.fill(tf.shape(query), text)},
        [tf.TensorSpec(None, tf.string, "query")],
        autograph=False,
    )
    signatures = {"serving_default": module.serve, "describe": module.describe}
    signatures["about"] = module.about
    if model.memory:
        signatures["with_baseline"] = module.follow = _serving_function(model, "rows", "baseline")
    try:
        tf.saved_model.save(module, str(path), signatures)
    except tf.errors.OpError as error:  # such as a full disk
        raise OSError(error.message) from error
    (path / _DESCRIPTION).parent.mkdir()
    (path / _DESCRIPTION).write_text(text, encoding="utf-8")
    loaded = tf.saved_model.load(str(path))
    return lambda **inputs: loaded.signatures[
        "with_baseline" if "baseline" in inputs else "serving_default"
    ](**inputs)


def _write_onnx(model: Predictor, path: Path) -> Runner:
    import onnx

    network = model.network
    inputs = {name: x for name, x in network.input.items() if name == "rows" or model.memory}
    graph = to_onnx(lambda tensors: _served(model, tensors), inputs, network.variables)
    if model.memory:  # an input that has an initializer is optional
        graph.graph.initializer.append(
            onnx.numpy_helper.from_array(_no_baseline(model), "baseline")
        )
    described = {name: json.dumps(value) for name, value in _describe(model).items()}
    onnx.helper.set_model_props(graph, described)
    path.write_bytes(graph.SerializeToString())
    session = open_session(path.read_bytes())
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _compare(model: Predictor, exported: Runner) -> None:
    ours = Scorer(model.network, model.history)
    for inputs in trial_inputs(model):
        given = inputs if inputs["baseline"].any() else {"rows": inputs["rows"]}
        try:
            require_agreement(exported(**given), ours.batch(inputs))
        except DisagreementError as error:
            raise RuntimeError(f"The export is wrong: {error}; nothing was written.") from None
