"""A head that learns a fault from a few events, of different sizes and at different loads."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import unflatten


@keras.saving.register_keras_serializable(package="tefd_tf", name="TailHead")
class TailHead(keras.layers.Layer):
    """out . relu(log(1 + relu(+-tails / knee - 1)) @ kernel + bias) + offset.

    Within `knee` of normal's center a feature says nothing, so the head cannot learn the operating
    point at which an event happened to occur. Far out, a fault's size hardly matters. Each member
    sees only the features that `chosen` marks for it.

    Takes `tails` `[..., features]`; returns `[..., members, classes]`.
    """

    def __init__(
        self,
        features: int,
        classes: int,
        members: int,
        units: int,
        knee: float = 0.5,
        seed: int = 0,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.classes, self.members, self.units, self.knee = classes, members, units, knee
        hidden = members * units

        def start(size: int, stream: int) -> keras.Initializer:
            return keras.initializers.RandomNormal(0, size**-0.5, seed=seed + stream)

        self.kernel = self.add_weight((2 * features, hidden), start(2 * features, 3), name="kernel")
        self.bias = self.add_weight((hidden,), "zeros", name="bias")
        self.out = self.add_weight((hidden, 1, classes), start(units, 4), name="out")
        self.offset = self.add_weight((members, classes), "zeros", name="offset")
        self.chosen = self.add_weight((features, members), "ones", trainable=False, name="chosen")

    def call(self, tails: Tensor) -> Tensor:
        beyond = ops.concatenate([tails, -tails], axis=-1) * (1 / self.knee)
        owned = ops.repeat(ops.eye(self.members), self.units, axis=0)
        mask = ops.matmul(ops.concatenate([self.chosen, self.chosen]), ops.transpose(owned))
        hidden = ops.matmul(ops.log(ops.maximum(beyond, 1.0)), self.kernel * mask)
        out = ops.reshape(self.out * owned[..., None], (self.members * self.units, -1))
        logits = ops.matmul(ops.relu(hidden + self.bias), out)
        return unflatten(logits + ops.ravel(self.offset), self.members, self.classes)

    def compute_output_shape(self, tails_shape: tuple) -> tuple:
        return (*tails_shape[:-1], self.members, self.classes)
