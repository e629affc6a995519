"""Joins the stages into the one Keras model that batch use, live use and exports all run."""

from collections.abc import Sequence
from dataclasses import dataclass

from tefd_tf.backend import keras, ops
from tefd_tf.data.outputs import BASELINE_OUTPUTS, PUBLIC_OUTPUTS, UNIT_OUTPUTS
from tefd_tf.data.states import BAD_SENSOR, UNKNOWN, state_code
from tefd_tf.layers.blame import Blame
from tefd_tf.layers.control_limits import ControlLimits
from tefd_tf.layers.decision import Decision
from tefd_tf.layers.handicap import Handicap
from tefd_tf.layers.misfit import Misfit
from tefd_tf.layers.novelty import Novelty
from tefd_tf.layers.sensor_check import SensorCheck
from tefd_tf.networks.stages import chain, inputs_like, outputs_of

# Rows that are logged otherwise stray this much further from their profile, in `Misfit`'s sizes.
_RELOGGED_NORMAL, _RELOGGED_FAULT = 0.2, 0.9
_MANY_BLANKS = 0.06  # the share of blanks in a row that earns all of `blank_leeway`
_VETO = 1e3  # a misfit beyond any limit


@dataclass(frozen=True)
class Judges:
    """The calibrated layers that turn logits and pooled features into a state."""

    handicap: Handicap
    limits: ControlLimits
    check: SensorCheck
    misfit: Misfit
    novelty: Novelty
    decision: Decision
    blank_leeway: float = 0.0  # how much further a fault strays from its profile, given blanks


def assemble(stages: Sequence[keras.Model], judges: Judges) -> keras.Model:
    """From `rows` `[batch, time, sensors]` in plant units, and `baseline`, to each row's verdict.

    A stage gives `logits`, unless the model is of normal operation alone.
    """
    outputs = PUBLIC_OUTPUTS + UNIT_OUTPUTS + BASELINE_OUTPUTS
    return chain([*stages, _verdict(stages, judges)], outputs, "fault_model")


def _verdict(stages: Sequence[keras.Model], judges: Judges) -> keras.Model:
    given = outputs_of(stages)
    classified = "logits" if "logits" in given else "evidence"
    pooled = ("activity", "trend", "means", "shifts", "spreads")
    screened = ("readings", "noise", "coarser", "dead", "beyond")
    x = inputs_like(given, (*pooled, *screened, classified))
    logits = judges.handicap(x[classified], x["trend"], x["noise"])
    classes, relogged = judges.decision.classes, ops.minimum(ops.max(x["coarser"], axis=-1), 1.0)
    limits = judges.limits(x["means"], x["shifts"], x["spreads"])
    check = judges.check(limits["distances"], limits["excess"], x["dead"], x["beyond"], logits)
    diffuse, misfit = judges.misfit(x["activity"], x["trend"], logits, limits["shares"])
    diffuse -= _RELOGGED_NORMAL * relogged
    novelty = judges.novelty(diffuse, limits["excess"], x["dead"] + x["beyond"], limits["lately"])
    misfit += _VETO * check["veto"] - _RELOGGED_FAULT * relogged
    present = 1 - ops.cast(ops.isnan(x["readings"]), "float32")
    misfit -= judges.blank_leeway * ops.minimum(
        (1 - ops.mean(present, axis=-1)) / _MANY_BLANKS, 1.0
    )
    decided = judges.decision(logits, novelty, misfit, present)
    blame = Blame(state_code(UNKNOWN, classes), state_code(BAD_SENSOR, classes), name="blame")
    blamed = blame(decided["state"], check["suspect"], limits["excess"])
    return keras.Model(x, {**decided, **blamed}, name="verdict")
