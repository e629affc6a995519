"""Fits the front end's statistics, once per fold and once on everything."""

from functools import partial, reduce

import numpy as np
import pandas as pd

from tefd_tf import progress
from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS, Folds
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.scoring import Scorer
from tefd_tf.layers.standardize import standardize
from tefd_tf.networks.stages import chain, history_of, layer_of
from tefd_tf.statistics.faults import fit_departure, weights_in_normal
from tefd_tf.statistics.levels import level_counts, log_shares
from tefd_tf.statistics.moments import gram, stacks
from tefd_tf.statistics.normal import fit_normal
from tefd_tf.statistics.relations import RelationWeights
from tefd_tf.statistics.scaling import fit_scaling, usual_steps
from tefd_tf.training.degrading import degraded
from tefd_tf.training.operating_point import Responses, fit_responses, fit_weights
from tefd_tf.training.screening import fit_logging, fit_range, independent_levels

_SETTLING_ROWS = 16  # after a start or a fault, before the plant shows its normal dynamics
_LEVEL_ROWS = 500  # per class and fold: plenty for a histogram of nine levels
_DEGRADED_STRETCH = 192  # rows that are degraded in one way; a little more than the longest span
# In usual steps. Control limits must not rest on ties tighter than a historian keeps them.
_NOISE_FLOOR = 0.02
_MOST_DEGRADED = 60_000  # rows
_MOST_DEGRADED_CELLS = 4_000_000  # a row with blanks costs the square of the plant's width
OUTPUTS = ("scaled", "evidence", "residuals", "known", "views", "errors", "noise")
_MOST_SETTLING = 0.8  # of a normal stretch, so that a short one still gives some rows
_FILLING_ROUNDS = 2  # over the normal rows, before all rows are filled
_SPIKE_ROUNDS = 3  # of leaving out spikes and fitting again
_KEPT_SHARE = 0.98  # of the normal rows, at least
_SETTLED_SHARE = 0.001  # of the rows; when fewer change sides, another round would change nothing
# A row's sum of squared errors averages 1 a sensor. It is no spike below 2 a sensor, plus this.
_SPIKE_MARGIN = 30


class FrontFitter:
    """Computes the weights of `front`, the stages from `build_front`, from labelled `runs`.

    Attributes:
        copy_rows: `[rows]`, where the outputs of `fit` hold a degraded copy of each row. They come
            after the rows themselves; a row that has none points to itself.
        levels: `[sensors]`, how many independent values each tag took in normal operation.
    """

    responses: Responses

    def __init__(self, runs: Runs, folds: Folds, front: list[keras.Model]) -> None:
        assert runs.labels is not None
        self.runs, self.labels, self.folds = runs, runs.labels, folds.of_row
        self.layer = partial(layer_of, front)
        self.sensors, self.lags = len(runs.sensors), self.layer("lag_stack").lags
        self.scorer = Scorer(chain(front, OUTPUTS), history_of(front))
        self._dynamics = next(stage for stage in front if "residuals" in stage.output)
        self.usable = self._settled_rows()
        self.scaling = fit_scaling(runs.values, self.labels == NORMAL)
        center, gain = np.array([self.scaling.center, 1 / self.scaling.spread], np.float32)
        self.layer("standardize").assign(center=center, gain=gain)
        with np.errstate(over="ignore", invalid="ignore"):
            self.scaled = standardize(runs.values, center, gain)
        self.step_gain = 1 / usual_steps(self.scaled, self._normal_rows())
        self.layer("residuals").assign(step_gain=self.step_gain)
        self.copy_rows = np.arange(len(self.labels))

    def fit(self) -> Arrays:
        """Leaves the statistics of all folds in the front end; returns out-of-fold outputs."""
        runs, layer = self.runs, self.layer("relations")
        noise = np.maximum(self.scaling.noise, (_NOISE_FLOOR / self.step_gain) ** 2)
        with progress.bar("Modelling each class", FOLDS + 2) as advance:
            self._estimate_missing()
            normal = np.flatnonzero(self.labels == NORMAL)
            self.levels = independent_levels(self.scaled[normal])
            grams, weights = self._moments()
            settled = self._normal_rows()
            relations = fit_weights(layer, self.scaled, runs, settled, self.folds, noise)
            self._assign_normal(grams.sum(axis=0), weights)
            levels = self._level_counts()
            fit_range(self.layer("valid_range"), runs.values, self.scaling, self.levels)
            fit_logging(self.layer("logging"), runs, self.scaling)
            copies, bounds, origins = self._degraded_copies()
            total = len(self.labels) + np.count_nonzero(origins >= 0)
            shapes = self.scorer.model.output
            outputs = {
                name: np.zeros((total, shapes[name].shape[-1]), np.float32) for name in OUTPUTS
            }
            advance(1)
            for fold in range(FOLDS):
                held_out = np.flatnonzero(self.folds == fold)
                if len(held_out):
                    others = [other for other in range(FOLDS) if other != fold]
                    moments = reduce(np.add, (grams[i] for i in others))
                    self._assign(moments, weights, levels[others].sum(axis=0), relations[fold])
                    self._score(held_out, into=outputs)
                    keep = np.flatnonzero((origins >= 0) & (self.folds[origins] == fold))
                    for name, output in self._score_of(copies, bounds, keep).items():
                        outputs[name][self.copy_rows[origins[keep]]] = output
                advance(1)
            self._assign(grams.sum(axis=0), weights, levels.sum(axis=0), relations[-1])
            self.responses = fit_responses(layer, relations[-1], outputs["errors"][normal], noise)
            advance(1)
        return outputs

    def _score(self, rows: np.ndarray, into: Arrays | None = None) -> Arrays:
        return self._score_of(self.runs.values, self.runs.bounds, rows, into)

    def _score_of(
        self, values: np.ndarray, bounds: np.ndarray, rows: np.ndarray, into: Arrays | None = None
    ) -> Arrays:
        return self.scorer.over(lambda at: {"rows": values[at]}, bounds, rows, into)

    def _degraded_copies(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Stretches of the runs, degraded: their rows and bounds, and the row that each copies.

        That is -1 for the rows that only lead up to a stretch. Sets `copy_rows`.
        """
        runs, lead = self.runs, self.scorer.history
        starts = np.flatnonzero(runs.ages() % _DEGRADED_STRETCH == 0)
        if len(runs.classes) == 1:  # there is no head to learn from them
            starts = starts[:0]
        rng = np.random.default_rng(0)
        most = min(_MOST_DEGRADED, _MOST_DEGRADED_CELLS // self.sensors)
        starts = rng.permutation(starts)[: most // _DEGRADED_STRETCH]
        run = np.searchsorted(runs.bounds, starts, side="right") - 1
        first, end = np.maximum(starts - lead, runs.bounds[run]), runs.bounds[run + 1]
        rows = first[:, None] + np.arange(lead + _DEGRADED_STRETCH)
        wanted = (rows >= starts[:, None]) & (
            rows < np.minimum(starts + _DEGRADED_STRETCH, end)[:, None]
        )
        origins = np.where(wanted, rows, -1).ravel()
        self.copy_rows[rows[wanted]] = len(self.copy_rows) + np.arange(wanted.sum())

        # In the order of the sensors' names, so that column order does not change the model.
        order, center = np.argsort(runs.sensors), self.scaling.center
        spread = np.where(np.isfinite(self.scaling.spread), self.scaling.spread, 1)
        values = runs.values[np.minimum(rows, end[:, None] - 1)]
        copies = degraded(((values - center) / spread)[..., order], rng)[..., np.argsort(order)]
        # A historian stores a switch or a setpoint exactly.
        exact = (self.layer("logging").gain.numpy() == 0) & np.isfinite(copies)
        copies = np.where(exact, values, copies * spread + center).astype(np.float32)
        return copies.reshape(-1, self.sensors), np.arange(len(rows) + 1) * rows.shape[1], origins

    def _normal_rows(self) -> np.ndarray:
        """The usable ones, or all of them if there are hardly any."""
        rows = np.flatnonzero(self.usable & (self.labels == NORMAL))
        return rows if len(rows) > 1 else np.flatnonzero(self.labels == NORMAL)

    def _settled_rows(self) -> np.ndarray:
        """`[rows]` bool: labelled rows with data, and with lags that belong with them."""
        starts, stops, labels = self.runs.events()
        settling = np.where(
            labels == NORMAL, np.minimum(_SETTLING_ROWS, (stops - starts) * _MOST_SETTLING), 0
        )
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
        for rows in [np.intersect1d(incomplete, normal)] * _FILLING_ROUNDS + [incomplete]:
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
        return grams, weights_in_normal(grams.sum(axis=0), self.sensors)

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
        for _ in range(_SPIKE_ROUNDS if len(rows) else 0):
            whiten = fit_normal(self._gram(rows[kept]), self.sensors).whiten
            chunks = stacks(self.scaled, rows, self.lags)
            size = np.concatenate([np.square(stack @ whiten).sum(axis=1) for stack in chunks])
            limit = max(np.quantile(size, _KEPT_SHARE), 2 * self.sensors + _SPIKE_MARGIN)
            before, kept = kept, size <= limit
            if np.mean(before != kept) < _SETTLED_SHARE:
                break
        self.usable[rows[~kept]] = False

    def _level_counts(self) -> np.ndarray:
        """`[folds, classes, residuals, levels]`, from an even sample of the rows."""
        cells = [rows[:: len(rows) // _LEVEL_ROWS + 1] for _, _, rows in self._cells()]
        sample = np.sort(np.concatenate(cells))
        # The stages before this one are not fitted yet, and would cost more than it does.
        scorer = Scorer(chain([self._dynamics], ("residuals", "known")), self.lags + 1)

        def take(rows: np.ndarray) -> Arrays:
            scaled = np.where(np.isfinite(self.runs.values[rows]), self.scaled[rows], np.nan)
            return {"screened": scaled, "noise": np.zeros_like(scaled)}

        outputs = scorer.over(take, self.runs.bounds, sample)
        counts = []
        for rows in cells:
            at = np.searchsorted(sample, rows)
            counts.append(level_counts(outputs["residuals"][at], outputs["known"][at]))
        return np.reshape(counts, (-1, FOLDS, *counts[0].shape)).swapaxes(0, 1)

    def _assign_normal(self, grams: np.ndarray, weights: np.ndarray) -> None:
        self.normal = fit_normal(np.tensordot(weights, grams, 1), self.sensors)
        self.layer("lag_stack").assign_root(self.normal.stack_root())
        residuals = self.layer("residuals")
        residuals.assign(whiten=self.normal.whiten, to_own=self.normal.to_own())

    def _assign(
        self, grams: np.ndarray, weights: np.ndarray, levels: np.ndarray, relations: RelationWeights
    ) -> None:
        self._assign_normal(grams, weights)
        to_own = self.normal.whiten @ self.normal.to_own()
        self.layer("lone_spikes").assign(to_own=to_own, step_gain=self.step_gain)
        self.layer("relations").assign(**vars(relations))
        departures = [fit_departure(each, self.normal) for each in grams]

        def side_by_side(matrices: list[np.ndarray]) -> np.ndarray:
            return np.stack(matrices, axis=-1).reshape(len(matrices[0]), -1)

        self.layer("classes").assign(
            directions=side_by_side([each.directions for each in departures]),
            whiten=side_by_side([each.whiten for each in departures]),
            log_volume=[each.log_volume for each in departures],
        )
        self.layer("levels").assign_histograms(log_shares(levels))
