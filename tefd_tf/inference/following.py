"""Scores stored rows, each unit's in order, since its baseline depends on its earlier states."""

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tefd_tf.data.runs import Runs, ranges
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.gathering import Gatherer
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.unit import UnitState
from tefd_tf.progress import Advance

_ROUND_CELLS = 2**25  # of the network's outputs that are held at once


@dataclass(eq=False)
class _Piece:
    """Rows of one run, of which the first `done` have their states."""

    unit: UnitState
    start: int
    stop: int
    place: int = 0  # of its first row among the outputs of its round
    done: int = 0


class Follower:
    """Diagnoses one `Runs` after another, remembering each unit."""

    def __init__(self, model: Fitted) -> None:
        self.model, self._early = model, model.graph("early")
        self._late = model.graph("late") if model.memory else None
        width = sum(math.prod(shape) for shape in self._early.outputs.values())
        self._round_rows = max(_ROUND_CELLS // width, model.history)
        self.units: dict[str, UnitState] = {}
        self.recent: dict[UnitState, np.ndarray] = {}  # the history of a run that may go on

    def diagnose(self, runs: Runs, continues: bool, advance: Advance) -> Diagnosis:
        """`continues` says that the first run carries on the last one of the call before."""
        gatherer = Gatherer(self.model, len(runs.values))
        owned: dict[str, list[int]] = {}
        for run, owner in enumerate(runs.owners):
            owned.setdefault(owner, []).append(run)
        for owner in owned.keys() - self.units.keys():
            self.units[owner] = UnitState.of(self.model, owner if runs.plant_units else None)
        waiting = deque(
            self._pieces(self.units[owner], runs, those, continues, gatherer)
            for owner, those in owned.items()
        )
        while waiting:
            taken, pieces, rows = [], [], 0
            while waiting and rows < self._round_rows:
                if piece := next(source := waiting.popleft(), None):
                    piece.place, rows = rows, rows + piece.stop - piece.start
                    taken.append(source)
                    pieces.append(piece)
            if pieces:
                self._score(runs.values, pieces, gatherer)
            waiting.extendleft(reversed(taken))
            advance(rows)
        last = self.units[runs.owners[-1]]
        self.recent = {unit: rows for unit, rows in self.recent.items() if unit is last}
        return gatherer.diagnosis()

    def _pieces(
        self, unit: UnitState, runs: Runs, owned: list[int], continues: bool, gatherer: Gatherer
    ) -> Iterator[_Piece]:
        """The unit's running rows. Each piece must be scored before the next is asked for."""
        for run in owned:
            if run or not continues:
                unit.start_run()
            start, end = runs.bounds[run : run + 2].tolist()
            while start < end:
                stop = min(end, start + self._round_rows)
                if runs.stopped is not None:
                    stop = start + int(
                        np.argmax(np.r_[runs.stopped[start:stop] != runs.stopped[start], True])
                    )
                if runs.stopped is not None and runs.stopped[start]:
                    gatherer.stopped(unit, start, stop - start)
                else:
                    stop = min(stop, start + unit.warm_up.left) if unit.warm_up else stop
                    yield _Piece(unit, start, stop)
                start = stop

    def _score(self, values: np.ndarray, pieces: list[_Piece], gatherer: Gatherer) -> None:
        early = self._early_outputs(values, pieces)
        late = self._late
        while pieces:
            sizes = np.array([piece.stop - piece.start - piece.done for piece in pieces])
            if late:
                sizes = np.minimum(sizes, [piece.unit.baseline.due for piece in pieces])
            firsts = np.array([piece.place + piece.done for piece in pieces])
            whole = (firsts[1:] == (firsts + sizes)[:-1]).all()
            rows = (
                slice(firsts[0], firsts[0] + sizes.sum())
                if whole
                else ranges(firsts, firsts + sizes)
            )
            outputs = {name: table[rows] for name, table in early.items()}
            if late:
                estimates = np.repeat(
                    [piece.unit.baseline.estimate for piece in pieces], sizes, axis=0
                )
                outputs |= late.rows({**outputs, "baseline": estimates})
            for piece, stop, size in zip(
                pieces, np.cumsum(sizes).tolist(), sizes.tolist(), strict=True
            ):
                own = {name: outputs[name][stop - size : stop] for name in self.model.outputs}
                first, piece.done = piece.start + piece.done, piece.done + size
                gatherer.scored(piece.unit, first, values[first : first + size], own)
            pieces = [piece for piece in pieces if piece.start + piece.done < piece.stop]

    def _early_outputs(self, values: np.ndarray, pieces: list[_Piece]) -> Arrays:
        series = []
        for piece in pieces:
            unit, rows = piece.unit, values[piece.start : piece.stop] - piece.unit.levels
            series.append(rows if unit.broken else np.concatenate([self.recent[unit], rows]))
            self.recent[unit] = series[-1][-self.model.history :].copy()
        joined, bounds = np.concatenate(series), np.cumsum([0, *map(len, series)])
        keep = ranges(bounds[1:] - [piece.stop - piece.start for piece in pieces], bounds[1:])
        none = self.model.fresh_baseline().estimate[None, None]

        def take(rows: np.ndarray) -> Arrays:
            inputs = {"rows": joined[rows], "baseline": none}
            return {name: inputs[name] for name in self._early.inputs}

        return self._early.over(take, bounds, keep)
