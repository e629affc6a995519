"""`UnitState`: all that is remembered of one unit between rows, in batch, streamed and live use."""

from dataclasses import dataclass, field

import numpy as np

from tefd_tf.data.runs import NORMAL
from tefd_tf.data.states import BAD_SENSOR, NO_DATA, STOPPED, UNKNOWN, state_code
from tefd_tf.delays import Delays
from tefd_tf.inference.baseline import Baseline
from tefd_tf.inference.diagnosis import Notice
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.notices import Reported

_ROWS_TO_PASS = 16  # a new unit with this many normal rows is like those in training


@dataclass(eq=False)
class WarmUp:
    """The first rows of a unit that training never saw: their sum and count by tag, and how many
    were normal, and how many had a fault's name."""

    left: int
    sums: np.ndarray
    normal: int = 0
    named: int = 0


@dataclass(eq=False)
class UnitState:
    """Plain data. The network is scored on `values - levels` with `baseline.estimate`, and
    `update` takes the result: never past the end of `warm_up`, or the baseline's next update.

    Attributes:
        baseline: follows slow drift.
        levels: `[sensors]`, how far this unit's normal lies from training's, in plant units.
        warm_up: None once the unit is known.
        broken: the next row has no history, since a run starts or the plant was off.
        settling: rows left in which a restart may raise no alarm.
        streak: how many of the last rows in a row showed a fault.
        leading: the tag that showed it most.
        lost: tags that went missing while they showed a fault, and still are.
        reported: what notices have said.
    """

    baseline: Baseline
    levels: np.ndarray
    warm_up: WarmUp | None
    broken: bool = True
    settling: int = 0
    streak: int = 0
    leading: int = -1
    lost: list[int] = field(default_factory=list)
    reported: Reported = field(default_factory=Reported)

    @classmethod
    def of(cls, model: Fitted, unit: str | None) -> UnitState:
        """`unit` is None where the data names no units."""
        is_new = model.warm_up and unit is not None and unit not in model.plant_units
        warm_up = WarmUp(model.warm_up, np.zeros((2, len(model.sensors)))) if is_new else None
        return cls(model.fresh_baseline(), np.zeros(len(model.sensors), np.float32), warm_up)

    def start_run(self) -> None:
        self.broken, self.streak, self.lost = True, 0, []

    def stop(self, model: Fitted, rows: int) -> Arrays:
        """The outputs for so many rows in which the plant is off."""
        self.start_run()
        self.settling = model.settling
        classes = len(model.classes)
        codes = {"state": state_code(STOPPED, classes), "fault": 1, "suspect": -1}
        return {
            "probabilities": np.tile(np.eye(1, classes, dtype=np.float32), (rows, 1)),
            "score": np.zeros(rows, np.float32),
            **{name: np.full(rows, code, np.int32) for name, code in codes.items()},
        }

    def update(
        self, model: Fitted, values: np.ndarray, outputs: Arrays, first: int
    ) -> list[Notice]:
        """Corrects `state` and `suspect` in `outputs` by what came before these rows.

        `first` is the number that notices give the first of them.
        """
        self.broken, classes = False, len(model.classes)
        state, suspect = outputs["state"], outputs["suspect"] = (
            outputs["state"].copy(),
            outputs["suspect"].copy(),
        )
        blind = state == state_code(NO_DATA, classes)
        if self.settling:
            starting = np.flatnonzero(((state != NORMAL) & ~blind)[: self.settling])
            state[starting], suspect[starting] = state_code(STOPPED, classes), -1
            self.settling = max(self.settling - len(state), 0)
        missing = np.isnan(values) | (outputs["discarded"] > 0)
        showing = (state != NORMAL) & ~blind & (state != state_code(STOPPED, classes))
        for tag, rows in self._lost_tags(missing, showing, blind, outputs["leading"]):
            rows &= state == NORMAL
            state[rows], suspect[rows] = state_code(BAD_SENSOR, classes), tag

        notices = list(self.reported.on_rows(model, outputs, first))
        last = first + len(state) - 1
        quiet = (state == NORMAL) | blind
        if model.memory and self.baseline.add(outputs["errors"], outputs["weights"], quiet):
            notices += self.reported.on_baseline(model, self.baseline.estimate, last)
        if self.warm_up:
            notices += self._warm(
                model, self.warm_up, np.where(missing, np.nan, values), state, last
            )
        return notices

    def _lost_tags(
        self, missing: np.ndarray, showing: np.ndarray, blind: np.ndarray, leading: np.ndarray
    ) -> list[tuple[int, np.ndarray]]:
        """Each tag that went missing while it led a standing fault, and the rows since.

        Those rows look normal only because the evidence is gone.
        """
        row = np.arange(len(showing))
        count = np.cumsum(showing) + self.streak
        streaks = np.r_[self.streak, count - np.maximum.accumulate(count * ~(showing | blind))]
        leaders = np.r_[self.leading, leading][np.maximum.accumulate(np.r_[0, (row + 1) * ~blind])]
        losses = (streaks[:-1] >= Delays.on) & (leaders[:-1] >= 0) & missing[row, leaders[:-1]]
        found = []
        for tag in sorted({*self.lost, *leaders[:-1][losses].tolist()}):
            lost_at = np.where(losses & (leaders[:-1] == tag), row + 1, int(tag in self.lost) - 1)
            rows = np.maximum.accumulate(lost_at) >= np.maximum.accumulate(
                (row + 2) * ~missing[:, tag]
            )
            found.append((tag, rows))
        self.streak, self.leading = int(streaks[-1]), int(leaders[-1])
        self.lost = [tag for tag, rows in found if rows[-1]]
        return found

    def _warm(
        self, model: Fitted, warm_up: WarmUp, values: np.ndarray, state: np.ndarray, last: int
    ) -> list[Notice]:
        """A new unit that is abnormal from the start, with no known fault, has its own levels."""
        warm_up.left -= len(state)
        warm_up.sums += np.nansum(values, axis=0, dtype=float), np.isfinite(values).sum(axis=0)
        warm_up.normal += int(np.sum(state == NORMAL))
        warm_up.named += int(
            np.sum((state != NORMAL) & (state < state_code(UNKNOWN, len(model.classes))))
        )
        if warm_up.left:
            return []
        self.warm_up, (total, count) = None, warm_up.sums
        if warm_up.normal >= _ROWS_TO_PASS or 2 * warm_up.named > model.warm_up or not count.any():
            return []
        means = total / np.maximum(count, 1)
        self.levels = np.where(count > 0, means - model.normal_value, 0).astype(np.float32)
        self.baseline = model.fresh_baseline()
        self.start_run()
        furthest = model.sensors[np.argmax(np.abs(self.levels) / model.normal_spread)]
        text = (
            f"This unit is new, and runs at other levels than training saw, most of all in "
            f"{furthest!r}. Its first {model.warm_up} rows are now taken as its normal."
        )
        return [Notice(last, "new_condition", furthest, text)]
