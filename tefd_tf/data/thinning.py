"""An even sample of a history that is too large to train on whole."""

from dataclasses import replace

import numpy as np

from tefd_tf.data.runs import UNLABELLED, Runs, ranges

_PIECE = 1024  # rows; long beside a window, so that few rows lack their history


def thin(runs: Runs, most_rows: int) -> Runs:
    """At most about `most_rows` rows, in pieces spread evenly over each class's time.

    Only the most plentiful classes lose rows; a rare fault keeps all of its own. Runs come out in
    the order of their names, so that the order of the files does not change the model.
    """
    assert runs.labels is not None
    order = np.argsort(runs.names, kind="stable")
    if len(runs.values) <= most_rows:
        return runs if (np.diff(order) > 0).all() else runs.select(order)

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
    run, starts, stops = run[kept], starts[kept], stops[kept]
    first = np.r_[True, (starts[1:] != stops[:-1]) | (run[1:] != run[:-1])]
    ends = np.r_[0, np.cumsum(stops - starts)]
    taken = ranges(starts, stops)
    return replace(
        runs,
        values=runs.values[taken],
        labels=runs.labels[taken],
        bounds=ends[np.r_[first, True]],
        names=tuple(runs.names[i] for i in run[first]),
        groups=None if runs.groups is None else runs.groups[run[first]],
    )
