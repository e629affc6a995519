"""The closed-form front end that every network starts with."""

from tefd_tf.backend import keras
from tefd_tf.layers.class_evidence import ClassEvidence
from tefd_tf.layers.lag_stack import LagStack
from tefd_tf.layers.level_evidence import LevelEvidence
from tefd_tf.layers.residuals import Residuals
from tefd_tf.layers.span_pooling import SpanPooling
from tefd_tf.layers.standardize import Standardize


def build_front(sensors: int, classes: int, lags: int, rank: int) -> keras.Model:
    """From `rows` in plant units to a dict of what each row, with `lags` before it, shows."""
    rows = keras.Input((None, sensors), name="rows")
    scaled = Standardize(sensors, name="standardize")(rows)
    stack, seen, lost = LagStack(sensors, lags, name="lag_stack")(scaled)
    errors = Residuals(sensors, lags, name="residuals")(stack, seen, lost)
    levels = LevelEvidence(sensors, classes, name="levels")(errors["residuals"], errors["known"])
    evidence = ClassEvidence(sensors, lags, classes, rank, name="classes")
    outputs = {**errors, **evidence(stack, errors["white"], errors["known"], levels)}
    del outputs["white"]
    return keras.Model(rows, outputs, name="front")


def part_of(model: keras.Model, *outputs: str) -> keras.Model:
    """The same layers and weights, computing only these outputs."""
    return keras.Model(model.input, {name: model.output[name] for name in outputs})


def build_pooling(front: keras.Model, longest: int) -> keras.Model:
    """From the front end's outputs to `activity` and `trend` over spans of up to `longest` rows."""
    names = ("residuals", "known", "views")
    inputs = {name: keras.Input(front.output[name].shape[1:], name=name) for name in names}
    outputs = SpanPooling(longest, name="spans")(*inputs.values())
    return keras.Model(inputs, outputs, name="pooling")
