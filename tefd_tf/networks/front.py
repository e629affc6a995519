"""The closed-form stages that every network starts with."""

from dataclasses import dataclass

from tefd_tf.backend import keras, ops
from tefd_tf.layers.class_evidence import ClassEvidence
from tefd_tf.layers.error_pooling import SHORT_SPANS, ErrorPooling
from tefd_tf.layers.from_baseline import FromBaseline
from tefd_tf.layers.lag_stack import LagStack
from tefd_tf.layers.level_evidence import LevelEvidence
from tefd_tf.layers.logging_noise import LoggingNoise
from tefd_tf.layers.lone_spikes import LoneSpikes
from tefd_tf.layers.relations import Relations
from tefd_tf.layers.residuals import KINDS, Residuals
from tefd_tf.layers.span_pooling import SpanPooling, spans_up_to
from tefd_tf.layers.standardize import Standardize
from tefd_tf.layers.valid_range import ValidRange
from tefd_tf.networks.stages import inputs_like, outputs_of, series
from tefd_tf.statistics.levels import LEVELS

_RECENT_SPAN = 6  # a forecast reads the mean of this many rows, beside a slower one


@dataclass(frozen=True)
class FrontShape:
    """Attributes:
    sensors, classes: how many there are.
    lags: earlier rows in the autoregression.
    rank: directions along which a class departs from normal.
    slow_span: rows in the slower of a forecast's two means. Logging is judged over twice as many.
    """

    sensors: int
    classes: int
    lags: int
    rank: int
    slow_span: int


def build_front(shape: FrontShape) -> list[keras.Model]:
    """Stages from `rows` in plant units to each row's residuals and evidence."""
    return [_screen(shape), _despike(shape), _dynamics(shape), _operating_point(shape)]


def _screen(shape: FrontShape) -> keras.Model:
    inputs = series(rows=shape.sensors)
    checked = ValidRange(shape.sensors, name="valid_range")(inputs["rows"])
    logged = LoggingNoise(shape.sensors, 2 * shape.slow_span, name="logging")(checked["valid"])
    telling = ops.where(logged["blind"] > 0, float("nan"), checked["valid"])
    outputs = {
        "readings": Standardize(shape.sensors, name="standardize")(telling),
        "noise": logged["noise"],
        "dead": keras.layers.Maximum()([checked["marked"], logged["frozen"]]),
        "coarser": logged["coarser"],
        "beyond": checked["beyond"] * (1 - logged["blind"]),
        "discarded": checked["discarded"],
    }
    return keras.Model(inputs, outputs, name="screen")


def _despike(shape: FrontShape) -> keras.Model:
    inputs = series(readings=shape.sensors, noise=shape.sensors)
    layer = LoneSpikes(shape.sensors, shape.lags, name="lone_spikes")
    return keras.Model(inputs, {"screened": layer(*inputs.values())}, name="despike")


def _dynamics(shape: FrontShape) -> keras.Model:
    sensors, classes, lags = shape.sensors, shape.classes, shape.lags
    inputs = series(screened=sensors, noise=sensors)
    stack, seen, lost = LagStack(sensors, lags, name="lag_stack")(inputs["screened"])
    errors = Residuals(sensors, lags, name="residuals")(stack, seen, lost, inputs["noise"])
    histograms = LevelEvidence(sensors, classes, KINDS, LEVELS.tolist(), name="levels")
    levels = histograms(errors["residuals"], errors["known"])
    evidence = ClassEvidence(sensors, lags, classes, shape.rank, name="classes")
    outputs = {**errors, **evidence(stack, errors["white"], errors["known"], levels)}
    del outputs["white"]
    return keras.Model(inputs, outputs, name="dynamics")


def _operating_point(shape: FrontShape) -> keras.Model:
    inputs = series(scaled=shape.sensors)
    layer = Relations(shape.sensors, (_RECENT_SPAN, shape.slow_span), name="relations")
    return keras.Model(inputs, {"errors": layer(inputs["scaled"])}, name="operating_point")


def build_pooling(front: list[keras.Model], longest: int) -> list[keras.Model]:
    """Stages that pool the front's outputs over up to `longest` rows, and apply the baseline."""
    x = inputs_like(outputs_of(front), ("residuals", "known", "views", "errors", "noise"))
    spans = (*SHORT_SPANS, max(longest, SHORT_SPANS[-1]))
    pooled = {
        **SpanPooling(spans_up_to(longest), name="spans")(x["residuals"], x["known"], x["views"]),
        **ErrorPooling(x["noise"].shape[-1], spans, name="error_spans")(
            x["errors"], x["known"], x["noise"]
        ),
    }
    inputs = inputs_like(pooled, ("means", "covers")) | series(baseline=(2, x["errors"].shape[-1]))
    shifts = FromBaseline(name="from_baseline")(*inputs.values())
    return [
        keras.Model(x, pooled, name="pooling"),
        keras.Model(inputs, {"shifts": shifts}, name="baselining"),
    ]
