"""The step to which readings have been rounded, judged from the last `span` of them.

Readings are `[batch, time, sensors]` in plant units. Each result is zero where no step is found.
"""

import numpy as np

from tefd_tf.backend import Tensor, ops
from tefd_tf.layers.fitted import indicator
from tefd_tf.layers.trailing import lagged, trailing_sums

_OFF_LATTICE = 0.05  # of a quantum; a reading with one more digit is off by 0.1 at least
_STEP_ERROR = 1.5 * float(np.finfo(np.float32).eps)  # in a difference, relative to a reading
_DIVISIONS = 3  # each leaves about a fifth, and the least over many rows is far smaller still
_TINY, _HUGE = 1e-30, 1e30  # keep quotients and differences within float32


def _missed(rows: Tensor, coarsest: Tensor, decades: int) -> Tensor:
    """How many of the powers of ten, from `coarsest` down, do not divide the reading."""
    multiples = [rows * (10.0**k / (coarsest + _TINY)) for k in range(decades)]
    return sum(indicator(ops.abs(x - ops.round(x)) > _OFF_LATTICE) for x in multiples)


def _dividing(missed: Tensor, coarsest: Tensor, decades: int, span: int) -> Tensor:
    (missed,) = trailing_sums(missed, (span,), ops.maximum)
    return coarsest * ops.exp(-float(np.log(10)) * missed) * indicator(missed < decades)


def decimal_quantum(rows: Tensor, coarsest: Tensor, decades: int, span: int) -> Tensor:
    """The largest of `decades` powers of ten, from each tag's `coarsest` down, that divides its
    readings. A tag need not move for that."""
    return _dividing(_missed(rows, coarsest, decades), coarsest, decades, span)


def shared_quantum(rows: Tensor, counted: Tensor, decades: int, span: int) -> Tensor:
    """`[batch, time, 1]`: the same from 1 down, for all of the `counted` tags together. A file
    with few decimals may leave nothing of a tag that reads small numbers."""
    missed = ops.max(_missed(rows, 1.0, decades) * counted, axis=-1, keepdims=True)
    return _dividing(missed, 1.0, decades, span)


def common_divisor(rows: Tensor, span: int) -> Tensor:
    """The least remainder that Euclid's algorithm leaves of any two steps in a row.

    This finds the counts of a converter, or digits that were converted to other units.
    """
    now, last, before = lagged(ops.clip(ops.where(ops.isnan(rows), 0.0, rows), -_HUGE, _HUGE), 2)
    seen = lagged(1 - indicator(ops.isnan(rows)), 2)
    one, other = ops.abs(now - last), ops.abs(last - before)
    larger, smaller = ops.maximum(one, other), ops.minimum(one, other)
    error = error_of_larger = _STEP_ERROR * (ops.abs(last) + larger) + _TINY
    real = seen[0] * seen[1] * seen[2] * indicator(smaller > error)
    inverse = real / (smaller + _TINY)
    for _ in range(_DIVISIONS):
        times = ops.round(larger * real / (smaller + _TINY))
        larger, smaller = smaller, ops.abs(larger - times * smaller)
        error_of_larger, error = error, error_of_larger + times * error
        real *= indicator(smaller > error)
        inverse = ops.maximum(inverse, real / (smaller + _TINY))
    (inverse,) = trailing_sums(inverse, (span,), ops.maximum)
    return indicator(inverse > 0) / (inverse + _TINY)
