"""Residuals that hold at any operating point, since the other tags say what that point is."""

from collections.abc import Sequence
from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.layers.fitted import FittedLayer, indicator, project
from tefd_tf.layers.trailing import lagged, position, trailing_sums

FORECAST_LAGS = 2


def forecast_stack(scaled: Tensor, spans: Sequence[int]) -> Tensor:
    """Each row, the two before it, and the means over `spans` of the rows before it."""
    rows = lagged(scaled, FORECAST_LAGS)
    sums = zip(spans, trailing_sums(rows[1], tuple(spans)), strict=True)
    means = [total / ops.minimum(position(scaled), float(span)) for span, total in sums]
    return ops.concatenate(rows + means, axis=-1)


@keras.saving.register_keras_serializable(package="tefd_tf", name="Relations")
class Relations(FittedLayer):
    """For each tag, in standard deviations of normal operation:

        level: its reading.
        relation: its reading less what the other tags, setpoints and weather among them, imply.
        forecast: its error given `forecast_stack` and the other tags' errors.

    Takes `scaled` `[batch, time, sensors]`; returns `errors` `[batch, time, 3 * sensors]`.
    """

    def __init__(self, sensors: int, spans: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spans, self.lookback = tuple(spans), max(*spans, FORECAST_LAGS)
        stack = (1 + FORECAST_LAGS + len(spans)) * sensors
        self.relation = self.hold(sensors + 1, sensors, name="relation")
        self.forecast = self.hold(stack + 1, sensors, name="forecast")

    def call(self, scaled: Tensor) -> Tensor:
        relation = project(scaled, self.relation[:-1]) + self.relation[-1]
        stack = forecast_stack(scaled, self.spans)
        forecast = project(stack, self.forecast[:-1]) + self.forecast[-1]
        predicted = indicator(position(scaled) > FORECAST_LAGS)
        return ops.concatenate([scaled, relation, forecast * predicted], axis=-1)

    def compute_output_shape(self, scaled_shape: tuple) -> tuple:
        return (*scaled_shape[:2], len(ERROR_KINDS) * scaled_shape[-1])
