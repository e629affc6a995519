"""Sets the layers of a format 1 network into today's.

The layers that it lacks are left as they are made: with weights of zero, each of them is neutral.
"""

from tefd_tf.backend import keras
from tefd_tf.layers.control_limits import ControlLimits
from tefd_tf.layers.handicap import Handicap
from tefd_tf.layers.novelty import Novelty
from tefd_tf.layers.sensor_check import SensorCheck
from tefd_tf.networks.assembly import Judges, assemble
from tefd_tf.networks.front import FrontShape, build_front, build_pooling
from tefd_tf.networks.stages import layer_of, stages_of

_SHORTEST_SPAN = 1  # for the neutral layers, whose spans then cost nothing


def rebuilt(old: keras.Model) -> keras.Model:
    old_front, old_pooling = old.get_layer("front"), old.get_layer("pooling")
    evidence = old_front.get_layer("classes")
    sensors, classes, lags = (
        evidence.sensors,
        evidence.classes,
        old_front.get_layer("lag_stack").lags,
    )
    front = build_front(FrontShape(sensors, classes, lags, evidence.rank, _SHORTEST_SPAN))
    for layer in old_front.layers:
        if layer.weights:
            layer_of(front, layer.name).set_weights(layer.get_weights())
    stages = [*front, *build_pooling(front, old_pooling.get_layer("spans").spans[-1])]
    for classifier in stages_of(old):
        if classifier not in (old_front, old_pooling):
            stages.append(
                keras.Model(classifier.input, {"logits": classifier.output}, name=classifier.name)
            )
    judges = Judges(
        Handicap(classes, name="handicap"),
        ControlLimits(sensors, name="limits"),
        SensorCheck(sensors, classes, name="sensor_check"),
        old.get_layer("misfit"),
        Novelty(name="novelty"),
        old.get_layer("decision"),
    )
    return assemble(stages, judges)
