"""Causal means over several spans: fixed box-shaped convolutions along time."""

from collections.abc import Sequence
from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import compress
from tefd_tf.layers.trailing import position, trailing_sums

_SPANS = (2, 8, 32, 128, 512)
_LEAST_GROWTH = 1.5  # a span that is closer than this to the longest would only repeat it
_SIGNATURE_SPAN = _SPANS.index(32)
_VARIANCE_FLOOR = 0.01  # keeps the spread of a frozen sensor finite
# These bring each feature to a size of about 1, which the heads' initial weights expect.
_SHIFT_SCALE, _SPREAD_SCALE = 0.5, 2
_AGE_SCALE, _AGE_OFFSET = 2, 2


def spans_up_to(longest: int) -> tuple[int, ...]:
    """2, 8, 32, ... and `longest`."""
    return (*(span for span in _SPANS if _LEAST_GROWTH * span < longest), longest)


def rows_so_far(trend: Tensor) -> Tensor:
    """`[..., 1]`: how many rows the longest span has had."""
    return ops.exp(_AGE_SCALE * (trend[..., -1:] + _AGE_OFFSET))


def signature(activity: Any, trend: Any, views: int, xp: Any = ops) -> Any:
    """The spreads and the evidence over the span of 32 rows, or the longest if that is shorter."""
    spans = trend.shape[-1] // views
    residuals = activity.shape[-1] // (spans + max(spans - 1, 1))
    span = min(_SIGNATURE_SPAN, spans - 1)
    block = spans + max(span - 1, 0)
    spreads = activity[..., block * residuals : (block + 1) * residuals]
    return xp.concatenate([spreads, trend[..., span * views : (span + 1) * views]], axis=-1)


def step_spreads(activity: Any, sensors: int, kinds: int, xp: Any = ops) -> Any:
    """The spreads of the readings' steps, span after span."""
    block = kinds * sensors
    ends = range(block, activity.shape[-1] + 1, block)
    spreads = [activity[..., end - sensors : end] for end in ends[-(len(ends) // 2) :]]
    return xp.concatenate(spreads, axis=-1)


def spread(squares: Any, rows: Any, xp: Any = ops) -> Any:
    """From a sum of `squares` over so many `rows`: zero if their mean is 1, and bounded below."""
    return _SPREAD_SCALE * xp.log((squares + 1) / (rows + 1) + _VARIANCE_FLOOR)


@keras.saving.register_keras_serializable(package="tefd_tf", name="SpanPooling")
class SpanPooling(keras.layers.Layer):
    """Shifts and spreads of the residuals, and sums of the evidence, over each span.

    Takes `residuals`, `known` and `views`, `[batch, time, ...]`. Returns:
        activity `[batch, time, features * residuals]`: the residuals' means over each span, then
            their log mean squares over each but the shortest. Both are near zero when normal.
        trend `[batch, time, spans * views + 1]`: the views' means over each span, and last the
            log of how many rows the longest span has had so far.
    """

    def __init__(self, spans: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spans, self.lookback = tuple(spans), spans[-1] - 1
        self.spread_spans = self.spans[1:] or self.spans

    def call(self, residuals: Tensor, known: Tensor, views: Tensor) -> dict[str, Tensor]:
        rows = {span: ops.minimum(position(residuals), float(span)) for span in self.spans}

        def shifts(x: Tensor) -> list[Tensor]:
            sums = zip(self.spans, trailing_sums(x, self.spans), strict=True)
            return [
                compress(total * (_SHIFT_SCALE * ops.rsqrt(rows[span]))) for span, total in sums
            ]

        # An estimated reading has no scatter of its own, and must not look like a frozen sensor.
        squares = residuals * residuals + (1 - known)
        sums = zip(self.spread_spans, trailing_sums(squares, self.spread_spans), strict=True)
        spreads = [spread(total, rows[span]) for span, total in sums]
        age = ops.log(rows[self.spans[-1]]) * (1 / _AGE_SCALE) - _AGE_OFFSET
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
