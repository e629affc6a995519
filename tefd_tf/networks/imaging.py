"""The stages that put one of the papers' networks behind the pooled residuals.

The image has a row for each span, a column for each sensor, and a channel for each kind of
pooled residual.
"""

import math
from collections.abc import Sequence

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.layers import ResidualImage, SpanEvidence
from tefd_tf.layers.tail_features import TailFeatures
from tefd_tf.networks.stages import inputs_like, layer_of, outputs_of
from tefd_tf.networks.windowed import over_runs

POOLED = ("activity", "means", "shifts", "spreads")  # in the order of the features' columns


def feature_places(pooling: Sequence[keras.Model], sensors: int) -> np.ndarray:
    """`[spans, sensors, channels]`: the column of the `POOLED` features that each cell shows.

    A feature that is not pooled over a row's span gives its longest within that, or its shortest.
    """
    dynamics, errors = (layer_of(pooling, name) for name in ("spans", "error_spans"))
    pooled_over = (
        dynamics.spans,
        dynamics.spread_spans,
        errors.spans,
        errors.spans,
        errors.spans[1:],
    )
    blocks, first = [], 0
    for spans in pooled_over:
        blocks.append(first + np.maximum(np.searchsorted(spans, dynamics.spans, "right") - 1, 0))
        first += len(spans)
    columns = np.arange(first * outputs_of(pooling)["means"].shape[-1]).reshape(first, -1, sensors)
    return np.concatenate([columns[block] for block in blocks], axis=1).swapaxes(1, 2)


def plain_means(pooling: Sequence[keras.Model]) -> np.ndarray:
    """The columns of the `POOLED` features that are means and take no notice of the baseline."""
    dynamics, (spans, width) = layer_of(pooling, "spans"), outputs_of(pooling)["means"].shape[2:]
    activity = (len(dynamics.spans) + len(dynamics.spread_spans)) * width
    return np.r_[: len(dynamics.spans) * width, activity : activity + spans * width]


def baseline_means(pooling: Sequence[keras.Model]) -> np.ndarray:
    """The columns of the `POOLED` features that are means measured from the baseline."""
    outputs = outputs_of(pooling)
    sizes = [math.prod(outputs[name].shape[2:]) for name in POOLED]
    place = POOLED.index("shifts")
    return sum(sizes[:place]) + np.arange(sizes[place])


def build_features(
    pooling: Sequence[keras.Model], features: TailFeatures, classes: int
) -> keras.Model:
    """The stage that gives the chosen features as `tails`, and `span_evidence`."""
    x = inputs_like(outputs_of(pooling), (*POOLED, "trend"))
    width = x["means"].shape[-1]
    activity = keras.layers.Reshape((-1, x["activity"].shape[-1] // width, width))(x["activity"])
    means = keras.layers.Concatenate(axis=2)([activity, x["means"]])
    spans = len(layer_of(pooling, "spans").spans)
    outputs = {
        "tails": features(means, x["shifts"], x["spreads"]),
        "span_evidence": SpanEvidence(spans, classes, name="evidence_by_span")(x["trend"]),
    }
    return keras.Model(x, outputs, name="selection")


def build_classifier(
    network: keras.Model, places: np.ndarray, mask: keras.Layer | None, classes: int
) -> keras.Model:
    """The stage from `build_features`'s outputs to `logits`, through the trained `network`.

    A `mask` with weights reads the evidence, and one without reads the image.
    """
    spans = len(places)
    inputs = {"tails": keras.Input((1, int(places.max())), name="tails")}
    painter = ResidualImage(*places.shape, name="image")
    painter.assign(places=places)
    given = {"scaled": painter(keras.layers.Flatten()(inputs["tails"]))}
    if mask is not None and mask.weights:
        inputs["span_evidence"] = keras.Input((1, spans * classes), name="span_evidence")
        given["prior"] = mask(keras.layers.Reshape((spans, classes))(inputs["span_evidence"]))
    elif mask is not None:
        given["prior"] = mask(given["scaled"])
    return over_runs(keras.Model(inputs, network(given), name=f"{network.name}_of_a_row"))
