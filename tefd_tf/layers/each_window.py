"""Turns a classifier of one window into a causal model of a whole run."""

import math
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops

_BLOCK_CELLS = 2**17  # of the images of a block of windows, so that its feature maps stay in cache


def take_windows(table: Tensor, spans: Tensor, width: int) -> Tensor:
    """`[batch, width, columns]` from `table` `[rows, columns]` and `window_spans` `[batch, 2]`.

    A window that would reach back past the start of its run repeats the run's first row.
    """
    rows = spans[:, :1] + np.arange(1 - width, 1, dtype=np.int32)
    return ops.take(table, ops.maximum(rows, spans[:, 1:]), axis=0)


@keras.saving.register_keras_serializable(package="tefd_tf", name="EachWindow")
class EachWindow(keras.layers.Layer):
    """Applies `classifier` to the window that ends on each row, a block of windows at a time.

    Windows that would reach back past the first row repeat it. Memory does not grow with the
    length of a run beyond the inputs and outputs themselves.

    Args:
        classifier: from a dict of `[batch, window, columns]` to `[batch, classes]`, by way
            of a layer named `image`.

    Takes the same dict of `[batch, time, columns]` and returns `[batch, time, classes]`.
    """

    def __init__(self, classifier: keras.Model, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.classifier = classifier
        self.lookback = next(iter(classifier.input.values())).shape[1] - 1
        self.built = True

    def call(self, inputs: dict[str, Tensor]) -> Tensor:
        window = self.lookback + 1
        cells = math.prod(self.classifier.get_layer("image").output.shape[1:3])
        batch, time, _ = ops.shape(next(iter(inputs.values())))
        count = batch * time
        tables = {name: ops.reshape(rows, (-1, rows.shape[-1])) for name, rows in inputs.items()}

        def classify(ends: Tensor) -> Tensor:
            spans = ops.stack([ends, ends - ends % time], axis=-1)
            windows = {name: take_windows(table, spans, window) for name, table in tables.items()}
            return self.classifier(windows, training=False)

        # Blocks of one size, the last filled up with the final row.
        blocks = (count - 1) // max(_BLOCK_CELLS // cells, 1) + 1
        size = (count - 1) // blocks + 1
        ends = ops.minimum(ops.arange(blocks * size, dtype="int32"), count - 1)
        logits = ops.map(classify, ops.reshape(ends, (blocks, size)))
        classes = self.classifier.output.shape[-1]
        return ops.reshape(ops.reshape(logits, (-1, classes))[:count], (batch, time, classes))

    def compute_output_shape(self, input_shapes: dict[str, tuple]) -> tuple:
        return (*next(iter(input_shapes.values()))[:2], self.classifier.output.shape[-1])

    def get_config(self) -> dict[str, Any]:
        classifier = keras.saving.serialize_keras_object(self.classifier)
        return {**super().get_config(), "classifier": classifier}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> EachWindow:
        classifier = keras.saving.deserialize_keras_object(config["classifier"])
        return cls(**{**config, "classifier": classifier})
