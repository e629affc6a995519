"""Holds back the faults that would raise more than their share of the false alarms."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, indicator
from tefd_tf.layers.span_pooling import rows_so_far


@keras.saving.register_keras_serializable(package="tefd_tf", name="Handicap")
class Handicap(FittedLayer):
    """logits - handicaps - early * max(1 - (rows so far - 1) / early_rows, 0), but for normal.

    A run's first rows say little, so every fault is then about as likely as its prior.

    Takes `logits` `[batch, time, classes]`, and `SpanPooling`'s `trend` for its count of rows.
    """

    def __init__(self, classes: int, early_rows: int = 12, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classes, self.early_rows = classes, early_rows
        self.handicaps = self.hold(classes, name="handicaps")
        self.early = self.hold(name="early")

    def call(self, logits: Tensor, trend: Tensor) -> Tensor:
        fading = ops.relu(1 - (rows_so_far(trend) - 1) / self.early_rows)
        return (
            logits - self.handicaps - self.early * fading * indicator(ops.arange(self.classes) > 0)
        )

    def compute_output_shape(self, logits_shape: tuple, trend_shape: tuple) -> tuple:
        return logits_shape
