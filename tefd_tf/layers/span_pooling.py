"""Causal means over several spans: fixed box-shaped convolutions along time."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.class_evidence import VIEWS
from tefd_tf.layers.fitted import compress
from tefd_tf.layers.residuals import KINDS


def spans_up_to(longest: int) -> tuple[int, ...]:
    """2, 8, 32, ... and `longest`."""
    return (*(span for span in (2, 8, 32, 128, 512) if 1.5 * span < longest), longest)


def trailing_sums(x: Tensor, spans: tuple[int, ...]) -> list[Tensor]:
    """For each span, the sum over that many rows up to each row of `[batch, time, channels]`.

    Sums are built by doubling and not from a running total, which would lose precision on a long
    run and make a row's result depend on where the run was cut into pieces.
    """

    def earlier(sums: Tensor, rows: int) -> Tensor:
        return ops.pad(sums, [[0, 0], [rows, 0], [0, 0]])[:, :-rows]

    done = {1: x}

    def over(span: int) -> Tensor:
        if span not in done:
            recent = 1 << ((span - 1).bit_length() - 1)
            done[span] = over(recent) + earlier(over(span - recent), recent)
        return done[span]

    return [over(span) for span in spans]


def signature(activity: Any, trend: Any, classes: int, xp: Any = ops) -> Any:
    """The spreads and the evidence over the span of 32 rows, or the longest if that is shorter."""
    views = VIEWS * classes
    spans = trend.shape[-1] // views
    residuals = activity.shape[-1] // (spans + max(spans - 1, 1))
    span = min(2, spans - 1)
    block = spans + max(span - 1, 0)
    spreads = activity[..., block * residuals : (block + 1) * residuals]
    return xp.concatenate([spreads, trend[..., span * views : (span + 1) * views]], axis=-1)


def step_spreads(activity: Any, sensors: int, xp: Any = ops) -> Any:
    """The spreads of the readings' steps, span after span."""
    block = KINDS * sensors
    ends = range(block, activity.shape[-1] + 1, block)
    spreads = [activity[..., end - sensors : end] for end in ends[-(len(ends) // 2) :]]
    return xp.concatenate(spreads, axis=-1)


def spread(squares: Any, rows: Any, xp: Any = ops) -> Any:
    """From a sum of `squares` over so many `rows`: zero if their mean is 1, and bounded below."""
    return 2 * xp.log((squares + 1) / (rows + 1) + 0.01)


@keras.saving.register_keras_serializable(package="tefd_tf", name="SpanPooling")
class SpanPooling(keras.layers.Layer):
    """Shifts and spreads of the residuals, and sums of the evidence, over each span.

    Takes `residuals`, `known` and `views`, `[batch, time, ...]`. Returns:
        activity `[batch, time, features * residuals]`: the residuals' means over each span, then
            their log mean squares over each but the shortest. Both are near zero when normal.
        trend `[batch, time, spans * views + 1]`: the views' means over each span, and last the
            log of how many rows the longest span has had so far.
    """

    def __init__(self, longest: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spans = spans_up_to(longest)
        self.spread_spans = self.spans[1:] or self.spans

    def call(self, residuals: Tensor, known: Tensor, views: Tensor) -> dict[str, Tensor]:
        position = ops.cumsum(ops.ones_like(residuals[..., :1]), axis=1)
        rows = {span: ops.minimum(position, float(span)) for span in self.spans}

        def shifts(x: Tensor) -> list[Tensor]:
            sums = zip(self.spans, trailing_sums(x, self.spans), strict=True)
            return [compress(total * (0.5 * ops.rsqrt(rows[span]))) for span, total in sums]

        # An estimated reading has no scatter of its own, and must not look like a frozen sensor.
        squares = residuals * residuals + (1 - known)
        sums = zip(self.spread_spans, trailing_sums(squares, self.spread_spans), strict=True)
        spreads = [spread(total, rows[span]) for span, total in sums]
        age = ops.log(rows[self.spans[-1]]) * 0.5 - 2
        return {
            "activity": ops.concatenate(shifts(residuals) + spreads, axis=-1),
            "trend": ops.concatenate([*shifts(views), age], axis=-1),
        }

    def compute_output_shape(
        self, residuals_shape: tuple, known_shape: tuple, views_shape: tuple
    ) -> dict[str, tuple]:
        features = len(self.spans) + len(self.spread_spans)
        return {
            "activity": (*residuals_shape[:2], features * residuals_shape[-1]),
            "trend": (*views_shape[:2], len(self.spans) * views_shape[-1] + 1),
        }
