"""Prepares runs for training: folds, the fitted front end, and its out-of-fold outputs."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.folds import Folds, assign_folds
from tefd_tf.data.runs import UNLABELLED, Runs
from tefd_tf.data.thinning import thin
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.front import build_front, part_of
from tefd_tf.settings import Settings
from tefd_tf.statistics.faults import MAX_RANK
from tefd_tf.statistics.scaling import Scaling
from tefd_tf.training.closed_form import OUTPUTS, FrontFitter
from tefd_tf.training.rows import TrainingRows

_MAX_LAGS = 4
_WIDEST_STACK = 700  # wider plants get fewer lags, since the work grows with its cube
_MOST_CELLS = 280_000_000  # of the front end's output, which is held in memory


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that the training of any network needs, whatever its window or widths.

    Attributes:
        runs: the labelled rows in use: all of them, or an even sample of a very large history.
        folds: which fold holds each of them out.
        scaling: each sensor's normal value and spread.
        lags: earlier rows that the front end reads.
        front: with the statistics of all folds.
        rows: the front end's output, each row's from the statistics of the other folds.
    """

    runs: Runs
    folds: Folds
    scaling: Scaling
    lags: int
    front: keras.Model
    rows: TrainingRows

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(part_of(self.front, *OUTPUTS), self.lags + 1)

    def apply(self, runs: Runs) -> TrainingRows:
        """The front end's output for other runs of the same sensors and classes."""
        labels = np.full(len(runs.values), UNLABELLED) if runs.labels is None else runs.labels
        inputs = self._scorer.over(runs.values.__getitem__, runs.bounds)
        return TrainingRows(inputs, runs.bounds, labels, self.rows.classes)


def prepare(runs: Runs, settings: Settings) -> Prepared:
    """Fits the front end to labelled `runs`."""
    sensors, classes = len(runs.sensors), len(runs.classes)
    lags = min(_MAX_LAGS, _WIDEST_STACK // sensors - 1, int(runs.lengths.max()) // 4)
    if settings.network == "stream_cnn":
        lags = min(lags, settings.recipe.window // 5)
    lags = max(lags, 1)
    runs = thin(runs, _MOST_CELLS // (7 * sensors + 5 * classes))
    assert runs.labels is not None
    folds = assign_folds(runs, settings.seed)
    front = build_front(sensors, classes, lags, min(MAX_RANK, sensors))
    fitter = FrontFitter(runs, folds, front, lags)
    inputs = fitter.fit()
    rows = TrainingRows(inputs, runs.bounds, runs.labels, classes)
    return Prepared(runs, folds, fitter.scaling, lags, front, rows)
