"""Compiles the parts of a network for onnxruntime, and checks them against Keras."""

import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.inference.compiled import INPUT_PREFIX, open_session
from tefd_tf.inference.definition import Compiled, Definition, Part
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.parts import constants_of, part_of
from tefd_tf.inference.stepping import MOST_ROWS, Piece, Stepper
from tefd_tf.networks.stages import chain, stages_of
from tefd_tf.storage.onnx_form import to_onnx
from tefd_tf.storage.trials import require_agreement, trial_inputs


def compile_model(model: Fitted) -> Compiled:
    """Raises `DisagreementError` unless every graph gives what the network does."""
    parts: list[Part] = ["early", "deviations", "step"]
    if model.memory:
        parts.append("late")
    graphs = {part: _compile(part_of(model.network, part, model.outputs)) for part in parts}
    candidate = Definition(model.network)
    candidate.compiled = Compiled(graphs, constants_of(model.network))
    _check(replace(model, definition=candidate))
    return candidate.compiled


def _compile(part: keras.Model) -> bytes:
    """Optimised in the ways that suit any processor, so that a session opens quickly."""
    graph = to_onnx(
        lambda inputs: part.call(inputs, training=False), part.input, part.variables, INPUT_PREFIX
    )
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "optimised.onnx")
        open_session(graph.SerializeToString(), optimised_copy=file)
        return file.read_bytes()


def _check(model: Fitted) -> None:
    reference = chain(stages_of(model.network), ("probabilities", "score", "errors", "own"))
    for inputs in trial_inputs(model):
        expected = {name: x.numpy() for name, x in reference(inputs, training=False).items()}
        found = model.graph("early").batch(inputs)
        if model.memory:
            found |= model.graph("late").batch(found | inputs)
        require_agreement(found, expected)
        require_agreement(model.graph("deviations").batch(inputs), expected, "errors", "own")
        first_run = {name: x[0] for name, x in expected.items()}
        require_agreement(_stepped(model, inputs["rows"][0], inputs["baseline"][0, 0]), first_run)


def _stepped(model: Fitted, rows: np.ndarray, baseline: np.ndarray) -> Arrays:
    """The outputs for a run that comes in pieces, so that the delay lines have their part."""
    stepper = Stepper(model)
    memory, size = stepper.fresh_memory(), min(len(rows) // 3 + 1, MOST_ROWS)
    pieces = (Piece(rows[at : at + size], baseline, memory) for at in range(0, len(rows), size))
    outputs = [next(stepper.step([piece])) for piece in pieces]
    return {name: np.concatenate([each[name] for each in outputs]) for name in outputs[0]}
