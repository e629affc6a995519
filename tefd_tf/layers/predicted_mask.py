"""A(r) looked up by a predicted class, where the attention CNN's paper uses the true one."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops


def look_up(evidence: Tensor, attention_matrix: Tensor, sharpness: float) -> Tensor:
    """The rows of A(r), weighted by the posterior that `evidence` `[..., classes]` gives."""
    return ops.matmul(ops.softmax(sharpness * evidence), attention_matrix)


@keras.saving.register_keras_serializable(package="tefd_tf", name="PredictedMask")
class PredictedMask(keras.layers.Layer):
    """softmax(sharpness * evidence summed from each row to the window's end) @ A(r).

    So the mask's first row speaks for the whole window, and its last for the newest reading
    alone, which is the one that knows of a fault that has just begun. Evidence that is
    `pooled` already is not summed.

    Takes `evidence` `[batch, rows, classes]`, each row's log-likelihood under each class, and
    returns `[batch, rows, sensors]`. A(r), `[classes, sensors]`, is the one weight; it is not
    trained.
    """

    def __init__(
        self, sensors: int, sharpness: float = 0.3, pooled: bool = False, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.sensors = sensors
        self.sharpness = sharpness
        self.pooled = pooled

    def build(self, evidence_shape: tuple) -> None:
        self.attention_matrix = self.add_weight(
            (evidence_shape[-1], self.sensors), "zeros", trainable=False, name="attention_matrix"
        )

    def call(self, evidence: Tensor) -> Tensor:
        if not self.pooled:
            evidence = ops.flip(ops.cumsum(ops.flip(evidence, axis=1), axis=1), axis=1)
        return look_up(evidence, self.attention_matrix, self.sharpness)

    def get_config(self) -> dict[str, Any]:
        own = {"sensors": self.sensors, "sharpness": self.sharpness, "pooled": self.pooled}
        return {**super().get_config(), **own}
