"""A control limit for each tag and feature, so that one erratic tag cannot widen them all."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.layers.fitted import FittedLayer, unflatten

CHARTS = ("means", "shifts", "spreads")


def charted(means: Any, shifts: Any, spreads: Any, xp: Any = ops) -> Any:
    """`[..., 2, CHARTS, errors]`: the features over 8 rows, then over 32."""
    return xp.stack([means[..., 1:3, :], shifts[..., 1:3, :], spreads[..., :2, :]], axis=-2)


def excess_of(distances: Any, gain: Any, xp: Any = ops) -> Any:
    """`[..., errors]`: the largest share of a limit, from `charted` features less their centers.

    The longer span counts only as far as the shorter bears it out, so that an alarm ends soon after
    its cause. A shift back to where training had the residual, as after a recalibration, is none.
    """
    mean, shift, spread = (distances[..., chart, :] for chart in range(len(CHARTS)))
    sizes = [xp.abs(mean), xp.minimum(xp.abs(shift), xp.abs(mean)), xp.maximum(spread, 0.0)]
    worst = 0.0
    for chart, size in enumerate(sizes):
        short, long = size[..., 0, :], size[..., 1, :]
        shares = xp.maximum(short * gain[0, chart], xp.minimum(short, long) * gain[1, chart])
        worst = xp.maximum(worst, shares)
    return worst


def shares_of(distances: Any, gain: Any, xp: Any = ops) -> Any:
    """`[..., 2 * errors]`, from `distances` over one span: each residual's signed share of the
    limit on its shift, or on its mean where there is no baseline; then the same for its spread."""
    mean, shift, spread = (distances[..., chart, :] * gain[chart] for chart in range(len(CHARTS)))
    return xp.concatenate([shift + mean * (1 - xp.sign(gain[1])), xp.maximum(spread, 0.0)], axis=-1)


@keras.saving.register_keras_serializable(package="tefd_tf", name="ControlLimits")
class ControlLimits(FittedLayer):
    """Each limit is 1 / `gain` from its `center`.

    Takes `means`, `shifts` and `spreads`. Returns:
        excess `[batch, time, sensors]`: above 1 where one of the tag's features is past its limit.
        distances `[batch, time, CHARTS, errors]`: of the features over 32 rows from their centers.
        shares `[batch, time, 2 * errors]`: `shares_of` those.
        lately `[batch, time]`: the largest share of a limit that a mean has, over any of the
            `lately_spans` longest spans.
    """

    def __init__(self, sensors: int, lately_spans: int = 1, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensors, self.lately_spans = sensors, lately_spans
        self.center = self.hold(2, len(CHARTS), len(ERROR_KINDS) * sensors, name="center")
        self.gain = self.hold(2, len(CHARTS), len(ERROR_KINDS) * sensors, name="gain")

    def call(self, means: Tensor, shifts: Tensor, spreads: Tensor) -> dict[str, Tensor]:
        distances = charted(means, shifts, spreads) - self.center
        excess = unflatten(excess_of(distances, self.gain), len(ERROR_KINDS), self.sensors)
        mean, shift = (ops.abs(each[:, :, -self.lately_spans :]) for each in (means, shifts))
        lately = ops.maximum(mean * self.gain[1, 0], ops.minimum(mean, shift) * self.gain[1, 1])
        return {
            "excess": ops.max(excess, axis=-2),
            "distances": distances[:, :, 1],
            "shares": shares_of(distances[:, :, 1], self.gain[1]),
            "lately": ops.max(lately, axis=(-2, -1)),
        }

    def compute_output_shape(
        self, means_shape: tuple, shifts_shape: tuple, spreads_shape: tuple
    ) -> dict[str, tuple]:
        rows = means_shape[:2]
        return {
            "excess": (*rows, self.sensors),
            "distances": (*rows, *self.center.shape[1:]),
            "shares": (*rows, 2 * self.center.shape[-1]),
            "lately": rows,
        }
