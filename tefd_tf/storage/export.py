"""SavedModel and ONNX files that run without this package."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tefd_tf.backend import on_tensorflow
from tefd_tf.data.states import state_names
from tefd_tf.errors import InputError
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.assembly import PUBLIC_OUTPUTS
from tefd_tf.storage.files import staged

if TYPE_CHECKING:
    from tefd_tf.inference.predictor import Predictor

Runner = Callable[..., dict[str, np.ndarray]]  # takes `rows`, and perhaps `baseline`

_KIND = "tefd-tf export"
_DESCRIPTION = Path("assets.extra", "tefd.json")
_TOLERANCE = 1e-3  # on random rows, which lie much further from normal than a plant's do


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


def _serving_function(model: Predictor, with_baseline: bool) -> Any:
    import tensorflow as tf

    network, none = model.network, _no_baseline(model)
    specs = [tf.TensorSpec((None, None, len(model.sensors)), tf.float32, name="rows")]
    specs += [tf.TensorSpec((None, None, *none.shape[2:]), tf.float32, name="baseline")]

    def serve(rows: Any, baseline: Any) -> dict[str, Any]:
        outputs = network({"rows": rows, "baseline": baseline}, training=False)
        return {name: outputs[name] for name in PUBLIC_OUTPUTS}

    if with_baseline:
        return tf.function(serve, input_signature=specs, autograph=False)
    return tf.function(lambda rows: serve(rows, tf.constant(none)), specs[:1], autograph=False)


def _write_savedmodel(model: Predictor, path: Path) -> Runner:
    import tensorflow as tf

    text = json.dumps(_describe(model))
    module = tf.Module()
    module.weights = [variable.value for variable in model.network.variables]
    module.serve = _serving_function(model, with_baseline=False)
    module.describe = tf.function(lambda: {"json": tf.constant(text)}, [], autograph=False)
    signatures = {"serving_default": module.serve, "describe": module.describe}
    if model.memory:
        signatures["with_baseline"] = module.follow = _serving_function(model, with_baseline=True)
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
    if not all(find_spec(name) for name in ("onnx", "onnxruntime", "tf2onnx")):
        raise InputError('ONNX needs the onnx extra: in a clone, run pip install ".[onnx]".')
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnx
    import onnxruntime
    import tf2onnx

    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    serve = _serving_function(model, with_baseline=bool(model.memory))
    graph, _ = tf2onnx.convert.from_function(serve, serve.input_signature, opset=18)
    if model.memory:  # an input that has an initializer is optional
        graph.graph.initializer.append(
            onnx.numpy_helper.from_array(_no_baseline(model), "baseline")
        )
    described = {name: json.dumps(value) for name, value in _describe(model).items()}
    onnx.helper.set_model_props(graph, described)
    path.write_bytes(graph.SerializeToString())
    quiet = onnxruntime.SessionOptions()
    quiet.log_severity_level = 3  # errors alone; it warns of every optional input
    session = onnxruntime.InferenceSession(str(path), quiet, providers=["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    return lambda **inputs: dict(zip(names, session.run(names, inputs), strict=True))


def _compare(model: Predictor, exported: Runner) -> None:
    rng, none = np.random.default_rng(0), _no_baseline(model)
    ours = Scorer(model.network, model.history)
    for batch, time, blanks in [(1, 1, 0), (2, model.history + 9, 0), (3, 17, 0.05)]:
        noise = rng.normal(size=(batch, time, len(model.sensors)))
        rows = (model.normal_value + model.normal_spread * noise).astype(np.float32)
        rows[rng.random(rows.shape) < blanks] = np.nan
        inputs = {"rows": rows}
        if model.memory and batch > 1:
            inputs["baseline"] = rng.random((batch, time, *none.shape[2:]), np.float32)
        expected, found = ours.batch({"baseline": none, **inputs}), exported(**inputs)
        for name in ("probabilities", "score"):
            error = np.abs(np.asarray(found[name]) - expected[name]).max()
            if not error <= _TOLERANCE:
                raise RuntimeError(
                    f"The export's {name} is off by {error:.2g}; nothing was written."
                )
