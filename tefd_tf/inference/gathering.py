"""Gathers the outputs for some rows, a piece at a time, into their `Diagnosis`."""

import numpy as np
import pandas as pd

from tefd_tf.data.outputs import PUBLIC_OUTPUTS
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.inference.diagnosis import Diagnosis, Notice
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.notices import on_discarded
from tefd_tf.inference.unit import UnitState


class Gatherer:
    def __init__(self, model: Fitted, rows: int) -> None:
        self.model = model
        self._outputs = {name: np.empty(rows, np.int32) for name in PUBLIC_OUTPUTS}
        self._outputs["probabilities"] = np.empty((rows, len(model.classes)), np.float32)
        self._outputs["score"] = np.empty(rows, np.float32)
        self._notices: list[Notice] = []
        self._baselines: dict[int, np.ndarray] = {}
        self._levels: dict[int, np.ndarray] = {}
        self._discarded = np.zeros(len(model.sensors), int)
        self._first_discarded = np.full(len(model.sensors), rows)

    def stopped(self, unit: UnitState, first: int, rows: int) -> None:
        self._note(unit, first)
        self._write(first, unit.stop(self.model, rows))

    def scored(self, unit: UnitState, first: int, values: np.ndarray, outputs: Arrays) -> None:
        """The network's `outputs` for the unit's next rows, which read `values`."""
        self._note(unit, first)
        self._notices += unit.update(self.model, values, outputs, first)
        self._write(first, outputs)
        if (discarded := outputs["discarded"] > 0).any():
            self._discarded += discarded.sum(axis=0)
            rows = np.where(discarded.any(axis=0), first + discarded.argmax(axis=0), np.inf)
            self._first_discarded = np.minimum(self._first_discarded, rows)

    def diagnosis(self) -> Diagnosis:
        outputs, model = self._outputs, self.model
        notices = [*self._notices, *on_discarded(model, self._discarded, self._first_discarded)]
        codes = outputs["suspect"] + 1
        return Diagnosis(
            model.classes,
            outputs["probabilities"],
            outputs["score"],
            outputs["state"],
            outputs["fault"],
            pd.Categorical.from_codes(codes, ["", *model.sensors]) if codes.any() else None,
            sorted(notices, key=lambda notice: notice.row),
            BaselineTrack.of(self._baselines),
            BaselineTrack.of(self._levels),
        )

    def _note(self, unit: UnitState, first: int) -> None:
        self._baselines[first], self._levels[first] = unit.baseline.estimate, unit.levels

    def _write(self, first: int, outputs: Arrays) -> None:
        for name, table in self._outputs.items():
            table[first : first + len(outputs[name])] = outputs[name]
