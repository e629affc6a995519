"""How much a historian has blurred each tag, judged from the rows as they arrive."""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.outputs import AVERAGED, HELD, ROUNDED
from tefd_tf.layers.fitted import FittedLayer, indicator, unflatten
from tefd_tf.layers.quantum import common_divisor, decimal_quantum, shared_quantum
from tefd_tf.layers.trailing import lagged, position, trailing_sums

_FLOAT_ERROR = 3 * float(np.finfo(np.float32).eps)  # in a second difference, relative to a reading
# A deadband that holds back a share p of a random walk's rows leaves an error of about this
# times p^2 / (1 - p) squared steps.
_STALE_VARIANCE = 0.6
_MOST_STALE_NOISE = 2.0  # two unrelated readings of a tag differ by this variance
_PRIOR_ROWS = 4.0  # of fresh readings, so that a run's first repeat proves nothing
_CLEARLY_STALE = 0.15  # more than chance adds to the share of stale rows
_COARSE_PLANT = 0.1  # where this share of the other tags are coarse too, a still one is not frozen
_STOPPED_PLANT = 0.2  # where this share of the tags stand still, the historian is not to blame
_LARGEST_STEP = 3.0  # in squared usual steps, so that one jump does not hide smoothing
_PLAIN_QUANTUM = 0.01  # usual steps; chance alone leaves no common divisor so large
_WIDEST_QUANTUM = 100.0  # normal deviations; keeps the noise of wild readings finite
_BLINDING = 3.0  # normal deviations; noise no longer carries a reading over steps this wide


@keras.saving.register_keras_serializable(package="tefd_tf", name="LoggingNoise")
class LoggingNoise(FittedLayer):
    """noise = (quantum^2 - usual_quantum^2) / 12 + the error that the stale rows imply.

    `quantum` is the step to which the last `span` readings were rounded. A row is stale if it
    repeats the last reading or continues a straight line, as a deadband's rows do. Only what
    exceeds training counts.

    Takes `[batch, time, sensors]` in plant units. Returns, all of that shape:
        noise: the variance added to each reading, in normal variances of its tag.
        frozen: 1 where a tag that should move has been stale for all of `span`.
        blind: 1 where a reading is rounded so far that all of normal operation might read so.
        coarser: `ROUNDED`, `HELD` or `AVERAGED` where a full span shows that of a tag, else 0.
    """

    def __init__(self, sensors: int, span: int, decades: int = 3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.span, self.decades, self.lookback = span, decades, span + 1
        self.center = self.hold(sensors, name="center")
        self.coarsest = self.hold(sensors, name="coarsest")
        self.usual_quantum = self.hold(sensors, name="usual_quantum")
        self.usual_stale = self.hold(2, sensors, name="usual_stale")
        self.usual_plant_stale = self.hold(name="usual_plant_stale")
        self.least_liveliness = self.hold(name="least_liveliness")
        self.step = self.hold(sensors, name="step")
        self.gain = self.hold(sensors, name="gain")  # zero for a tag that stands still anyway

    def quanta(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        """In plant units: the quantum of the digits, and that of the steps."""
        own = decimal_quantum(rows, self.coarsest, self.decades, self.span)
        shared = shared_quantum(rows, indicator(self.gain > 0), self.decades, self.span)
        return ops.maximum(own, shared), common_divisor(rows, self.span)

    def stale_counts(self, rows: Tensor) -> Tensor:
        """`[..., 2, sensors]`: how many of the last `span` rows were stale, and how many of those
        lay on a slope, as a slow analyser's never do."""
        now, last, before = lagged(rows, 2)
        straight = ops.abs((now - last) - (last - before)) <= _FLOAT_ERROR * ops.abs(now)
        repeated = ops.equal(now, last)
        kinds = [ops.logical_or(repeated, straight), ops.logical_and(straight, ~repeated)]
        stale = indicator(ops.concatenate(kinds, axis=-1)) * indicator(position(rows) > 2)
        return unflatten(trailing_sums(stale, (self.span,))[0], len(kinds), rows.shape[-1])

    def plant_share(self, share: Tensor) -> Tensor:
        """`[batch, time, 1]`: the mean over the tags that should move, each at most a half."""
        moves = indicator(self.gain > 0)
        total = ops.sum(ops.minimum(share, 0.5) * moves, axis=-1, keepdims=True)
        return total / ops.maximum(ops.sum(moves), 1.0)

    def liveliness(self, rows: Tensor) -> Tensor:
        """`[batch, time, 1]`: the mean squared step over tags and `span`, in usual ones."""
        steps = ops.square((rows - lagged(rows, 1)[1]) / (self.step + 1e-30))
        steps = ops.minimum(ops.where(ops.isnan(steps), 1.0, steps), _LARGEST_STEP)
        moves = indicator(self.gain > 0)
        mean = ops.sum(steps * moves, axis=-1, keepdims=True) / ops.maximum(ops.sum(moves), 1.0)
        return trailing_sums(mean, (self.span,))[0] / self.span

    def call(self, rows: Tensor) -> dict[str, Tensor]:
        (decimal, divisor), counts = self.quanta(rows), self.stale_counts(rows)
        shares = counts / ops.minimum(position(rows) + _PRIOR_ROWS, float(self.span))[..., None]
        stale = ops.max(
            ops.relu(shares - self.usual_stale) / (1 - self.usual_stale + 1e-6), axis=-2
        )
        count, share = counts[:, :, 0], shares[:, :, 0]
        noise = self._rounding(ops.maximum(decimal, divisor)) + self._holding(stale, share)

        plain = indicator(divisor > _PLAIN_QUANTUM * self.step) * indicator(share < 0.5)
        rounder = indicator(ops.maximum(decimal, divisor * plain) > 2 * self.usual_quantum)
        widths, away = decimal * self.gain, ops.abs(rows - self.center) * self.gain
        blind = rounder * indicator(widths > _BLINDING) * indicator(away < widths / 2 + _BLINDING)

        moves = indicator(self.gain > 0)
        still = moves * indicator(count >= self.span)
        coarse = (moves - still) * ops.maximum(rounder, indicator(stale > _CLEARLY_STALE))
        frozen = still * self._few(coarse, _COARSE_PLANT) * indicator(self.usual_stale[0] < 1)

        smoother = moves * indicator(self.liveliness(rows) < self.least_liveliness)
        coarser = ops.where(coarse > 0, HELD - rounder, AVERAGED * smoother)
        coarser = ops.maximum(coarser, ROUNDED * blind)
        (seen,) = trailing_sums(1 - indicator(ops.isnan(rows)), (self.span,))
        coarser *= indicator(position(rows) > self.span) * indicator(2 * seen > self.span)
        coarser *= self._few(still * (1 - blind), _STOPPED_PLANT)
        return {"noise": noise, "frozen": frozen, "blind": blind, "coarser": coarser}

    def _rounding(self, quantum: Tensor) -> Tensor:
        width = ops.minimum(quantum * self.gain, _WIDEST_QUANTUM)
        return ops.relu(ops.square(width) - ops.square(self.usual_quantum * self.gain)) / 12

    def _holding(self, stale: Tensor, share: Tensor) -> Tensor:
        # Compression is set for a whole historian, and a lively tag alone hardly shows it.
        held = ops.maximum(stale, ops.relu(self.plant_share(share) - self.usual_plant_stale))
        variance = _STALE_VARIANCE * ops.square(held * self.step * self.gain) / (1.02 - held)
        return ops.minimum(variance, _MOST_STALE_NOISE)

    def _few(self, flags: Tensor, share: float) -> Tensor:
        """`[batch, time, 1]`: 1 where under that share of the moving tags is flagged, or one."""
        most = ops.maximum(share * ops.sum(indicator(self.gain > 0)), 1.5)
        return indicator(ops.sum(flags, axis=-1, keepdims=True) < most)

    def compute_output_shape(self, rows_shape: tuple) -> dict[str, tuple]:
        return dict.fromkeys(("noise", "frozen", "blind", "coarser"), rows_shape)
