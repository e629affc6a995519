"""Means and spreads of the `Relations` residuals, each row counted as far as it can be trusted."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.layers.fitted import FittedLayer
from tefd_tf.layers.relations import FORECAST_LAGS
from tefd_tf.layers.trailing import position, trailing_sums

SHORT_SPANS = (2, 8, 32)
# By kind. A coarse reading still tells its own level, far better than its ties to other tags.
_NOISE_IN_MEANS = (0.1, 1.0, 1.0)
_SPREAD_FLOOR = 0.1  # keeps the logarithm of a residual that stands still within bounds


@keras.saving.register_keras_serializable(package="tefd_tf", name="ErrorPooling")
class ErrorPooling(FittedLayer):
    """weight = seen / sqrt(1 + (noise + blank_noise * lately blank) @ sensitivity).

    So a residual that rests on a coarse or missing tag counts for less. Its ripple is what is left
    once its mean over the second span is taken off, which no slow drift can change.

    Takes `errors`, `known` and `noise`. Returns, with `errors` as the last axis:
        weights `[batch, time, errors]`.
        means `[batch, time, spans, errors]`: of weight * error; less while a run is still short.
        covers, the same shape: those means for an error of 1.
        spreads `[batch, time, spans - 1, errors]`: the log mean square of the ripple.
    """

    def __init__(self, sensors: int, spans: Sequence[int], **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensors, self.spans = sensors, tuple(spans)
        self.lookback = spans[-1] + spans[1] + FORECAST_LAGS - 2
        errors = len(ERROR_KINDS) * sensors
        self.sensitivity = self.hold(sensors, errors, name="sensitivity")
        self.blank_noise = self.hold(sensors, name="blank_noise")
        self.ripple_gain = self.hold(errors, name="ripple_gain")
        self.ripple_share = self.hold(errors, name="ripple_share")  # the rest is the noise floor

    def call(self, errors: Tensor, known: Tensor, noise: Tensor) -> dict[str, Tensor]:
        seen = known[..., : self.sensors]
        (estimated,) = trailing_sums(1 - seen, (1 + FORECAST_LAGS,), ops.maximum)
        added_variance = ops.matmul(noise + self.blank_noise * estimated, self.sensitivity)
        seen = ops.concatenate([seen] * len(ERROR_KINDS), axis=-1)
        weights = seen * ops.rsqrt(
            1 + added_variance * np.repeat(np.array(_NOISE_IN_MEANS, np.float32), self.sensors)
        )
        sums, totals = (
            trailing_sums(weights * errors, self.spans),
            trailing_sums(weights, self.spans),
        )
        # A ripple is mostly the noise itself, so it counts for even less.
        reliability = seen / (1 + added_variance)
        ripple = (errors - sums[1] / (totals[1] + 1e-6)) * reliability * self.ripple_gain
        squares = trailing_sums(
            ripple * ripple + (1 - reliability * self.ripple_share), self.spans[1:]
        )

        # A mean of fewer rows is scaled to the noise of a full span.
        rows = [ops.minimum(position(errors), float(span)) for span in self.spans]
        scales = [ops.rsqrt(count * span) for count, span in zip(rows, self.spans, strict=True)]
        spreads = [
            ops.log(total / count + _SPREAD_FLOOR) * (count * scale)
            for total, count, scale in zip(squares, rows[1:], scales[1:], strict=True)
        ]
        means, covers = (
            ops.stack([x * scale for x, scale in zip(each, scales, strict=True)], axis=2)
            for each in (sums, totals)
        )
        return {
            "weights": weights,
            "means": means,
            "covers": covers,
            "spreads": ops.stack(spreads, axis=2),
        }

    def compute_output_shape(
        self, errors_shape: tuple, known_shape: tuple, noise_shape: tuple
    ) -> dict[str, tuple]:
        *rows, errors = errors_shape
        means, spreads = (*rows, len(self.spans), errors), (*rows, len(self.spans) - 1, errors)
        return {"weights": errors_shape, "means": means, "covers": means, "spreads": spreads}
