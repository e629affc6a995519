"""Finds rows that are labelled normal and plainly are not: recoveries, and holes in the log.

A tail head is trained on the labels as they are. Each fault's other events outvote one that is
missing from the log, so the head still names the fault on those rows when they are held out.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import softmax

from tefd_tf.backend import Tensor, ops
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges
from tefd_tf.layers.tail_head import TailHead
from tefd_tf.settings import DEFAULTS, Settings
from tefd_tf.training.episodes import Sampler, Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.members import BATCH, draw, held_out, train_heads
from tefd_tf.training.pipeline import Batches, Tables
from tefd_tf.training.recovery import recoveries
from tefd_tf.training.tails import NOISE_ROWS, POOLED, select, variations, varied

_STEPS, _UNITS, _RATE = 500, 32, 1e-2  # of the quick head
_WRONG_LABELS = 0.2  # the audit holds with this share of the normal rows faulty
_SMOOTHING = 16  # rows
_PLAINLY = 0.7  # the mean probability that a stretch is faulty
_FAR = 5.0  # times normal's usual range, in some feature
_SEEN = 0.4  # a fault whose own rows have this mean probability can be looked for
_SHORTEST = 0.2  # of the fault's median length; what is briefer is an ordinary false alarm
_DOUBTFUL_WINDOWS = 2  # for so long after a fault, the plant may still be recovering


@dataclass(frozen=True, eq=False)
class Audit:
    """Attributes:
    labels: those of the runs, but `UNLABELLED` in recoveries and in `unlogged`.
    unlogged: start, stop and likeliest fault of each stretch that the log seems to lack.
    unseen: the faults that the audit could not see.
    recovering: how many rows were found to be recoveries.
    """

    labels: np.ndarray
    unlogged: list[tuple[int, int, int]]
    unseen: list[int]
    recovering: int


def audit(prepared: Prepared, settings: Settings) -> Audit:
    runs, settings = prepared.runs, replace(settings, network="stream_cnn", window=None)
    assert runs.labels is not None
    reach = DEFAULTS["stream_cnn"].window
    samples = Sampler(prepared, prepared.pooling(settings), POOLED).recorded()
    starts, stops, labels = runs.events()
    run = np.searchsorted(runs.bounds, starts, side="right")
    after = np.flatnonzero((labels[1:] == NORMAL) & (np.diff(run) == 0)) + 1
    lengths = stops - starts
    doubtful = np.minimum(
        np.minimum(lengths[after - 1], lengths[after] // 2), _DOUBTFUL_WINDOWS * reach
    )
    trusted = np.ones(len(runs.labels), bool)
    trusted[ranges(starts[after], starts[after] + doubtful)] = False
    chances, sizes = _held_out_chances(prepared, samples, trusted, settings)

    faults = np.arange(1, len(runs.classes))
    seen = np.array([0, *(chances[samples.labels == each, each].mean() for each in faults)]) > _SEEN
    normal = samples.labels == NORMAL
    # Far from normal, any fault's name will do; elsewhere only that of one which can be seen.
    believed = np.where(sizes[normal, None] > _FAR, np.arange(len(seen)) != NORMAL, seen)
    rows, chances = samples.rows[normal], chances[normal] * believed
    still_faulty, found = np.zeros(len(starts), int), []
    for event in np.flatnonzero(labels == NORMAL):
        here = slice(*np.searchsorted(rows, [starts[event], stops[event]]))
        recovered = starts[event] if event in after else -np.inf
        for first, last in _abnormal_stretches(rows[here], chances[here].sum(axis=1), reach // 2):
            start, stop = int(rows[here][first]), int(rows[here][last]) + 1
            means = chances[here][first : last + 1].mean(axis=0)
            fault = int(means.argmax())
            if start - recovered < reach:
                recovered = stop
                still_faulty[event] = stop - starts[event]
            elif means.sum() > _PLAINLY and stop - start >= max(
                _SHORTEST * np.median(lengths[labels == fault]), _SMOOTHING
            ):
                found.append((start, stop, fault, event))
    cleaned = runs.labels.copy()
    cleaned[recoveries(prepared, samples, trusted, after, still_faulty[after])] = UNLABELLED
    recovering = int(np.sum(cleaned != runs.labels))
    unlogged = _fewer_than_logged(found, runs)
    for start, stop, _, event in unlogged:
        # It began before it showed, and has a recovery of its own.
        began = max(start - reach // 2, starts[event])
        cleaned[began : min(stop + _DOUBTFUL_WINDOWS * reach, stops[event])] = UNLABELLED
    return Audit(cleaned, [each[:3] for each in unlogged], faults[~seen[1:]].tolist(), recovering)


def _held_out_chances(
    prepared: Prepared, samples: Samples, trusted: np.ndarray, settings: Settings
) -> tuple[np.ndarray, np.ndarray]:
    """`[samples, classes]`, from a head that learns from the `trusted` rows alone; and each
    sample's largest feature."""
    runs, rng, classes = prepared.runs, np.random.default_rng(settings.seed), prepared.rows.classes
    may_learn = prepared.folds.may_learn(runs, settings.recipe.window)
    allowed = (may_learn & trusted[:, None])[samples.rows]
    selection = select(prepared, samples, allowed, _WRONG_LABELS)
    width = selection.layer.count
    head = TailHead(width, classes, FOLDS, _UNITS, seed=settings.seed, name="tail_head")
    head.chosen.assign(selection.chosen.astype(np.float32))
    drawn = draw(runs, samples, _STEPS, BATCH, rng)
    order = np.stack([drawn, rng.integers(NOISE_ROWS, size=drawn.shape)], axis=-1).astype(np.int32)
    targets = np.c_[samples.labels, allowed].astype(np.int32)
    tables = {"tails": selection.tails, "targets": targets, "noise": variations(width, rng)}

    def assemble(tables: Tables, step: Tensor) -> tuple[Any, Tensor]:
        tails, targets = (
            ops.take(tables[name], step[:, 0], axis=0) for name in ("tails", "targets")
        )
        noise = ops.take(tables["noise"], step[:, 1], axis=0)
        return {"tails": varied(tails, targets[:, 0], noise)}, targets

    batches = Batches(tables, order, assemble)
    model = train_heads([head], {"tails": width}, batches, _RATE, "Checking the labels")
    logits = held_out(model, tables, samples.folds)[0]
    return softmax(logits, axis=1), np.abs(selection.tails).max(axis=1)


def _abnormal_stretches(rows: np.ndarray, chance: np.ndarray, gap: int) -> list[tuple[int, int]]:
    """The first and last place of each stretch that is likelier a fault than not, give or take
    lulls of `gap` rows."""
    if len(rows) < 2:
        return []
    samples = max(int(_SMOOTHING / np.median(np.diff(rows))), 1)
    places = np.flatnonzero(uniform_filter1d(chance, samples, mode="nearest") > 0.5)
    parts = np.split(places, np.flatnonzero(np.diff(rows[places]) > gap) + 1)
    return [(part[0], part[-1]) for part in parts if len(part)]


def _fewer_than_logged(
    found: list[tuple[int, int, int, Any]], runs: Runs
) -> list[tuple[int, int, int, Any]]:
    """A fault that is found more often than it was logged resembles a mode of normal operation."""
    logged = np.bincount(runs.events()[2], minlength=len(runs.classes))
    named = np.bincount([each[2] for each in found], minlength=len(runs.classes))
    return [each for each in found if named[each[2]] <= logged[each[2]]]
