"""The few pooled features that faults push into the tails of normal."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer


def all_features(means: Any, shifts: Any, spreads: Any, xp: Any = ops) -> Any:
    """`[..., features, errors]`."""
    return xp.concatenate([means, shifts, spreads], axis=-2)


def in_tails(features: Any, center: Any, gains: Any, xp: Any = ops) -> Any:
    """The distance from `center`, which is 1 and -1 at the ends of normal's usual range."""
    distance = features - center
    return distance * xp.where(distance > 0, gains[0], gains[1])


@keras.saving.register_keras_serializable(package="tefd_tf", name="TailFeatures")
class TailFeatures(FittedLayer):
    """Picks `count` of `all_features` by their `columns`, and scales them with `in_tails`.

    Takes `means`, `shifts` and `spreads`; returns `[batch, time, count]`.
    """

    def __init__(self, count: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.count = count
        self.columns = self.hold(count, name="columns")
        self.center = self.hold(count, name="center")
        self.gains = self.hold(2, count, name="gains")

    def call(self, means: Tensor, shifts: Tensor, spreads: Tensor) -> Tensor:
        features = all_features(means, shifts, spreads)
        flat = ops.reshape(
            features, (*ops.shape(features)[:2], features.shape[2] * features.shape[3])
        )
        chosen = ops.take(flat, ops.cast(self.columns, "int32"), axis=2)
        return in_tails(chosen, self.center, self.gains)

    def compute_output_shape(
        self, means_shape: tuple, shifts_shape: tuple, spreads_shape: tuple
    ) -> tuple:
        return (*means_shape[:2], self.count)
