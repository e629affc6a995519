"""A head that is blind to the levels of the readings."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import unflatten

_LOGIT_SCALE = 0.2  # small, so that weight decay holds this head back


@keras.saving.register_keras_serializable(package="tefd_tf", name="StepHead")
class StepHead(keras.layers.Layer):
    """A linear map of the pooled steps alone: how fast each sensor drifts, and how much it shakes.

    In a fleet whose units each run at their own levels, this is what carries over to a new one.

    Takes `activity` `[..., activity]`; returns `[..., members, classes]`, the logits of several
    independent members.
    """

    def __init__(
        self, activity: int, sensors: int, classes: int, members: int, kinds: int, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sensors, self.classes, self.members = sensors, classes, members
        self.kinds = kinds
        self.kernel = self.add_weight(
            (activity // kinds, members * classes), "zeros", name="kernel"
        )
        self.offset = self.add_weight((members, classes), "zeros", name="offset")

    def call(self, activity: Tensor) -> Tensor:
        stops = range(self.kinds * self.sensors, activity.shape[-1] + 1, self.kinds * self.sensors)
        steps = ops.concatenate([activity[..., end - self.sensors : end] for end in stops], axis=-1)
        logits = _LOGIT_SCALE * ops.matmul(steps, self.kernel)
        return unflatten(logits + ops.ravel(self.offset), self.members, self.classes)

    def compute_output_shape(self, activity_shape: tuple) -> tuple:
        return (*activity_shape[:-1], self.members, self.classes)
