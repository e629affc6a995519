"""Measures pooled residuals from what a unit has learned of its own normal."""

from typing import Any

from tefd_tf.backend import Tensor, keras


@keras.saving.register_keras_serializable(package="tefd_tf", name="FromBaseline")
class FromBaseline(keras.layers.Layer):
    """shifts = (means - offset * covers) * rows / (rows + warm_up).

    So a unit that has no baseline yet has no shifts, and is judged by its means alone.

    Takes `ErrorPooling`'s `means` and `covers`, and `baseline` `[batch, time, 2, errors]`: each
    residual's offset, and how many rows that rests on. Its time axis may have length 1.
    Returns the shape of `means`.
    """

    def __init__(self, warm_up: float = 16.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.warm_up = warm_up

    def call(self, means: Tensor, covers: Tensor, baseline: Tensor) -> Tensor:
        offset, rows = baseline[:, :, :1], baseline[:, :, 1:]
        return (means - offset * covers) * (rows / (rows + self.warm_up))

    def compute_output_shape(
        self, means_shape: tuple, covers_shape: tuple, baseline_shape: tuple
    ) -> tuple:
        return means_shape
