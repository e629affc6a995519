"""Joins the diagnoses of pieces, which may come in any order, into that of the whole."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tefd_tf.data import disk
from tefd_tf.data.runs import Runs
from tefd_tf.fleet.pieces import Piece
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.inference.diagnosis import Diagnosis, Notice
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.notices import on_discarded


class Assembly:
    """Holds ten bytes for each row. Probabilities and baselines go to disk."""

    def __init__(self, model: Fitted, runs: Runs) -> None:
        self._model, self._runs, rows = model, runs, len(runs.values)
        self._score = np.empty(rows, np.float32)
        self._state, self._fault, self._suspect = np.zeros((3, rows), np.int16)
        self._probabilities = disk.empty_on_disk(np.empty((0, len(model.classes)), np.float32))
        self._notices: list[Notice] = []
        self._baselines, self._levels = _Track(), _Track()

    def add(self, piece: Piece, found: Diagnosis) -> None:
        rows = piece.rows
        self._score[rows], self._state[rows] = found.score, found.state
        self._fault[rows] = found.fault
        if found.suspect is not None:
            self._suspect[rows] = found.suspect.codes
        stretches = np.split(found.probabilities, np.cumsum(piece.stops - piece.starts)[:-1])
        for start, probabilities in zip(piece.starts, stretches, strict=True):
            self._probabilities[start:] = probabilities
        self._notices += [replace(notice, row=int(rows[notice.row])) for notice in found.notices]
        assert found.baselines is not None and found.levels is not None
        self._baselines.add(rows, found.baselines)
        self._levels.add(rows, found.levels)

    def diagnosis(self) -> Diagnosis:
        model, suspect = self._model, None
        if self._suspect.any():
            suspect = pd.Categorical.from_codes(self._suspect, ["", *model.sensors])
        return Diagnosis(
            model.classes,
            self._probabilities,
            self._score,
            self._state,
            self._fault,
            suspect,
            sorted([*self._told_once(), *self._discarded()], key=lambda notice: notice.row),
            self._baselines.joined(),
            self._levels.joined(),
        )

    def _told_once(self) -> Iterator[Notice]:
        """A piece that was scored ahead of its turn did not know what its unit had been told."""
        runs, told = self._runs, set()
        for notice in sorted(self._notices, key=lambda notice: notice.row):
            owner = runs.owners[np.searchsorted(runs.bounds, notice.row, side="right") - 1]
            # A kind of logging is told once, whichever tags are listed after the colon.
            topic = notice.text.partition(":")[0] if notice.kind == "logging" else notice.text
            if notice.kind == "drift" or (
                notice.kind != "discarded" and (owner, topic) not in told
            ):
                yield notice
            told.add((owner, topic))

    def _discarded(self) -> Iterator[Notice]:
        """One notice for each tag, with the sum of the pieces' counts."""
        sensors = self._model.sensors
        counts, firsts = np.zeros(len(sensors), int), np.full(len(sensors), len(self._score))
        for notice in self._notices:
            if notice.kind == "discarded":
                tag = sensors.index(notice.sensor)
                counts[tag] += notice.count
                firsts[tag] = min(firsts[tag], notice.row)
        return on_discarded(self._model, counts, firsts)


class _Track:
    def __init__(self) -> None:
        self._starts: list[np.ndarray] = []

    def add(self, rows: np.ndarray, track: BaselineTrack) -> None:
        if not self._starts:
            self._estimates = disk.empty_on_disk(track.estimates)
        self._starts.append(rows[track.starts])
        self._estimates[len(self._estimates) :] = track.estimates

    def joined(self) -> BaselineTrack:
        starts, estimates = np.concatenate(self._starts), self._estimates
        order = np.argsort(starts)
        blocks = disk.picked(disk.blocks_of(estimates), order, disk.block_rows(estimates))
        return BaselineTrack(starts[order], disk.stored(blocks))
