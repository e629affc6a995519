"""Prepares runs for training: folds, the fitted front end, and its out-of-fold outputs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.folds import Folds, assign_folds
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.front import FrontShape, build_front, build_pooling
from tefd_tf.networks.stages import chain, history_of, layer_of
from tefd_tf.settings import Settings
from tefd_tf.statistics.faults import MAX_RANK
from tefd_tf.statistics.scaling import Scaling
from tefd_tf.training.baselines import choose_memory, follow
from tefd_tf.training.closed_form import OUTPUTS, FrontFitter
from tefd_tf.training.operating_point import Responses
from tefd_tf.training.rows import TrainingRows

_MAX_LAGS = 4
_WIDEST_STACK = 700  # wider plants get fewer lags, since the work grows with its cube
_MOST_CELLS = 400_000_000  # of the front end's output, which is held in memory
_SLOW_SPANS = (16, 32)  # the least and the most; a quarter of the window between them
_RUN_ROWS_PER_LAG, _WINDOW_ROWS_PER_LAG = 4, 5  # at least, so that most rows have all their lags
_CELLS_PER_SENSOR, _CELLS_PER_CLASS = 11, 5  # in a row of the front end's `OUTPUTS`


@dataclass(frozen=True, eq=False)
class Prepared:
    """All that the training of any network needs, whatever its window or widths.

    Attributes:
        runs: the labelled rows in use.
        folds: which fold holds each of them out.
        scaling: each sensor's normal value and spread.
        front: the stages, with the statistics of all folds.
        rows: their output, each row's from the statistics of the other folds.
        copy_rows, levels, responses: as in `FrontFitter`.
        memory: of the baseline, in rows; 0 if the plant needs none.
        baselines: the one that each row would have been judged by.
    """

    runs: Runs
    folds: Folds
    scaling: Scaling
    front: list[keras.Model]
    rows: TrainingRows
    copy_rows: np.ndarray
    levels: np.ndarray
    responses: Responses
    memory: int
    baselines: BaselineTrack

    @property
    def lags(self) -> int:
        return int(layer_of(self.front, "lag_stack").lags)

    @property
    def moving(self) -> np.ndarray:
        """`[sensors]` bool: the measurements, as against switches, setpoints and constants."""
        return (layer_of(self.front, "logging").gain.numpy() > 0) & (self.scaling.flip == 0)

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(chain(self.front, OUTPUTS), history_of(self.front))

    def apply(self, runs: Runs) -> TrainingRows:
        """The front end's output for other runs of the same sensors and classes."""
        labels = np.full(len(runs.values), UNLABELLED) if runs.labels is None else runs.labels
        inputs = self._scorer.over(lambda at: {"rows": runs.values[at]}, runs.bounds)
        return TrainingRows(inputs, runs.bounds, labels, self.rows.classes)

    def pooling(self, settings: Settings) -> list[keras.Model]:
        """The pooling stages for the window of `settings`."""
        window = settings.recipe.window
        span = max(window - self.lags, 1) if settings.network == "stream_cnn" else window
        stages = build_pooling(self.front, span)
        self.responses.assign_to(layer_of(stages, "error_spans"))
        return stages


def most_rows(runs: Runs) -> int:
    """How many rows of such runs `prepare` has the memory for."""
    return _MOST_CELLS // (
        _CELLS_PER_SENSOR * len(runs.sensors) + _CELLS_PER_CLASS * len(runs.classes)
    )


def prepare(runs: Runs, settings: Settings, unseen: Sequence[int] = ()) -> Prepared:
    """Fits the front end to labelled `runs`.

    `unseen` lists the faults that will raise no alarm, so that the baseline follows through them.
    """
    assert runs.labels is not None
    sensors, classes, window = len(runs.sensors), len(runs.classes), settings.recipe.window
    lags = min(
        _MAX_LAGS, _WIDEST_STACK // sensors - 1, int(runs.lengths.max()) // _RUN_ROWS_PER_LAG
    )
    if settings.network == "stream_cnn":
        lags = min(lags, window // _WINDOW_ROWS_PER_LAG)
    slow_span = int(np.clip(window // 4, *_SLOW_SPANS))
    front = build_front(
        FrontShape(sensors, classes, max(lags, 1), min(MAX_RANK, sensors), slow_span)
    )
    folds = assign_folds(runs, settings.seed)
    fitter = FrontFitter(runs, folds, front)
    rows = TrainingRows(fitter.fit(), runs.bounds, runs.labels, classes)
    fitted = fitter.copy_rows, fitter.levels, fitter.responses
    followed = _followed(runs, rows, fitter.levels, settings, unseen)
    return Prepared(runs, folds, fitter.scaling, front, rows, *fitted, *followed)


def following_through(prepared: Prepared, settings: Settings, unseen: Sequence[int]) -> Prepared:
    """With the baselines that `prepare` gives for `unseen`, and the same front end."""
    memory, baselines = _followed(prepared.runs, prepared.rows, prepared.levels, settings, unseen)
    return replace(prepared, memory=memory, baselines=baselines)


def _followed(
    runs: Runs, rows: TrainingRows, levels: np.ndarray, settings: Settings, unseen: Sequence[int]
) -> tuple[int, BaselineTrack]:
    quiet = np.isin(rows.labels, [NORMAL, *unseen]) | np.isnan(runs.values).all(axis=1)
    errors, memory = rows.inputs["errors"], settings.memory
    if memory is None:
        memory = choose_memory(runs, errors, quiet, levels)
    return memory, follow(runs, errors, quiet, memory)
