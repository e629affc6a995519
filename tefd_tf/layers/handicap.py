"""Holds back the faults that would raise more than their share of the false alarms."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.fitted import FittedLayer, indicator
from tefd_tf.layers.span_pooling import rows_so_far


@keras.saving.register_keras_serializable(package="tefd_tf", name="Handicap")
class Handicap(FittedLayer):
    """Takes handicaps + early * doubt off each fault's odds against normal.

    That is done by raising normal's logit, so it bears on whether a row is abnormal and never on
    which fault is likeliest.

    A run's first rows say little, and so do rows that a historian has blurred. Every fault is then
    about as likely as its prior. `doubt` fades from 1 over `early_rows`, and is at least the mean
    over the tags of min(noise / blurred, 1).

    Takes `logits` `[batch, time, classes]`, `SpanPooling`'s `trend` for its count of rows, and
    `LoggingNoise`'s `noise`.
    """

    def __init__(
        self, classes: int, early_rows: int = 12, blurred: float = 0.1, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.classes, self.early_rows, self.blurred = classes, early_rows, blurred
        self.handicaps = self.hold(classes, name="handicaps")
        self.early = self.hold(name="early")

    def call(self, logits: Tensor, trend: Tensor, noise: Tensor) -> Tensor:
        if self.classes == 1:
            return logits
        blur = ops.mean(ops.minimum(noise * (1 / self.blurred), 1.0), axis=-1, keepdims=True)
        doubt = ops.maximum(1 - (rows_so_far(trend) - 1) / self.early_rows, blur)
        return self.held_back(logits, self.early * doubt)

    def held_back(self, logits: Tensor, further: Tensor) -> Tensor:
        plain, held = (
            ops.logsumexp(each[..., 1:], axis=-1, keepdims=True)
            for each in (logits, logits - self.handicaps)
        )
        return logits + (plain - held + further) * indicator(ops.arange(self.classes) < 1)

    def compute_output_shape(
        self, logits_shape: tuple, trend_shape: tuple, noise_shape: tuple
    ) -> tuple:
        return logits_shape
