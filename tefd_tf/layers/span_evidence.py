"""The closed-form evidence for each class, over each span."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.layers.class_evidence import VIEWS

_AGAINST_THE_BEST = 2  # the last views set a class against the likeliest, so they can be added


@keras.saving.register_keras_serializable(package="tefd_tf", name="SpanEvidence")
class SpanEvidence(keras.layers.Layer):
    """Takes `SpanPooling`'s `trend`; returns `[batch, time, spans * classes]`."""

    def __init__(self, spans: int, classes: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.spans, self.classes = spans, classes

    def call(self, trend: Tensor) -> Tensor:
        def view(span: int, place: int) -> Tensor:
            start = (span * VIEWS + place) * self.classes
            return trend[..., start : start + self.classes]

        places = range(VIEWS - _AGAINST_THE_BEST, VIEWS)
        totals = [sum(view(span, place) for place in places) for span in range(self.spans)]
        return ops.concatenate(totals, axis=-1)

    def compute_output_shape(self, trend_shape: tuple) -> tuple:
        return (*trend_shape[:2], self.spans * self.classes)
