"""Validation folds that keep together whatever is not independent."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges

FOLDS = 4
_LARGEST_FOLD = 0.95  # of a class's rows; past this the other folds could not stand in for it


@dataclass(frozen=True, eq=False)
class Folds:
    """Attributes:
    of_row: `[rows]`, the fold that holds each row out.
    in_blocks: `[classes]`, true for a class that had to be cut into blocks of time, so that its
        held-out rows come from the same event or history as the rest.
    """

    of_row: np.ndarray
    in_blocks: np.ndarray

    def may_learn(self, runs: Runs, window: int) -> np.ndarray:
        """`[rows, FOLDS]` bool: the rows outside each fold whose history is outside it too.

        The gap after a fold's rows is `window`, or a quarter of what follows if that is less.
        """
        allowed = self.of_row[:, None] != np.arange(FOLDS)
        edges = np.union1d(runs.bounds, np.flatnonzero(np.diff(self.of_row)) + 1)
        inside = ~np.isin(edges[:-1], runs.bounds)
        starts, gaps = edges[:-1][inside], np.minimum(np.diff(edges)[inside] // 4, window)
        allowed[ranges(starts, starts + gaps), np.repeat(self.of_row[starts - 1], gaps)] = False
        return allowed


def assign_folds(runs: Runs, seed: int = 0) -> Folds:
    """Splits by group, or else by run; a class that only one of those holds is split by event,
    and a class with one event into blocks of time."""
    assert runs.labels is not None
    names = runs.group_codes()
    unit, labels, rng = runs.per_row(names), runs.labels, np.random.default_rng(seed)
    known = labels != UNLABELLED
    counts = np.zeros((names.max() + 1, len(runs.classes)))
    np.add.at(counts, (unit[known], labels[known]), 1)
    folds = _balance(counts, rng)[unit]

    starts, stops, event_labels = runs.events()
    in_blocks = np.zeros(len(runs.classes), bool)
    for label in np.unique(event_labels):
        begin, end = starts[event_labels == label], stops[event_labels == label]
        rows = ranges(begin, end)
        if not _is_spread(folds[rows]) and label != NORMAL:
            folds[rows] = np.repeat(_balance((end - begin)[:, None], rng), end - begin)
        if not _is_spread(folds[rows]):
            folds[rows] = np.arange(len(rows)) * FOLDS // len(rows)
            in_blocks[label] = True
            if label != NORMAL and not in_blocks[NORMAL]:
                # Held out whole, that run's normal rows would be judged by its faulty ones alone.
                around = np.flatnonzero((unit == unit[rows[0]]) & (labels == NORMAL))
                folds[around] = np.arange(len(around)) * FOLDS // max(len(around), 1)
    return Folds(folds, in_blocks)


def independent_events(runs: Runs) -> np.ndarray:
    """`[classes]`: how many events there were, with those of one group counted once."""
    starts, _, labels = runs.events()
    if runs.groups is not None:
        groups = runs.groups[np.searchsorted(runs.bounds, starts, side="right") - 1]
        labels = np.unique([labels, groups], axis=1)[0]
    return np.bincount(labels, minlength=len(runs.classes))


def _is_spread(folds: np.ndarray) -> bool:
    return bool(np.bincount(folds).max() <= _LARGEST_FOLD * len(folds))


def _balance(counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """A fold for each unit of `counts` `[units, classes]`, sharing each class out evenly."""
    shares = counts / np.maximum(counts.sum(axis=0), 1)
    load = np.zeros((FOLDS, counts.shape[1]))
    folds = np.zeros(len(counts), np.int8)
    for unit in np.lexsort([rng.permutation(len(counts)), -shares.max(axis=1)]):
        folds[unit] = np.argmin(load @ (shares[unit] ** 2 + 1e-12))
        load[folds[unit]] += shares[unit]
    return folds
