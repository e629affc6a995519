"""The last step: `unknown` becomes `bad_sensor` where one instrument explains the row."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import largest

_NEAR_LIMIT = 0.75  # of a control limit; from here on a tag counts as showing the fault


@keras.saving.register_keras_serializable(package="tefd_tf", name="Blame")
class Blame(keras.layers.Layer):
    """Takes `Decision`'s `state`, `SensorCheck`'s `suspect`, and `excess`.

    Returns, each int32 `[batch, time]`: `state`; `suspect`, -1 unless that is `bad_sensor`; and
    `leading`, the tag that is furthest past its limits, or -1 if none is near them.
    """

    def __init__(self, unknown: int, bad_sensor: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.unknown, self.bad_sensor = unknown, bad_sensor

    def call(self, state: Tensor, suspect: Tensor, excess: Tensor) -> dict[str, Tensor]:
        blamed = ops.logical_and(ops.equal(state, self.unknown), suspect >= 0)
        return {
            "state": ops.where(blamed, self.bad_sensor, state),
            "suspect": ops.where(blamed, suspect, -1),
            "leading": ops.where(ops.max(excess, axis=-1) > _NEAR_LIMIT, largest(excess), -1),
        }

    def compute_output_spec(self, state: Any, *others: Any) -> dict[str, keras.KerasTensor]:
        names = ("state", "suspect", "leading")
        return {name: keras.KerasTensor(state.shape, "int32") for name in names}
