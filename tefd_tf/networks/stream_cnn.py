"""The trainable part of the default network."""

from numpy.typing import ArrayLike

from tefd_tf.backend import keras
from tefd_tf.layers.blend import Blend
from tefd_tf.layers.class_head import ClassHead
from tefd_tf.layers.sensor_head import SensorHead
from tefd_tf.layers.step_head import StepHead

HEADS = ("class_head", "sensor_head", "step_head")


def build_heads(
    activity: int,
    trend: int,
    sensors: int,
    classes: int,
    members: int,
    widths: tuple[int, ...],
    seed: int,
) -> keras.Model:
    """From single rows of pooled features to each head's logits, `[batch, members, classes]`.

    `widths` gives the hidden units per member: the sensor head's, then the class head's.
    """
    heads = [
        ClassHead((trend - 1) // classes, classes, members, widths[1], seed, name=HEADS[0]),
        SensorHead(activity, trend, classes, members, widths[0], seed, name=HEADS[1]),
        StepHead(activity, sensors, classes, members, name=HEADS[2]),
    ]
    return keras.Model(*_wire(heads, (activity,), (trend,)))


def build_stream_cnn(heads: keras.Model, shares: ArrayLike) -> keras.Model:
    """The trained `heads` over whole runs, blended into logits `[batch, time, classes]`."""
    shapes = ((None, heads.input[name].shape[-1]) for name in ("activity", "trend"))
    inputs, logits = _wire([heads.get_layer(name) for name in HEADS], *shapes)
    blend = Blend(len(HEADS), name="blend")
    blend.assign(shares=shares)
    return keras.Model(inputs, blend(logits), name="stream_cnn")


def _wire(heads: list[keras.Layer], activity_shape: tuple, trend_shape: tuple) -> tuple[dict, list]:
    activity = keras.Input(activity_shape, name="activity")
    trend = keras.Input(trend_shape, name="trend")
    by_class, by_sensor, by_step = heads
    logits = [by_class(trend), by_sensor(activity, trend), by_step(activity)]
    return {"activity": activity, "trend": trend}, logits
