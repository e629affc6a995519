"""Causal operations along the time axis of `[batch, time, channels]`."""

from collections.abc import Callable

from tefd_tf.backend import Tensor, ops


def earlier(x: Tensor, rows: int) -> Tensor:
    """What `x` was so many rows before; zero where that is before the first row."""
    return ops.pad(x, [[0, 0], [rows, 0], [0, 0]])[:, :-rows]


def lagged(x: Tensor, lags: int) -> list[Tensor]:
    """`x` now and 1 to `lags` rows before. Rows before the first repeat it."""
    padded = ops.concatenate([x[:, :1]] * lags + [x], axis=1)
    return [x] + [padded[:, lags - k : -k] for k in range(1, lags + 1)]


def position(x: Tensor) -> Tensor:
    """`[batch, time, 1]`: each row's number, from 1."""
    return ops.cumsum(ops.ones_like(x[..., :1], dtype="float32"), axis=1)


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
