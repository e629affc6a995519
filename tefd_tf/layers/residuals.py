"""What normal operation fails to predict. Control loops hide faults in readings, but not here."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, compress, indicator, project
from tefd_tf.layers.trailing import position

KINDS = 3  # of residual per sensor: its level, its own error and its step
_KNEE = 2  # standard deviations; a residual grows only logarithmically beyond this


@keras.saving.register_keras_serializable(package="tefd_tf", name="Residuals")
class Residuals(FittedLayer):
    """Prediction errors of a vector autoregression of normal operation.

    An error that rests on coarsely logged tags is partly missing: smaller, and less known.

    Takes `LagStack`'s `stack`, `seen` and `lost`, and `noise`. Returns, all `[batch, time, ...]`:
        scaled `[sensors]`: the readings, with the missing ones estimated.
        own `[sensors]`: each sensor's error given the others' errors, in standard deviations.
        white `[sensors]`: the errors made independent.
        residuals `[kinds * sensors]`: compressed, `scaled`, `own`, and each reading's step from the
            last in units of its usual step. Steps carry over to a unit that runs at other levels.
        known `[kinds * sensors]`: from 0 to 1, how far a residual rests on readings. A run's
            first `lags` rows have no prediction, so their errors are zero and not known.
    """

    def __init__(self, sensors: int, lags: int, kinds: int = KINDS, **kwargs: Any) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.sensors = sensors
        self.lags, self.kinds = lags, kinds
        self.whiten = self.hold((lags + 1) * sensors + 1, sensors, name="whiten")
        self.to_own = self.hold(sensors, sensors, name="to_own")
        self.step_gain = self.hold(sensors, name="step_gain")

    def call(self, stack: Tensor, seen: Tensor, lost: Tensor, noise: Tensor) -> dict[str, Tensor]:
        predicted = indicator(position(seen) > self.lags)
        by_lag = ops.reshape(ops.square(self.whiten[:-1]), (-1, self.sensors, self.sensors))
        reliability = 1 / (1 + ops.matmul(noise, ops.sum(by_lag, axis=0)))
        white = ops.cast(project(stack, self.whiten), "float32") * predicted * reliability
        scaled = ops.cast(stack[..., : self.sensors], "float32")
        own = project(white, self.to_own) * seen
        before = ops.cast(stack[..., self.sensors : 2 * self.sensors], "float32")
        step = (scaled - before) * self.step_gain * seen * predicted
        step_reliability = 1 / (1 + 2 * noise * ops.square(self.step_gain))
        own_reliability = 1 - ops.matmul(1 - reliability, ops.square(self.to_own))
        residuals = ops.concatenate([scaled, own, step * step_reliability], axis=-1)
        own_known = seen * predicted * (1 - lost) * own_reliability
        step_known = seen * predicted * step_reliability
        return {
            "scaled": scaled,
            "own": own,
            "white": white,
            "residuals": compress(residuals, _KNEE),
            "known": ops.concatenate([seen, own_known, step_known], axis=-1),
        }

    def compute_output_shape(
        self, stack_shape: tuple, seen_shape: tuple, lost_shape: tuple, noise_shape: tuple
    ) -> dict[str, tuple]:
        kinds = (*seen_shape[:2], self.kinds * self.sensors)
        single = dict.fromkeys(("scaled", "own", "white"), seen_shape)
        return {**single, "residuals": kinds, "known": kinds}
