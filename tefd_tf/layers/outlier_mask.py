"""The label-free mask that the attention CNN's paper proposes in its section 5.4."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops


@keras.saving.register_keras_serializable(package="tefd_tf", name="OutlierMask")
class OutlierMask(keras.layers.Layer):
    """1 where a reading, in any of its channels, lies further than `limit` from 0, else 0.

    Takes scaled readings `[batch, rows, sensors]`, or with channels after those, and returns
    `[batch, rows, sensors]`.
    """

    def __init__(self, limit: float = 3.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.limit = limit

    def call(self, scaled: Tensor) -> Tensor:
        size = ops.abs(scaled) if len(scaled.shape) == 3 else ops.max(ops.abs(scaled), axis=-1)
        return ops.cast(size > self.limit, scaled.dtype)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "limit": self.limit}
