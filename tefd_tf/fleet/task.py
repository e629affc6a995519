"""What a worker does. A task changes none of its arguments, so a lost one can be run again."""

import pickle
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from tefd_tf.delays import Delays
from tefd_tf.fleet.pieces import Excerpt
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.following import Follower
from tefd_tf.inference.notices import Reported
from tefd_tf.inference.predictor import Predictor

_MODELS_KEPT = 2  # by a worker, which may serve several commands at once


@dataclass(frozen=True, eq=False)
class Outcome:
    """Attributes:
    diagnosis: of the piece.
    memory: all that scoring remembers after it, pickled, for the next piece's task.
    before: the `_situation` that the piece was scored from.
    after: the one that it left.
    """

    diagnosis: Diagnosis
    memory: bytes
    before: list[Any]
    after: list[Any]


@dataclass(frozen=True, eq=False)
class Task:
    """Attributes:
    model: pickled.
    excerpt: the rows to score.
    memory: from the unit's latest outcome, if it has one.
    lead_in: if that is not yet the outcome of the piece just before, that piece's last rows,
        from which to guess the state that it will leave.
    """

    model: bytes
    excerpt: Excerpt
    memory: bytes | None = None
    lead_in: Excerpt | None = None


def lead_in_rows(model: Predictor) -> int:
    """After so many rows, a unit without a baseline has usually forgotten how it started."""
    return model.warm_up + model.settling + model.history + Delays.on


def diagnose_excerpt(follower: Follower, excerpt: Excerpt) -> Diagnosis:
    return follower.diagnose(excerpt.runs, excerpt.continues, lambda rows: None)


def score_piece(task: Task) -> Outcome:
    follower = Follower(_unpickled(task.model))
    if task.memory:
        follower.units, follower.recent = pickle.loads(task.memory)
    if task.lead_in:
        diagnose_excerpt(follower, Excerpt(task.lead_in.runs, continues=False))
        for unit in follower.units.values():
            unit.reported = Reported()  # the notices on those rows were thrown away
    before = _situation(follower)
    diagnosis = diagnose_excerpt(follower, task.excerpt)
    memory = pickle.dumps((follower.units, follower.recent))
    return Outcome(diagnosis, memory, before, _situation(follower))


def _situation(follower: Follower) -> list[Any]:
    """All but the baseline that bears on the states of later rows, in a form that compares."""
    return [
        (
            not unit.broken and unit in follower.recent and follower.recent[unit].tobytes(),
            unit.levels.tobytes(),
            unit.warm_up and pickle.dumps(unit.warm_up),
            unit.settling,
            min(unit.streak, Delays.on),
            unit.leading,
            tuple(unit.lost),
        )
        for unit in follower.units.values()
    ]


@lru_cache(maxsize=_MODELS_KEPT)
def _unpickled(model: bytes) -> Predictor:
    return pickle.loads(model)
