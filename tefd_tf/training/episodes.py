"""Pooled features to learn from: of the runs as they were, and of spliced ones.

Recorded faults tend to start at the same row of a run and never to end. Splicing the front end's
output gives onsets and recoveries at every position, with no jump in the readings at the joins.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.thinning import excerpt, thinned_rows
from tefd_tf.inference.graph import Arrays
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.stages import chain, history_of, inputs_like, series
from tefd_tf.training.front import Prepared
from tefd_tf.training.rows import TrainingRows

_MOST_SAMPLES = 100_000
_MOST_CELLS = 200_000_000
_DEGRADED_SHARE = 0.3  # of the spliced rows, as far as there are degraded copies
_STRIDE = 4  # neighbouring rows have nearly the same features
_MOST_RECORDED = 0.5  # of each batch
_SHORTEST_REACH = 32  # rows; the control limits look back this far, however short the window is
_EPISODE_REACHES = 4  # an episode is at least so many spans long, to hold an onset and a recovery
_SAMPLES_PER_ROW = 3  # at most; more would only repeat a short history
_FEWEST_EPISODES = 4  # per fold
_STARTS_NORMAL = 0.7  # the share of the episodes that do
_FROM_ONSET = 0.6  # the share of the faulty stretches that begin where their event did
_CANDIDATES = 16  # stretches that are drawn, to find one in the wanted fold
_LONGEST_NORMAL, _LONGEST_FAULT = 2, 6  # spans in one stretch


@dataclass(frozen=True, eq=False)
class Samples:
    """Attributes:
    features: the outputs that were asked for, each `[samples, ...]`.
    rows: `[samples]`, the row of `Prepared.runs` that each sample ends on.
    labels: `[samples]`, that row's class.
    folds: `[samples]`, that row's fold.
    """

    features: Arrays
    rows: np.ndarray
    labels: np.ndarray
    folds: np.ndarray


def recorded_share(runs: Runs) -> float:
    """How much of each batch comes from the runs as they were: at most half.

    True histories show what leads up to a fault. But as far as faults follow a timetable, after
    one and the same number of normal rows, they would teach that timetable.
    """
    starts, stops, labels = runs.events()
    follows_normal = np.r_[False, labels[:-1] == NORMAL] & ~np.isin(starts, runs.bounds)
    leads = (np.roll(stops - starts, 1) * follows_normal)[labels != NORMAL]
    return _MOST_RECORDED * (1 - np.bincount(leads).max() / len(leads)) if len(leads) else 0.0


class Sampler:
    """Draws samples from `prepared`, and gives the `outputs` of `stages` for them.

    The stages are those of `Prepared.pooling`, and any that follow.
    """

    def __init__(
        self, prepared: Prepared, stages: Sequence[keras.Model], outputs: Sequence[str]
    ) -> None:
        self.prepared, self.span = prepared, stages[0].get_layer("spans").spans[-1]
        x = inputs_like(stages[0].output, ("means", "covers"))
        x |= series(moved=x["means"].shape[-1])
        restored = keras.Model(x, {"means": x["means"] + x["moved"][:, :, None] * x["covers"]})
        self.scorer = Scorer(chain([stages[0], restored, *stages[1:]], outputs), history_of(stages))
        width = sum(np.prod(each.shape[2:]) for each in self.scorer.model.output.values())
        self.most = int(min(_MOST_SAMPLES, _MOST_CELLS // width))

    def recorded(self) -> Samples:
        """Rows of the runs themselves, evenly spaced within each class, a third or more normal."""
        return self._evenly(self.prepared.rows, self.prepared.folds.of_row, self.most)

    def refitted(self) -> Samples:
        """As `recorded`, but fewer, and through the statistics of all folds; so in no fold.

        They are without a baseline.
        """
        runs = self.prepared.runs
        rows = self.prepared.apply(excerpt(runs, thinned_rows(runs, self.most)))
        return self._evenly(rows, np.full(len(rows.labels), FOLDS), self.most // 3)

    def _evenly(self, rows: TrainingRows, folds: np.ndarray, most: int) -> Samples:
        known = np.flatnonzero(rows.labels != UNLABELLED)
        counts = np.bincount(rows.labels[known])
        quota = np.full(len(counts), most // 2 // len(counts) + 1)
        quota[NORMAL] += most // 3
        by_class = np.split(known[np.argsort(rows.labels[known], kind="stable")], np.cumsum(counts))
        strides = np.maximum(-(-counts // quota), 1)
        keep = np.sort(np.concatenate([by_class[i][::stride] for i, stride in enumerate(strides)]))
        return self._pool(rows, folds, np.arange(len(rows.labels)), rows.bounds, keep)

    def spliced(self, rng: np.random.Generator, degrade: bool = True) -> Samples:
        """Episodes in which normal stretches and faults of one fold take turns.

        With `degrade`, some are as a historian might have logged them.
        """
        labels = self.prepared.rows.labels
        reach = max(self.span, _SHORTEST_REACH)
        length = 2 ** int(np.ceil(np.log2(_EPISODE_REACHES * reach)))
        most = int(self.most * (1 - recorded_share(self.prepared.runs)))
        wanted = min(most, _SAMPLES_PER_ROW * int(np.count_nonzero(labels != UNLABELLED)))
        count = max(wanted * _STRIDE // length, _FEWEST_EPISODES * FOLDS)
        source = _Splicer(self.prepared, reach, rng).episodes(count, length)
        offsets = rng.integers(_STRIDE, size=(count, 1))
        keep = (np.arange(0, count * length, _STRIDE).reshape(count, -1) + offsets).ravel()
        keep = keep[labels[source[keep]] != UNLABELLED]
        bounds, copy_rows = np.arange(count + 1) * length, self.prepared.copy_rows
        copied = max(float(np.mean(copy_rows >= len(copy_rows))), _DEGRADED_SHARE)
        degraded = np.repeat(rng.random(count) < degrade * _DEGRADED_SHARE / copied, length)
        folds, read = self.prepared.folds.of_row, np.where(degraded, copy_rows[source], source)
        return self._pool(self.prepared.rows, folds, source, bounds, keep, read)

    def along(self, source: np.ndarray, bounds: np.ndarray, keep: np.ndarray) -> Samples:
        """The places `keep` of episodes between `bounds`, spliced from the rows `source`."""
        prepared = self.prepared
        return self._pool(prepared.rows, prepared.folds.of_row, source, bounds, keep, source)

    def _pool(
        self,
        rows: TrainingRows,
        folds: np.ndarray,
        source: np.ndarray,
        bounds: np.ndarray,
        keep: np.ndarray,
        spliced: np.ndarray | None = None,
    ) -> Samples:
        """Pools the runs between `bounds` in the series of rows `source`, at the places `keep`.

        A `spliced` series says which copy of each row to read. Its residuals are pooled less their
        own baselines and then moved onto the last row's, so that the joins show no drift.
        """
        read, names = source if spliced is None else spliced, self.scorer.model.input

        def take(positions: np.ndarray) -> Arrays:
            inputs = {
                name: table[read[positions]] for name, table in rows.inputs.items() if name in names
            }
            followed = self.prepared.memory and rows is self.prepared.rows
            at = source[positions] if followed else np.zeros_like(positions[:, :1])
            baseline = self.prepared.baselines.at(at)
            moved = baseline[:, :, 0] * (spliced is not None)
            inputs["errors"] -= moved
            return {name: (inputs | {"baseline": baseline, "moved": moved})[name] for name in names}

        ends = source[keep]
        features = self.scorer.over(take, bounds, keep)
        return Samples(features, ends, rows.labels[ends], folds[ends])


class _Splicer:
    def __init__(self, prepared: Prepared, reach: int, rng: np.random.Generator) -> None:
        self.reach, self.rng = reach, rng
        self.bounds, self.folds = prepared.runs.bounds, prepared.folds.of_row
        self.starts, self.stops, self.labels = prepared.runs.events()
        # A short normal stretch, such as the one before an onset, makes a poor long history.
        lengths = self.stops - self.starts
        weights = np.where(self.labels == NORMAL, lengths * np.minimum(lengths, reach), 1.0)
        self.events = {label: np.flatnonzero(self.labels == label) for label in set(self.labels)}
        self.weights = {label: np.cumsum(weights[each]) for label, each in self.events.items()}
        self.faults = [label for label in sorted(self.events) if label != NORMAL] or [NORMAL]
        self.turn = 0

    def episodes(self, count: int, length: int) -> np.ndarray:
        """`[count * length]` row numbers."""
        episodes = np.empty((count, length), np.int64)
        for index, episode in enumerate(episodes):
            filled, normal = 0, self.rng.random() < _STARTS_NORMAL
            while filled < length:
                rows = self._stretch(normal, index % FOLDS)[: length - filled]
                episode[filled : filled + len(rows)] = rows
                filled, normal = filled + len(rows), not normal
        return episodes.ravel()

    def _stretch(self, normal: bool, fold: int) -> np.ndarray:
        rng, reach = self.rng, self.reach
        self.turn += not normal
        label = NORMAL if normal else self.faults[self.turn % len(self.faults)]
        weights = self.weights[label]
        drawn = np.searchsorted(weights, rng.random(_CANDIDATES) * weights[-1])
        events = self.events[label][drawn]
        starts = rng.integers(self.starts[events], self.stops[events])
        if not normal:
            starts = np.where(rng.random(_CANDIDATES) < _FROM_ONSET, self.starts[events], starts)
        choice = np.argmax(self.folds[starts] == fold)  # another fold's only if this one has none
        start = starts[choice]
        if normal:
            length = rng.integers(reach // 4, _LONGEST_NORMAL * reach)
            stop = min(start + length, self.stops[events[choice]])
        else:  # runs on past the event's end, into the recovery that was recorded
            run_end = self.bounds[np.searchsorted(self.bounds, start, side="right")]
            stop = min(start + rng.integers(reach, _LONGEST_FAULT * reach), run_end)
            stop = min(stop, self.stops[events[choice]] + reach // 2)
        return np.arange(start, stop)
