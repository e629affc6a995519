"""The attention CNN's equations 6 to 10."""

from tefd_tf.backend import Tensor, keras, ops


def attention_weights(maps: Tensor, prior: Tensor | float = 0.0, channel_axis: int = -1) -> Tensor:
    """The softmax, for any four-axis layout whose middle axes are the rows and the sensors."""
    mean = ops.sigmoid(ops.mean(maps, axis=channel_axis, keepdims=True))
    peak = ops.sigmoid(ops.max(maps, axis=channel_axis, keepdims=True))
    fused = mean + peak + prior
    weights = ops.exp(fused - ops.stop_gradient(ops.max(fused, axis=(1, 2), keepdims=True)))
    return weights / ops.sum(weights, axis=(1, 2), keepdims=True)


def attend(maps: Tensor, prior: Tensor | float, channel_axis: int = -1) -> Tensor:
    return maps * attention_weights(maps, prior, channel_axis)


@keras.saving.register_keras_serializable(package="tefd_tf", name="PriorAttention")
class PriorAttention(keras.layers.Layer):
    """X * softmax(sigmoid(mean X) + sigmoid(max X) + A). It has no parameters.

    The mean and the maximum are over channels, and the softmax is over rows and sensors together.

    Call arguments:
        maps: X, `[batch, rows, sensors, channels]`.
        prior: A, `[batch, rows, sensors]`, or `[batch, 1, sensors]` or `[batch, sensors]` for the
            same mask on every row. None stands for zeros.

    Returns:
        `[batch, rows, sensors, channels]`.
    """

    def call(self, maps: Tensor, prior: Tensor | None = None) -> Tensor:
        if len(maps.shape) != 4:
            raise ValueError(
                f"Expected maps [batch, rows, sensors, channels], received shape {maps.shape}."
            )
        return attend(maps, 0.0 if prior is None else self.as_map(prior, maps.shape))

    def as_map(self, prior: Tensor, maps_shape: tuple) -> Tensor:
        """`prior` as `[batch, rows or 1, sensors, 1]`."""
        _, rows, sensors, _ = maps_shape
        if tuple(prior.shape[1:]) not in ((rows, sensors), (1, sensors), (sensors,)):
            raise ValueError(
                f"Expected a prior [batch, {rows}, {sensors}] or [batch, {sensors}], "
                f"received shape {prior.shape}."
            )
        prior = ops.cast(prior, self.compute_dtype)
        return ops.expand_dims(prior if len(prior.shape) == 3 else prior[:, None], -1)
