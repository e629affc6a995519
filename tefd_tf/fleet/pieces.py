"""Cuts runs into pieces of bounded size, and says which of them must be scored in order."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tefd_tf.data.runs import Runs, ranges


class Excerpt(NamedTuple):
    """Rows to score, without labels. `continues` if the first run began in the piece before."""

    runs: Runs
    continues: bool


@dataclass(frozen=True, eq=False)
class Piece:
    """Stretches of rows, each within one run."""

    starts: np.ndarray
    stops: np.ndarray

    @property
    def rows(self) -> np.ndarray:
        return ranges(self.starts, self.stops)

    def tail(self, rows: int) -> Piece:
        """At most so many of the last rows of its last stretch."""
        return Piece(np.maximum(self.starts[-1:], self.stops[-1:] - rows), self.stops[-1:])

    def excerpt(self, runs: Runs) -> Excerpt:
        rows, chosen = self.rows, np.searchsorted(runs.bounds, self.starts, side="right") - 1
        part = Runs(
            runs.values[rows],
            runs.sensors,
            bounds=np.r_[0, np.cumsum(self.stops - self.starts)],
            names=tuple(runs.names[run] for run in chosen),
            period=runs.period,
            plant_units=runs.plant_units and tuple(runs.plant_units[run] for run in chosen),
            stopped=None if runs.stopped is None else runs.stopped[rows],
        )
        return Excerpt(part, bool(self.starts[0] > runs.bounds[chosen[0]]))


def chains_of(runs: Runs, size: int) -> list[list[Piece]]:
    """Lists of pieces of at most `size` rows, the longest list first.

    All the rows of one of `runs.owners` are in one list, in order. Short owners share a piece,
    and a long one has a list to itself.
    """
    owned: dict[str, list[int]] = {}
    for run, owner in enumerate(runs.owners):
        owned.setdefault(owner, []).append(run)
    groups: list[list[int]] = []
    lengths, room = runs.lengths, 0
    for those in owned.values():
        if (rows := lengths[those].sum()) > room:
            groups.append([])
            room = size
        groups[-1] += those
        room -= rows
    chains = [_cut(runs.bounds, np.array(group), size) for group in groups]
    return sorted(chains, key=len, reverse=True)


def _cut(bounds: np.ndarray, chosen: np.ndarray, size: int) -> list[Piece]:
    """The chosen runs, laid end to end and cut after every `size` rows."""
    ends = np.cumsum(bounds[chosen + 1] - bounds[chosen])
    edges = np.union1d(ends, np.arange(0, ends[-1], size))
    shift = (bounds[chosen + 1] - ends)[np.searchsorted(ends, edges[1:])]
    stretches = np.array([edges[:-1], edges[1:]]) + shift
    cuts = np.flatnonzero(edges[:-1] % size == 0)[1:]
    return [Piece(*each) for each in np.split(stretches, cuts, axis=1)]
