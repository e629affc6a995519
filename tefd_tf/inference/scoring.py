"""`Scorer`: a Keras model as a `Graph`, traced by the backend."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.backend import keras, on_tensorflow
from tefd_tf.inference.graph import Arrays, Graph, Shapes


class Scorer(Graph):
    """Calls a Keras model whose outputs are a dict of `[batch, time, ...]`.

    Args:
        model: causal, with inputs `[batch, time, columns]`.
        history: the most rows that one output depends on.
        xla: compile for one fixed shape. It takes seconds, and pays only over many tiny calls.
    """

    any_shape = on_tensorflow()

    def __init__(self, model: keras.Model, history: int, xla: bool = False) -> None:
        self.model = model
        self.history = history
        self.xla = xla

    @cached_property
    def inputs(self) -> Shapes:
        return {name: x.shape[2:] for name, x in self.model.input.items()}

    @property
    def outputs(self) -> Shapes:
        return {name: x.shape[2:] for name, x in self.model.output.items()}

    @cached_property
    def _compiled(self) -> Callable[[Any], Any]:
        model = self.model
        if on_tensorflow():
            import tensorflow as tf

            def call(inputs: Any) -> Any:
                return model.call(inputs, training=False)

            if tf.config.functions_run_eagerly():
                return lambda inputs: model(inputs, training=False)
            if self.xla:
                return _for_one_shape(call)
            specs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), model.input)
            traced = tf.function(call, autograph=False).get_concrete_function(specs)
            return lambda inputs: traced(keras.tree.map_structure(tf.constant, inputs))
        import jax

        jitted = jax.jit(lambda *arguments: model.stateless_call(*arguments, training=False)[0])
        groups = (model.trainable_variables, model.non_trainable_variables)
        return lambda inputs: jitted(*([each.value for each in group] for group in groups), inputs)

    def batch(self, inputs: Any) -> Arrays:
        return {name: np.asarray(output) for name, output in self._compiled(inputs).items()}


def _for_one_shape(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`call`, compiled with XLA for the shapes of the first inputs that it is given."""
    import tensorflow as tf

    traced: Any = None

    def compiled(inputs: Any) -> Any:
        nonlocal traced
        if traced is None:
            function = tf.function(call, jit_compile=True, autograph=False)
            traced = function.get_concrete_function(tf.nest.map_structure(tf.constant, inputs))
        # The usual call spends longer on checking its arguments than a live update takes.
        tensors = [tf.constant(each) for each in tf.nest.flatten(inputs)]
        outputs = traced.inference_fn.call_flat(*tensors, *traced.captured_inputs)
        return dict(zip(sorted(traced.structured_outputs), outputs, strict=True))

    return compiled
