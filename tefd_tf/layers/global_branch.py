"""LG-CNN's global features."""

from typing import Any

from tefd_tf.backend import Tensor, keras, ops

_START_SCALE = 1 / 3  # weights start within 1 / sqrt(inputs) of zero


@keras.saving.register_keras_serializable(package="tefd_tf", name="GlobalBranch")
class GlobalBranch(keras.layers.Layer):
    """Per channel, the outer product of a fat (1 x sensors) and a tall (rows x 1) convolution.

    The fat kernel gives a value per row and the tall one a value per sensor, so each output
    sees a whole row and a whole column of the image.

    Takes `[batch, rows, sensors, channels]` and returns `[batch, rows, sensors, filters]`. The
    weights are the tall kernel `[rows, 1, channels, filters]` and its bias, then the fat kernel
    `[1, sensors, channels, filters]` and its bias.
    """

    def __init__(self, filters: int, seed: int | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.filters = filters
        self.seed = seed

    def build(self, image_shape: tuple[int, ...]) -> None:
        if len(image_shape) != 4 or None in image_shape[1:]:
            raise ValueError(
                "Expected an image [batch, rows, sensors, channels] of known size, "
                f"received shape {image_shape}."
            )
        _, rows, sensors, channels = image_shape
        seeds = keras.random.SeedGenerator(self.seed)
        start = keras.initializers.VarianceScaling(_START_SCALE, distribution="uniform", seed=seeds)
        self.tall = self.add_weight((rows, 1, channels, self.filters), start, name="tall")
        self.tall_bias = self.add_weight((self.filters,), "zeros", name="tall_bias")
        self.fat = self.add_weight((1, sensors, channels, self.filters), start, name="fat")
        self.fat_bias = self.add_weight((self.filters,), "zeros", name="fat_bias")

    def factors(self, image: Tensor) -> tuple[Tensor, Tensor]:
        """The two sides of the product: `[batch, rows, filters]`, `[batch, sensors, filters]`."""
        per_row = _project(image, self.fat) + self.fat_bias
        per_sensor = _project(ops.transpose(image, (0, 2, 1, 3)), self.tall) + self.tall_bias
        return per_row, per_sensor

    def call(self, image: Tensor) -> Tensor:
        per_row, per_sensor = self.factors(image)
        return ops.expand_dims(per_row, 2) * ops.expand_dims(per_sensor, 1)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "filters": self.filters, "seed": self.seed}


def _project(image: Tensor, kernel: Tensor) -> Tensor:
    """A convolution whose kernel spans axis 2 is one matrix product."""
    _, kept, spanned, channels = image.shape
    lines = ops.reshape(image, (-1, kept, spanned * channels))
    return ops.matmul(lines, ops.reshape(kernel, (spanned * channels, -1)))
