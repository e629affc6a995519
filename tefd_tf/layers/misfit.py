"""How unlike normal a row is, and how unlike the fault that it would be named."""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.decision import likeliest_fault
from tefd_tf.layers.fitted import FittedLayer
from tefd_tf.layers.span_pooling import signature, step_spreads

_KNEE = 0.4  # of a control limit, which normal operation seldom passes
_STRETCH = 2.0  # to about the scale of `signature`, so that one floor and one margin serve both
_STUCK = 100.0  # a misfit beyond any limit
_LEAST_POWER = 1e-3  # keeps the logarithm finite where all errors are zero
_LONG_SPAN_LEAD = 0.1  # in sizes, by which the longer spans may exceed the last few rows
_FAR_OUT = 1.5  # in `activity`, a reading that is about 4 standard deviations from normal


def size_of(errors: Any, xp: Any = ops) -> Any:
    """The log of the fourth-power mean, which a few large errors among many can raise."""
    return 0.25 * xp.log(xp.mean(xp.square(xp.square(errors)), axis=-1) + _LEAST_POWER)


def novelty_of(errors: Any, averaging: Any, xp: Any = ops) -> Any:
    """As `size_of`, over the two sets of features in the columns of `averaging`.

    The first has the longer spans and sees fainter faults. It counts only as far as the second,
    the last few rows, bears it out, so that an alarm ends soon after its cause does.
    """
    sizes = 0.25 * xp.log(xp.matmul(xp.square(xp.square(errors)), averaging) + _LEAST_POWER)
    return xp.minimum(sizes[..., 0], sizes[..., 1] + _LONG_SPAN_LEAD)


def departures(shares: Any, xp: Any = ops) -> Any:
    """From `ControlLimits`'s `shares`: nothing near normal, and a logarithm further out."""
    size = xp.log(xp.maximum(xp.abs(shares) * (1 / _KNEE), 1.0))
    return _STRETCH * xp.sign(shares) * size


def is_quiet(activity: Any, sensors: int, xp: Any = ops) -> Any:
    """At most one reading is far out. In an upset, valves stop at their ends too."""
    return xp.sum(xp.where(xp.abs(activity[..., :sensors]) > _FAR_OUT, 1.0, 0.0), axis=-1) < 2


@keras.saving.register_keras_serializable(package="tefd_tf", name="Misfit")
class Misfit(FittedLayer):
    """Sizes of errors against normal activity, and against the named fault's `Profile`.

    The last `one_sided` features, the spreads, are novel only when high: smoothing is no fault.

    A profile is of the dynamics' `signature`, or with `by_limits` of the `departures` from the
    control limits, which do not depend on the operating point.

    Takes `SpanPooling`'s `activity` and `trend`, `logits` `[batch, time, classes]` and `shares`.
    Returns `novelty` and `misfit`, each `[batch, time]`. With `finds_stuck`, `misfit` is beyond any
    limit where a reading stands still that moves in normal operation and in that fault, in a quiet
    plant. Models of format 1 need that, since their `LoggingNoise` knows no tag.
    """

    def __init__(
        self,
        activity: int,
        features: int,
        sensors: int,
        classes: int,
        kinds: int,
        views: int,
        rank: int,
        one_sided: int = 0,
        by_limits: bool = False,
        finds_stuck: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.sensors, self.classes = sensors, classes
        self.kinds, self.views, self.rank = kinds, views, rank
        self.by_limits, self.finds_stuck = by_limits, finds_stuck
        self.lowest = np.where(np.arange(activity) < activity - one_sided, -3e38, 0).astype("f4")
        self.floors = self.hold(
            classes, activity // (kinds * sensors) // 2 * sensors, name="floors"
        )
        self.normal_center = self.hold(activity, name="normal_center")
        self.normal_gain = self.hold(activity, name="normal_gain")
        self.averaging = self.hold(activity, 2, name="averaging")
        self.center = self.hold(classes, features, name="center")
        self.gain = self.hold(classes, features, name="gain")
        self.onto = self.hold(features, classes * rank, name="onto")
        self.back = self.hold(classes * rank, features, name="back")

    def call(
        self, activity: Tensor, trend: Tensor, logits: Tensor, shares: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        errors = ops.maximum((activity - self.normal_center) * self.normal_gain, self.lowest)
        novelty = novelty_of(errors, self.averaging)
        if self.classes == 1:
            return novelty, ops.zeros_like(novelty)
        fault = likeliest_fault(logits)
        if self.by_limits:
            features = departures(shares)
        else:
            features = signature(activity, trend, self.views * self.classes)
        centered = features - ops.take(self.center, fault, axis=0)
        # Two products over all classes are quicker than looking up a matrix for each row.
        owners = ops.repeat(ops.arange(self.classes, dtype="int32"), self.rank)
        named = ops.cast(ops.equal(ops.expand_dims(fault, -1), owners), "float32")
        usual = ops.matmul(ops.matmul(centered, self.onto) * named, self.back)
        misfit = size_of(centered * ops.take(self.gain, fault, axis=0) - usual)
        if not self.finds_stuck:
            return novelty, misfit
        # A dead transmitter breaks the same relations as some faults do, and is none of them.
        stuck = step_spreads(activity, self.sensors, self.kinds) < ops.take(
            self.floors, fault, axis=0
        )
        dead = ops.logical_and(ops.any(stuck, axis=-1), is_quiet(activity, self.sensors))
        return novelty, ops.where(dead, _STUCK, misfit)

    def compute_output_spec(self, activity: Any, *others: Any) -> tuple[keras.KerasTensor, ...]:
        return keras.KerasTensor(activity.shape[:2]), keras.KerasTensor(activity.shape[:2])
