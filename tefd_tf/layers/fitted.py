"""What the layers with closed-form weights share."""

import numpy as np
from numpy.typing import ArrayLike

from tefd_tf.backend import Tensor, keras, on_tensorflow, ops


class FittedLayer(keras.layers.Layer):
    """A layer whose weights are computed outside it and handed over with `assign`."""

    def hold(self, *shape: int, name: str) -> keras.Variable:
        return self.add_weight(shape, "zeros", trainable=False, name=name)

    def assign(self, **arrays: ArrayLike) -> None:
        for name, array in arrays.items():
            getattr(self, name).assign(np.asarray(array, np.float32))


def widen(x: Tensor) -> Tensor:
    """To float64, where the backend has it.

    A controller ties some sensors together to one part in ten thousand. Their residuals are
    differences of large numbers, and in float32 would vary with the runtime's order of summing.
    """
    return ops.cast(ops.convert_to_tensor(x), "float64" if on_tensorflow() else "float32")


def project(x: Tensor, matrix: Tensor) -> Tensor:
    """`x @ matrix` over the last axis, in the full precision of `x`."""
    matrix = ops.cast(ops.convert_to_tensor(matrix), x.dtype)
    if on_tensorflow():
        return ops.matmul(x, matrix)
    import jax

    return jax.numpy.matmul(x, matrix, precision="highest")  # a GPU would round to 10 bits


def compress(x: Tensor, knee: float = 1.0) -> Tensor:
    """knee * asinh(x / knee): linear near zero and logarithmic far out."""
    size = ops.abs(x) * (1 / knee)
    return ops.sign(x) * (knee * ops.log(size + ops.sqrt(size * size + 1)))


def indicator(condition: Tensor) -> Tensor:
    return ops.cast(condition, "float32")


def largest(x: Tensor) -> Tensor:
    """The int32 index of the largest along the last axis; among equals, the last.

    Not ops.argmax, which on a CPU reads the floats' bits in a way that ONNX cannot express.
    """
    codes = ops.arange(x.shape[-1], dtype="int32")
    return ops.max(ops.cast(x >= ops.max(x, -1, keepdims=True), "int32") * codes, axis=-1)


def unflatten(x: Tensor, *shape: int) -> Tensor:
    """Splits the last axis."""
    return ops.reshape(x, (*ops.shape(x)[:-1], *shape))
