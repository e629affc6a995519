"""A(r) looked up by a predicted class, where the attention CNN's paper uses the true one."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops


@keras.saving.register_keras_serializable(package="tefd_tf", name="PredictedMask")
class PredictedMask(keras.layers.Layer):
    """softmax(sharpness * evidence summed from each row to the window's end) @ A(r).

    So the mask's first row speaks for the whole window, and its last for the newest reading
    alone, which is the one that knows of a fault that has just begun.

    Takes `evidence` `[batch, rows, classes]`, each row's log-likelihood under each class, and
    returns `[batch, rows, sensors]`. A(r), `[classes, sensors]`, is the one weight; it is not
    trained.
    """

    def __init__(self, sensors: int, sharpness: float = 0.3, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.sensors = sensors
        self.sharpness = sharpness

    def build(self, evidence_shape: tuple[int, ...]) -> None:
        self.attention_matrix = self.add_weight(
            (evidence_shape[-1], self.sensors), "zeros", trainable=False, name="attention_matrix"
        )

    def call(self, evidence: Tensor) -> Tensor:
        totals = ops.flip(ops.cumsum(ops.flip(evidence, axis=1), axis=1), axis=1)
        return ops.matmul(ops.softmax(self.sharpness * totals), self.attention_matrix)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "sensors": self.sensors, "sharpness": self.sharpness}
