"""Turns a function of Keras layers into an ONNX model."""

import gc
import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from tefd_tf.backend import Tensor, keras

_OPSET = 18
Tensors = dict[str, Tensor]


def to_onnx(
    function: Callable[[Tensors], Tensors],
    inputs: Mapping[str, Tensor],
    variables: Sequence[keras.Variable],
    prefix: str = "",
) -> Any:
    """An `onnx.ModelProto`.

    tf2onnx's own freezing and optimising take four times as long as the conversion. So the
    `variables` are traced as constants, and optimising is left to onnxruntime.

    Args:
        function: from tensors by name to tensors by name.
        inputs: Keras tensors of the shapes and types that it takes.
        variables: all that it reads.
        prefix: put before the name of each input.
    """
    import tensorflow as tf
    import tf2onnx

    values = [variable.numpy() for variable in variables]

    def frozen(tensors: Tensors) -> Tensors:
        with keras.StatelessScope(list(zip(variables, map(tf.constant, values), strict=True))):
            return function(tensors)

    specs = {name: tf.TensorSpec(x.shape, x.dtype) for name, x in inputs.items()}
    with _quick_and_quiet():
        traced = tf.function(frozen, autograph=False).get_concrete_function(specs)
        taken, given = ([x.name for x in each] for each in (traced.inputs, traced.outputs))
        names = [*(prefix + name for name in sorted(specs)), *sorted(traced.structured_outputs)]
        with tf.Graph().as_default() as graph:
            folded = tf2onnx.tf_loader.tf_optimize(taken, given, _graph_def(traced))
            tf.import_graph_def(folded, name="")
            converted = tf2onnx.tfonnx.process_tf_graph(
                graph,
                opset=_OPSET,
                custom_op_handlers={"SelectV2": (_as_where, [])},
                input_names=taken,
                output_names=given,
                tensors_to_rename=dict(zip(taken + given, names, strict=True)),
            )
        model = converted.make_model("tefd-tf")
    for node in model.graph.node:
        if node.op_type == "Identity":  # tf2onnx leaves a second input on those that feed a loop
            del node.input[1:]
    return model


def _graph_def(traced: Any) -> Any:
    """With loops and branches that stay whole, since tf2onnx cannot always rejoin their pieces."""
    graph_def = traced.graph.as_graph_def(add_shapes=True)
    for nodes in (graph_def.node, *(each.node_def for each in graph_def.library.function)):
        for node in nodes:
            node.attr.pop("_lower_using_switch_merge", None)
    return graph_def


def _as_where(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """tf2onnx would make a sum of products of it, which keeps the NaN of the side not chosen."""
    node.type = "Where"


@contextmanager
def _quick_and_quiet() -> Iterator[None]:
    """tf2onnx logs each pattern that does not match as an error, partly on the root logger, and
    makes so many small objects that collecting them takes a third of its time."""
    collecting, silenced = gc.isenabled(), logging.root.manager.disable
    root_handlers = logging.root.handlers[:]
    gc.disable()
    logging.disable(logging.ERROR)
    try:
        yield
    finally:
        logging.disable(silenced)
        logging.root.handlers[:] = root_handlers
        if collecting:
            gc.enable()
