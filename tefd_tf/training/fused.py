"""Compiles one part of a CPU's training step. Needs the TensorFlow backend.

On a CPU, XLA is several times faster than TensorFlow's own kernels at element-wise work, and
several times slower than oneDNN at convolutions and pools. So only parts of a step are compiled.
"""

from collections.abc import Callable
from typing import Any

from tefd_tf.backend import Tensor


def fused(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Compiles a pure function of tensors with XLA, and its gradient likewise.

    The gradient recomputes what it needs, which costs less than storing it.
    """
    import tensorflow as tf

    def gradient(upstream: Tensor, *arguments: Tensor) -> list[Tensor]:
        with tf.GradientTape() as tape:
            tape.watch(arguments)
            result = function(*arguments)
        return tape.gradient(result, arguments, upstream)

    forward = tf.function(function, jit_compile=True, autograph=False)
    backward = tf.function(gradient, jit_compile=True, autograph=False)

    @tf.custom_gradient
    def with_gradient(*arguments: Tensor) -> Any:
        return forward(*arguments), lambda upstream: backward(upstream, *arguments)

    return lambda *arguments: with_gradient(*map(tf.convert_to_tensor, arguments))
