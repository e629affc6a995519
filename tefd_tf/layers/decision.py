"""From logits to a state, with the calibrated thresholds inside the network."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, compress, largest

_DOUBT = 0.9  # the share of probability that an `unknown` row spreads evenly over the faults
_SQUASH = 4  # gives a detector's probability of normal a slope of -1 at the threshold


def likeliest_fault(logits: Tensor) -> Tensor:
    """Its class index. With no fault classes this is 1, which is then the code of `unknown`."""
    if logits.shape[-1] == 1:
        return ops.ones_like(logits[..., 0], dtype="int32")
    return largest(logits[..., 1:]) + 1


def signals(logits: Tensor, novelty: Tensor) -> Tensor:
    """`[..., 2]`, the two signs of a fault: the log-odds of a known one, and `novelty`."""
    if logits.shape[-1] == 1:
        return ops.stack([novelty, novelty], axis=-1)
    return ops.stack([ops.logsumexp(logits[..., 1:], axis=-1) - logits[..., 0], novelty], axis=-1)


@keras.saving.register_keras_serializable(package="tefd_tf", name="Decision")
class Decision(FittedLayer):
    """score = asinh(max((signals - anchor) * gain)); a row is abnormal if that passes `threshold`.

    An abnormal row takes the name of its likeliest fault if its `misfit` is within that fault's
    limit. It is `unknown` if not, or if only its novelty makes it abnormal. A row with fewer
    than `fewest` readings is `no_data`.

    Takes `logits` `[batch, time, classes]`, `novelty` and `misfit` `[batch, time]`, and
    `present`, which is 1 for each reading.
    Returns `probabilities` `[batch, time, classes]`, and `score`, `state` and `fault`
    `[batch, time]`; the last two are int32 codes, as in `Diagnosis`.
    """

    def __init__(self, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes = classes
        self.anchor = self.hold(2, name="anchor")
        self.gain = self.hold(2, name="gain")
        self.threshold = self.hold(name="threshold")
        self.limits = self.hold(classes, name="limits")
        self.fewest = self.hold(name="fewest")

    def score(self, logits: Tensor, novelty: Tensor) -> Tensor:
        return compress(ops.max((signals(logits, novelty) - self.anchor) * self.gain, axis=-1))

    def call(
        self, logits: Tensor, novelty: Tensor, misfit: Tensor, present: Tensor
    ) -> dict[str, Tensor]:
        score, fault = self.score(logits, novelty), likeliest_fault(logits)
        abnormal = score > self.threshold
        if self.classes == 1:
            named = fault
            probabilities = ops.sigmoid(_SQUASH * (self.threshold - score))[..., None]
        else:
            unlikely = signals(logits, novelty)[..., 0] < ops.minimum(self.anchor[0], 0)
            unlike = ops.logical_or(unlikely, misfit > ops.take(self.limits, fault, axis=0))
            named = ops.where(unlike, self.classes, fault)
            doubt = _DOUBT * ops.expand_dims(
                ops.cast(ops.logical_and(abnormal, unlike), "float32"), -1
            )
            even = ops.cast(ops.arange(self.classes) > 0, "float32") / (self.classes - 1)
            probabilities = (1 - doubt) * ops.softmax(logits) + doubt * even
        readings = ops.sum(present, axis=-1)
        state = ops.where(readings < self.fewest, self.classes + 1, ops.where(abnormal, named, 0))
        return {"probabilities": probabilities, "score": score, "state": state, "fault": fault}

    def compute_output_spec(self, logits: Any, *others: Any) -> dict[str, keras.KerasTensor]:
        per_row = {"score": "float32", "state": "int32", "fault": "int32"}
        specs = {name: keras.KerasTensor(logits.shape[:2], kind) for name, kind in per_row.items()}
        return {"probabilities": keras.KerasTensor(logits.shape), **specs}
