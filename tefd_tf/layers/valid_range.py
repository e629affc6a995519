"""Readings that lie far beyond all that training saw."""

from collections.abc import Sequence
from functools import reduce
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, indicator
from tefd_tf.layers.trailing import earlier

# What loggers write for "no reading": runs of nines, and the ends of the integer types.
_NINES = [sign * (10.0**digits - 1) for digits in range(3, 8) for sign in (1, -1)]
MARKERS = (
    *_NINES,
    -999.25,
    -999.9,
    -9999.9,
    32767.0,
    -32767.0,
    -32768.0,
    65535.0,
    2.0**31,
    -(2.0**31),
)


@keras.saving.register_keras_serializable(package="tefd_tf", name="ValidRange")
class ValidRange(FittedLayer):
    """A reading is out of range if |reading - center| * gain > 1.

    It is then discarded if it is one of `markers`, or if the row before was in range.

    Takes `rows` `[batch, time, sensors]` in plant units. Returns, all of that shape:
        valid: the rows, with NaN where a reading is discarded.
        discarded: 1 there, and 0 elsewhere.
        beyond: 1 where a reading that was kept is out of range.
        marked: 1 where a marker follows a reading that was out of range too.
    """

    lookback = 1

    def __init__(self, sensors: int, markers: Sequence[float] = MARKERS, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.markers = tuple(markers)
        self.center = self.hold(sensors, name="center")
        self.gain = self.hold(sensors, name="gain")

    def call(self, rows: Tensor) -> dict[str, Tensor]:
        finite = ops.abs(rows) <= float(np.finfo(np.float32).max)
        outside = indicator(ops.logical_and(ops.abs(rows - self.center) * self.gain > 1, finite))
        marker = indicator(reduce(ops.logical_or, (ops.equal(rows, each) for each in self.markers)))
        lasting = outside * earlier(outside, 1)
        beyond = lasting * (1 - marker)
        discarded = outside - beyond
        valid = ops.where(discarded > 0, float("nan"), rows)
        return {
            "valid": valid,
            "discarded": discarded,
            "beyond": beyond,
            "marked": lasting - beyond,
        }

    def compute_output_shape(self, rows_shape: tuple) -> dict[str, tuple]:
        return dict.fromkeys(("valid", "discarded", "beyond", "marked"), rows_shape)
