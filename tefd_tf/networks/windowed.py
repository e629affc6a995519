"""What the two papers' networks share: PyTorch's defaults, on which both ran, and the wrapper."""

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.errors import InputError
from tefd_tf.layers import EachWindow
from tefd_tf.limits import MAX_IMAGE_CELLS


class LayerMaker:
    """Makes standard layers whose starting weights follow from one seed and no global state."""

    def __init__(self, seed: int) -> None:
        self._rng = np.random.default_rng(seed)

    def seed(self) -> int:
        return int(self._rng.integers(2**30))

    def image(self, scaled: Tensor, noise: float | None = None) -> Tensor:
        """`scaled` in the layer `image`, with one channel unless it has its own.

        Given `noise`, readings pass through asinh, so that large faults do not drown small ones,
        and in training get Gaussian noise of that standard deviation.
        """
        _, window, sensors, *_ = scaled.shape
        if window * sensors > MAX_IMAGE_CELLS:
            raise InputError(
                f"Expected window times sensors to be at most {MAX_IMAGE_CELLS:,} for this "
                f"network, received {window} rows of {sensors}. Choose a shorter window."
            )
        if noise is not None:
            scaled = keras.layers.GaussianNoise(noise, self.seed())(ops.arcsinh(scaled))
        return keras.layers.Reshape((window, sensors, -1), name="image")(scaled)

    def conv(self, filters: int, size: int, name: str, stride: int = 1) -> keras.Layer:
        return keras.layers.Conv2D(
            filters, size, stride, "same", kernel_initializer=self._start(), name=name
        )

    def dense(self, units: int, name: str, activation: str | None = None) -> keras.Layer:
        return keras.layers.Dense(units, activation, kernel_initializer=self._start(), name=name)

    def norm(self, name: str) -> keras.Layer:
        # Keras's epsilon, 1e-3, would swamp the variance that a spatial softmax leaves.
        return keras.layers.BatchNormalization(momentum=0.9, epsilon=1e-5, name=name)

    def _start(self) -> keras.Initializer:
        return keras.initializers.VarianceScaling(1 / 3, distribution="uniform", seed=self.seed())


def image_input(window: int, sensors: int, channels: int | None) -> Tensor:
    shape = (window, sensors) if channels is None else (window, sensors, channels)
    return keras.Input(shape, name="scaled")


def over_runs(classifier: keras.Model, output: str = "logits") -> keras.Model:
    """The stage from a dict of `[batch, time, columns]` to the `output` of each row's window."""
    inputs = {
        name: keras.Input((None, window.shape[-1]), name=name)
        for name, window in classifier.input.items()
    }
    outputs = {output: EachWindow(classifier)(inputs)}
    return keras.Model(inputs, outputs, name=f"{classifier.name}_over_runs")
