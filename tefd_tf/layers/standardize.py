"""From plant units to standard deviations of normal operation."""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer

LIMIT = 1e4  # a sentinel such as 1e30 must not overflow what follows


def standardize(rows: Any, center: Any, gain: Any, xp: Any = np) -> Any:
    """The layer's arithmetic, in NumPy or in `keras.ops`."""
    scaled = xp.clip((rows - center) * gain, -LIMIT, LIMIT)
    return xp.where(xp.abs(rows) <= float(np.finfo(np.float32).max), scaled, float("nan"))


@keras.saving.register_keras_serializable(package="tefd_tf", name="Standardize")
class Standardize(FittedLayer):
    """(rows - center) * gain, on `[batch, time, sensors]`. NaN and infinity come out as NaN."""

    def __init__(self, sensors: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.center = self.hold(sensors, name="center")
        self.gain = self.hold(sensors, name="gain")

    def call(self, rows: Tensor) -> Tensor:
        return standardize(rows, self.center, self.gain, ops)

    def compute_output_shape(self, rows_shape: tuple) -> tuple:
        return rows_shape
