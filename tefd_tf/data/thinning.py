"""Excerpts of runs, such as an even sample of a history that is too large to train on whole."""

from dataclasses import replace

import numpy as np

from tefd_tf.data.runs import UNLABELLED, Runs, ranges

_PIECE = 1024  # rows; long beside a window, so that few rows lack their history


def excerpt(runs: Runs, rows: np.ndarray) -> Runs:
    """These rows, in this order. A run ends wherever they do not follow each other."""
    if len(rows) == len(runs.values) and (np.diff(rows) == 1).all():
        return runs
    run = np.searchsorted(runs.bounds, rows, side="right") - 1
    starts = np.flatnonzero(np.r_[True, (np.diff(rows) != 1) | (np.diff(run) != 0)])
    return replace(
        runs,
        values=runs.values[rows],
        labels=None if runs.labels is None else runs.labels[rows],
        bounds=np.r_[starts, len(rows)],
        names=tuple(runs.names[i] for i in run[starts]),
        groups=None if runs.groups is None else runs.groups[run[starts]],
        plant_units=runs.plant_units and tuple(runs.plant_units[i] for i in run[starts]),
        stopped=None if runs.stopped is None else runs.stopped[rows],
    )


def thinned_rows(runs: Runs, most_rows: int) -> np.ndarray:
    """At most about `most_rows` row numbers, in pieces spread evenly over each class's time.

    Only the most plentiful classes lose rows; a rare fault keeps all of its own. Runs come out in
    the order of their owners' names, so that the order of the files does not change the model.
    """
    assert runs.labels is not None
    order = np.argsort(runs.owners, kind="stable")
    if len(runs.values) <= most_rows:
        return ranges(runs.bounds[order], runs.bounds[order + 1])

    pieces = -(-runs.lengths[order] // _PIECE)
    run = np.repeat(order, pieces)
    starts = runs.bounds[run] + ranges(np.zeros_like(pieces), pieces) * _PIECE
    stops = np.minimum(starts + _PIECE, runs.bounds[run + 1])
    rows = np.bincount(runs.labels[runs.labels != UNLABELLED], minlength=len(runs.classes))
    rarity = np.append(np.argsort(np.argsort(rows)), len(rows))  # unlabelled comes last
    rarest = np.array([rarity[runs.labels[a:b]].min() for a, b in zip(starts, stops, strict=True)])

    chosen, left = [], most_rows
    kinds = np.unique(rarest[rarest < len(rows)])
    for done, kind in enumerate(kinds):
        members = np.flatnonzero(rarest == kind)
        sizes = stops[members] - starts[members]
        share = min(left / (len(kinds) - done) / sizes.sum(), 1)
        picks = np.linspace(0, len(members) - 1, max(int(share * len(members)), 1)).round()
        chosen.append(members[picks.astype(int)])
        left -= sizes[picks.astype(int)].sum()
    kept = np.sort(np.concatenate(chosen))
    return ranges(starts[kept], stops[kept])


def at_most(most: int, rows: np.ndarray) -> np.ndarray:
    """No more than `most` of `rows`, evenly spaced."""
    return rows[:: len(rows) // most + 1]
