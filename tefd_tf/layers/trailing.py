"""Causal operations along the time axis of `[batch, time, channels]`.

A layer that looks back only through these can resume a run, since `resumed_from` has them read
what came before the given rows from a `Past`.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tefd_tf.backend import Tensor, ops


class Past:
    """What came before the rows that a layer is given. Here nothing did: they start their run."""

    def earlier(self, x: Tensor, rows: int) -> Tensor:
        return ops.pad(x, [[0, 0], [rows, 0], [0, 0]])[:, :-rows]

    def extended(self, x: Tensor, rows: int) -> Tensor:
        return ops.concatenate([x[:, :1]] * rows + [x], axis=1)

    def position(self, x: Tensor) -> Tensor:
        return ops.cumsum(ops.ones_like(x[..., :1], dtype="float32"), axis=1)


_NO_PAST = Past()
_past = ContextVar("past", default=_NO_PAST)


@contextmanager
def resumed_from(past: Past) -> Iterator[None]:
    token = _past.set(past)
    try:
        yield
    finally:
        _past.reset(token)


def earlier(x: Tensor, rows: int) -> Tensor:
    """What `x` was so many rows before; zero where that is before the first row."""
    return _past.get().earlier(x, rows)


def extended(x: Tensor, rows: int) -> Tensor:
    """`x` after so many rows before it. Rows before the first repeat it."""
    return _past.get().extended(x, rows)


def lagged(x: Tensor, lags: int) -> list[Tensor]:
    """`x` now and 1 to `lags` rows before."""
    padded = extended(x, lags)
    return [x] + [padded[:, lags - k : -k] for k in range(1, lags + 1)]


def position(x: Tensor) -> Tensor:
    """`[batch, time, 1]`: each row's number, from 1."""
    return _past.get().position(x)


def trailing_sums(
    x: Tensor, spans: tuple[int, ...], add: Callable[[Tensor, Tensor], Tensor] = ops.add
) -> list[Tensor]:
    """For each span, the sum over that many rows up to each row.

    Sums are built by doubling and not from a running total, which would lose precision on a long
    run and make a row's result depend on where the run was cut into pieces. With `ops.maximum` for
    `add` they are the maxima of an `x` that is not negative.
    """
    done = {1: x}

    def over(span: int) -> Tensor:
        if span not in done:
            recent = 1 << ((span - 1).bit_length() - 1)
            done[span] = add(over(recent), earlier(over(span - recent), recent))
        return done[span]

    return [over(span) for span in spans]
