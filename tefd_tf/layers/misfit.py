"""How unlike a class's training events a row is."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer


def misfit(activity: Any, center: Any, gain: Any, xp: Any = ops) -> Any:
    squares = ((activity - center) * gain) ** 2
    return 0.25 * xp.log(xp.mean(squares * squares, axis=-1) + 1e-3)


@keras.saving.register_keras_serializable(package="tefd_tf", name="Misfit")
class Misfit(FittedLayer):
    """The log of the fourth-power mean of standardised activity."""

    def __init__(self, features: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.center = self.hold(classes, features, name="center")
        self.gain = self.hold(classes, features, name="gain")

    def call(self, activity: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
        from tefd_tf.layers.decision import likeliest_fault

        fault = likeliest_fault(logits) % logits.shape[-1]
        center, gain = (ops.take(table, fault, axis=0) for table in (self.center, self.gain))
        return misfit(activity, self.center[0], self.gain[0]), misfit(activity, center, gain)

    def compute_output_shape(self, activity_shape: tuple, logits_shape: tuple) -> tuple:
        return logits_shape[:-1], logits_shape[:-1]
