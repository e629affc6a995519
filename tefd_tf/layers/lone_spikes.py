"""Takes a reading that jumps out of a quiet plant as missing, until the next row bears it out."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, indicator, project
from tefd_tf.layers.trailing import earlier, lagged, position, trailing_sums

_BLANK_VARIANCE = 25.0  # a blank is filled with 0, and its tag may be five deviations from there
_ALSO_TO_BLAME = 0.9  # of the worst error; tags that are tied together cannot be told apart


@keras.saving.register_keras_serializable(package="tefd_tf", name="LoneSpikes")
class LoneSpikes(FittedLayer):
    """A row holds a lone spike if an own error passes `limit`, and none did for `quiet` rows.

    The sensor with the worst error is then blanked, and so is any that stepped by over `limit`
    usual steps. A real change thus shows one row later, and a spike never enters a mean.

    Takes `readings`, NaN where missing, and `noise`, both `[batch, time, sensors]` and scaled.
    Returns the readings.
    """

    def __init__(
        self, sensors: int, lags: int, limit: float = 4.5, quiet: int = 8, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.lags, self.limit, self.quiet, self.lookback = lags, limit, quiet, lags + quiet
        self.to_own = self.hold((lags + 1) * sensors + 1, sensors, name="to_own")
        self.step_gain = self.hold(sensors, name="step_gain")

    def call(self, readings: Tensor, noise: Tensor) -> Tensor:
        missing = ops.isnan(readings)
        rows = lagged(ops.where(missing, 0.0, readings), self.lags)
        variances = lagged(noise + _BLANK_VARIANCE * indicator(missing), self.lags)
        slopes = self.to_own[:-1]
        errors = project(ops.concatenate(rows, axis=-1), slopes) + self.to_own[-1]
        variance = 1 + ops.matmul(ops.concatenate(variances, axis=-1), slopes * slopes)
        size = ops.abs(errors) * ops.rsqrt(variance) * indicator(position(readings) > self.lags)
        worst = ops.max(size, axis=-1, keepdims=True)
        exceeded = indicator(worst > self.limit)
        lone = exceeded > earlier(trailing_sums(exceeded, (self.quiet,))[0], 1)
        steps = ops.abs(readings - lagged(readings, 1)[1]) * self.step_gain
        blamed = ops.logical_or(size >= _ALSO_TO_BLAME * worst, steps > self.limit)
        return ops.where(ops.logical_and(lone, blamed), float("nan"), readings)

    def compute_output_shape(self, readings_shape: tuple, noise_shape: tuple) -> tuple:
        return readings_shape
