"""A head that reads every class's evidence with the same few weights."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import unflatten

_LOGIT_SCALE = 3  # so that small initial weights reach confident logits in few steps


@keras.saving.register_keras_serializable(package="tefd_tf", name="ClassHead")
class ClassHead(keras.layers.Layer):
    """logit(c) = gain(c) * out . relu(own . trend(c) + rivals . max trend + bias(c)) + offset(c).

    What it learns about weighing short spans against long ones carries over between classes, so
    one event per fault is enough to train it.

    Takes `trend` `[..., features * classes + 1]`; returns `[..., members, classes]`, the logits of
    several independent members.
    """

    def __init__(
        self, features: int, classes: int, members: int, units: int, seed: int = 0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.features, self.classes, self.members, self.units = features, classes, members, units
        hidden = members * units

        def start(size: int, stream: int) -> keras.Initializer:
            return keras.initializers.RandomUniform(-(size**-0.5), size**-0.5, seed=seed + stream)

        self.own = self.add_weight((features, hidden), start(features, 0), name="own")
        self.rivals = self.add_weight((features + 1, hidden), start(features, 1), name="rivals")
        self.bias = self.add_weight((classes, hidden), "zeros", name="bias")
        self.out = self.add_weight((hidden, 1), start(units, 2), name="out")
        self.gain = self.add_weight((members, classes), "ones", name="gain")
        self.offset = self.add_weight((members, classes), "zeros", name="offset")

    def call(self, trend: Tensor) -> Tensor:
        flat = ops.reshape(trend, (-1, trend.shape[-1]))
        by_class = unflatten(flat[:, :-1], self.features, self.classes)
        context = ops.concatenate([ops.max(by_class, axis=-1), flat[:, -1:]], axis=-1)
        own = ops.reshape(ops.transpose(by_class, (0, 2, 1)), (-1, self.features))
        hidden = ops.reshape(ops.matmul(own, self.own), (-1, *self.bias.shape))
        hidden = ops.relu(hidden + ops.matmul(context, self.rivals)[:, None] + self.bias)
        # One block-diagonal product is far quicker than a small one per member.
        out = self.out * ops.repeat(ops.eye(self.members), self.units, axis=0)
        logits = ops.matmul(ops.reshape(hidden, (-1, out.shape[0])), out)
        logits = ops.transpose(ops.reshape(logits, (-1, self.classes, self.members)), (0, 2, 1))
        logits = _LOGIT_SCALE * logits * self.gain + self.offset
        return ops.reshape(logits, (*ops.shape(trend)[:-1], self.members, self.classes))

    def compute_output_shape(self, trend_shape: tuple) -> tuple:
        return (*trend_shape[:-1], self.members, self.classes)
