"""`CompiledGraph`: an ONNX graph, which runs without Keras or TensorFlow."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

from tefd_tf.inference.graph import Arrays, Graph, Shapes

# A graph may give a tensor of the name that it takes, and ONNX needs each name once.
INPUT_PREFIX = "in_"
_ERRORS_ONLY = 3  # onnxruntime warns of every optional input and unused constant


def open_session(content: bytes, optimised_copy: Path | None = None) -> Any:
    """An onnxruntime session on the CPU. It optimises the graph only if it is to write a copy."""
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options, levels = onnxruntime.SessionOptions(), onnxruntime.GraphOptimizationLevel
    options.log_severity_level = _ERRORS_ONLY
    options.intra_op_num_threads = 1  # `Graph.over` shares out whole batches
    options.graph_optimization_level = levels.ORT_DISABLE_ALL
    if optimised_copy:
        options.graph_optimization_level = levels.ORT_ENABLE_BASIC
        options.optimized_model_filepath = str(optimised_copy)
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


class CompiledGraph(Graph):
    """`content` is an ONNX model that is optimised already."""

    def __init__(self, content: bytes, history: int) -> None:
        self.history = history
        self._session = open_session(content)

    @cached_property
    def inputs(self) -> Shapes:
        given = self._session.get_inputs()
        return {x.name.removeprefix(INPUT_PREFIX): tuple(x.shape[2:]) for x in given}

    @cached_property
    def outputs(self) -> Shapes:
        return {x.name: tuple(x.shape[2:]) for x in self._session.get_outputs()}

    def batch(self, inputs: Arrays) -> Arrays:
        found = self._session.run(None, {INPUT_PREFIX + name: inputs[name] for name in self.inputs})
        return dict(zip(self.outputs, found, strict=True))
