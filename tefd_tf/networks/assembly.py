"""Joins the parts into the one Keras model that batch use, live use and exports all run."""

from tefd_tf.backend import keras
from tefd_tf.layers.decision import Decision
from tefd_tf.layers.misfit import Misfit


def assemble(
    front: keras.Model,
    pooling: keras.Model,
    classifier: keras.Model | None,
    misfit: Misfit,
    decision: Decision,
) -> keras.Model:
    """From `rows` `[batch, time, sensors]` in plant units to `Decision`'s outputs.

    `classifier` takes what it needs by name, and is None for a model of normal operation alone.
    """
    rows = keras.Input(front.input.shape[1:], name="rows")
    features = dict(front(rows))
    features.update(pooling({name: features[name] for name in pooling.input}))
    logits = features["evidence"]
    if classifier is not None:
        logits = classifier({name: features[name] for name in classifier.input})
    misfits = misfit(features["activity"], features["trend"], logits)
    outputs = decision(logits, *misfits, features["known"])
    return keras.Model(rows, outputs, name="fault_model")
