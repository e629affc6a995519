"""Trains whichever network was asked for, and gets held-out logits from it to calibrate on."""

from dataclasses import dataclass, replace

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.data.folds import FOLDS
from tefd_tf.data.runs import NORMAL, UNLABELLED
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.stream_cnn import build_selection
from tefd_tf.settings import Settings
from tefd_tf.training.episodes import Sampler, Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.stream_cnn import FEATURES, train_stream_cnn
from tefd_tf.training.tails import POOLED, select


@dataclass(frozen=True, eq=False)
class Trained:
    """Attributes:
    stages: from `rows` to pooled features and, if there are faults, to `logits`.
    spliced: samples with onsets and recoveries.
    refitted: samples as the finished front end sees them.
    recorded: samples of the runs themselves.
    held_out: `[recorded]` bool, the samples that `logits` are honest for.
    logits: `[recorded, classes]`.
    """

    stages: list[keras.Model]
    spliced: Samples
    refitted: Samples
    recorded: Samples
    held_out: np.ndarray
    logits: np.ndarray


def train_network(prepared: Prepared, settings: Settings) -> Trained:
    stages, profiled = prepared.pooling(settings), ("activity", "trend")
    recorded = Sampler(prepared, stages, (*profiled, *POOLED)).recorded()
    held_out, rng = np.ones(len(recorded.rows), bool), np.random.default_rng(settings.seed)
    if prepared.rows.classes == 1:
        logits = np.zeros((len(held_out), 1), np.float32)
        return Trained([*prepared.front, *stages], recorded, recorded, recorded, held_out, logits)
    sampler = Sampler(prepared, stages, profiled)
    if settings.network == "stream_cnn":
        allowed = prepared.folds.may_learn(prepared.runs, settings.recipe.window)[recorded.rows]
        selection = select(prepared, recorded, allowed)
        recorded.features["tails"] = selection.tails
        stages.append(build_selection(stages, selection.layer))
        spliced = Sampler(prepared, stages, FEATURES).spliced(rng)
        classifier, logits = train_stream_cnn(
            prepared, spliced, recorded, selection.chosen, settings
        )
    else:
        spliced = sampler.spliced(rng)
        classifier, held_out, logits = train_on_windows(prepared, recorded, settings)
    stages = [*prepared.front, *stages, classifier]
    return Trained(stages, spliced, sampler.refitted(), recorded, held_out, logits)


def train_on_windows(
    prepared: Prepared, recorded: Samples, settings: Settings
) -> tuple[keras.Model, np.ndarray, np.ndarray]:
    """The papers' networks take too long to train once per fold, so one fold is held out."""
    from tefd_tf.training.attn_cnn import train_attn_cnn
    from tefd_tf.training.lg_cnn import train_lg_cnn

    rows, window = prepared.rows, settings.recipe.window
    shares = np.bincount(recorded.folds[recorded.labels == NORMAL], minlength=FOLDS)
    fair = np.abs(np.log((shares + 1e-9) / shares.mean())).round(1)
    fold = FOLDS - 1 - np.argmin(fair[::-1])  # among equals the last, which spares the onsets
    allowed = prepared.folds.may_learn(prepared.runs, window)[:, fold]
    train = {"attn_cnn": train_attn_cnn, "lg_cnn": train_lg_cnn}[settings.network]
    classifier = train(replace(rows, labels=np.where(allowed, rows.labels, UNLABELLED)), settings)

    def take(positions: np.ndarray) -> dict[str, np.ndarray]:
        return {name: rows.inputs[name][positions] for name in classifier.input}

    held_out = recorded.folds == fold
    scorer = Scorer(classifier, window)
    logits = np.zeros((len(held_out), rows.classes), np.float32)
    logits[held_out] = scorer.over(take, rows.bounds, recorded.rows[held_out])["logits"]
    return classifier, held_out, logits
