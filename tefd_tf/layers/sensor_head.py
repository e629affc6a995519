"""A head that learns what the closed-form evidence misses, given enough events."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import unflatten


@keras.saving.register_keras_serializable(package="tefd_tf", name="SensorHead")
class SensorHead(keras.layers.Layer):
    """out . relu(activity @ from_activity + trend @ from_trend + bias) + offset.

    Takes `activity` `[..., activity]` and `trend` `[..., trend]`.
    Returns `[..., members, classes]`, the logits of several independent members.
    """

    def __init__(
        self,
        activity: int,
        trend: int,
        classes: int,
        members: int,
        units: int,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.classes, self.members, self.units = classes, members, units
        hidden = members * units

        def start(size: int, stream: int) -> keras.Initializer:
            return keras.initializers.RandomUniform(-(size**-0.5), size**-0.5, seed=seed + stream)

        inputs = activity + trend
        self.from_activity = self.add_weight((activity, hidden), start(inputs, 0), name="activity")
        self.from_trend = self.add_weight((trend, hidden), start(inputs, 1), name="trend")
        self.bias = self.add_weight((hidden,), "zeros", name="bias")
        self.out = self.add_weight((hidden, 1, classes), start(units, 2), name="out")
        self.offset = self.add_weight((members, classes), "zeros", name="offset")

    def call(self, activity: Tensor, trend: Tensor) -> Tensor:
        hidden = ops.matmul(activity, self.from_activity) + ops.matmul(trend, self.from_trend)
        out = self.out * ops.repeat(ops.eye(self.members), self.units, axis=0)[..., None]
        logits = ops.matmul(ops.relu(hidden + self.bias), ops.reshape(out, (out.shape[0], -1)))
        return unflatten(logits + ops.ravel(self.offset), self.members, self.classes)

    def compute_output_shape(self, activity_shape: tuple, trend_shape: tuple) -> tuple:
        return (*trend_shape[:-1], self.members, self.classes)
