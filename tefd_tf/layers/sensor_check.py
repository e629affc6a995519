"""Whether one instrument, and no fault of the process, explains a row."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.outputs import ERROR_KINDS
from tefd_tf.layers.control_limits import CHARTS
from tefd_tf.layers.decision import likeliest_fault
from tefd_tf.layers.fitted import FittedLayer, indicator, largest, project

# Shares of what one tag explains that may be left over: to doubt a fault's name, and to blame the
# tag. A fault of the process that shows mainly in one tag still leaves a trace in the others.
_MISMATCH, _CLEAN_MISMATCH = 0.15, 0.005
_QUIET = 1.5  # the other tags' excess; a little over their limits, which the bad tag disturbs
_OFTEN, _EVER = 0.05, 0.005  # shares of a fault's rows in training that had a pattern
_PATTERNS = 3  # per tag: it reads high, low or noisy
_LARGEST_SPREAD = 16.0  # so that the squares of its exponential stay within float32


def variances(spreads: Any, xp: Any = ops) -> Any:
    """From the spreads' distances to the variance that was added, in usual variances."""
    return xp.exp(xp.clip(spreads, 0.0, _LARGEST_SPREAD)) - 1


@keras.saving.register_keras_serializable(package="tefd_tf", name="SensorCheck")
class SensorCheck(FittedLayer):
    """An offset on one tag moves the residuals' means along a known direction, and noise on it
    moves their variances along another. A tag is isolated if the row is within `usual` of normal
    once those two are taken out; or if it is dead, and the other tags are quiet.

    The likeliest fault is vetoed if a tag is isolated and that fault seldom looked so
    (`pattern_shares`), or if a tag is out of range that the fault does not move (`moves`). An
    isolated tag is the `suspect` only if it is dead or `redundant`, which means that other tags
    imply its value: a lone gauge may be telling the truth. It is not the suspect while another
    tag's own level is far out, which no transmitter can cause.

    Takes `ControlLimits`'s outputs, `dead` and `beyond` `[batch, time, sensors]`, and `logits`.
    Returns, each `[batch, time]`: `suspect`, an int32 tag or -1; `veto`, 0 or 1.
    """

    def __init__(self, sensors: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensors, self.classes = sensors, classes
        errors = len(ERROR_KINDS) * sensors
        self.gain = self.hold(len(CHARTS), errors, name="gain")
        self.offset_directions = self.hold(2 * errors, sensors, name="offset_directions")
        self.noise_directions = self.hold(errors, sensors, name="noise_directions")
        self.usual = self.hold(name="usual")
        self.redundant = self.hold(sensors, name="redundant")
        self.pattern_shares = self.hold(classes + 1, _PATTERNS * sensors, name="pattern_shares")
        self.moves = self.hold(classes + 1, sensors, name="moves")

    def energies(self, distances: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The squared distance from normal; and per tag, how far along its offset and its noise."""
        mean, shift, spread = (distances[..., chart, :] for chart in range(len(CHARTS)))
        offsets = ops.concatenate([mean * self.gain[0], shift * self.gain[1]], axis=-1)
        noises = variances(spread) * self.gain[2]
        total = ops.sum(offsets * offsets, axis=-1) + ops.sum(noises * noises, axis=-1)
        return (
            total,
            project(offsets, self.offset_directions),
            project(noises, self.noise_directions),
        )

    def pattern(self, energies: tuple, least: float = 1.0, mismatch: float = _MISMATCH) -> Tensor:
        """The isolated tag, plus `sensors` if it reads low, or twice that if noisy; else -1."""
        total, offset, noise = energies
        explained = offset * offset + noise * noise
        best = ops.max(explained, axis=-1)
        alone = ops.logical_and(best > least, total - best < self.usual + mismatch * best)
        kind = ops.where(ops.abs(offset) > noise, ops.cast(offset < 0, "int32"), 2)
        codes = kind * self.sensors + ops.arange(self.sensors, dtype="int32")
        chosen = ops.max(ops.where(explained >= ops.expand_dims(best, -1), codes, -1), axis=-1)
        return ops.where(alone, chosen, -1)

    def call(
        self, distances: Tensor, excess: Tensor, dead: Tensor, beyond: Tensor, logits: Tensor
    ) -> dict[str, Tensor]:
        energies, fault = self.energies(distances), likeliest_fault(logits)
        pattern, clean = self.pattern(energies), self.pattern(energies, 1.0, _CLEAN_MISMATCH) >= 0
        only_dead = ops.logical_and(
            ops.max(dead, -1) > 0, ops.max(excess * (1 - dead), -1) < _QUIET
        )
        isolated = ops.where(
            only_dead, largest(dead), ops.where(pattern < 0, -1, pattern % self.sensors)
        )
        which = indicator(ops.equal(isolated[..., None], ops.arange(self.sensors, dtype="int32")))
        place = fault * (_PATTERNS * self.sensors) + ops.maximum(pattern, 0)
        seen = ops.take(ops.ravel(self.pattern_shares), place, axis=0) * indicator(pattern >= 0)

        unmoved = ops.max(beyond * (1 - ops.take(self.moves, fault, axis=0)), axis=-1) > 0
        veto = ops.logical_or(ops.logical_and(isolated >= 0, seen < _OFTEN), unmoved)
        levels = ops.abs(distances[:, :, 0] * self.gain[0])[..., : self.sensors]
        upset = ops.maximum(beyond, indicator(levels > _QUIET)) * (1 - which)
        checkable = ops.max(which * self.redundant, axis=-1) > ops.max(upset, axis=-1)
        plain = ops.logical_and(clean, seen < _EVER)
        blamed = ops.logical_or(only_dead, ops.logical_and(checkable, plain))
        return {"suspect": ops.where(blamed, isolated, -1), "veto": indicator(veto)}

    def compute_output_spec(self, distances: Any, *others: Any) -> dict[str, keras.KerasTensor]:
        kinds = {"suspect": "int32", "veto": "float32"}
        return {name: keras.KerasTensor(distances.shape[:2], kind) for name, kind in kinds.items()}
