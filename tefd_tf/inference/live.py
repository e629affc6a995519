"""Diagnoses rows as they come: one row of one unit, or all that many units have sent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Protocol

import numpy as np

from tefd_tf.inference.delay_lines import DelayLine, Memory
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.gathering import Gatherer
from tefd_tf.inference.stepping import MOST_ROWS, Piece, Stepper
from tefd_tf.inference.unit import UnitState


class Row(Protocol):
    """As `LiveRow` describes it."""

    @property
    def values(self) -> np.ndarray: ...
    @property
    def starts_run(self) -> bool: ...
    @property
    def stopped(self) -> bool: ...


class _Row(NamedTuple):
    values: np.ndarray
    starts_run: bool
    stopped: bool


class LiveScorer:
    """Follows one unit. `unit` is its name, where the data names units."""

    def __init__(self, model: Fitted, unit: str | None = None) -> None:
        self.model, self.unit = model, UnitState.of(model, unit)
        self._recent = DelayLine(model.history, len(model.sensors))
        self._age = 0
        self._memory: Memory | None = None

    def __getstate__(self) -> dict[str, Any]:
        """Without the memory, which is large and follows from the recent rows."""
        return vars(self) | {"_memory": None}

    def diagnose(self, values: np.ndarray, starts_run: bool, stopped: bool = False) -> Diagnosis:
        """The diagnosis of the unit's next row, whose sensors read `values`."""
        return diagnose_together({self: [_Row(values, starts_run, stopped)]}, alone=True)[self]

    def _pieces(self, rows: Sequence[Row], gatherer: Gatherer) -> Iterator[tuple[int, np.ndarray]]:
        """Where each piece starts, and its readings. It must be scored before the next is cut."""
        unit, first = self.unit, 0
        while first < len(rows):
            if rows[first].starts_run:
                unit.start_run()
            if rows[first].stopped:
                gatherer.stopped(unit, first, 1)
                first += 1
                continue
            most = min(
                len(rows) - first,
                unit.baseline.due if self.model.memory else MOST_ROWS,
                unit.warm_up.left if unit.warm_up else MOST_ROWS,
            )
            breaks = (
                n for n in range(1, most) if rows[first + n].starts_run or rows[first + n].stopped
            )
            size = _piece_size(next(breaks, most))
            yield first, np.array([row.values for row in rows[first : first + size]])
            first += size

    def _piece(self, values: np.ndarray, stepper: Stepper) -> Piece:
        recent = self._recent
        if self.unit.broken:
            self._age, self._memory = 0, stepper.fresh_memory()
        if self._memory is None:
            stepper = Stepper(self.model)
            self._memory, left = stepper.fresh_memory(), min(self._age, self.model.history)
            while left:
                size = _piece_size(left, whole=stepper.graph.any_shape)
                rows = recent.rows[recent.span(self._age - left, size)]
                next(stepper.step([Piece(rows, self.unit.baseline.estimate, self._memory)]))
                left -= size
        rows = values - self.unit.levels
        self._age += len(rows)
        recent.write(self._age, rows[-self.model.history :])
        return Piece(rows, self.unit.baseline.estimate, self._memory)


def _piece_size(rows: int, whole: bool = False) -> int:
    """A power of two, so that units share calls and JAX compiles for few shapes."""
    return min(rows if whole else 1 << (rows.bit_length() - 1), MOST_ROWS)


def diagnose_together(
    waiting: Mapping[LiveScorer, Sequence[Row]], alone: bool = False
) -> dict[LiveScorer, Diagnosis]:
    """The diagnosis of each unit's next rows. The units share a model, and so its calls.

    `alone` is as `Stepper` takes it.
    """
    gatherers = {scorer: Gatherer(scorer.model, len(rows)) for scorer, rows in waiting.items()}
    cutting = {scorer: scorer._pieces(rows, gatherers[scorer]) for scorer, rows in waiting.items()}
    while cutting:
        by_size = defaultdict(list)
        for scorer, pieces in list(cutting.items()):
            if cut := next(pieces, None):
                by_size[len(cut[1])].append((scorer, *cut))
            else:
                del cutting[scorer]
        for alike in by_size.values():
            stepper = Stepper(alike[0][0].model, alone)
            scored = stepper.step([scorer._piece(values, stepper) for scorer, _, values in alike])
            for (scorer, first, values), outputs in zip(alike, scored, strict=True):
                gatherers[scorer].scored(scorer.unit, first, values, outputs)
    return {scorer: gatherer.diagnosis() for scorer, gatherer in gatherers.items()}
