"""Notices the sensors that join a standing alarm, since one `unknown` looks like the next."""

from collections import deque

import numpy as np

from tefd_tf.alarms.excerpts import evidence_over
from tefd_tf.alarms.log import AlarmLog
from tefd_tf.data.runs import Runs
from tefd_tf.data.states import UNKNOWN, state_code
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor

BLOCK_ROWS = 8  # evidence is averaged over so many rows, counted from when the alarm was raised
_LASTING_BLOCKS = 2  # a spike can fill one block, and seldom two
_REMEMBERED_BLOCKS = 30  # a sensor that has been quiet for this long can join again
_STRONG = 6.0  # mean evidence that a sensor does not keep up in normal operation
_GROWTH = 8.0  # a fault's own effects build up more slowly than by this factor in two blocks
_MAJORITY = 0.5  # of all the evidence: the sensor that has it has taken over
_PROMINENT = 0.25  # a sensor with this share early on was there from the start


class SpreadWatch:
    """Follows one alarm, in constant memory. Each sensor is told of once."""

    def __init__(self, sensors: int) -> None:
        self._blocks: deque[np.ndarray] = deque(maxlen=_REMEMBERED_BLOCKS)
        self._told = np.zeros(sensors, bool)
        self._has_led = np.zeros(sensors, bool)

    def joined(self, evidence: np.ndarray, unnamed: bool) -> list[int]:
        """The sensors that have joined or taken over by this block, strongest first.

        Args:
            evidence: `[BLOCK_ROWS, sensors]`.
            unnamed: whether the alarm now says `unknown`. A named fault is expected to spread.
        """
        self._blocks.append(evidence.mean(axis=0))
        blocks = np.array(self._blocks)
        level = blocks[-_LASTING_BLOCKS:].min(axis=0)
        # The block before the lasting ones is left out, as the rise may have begun within it.
        earlier = blocks[: -_LASTING_BLOCKS - 1]
        if not (len(earlier) and unnamed):
            self._has_led |= blocks[-1] > _PROMINENT * blocks[-1].sum()
            return []
        rose = level > _GROWTH * earlier.max(axis=0)
        leads = level > _MAJORITY * blocks[-_LASTING_BLOCKS:].sum(axis=1).max()
        new = np.flatnonzero((level > _STRONG) & ~self._told & (rose | (leads & ~self._has_led)))
        self._told[new] = True
        return new[np.argsort(-level[new])].tolist()


def find_joins(
    model: Predictor, runs: Runs, diagnosis: Diagnosis, log: AlarmLog
) -> dict[int, dict[str, int]]:
    """By the onset of each alarm that sensors joined: those sensors, and at which row each did."""
    unknown, shown = state_code(UNKNOWN, len(model.classes)), log.shown()
    joins: dict[int, dict[str, int]] = {}
    for event, raised, _, alarm in log.changes:
        if event != "raised" or unknown not in alarm.support:
            continue
        watch, row = SpreadWatch(len(model.sensors)), raised - 1
        stop = alarm.end + 1 - (alarm.end + 1 - raised) % BLOCK_ROWS
        for chunk in evidence_over(model, runs, diagnosis, raised, stop):
            for block in chunk.reshape(-1, BLOCK_ROWS, len(model.sensors)):
                row += BLOCK_ROWS
                for sensor in watch.joined(block, shown[row] == unknown):
                    joins.setdefault(alarm.onset, {})[model.sensors[sensor]] = row
    return joins
