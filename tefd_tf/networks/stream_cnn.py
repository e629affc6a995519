"""The trainable part of the default network."""

from collections.abc import Mapping, Sequence

from numpy.typing import ArrayLike

from tefd_tf.backend import Tensor, keras
from tefd_tf.layers.blend import Blend
from tefd_tf.layers.class_head import ClassHead
from tefd_tf.layers.residuals import KINDS
from tefd_tf.layers.sensor_head import SensorHead
from tefd_tf.layers.step_head import StepHead
from tefd_tf.layers.tail_features import TailFeatures
from tefd_tf.layers.tail_head import TailHead
from tefd_tf.networks.stages import inputs_like, outputs_of, series

# What each head reads.
HEADS = {
    "class_head": ("trend",),
    "sensor_head": ("activity", "trend"),
    "step_head": ("activity",),
    "tail_head": ("tails",),
}


def build_heads(
    features: Mapping[str, int],
    sensors: int,
    classes: int,
    members: int,
    widths: tuple[int, ...],
    seed: int,
) -> list[keras.Layer]:
    """`features` is each input's width. `widths` is hidden units per member: the sensor head's,
    which the tail head has twice of, then the class head's."""
    activity, trend, tails = (features[name] for name in ("activity", "trend", "tails"))
    return [
        ClassHead((trend - 1) // classes, classes, members, widths[1], seed, name="class_head"),
        SensorHead(activity, trend, classes, members, widths[0], seed, name="sensor_head"),
        StepHead(activity, sensors, classes, members, KINDS, name="step_head"),
        TailHead(tails, classes, members, 2 * widths[0], seed=seed, name="tail_head"),
    ]


def call_heads(heads: Sequence[keras.Layer], inputs: Mapping[str, Tensor]) -> list[Tensor]:
    """Each head's logits, `[..., members, classes]`."""
    return [head(*(inputs[name] for name in HEADS[head.name])) for head in heads]


def build_selection(pooling: Sequence[keras.Model], features: TailFeatures) -> keras.Model:
    """The stage that gives `tails`."""
    inputs = inputs_like(outputs_of(pooling), ("means", "shifts", "spreads"))
    return keras.Model(inputs, {"tails": features(*inputs.values())}, name="selection")


def build_stream_cnn(
    heads: Sequence[keras.Layer], features: Mapping[str, int], shares: ArrayLike
) -> keras.Model:
    """The stage that blends the trained `heads` into `logits` `[batch, time, classes]`."""
    inputs = series(**features)
    blend = Blend(len(heads), name="blend")
    blend.assign(shares=shares)
    return keras.Model(inputs, {"logits": blend(call_heads(heads, inputs))}, name="stream_cnn")
