"""Fits the front end's statistics, once per fold and once on everything."""

from functools import reduce

import numpy as np
import pandas as pd

from tefd_tf import progress
from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS, Folds
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges
from tefd_tf.inference.scoring import Arrays, Scorer
from tefd_tf.layers.standardize import standardize
from tefd_tf.networks.front import part_of
from tefd_tf.statistics.faults import fit_departure, lending_weights
from tefd_tf.statistics.levels import level_counts, log_shares
from tefd_tf.statistics.moments import gram, stacks
from tefd_tf.statistics.normal import fit_normal
from tefd_tf.statistics.scaling import fit_scaling, usual_steps

_SETTLING_ROWS = 16  # after a start or a fault, before the plant shows its normal dynamics
_LEVEL_ROWS = 500  # per class and fold: plenty for a histogram of nine levels
_BLANKED_EVERY, _BLANK_SHARE = 7, 0.06  # one stretch in so many loses this share of its cells
OUTPUTS = ("scaled", "evidence", "residuals", "known", "views")


class FrontFitter:
    """Computes the weights of `front`, a model from `build_front`, from labelled `runs`."""

    def __init__(self, runs: Runs, folds: Folds, front: keras.Model, lags: int) -> None:
        assert runs.labels is not None
        self.runs, self.labels, self.folds, self.lags = runs, runs.labels, folds.of_row, lags
        self.front = front
        self.sensors = len(runs.sensors)
        self.scorer = Scorer(part_of(front, *OUTPUTS), lags + 1)
        self.usable = self._settled_rows()
        self.scaling = fit_scaling(runs.values, self.labels == NORMAL)
        center, gain = np.array([self.scaling.center, 1 / self.scaling.spread], np.float32)
        front.get_layer("standardize").assign(center=center, gain=gain)
        with np.errstate(over="ignore", invalid="ignore"):
            self.scaled = standardize(runs.values, center, gain)
        steps = usual_steps(self.scaled, np.flatnonzero(self.usable & (self.labels == NORMAL)))
        front.get_layer("residuals").assign(step_gain=1 / steps)

    def fit(self) -> Arrays:
        """Leaves the statistics of all folds in the front end; returns out-of-fold outputs."""
        outputs: Arrays = {}
        spoiled = self._rows_to_blank()
        with progress.bar("Modelling each class", FOLDS + 2) as advance:
            self._estimate_missing()
            grams, weights = self._moments()
            self._assign_normal(grams.sum(axis=0), weights)
            levels = self._level_counts()
            advance(1)
            for fold in range(FOLDS):
                held_out = np.flatnonzero(self.folds == fold)
                if len(held_out):
                    others = [other for other in range(FOLDS) if other != fold]
                    self._assign(
                        reduce(np.add, (grams[i] for i in others)),
                        weights,
                        levels[others].sum(axis=0),
                    )
                    self._score(held_out[~spoiled[held_out]], into=outputs)
                    self._score_with_blanks(held_out[spoiled[held_out]], into=outputs)
                advance(1)
            self._assign(grams.sum(axis=0), weights, levels.sum(axis=0))
            advance(1)
        return outputs

    def _score(self, rows: np.ndarray, into: Arrays | None = None) -> Arrays:
        return self.scorer.over(self.runs.values.__getitem__, self.runs.bounds, rows, into)

    def _rows_to_blank(self) -> np.ndarray:
        """`[rows]` bool: some stretches of each class, so that the heads learn to bear blanks."""
        rows, chosen = np.argsort(self.labels, kind="stable"), np.zeros(len(self.labels), bool)
        length = int(np.clip(len(rows) // len(self.runs.classes) // 40, 16, 200))
        chosen[rows] = np.arange(len(rows)) // length % _BLANKED_EVERY == _BLANKED_EVERY - 1
        return chosen & (np.isnan(self.runs.values).mean() < _BLANK_SHARE / 2)

    def _score_with_blanks(self, rows: np.ndarray, into: Arrays) -> None:
        # The pattern goes by sensor name, so that column order does not change the model.
        pattern = np.random.default_rng(0).random((4093, self.sensors)) < _BLANK_SHARE
        pattern = pattern[:, np.argsort(np.argsort(self.runs.sensors))]

        def take(at: np.ndarray) -> np.ndarray:
            return np.where(pattern[at % len(pattern)], np.nan, self.runs.values[at])

        self.scorer.over(take, self.runs.bounds, rows, into)

    def _settled_rows(self) -> np.ndarray:
        """`[rows]` bool: labelled rows with data, and with lags that belong with them."""
        starts, stops, labels = self.runs.events()
        settling = np.where(labels == NORMAL, np.minimum(_SETTLING_ROWS, (stops - starts) * 0.8), 0)
        usable = np.zeros(len(self.labels), bool)
        usable[ranges(starts + settling.astype(int), stops)] = True
        usable &= (self.labels != UNLABELLED) & (self.runs.ages() >= self.lags)
        usable &= ~np.isnan(self.runs.values).all(axis=1)
        return usable

    def _estimate_missing(self) -> None:
        """Fills `scaled` by turns: a normal model from the filled rows, then fills from that."""
        missing = np.isnan(self.scaled)
        incomplete = np.flatnonzero(missing.any(axis=1))
        if not len(incomplete):
            return
        held = pd.DataFrame(self.scaled).groupby(self.runs.per_row(np.arange(len(self.runs))))
        self.scaled = held.ffill(limit=self.lags).fillna(0).to_numpy(copy=True)
        normal = np.flatnonzero(self.usable & (self.labels == NORMAL))
        for rows in [np.intersect1d(incomplete, normal)] * 2 + [incomplete]:
            if len(rows):
                self._assign_normal(self._gram(normal)[None], np.ones(1))
                self.scaled[rows] = self._score(rows)["scaled"]

    def _gram(self, rows: np.ndarray) -> np.ndarray:
        return gram(self.scaled, rows, self.lags, self.scaling.noise)

    def _moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Grams `[folds, classes, stack, stack]`, and each class's weight in the normal model."""
        self._drop_spikes()
        width = (self.lags + 1) * self.sensors + 1
        grams = np.empty((FOLDS, len(self.runs.classes), width, width))
        for label, fold, rows in self._cells():
            grams[fold, label] = self._gram(rows)
        return grams, lending_weights(grams.sum(axis=0), self.sensors)

    def _cells(self) -> list[tuple[int, int, np.ndarray]]:
        """The usable rows of each class in each fold."""
        rows = np.flatnonzero(self.usable)
        cell = self.labels[rows].astype(int) * FOLDS + self.folds[rows]
        sizes = np.bincount(cell, minlength=len(self.runs.classes) * FOLDS)
        parts = np.split(rows[np.argsort(cell, kind="stable")], np.cumsum(sizes)[:-1])
        return [(index // FOLDS, index % FOLDS, part) for index, part in enumerate(parts)]

    def _drop_spikes(self) -> None:
        """Leaves out up to 2% of normal rows: a few jumps would hide every tight relation."""
        rows = np.flatnonzero(self.usable & (self.labels == NORMAL))
        kept = np.ones(len(rows), bool)
        for _ in range(3 if len(rows) else 0):
            whiten = fit_normal(self._gram(rows[kept]), self.sensors).whiten
            chunks = stacks(self.scaled, rows, self.lags)
            size = np.concatenate([np.square(stack @ whiten).sum(axis=1) for stack in chunks])
            before, kept = kept, size <= max(np.quantile(size, 0.98), 2 * self.sensors + 30)
            if np.mean(before != kept) < 0.001:
                break
        self.usable[rows[~kept]] = False

    def _level_counts(self) -> np.ndarray:
        """`[folds, classes, residuals, levels]`, from an even sample of the rows."""
        cells = [rows[:: len(rows) // _LEVEL_ROWS + 1] for _, _, rows in self._cells()]
        sample = np.sort(np.concatenate(cells))
        outputs = self._score(sample)
        counts = []
        for rows in cells:
            at = np.searchsorted(sample, rows)
            counts.append(level_counts(outputs["residuals"][at], outputs["known"][at]))
        return np.reshape(counts, (-1, FOLDS, *counts[0].shape)).swapaxes(0, 1)

    def _assign_normal(self, grams: np.ndarray, weights: np.ndarray) -> None:
        self.normal = fit_normal(np.tensordot(weights, grams, 1), self.sensors)
        self.front.get_layer("lag_stack").assign_root(self.normal.stack_root())
        residuals = self.front.get_layer("residuals")
        residuals.assign(whiten=self.normal.whiten, to_own=self.normal.to_own())

    def _assign(self, grams: np.ndarray, weights: np.ndarray, levels: np.ndarray) -> None:
        self._assign_normal(grams, weights)
        departures = [fit_departure(each, self.normal) for each in grams]

        def side_by_side(matrices: list[np.ndarray]) -> np.ndarray:
            return np.stack(matrices, axis=-1).reshape(len(matrices[0]), -1)

        self.front.get_layer("classes").assign(
            directions=side_by_side([each.directions for each in departures]),
            whiten=side_by_side([each.whiten for each in departures]),
            log_volume=[each.log_volume for each in departures],
        )
        self.front.get_layer("levels").assign_histograms(log_shares(levels))
