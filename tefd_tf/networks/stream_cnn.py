"""The trainable part of the default network."""

from tefd_tf.backend import keras
from tefd_tf.layers.blend import Blend
from tefd_tf.layers.class_head import ClassHead
from tefd_tf.layers.sensor_head import SensorHead


def build_heads(
    activity: int, trend: int, classes: int, members: int, widths: tuple[int, ...], seed: int
) -> keras.Model:
    """From single rows of pooled features to both heads' logits, `[batch, members, classes]`.

    `widths` gives the hidden units per member: the sensor head's, then the class head's.
    """
    inputs = _inputs((activity,), (trend,))
    by_class = ClassHead(
        (trend - 1) // classes, classes, members, widths[1], seed, name="class_head"
    )
    by_sensor = SensorHead(activity, trend, classes, members, widths[0], seed, name="sensor_head")
    return keras.Model(inputs, [by_class(inputs["trend"]), by_sensor(*inputs.values())])


def build_stream_cnn(heads: keras.Model, shares: tuple[float, float]) -> keras.Model:
    """The trained `heads` over whole runs, blended into logits `[batch, time, classes]`."""
    inputs = _inputs(*((None, heads.input[name].shape[-1]) for name in ("activity", "trend")))
    blend = Blend(name="blend")
    blend.assign(shares=shares)
    by_class = heads.get_layer("class_head")(inputs["trend"])
    by_sensor = heads.get_layer("sensor_head")(*inputs.values())
    return keras.Model(inputs, blend(by_class, by_sensor), name="stream_cnn")


def _inputs(activity: tuple, trend: tuple) -> dict[str, keras.KerasTensor]:
    shapes = {"activity": activity, "trend": trend}
    return {name: keras.Input(shape, name=name) for name, shape in shapes.items()}
