"""Trains whichever network was asked for, and gets held-out logits from it to calibrate on."""

from dataclasses import dataclass

import numpy as np

from tefd_tf.backend import keras
from tefd_tf.networks.stream_cnn import build_selection
from tefd_tf.settings import Settings
from tefd_tf.training.episodes import Sampler, Samples
from tefd_tf.training.front import Prepared
from tefd_tf.training.images import choose_images
from tefd_tf.training.papers import train_on_images
from tefd_tf.training.stream_cnn import FEATURES, train_stream_cnn
from tefd_tf.training.tails import POOLED, select


@dataclass(frozen=True, eq=False)
class Trained:
    """Attributes:
    stages: from `rows` to pooled features and, if there are faults, to `logits`.
    recorded: samples of the runs themselves.
    held_out: `[recorded]` bool, the samples that `logits` are honest for.
    logits: `[recorded, classes]`.
    """

    stages: list[keras.Model]
    recorded: Samples
    held_out: np.ndarray
    logits: np.ndarray


def train_network(prepared: Prepared, settings: Settings) -> Trained:
    stages, profiled = prepared.pooling(settings), ("activity", "trend")
    recorded = Sampler(prepared, stages, (*profiled, *POOLED)).recorded()
    held_out, rng = np.ones(len(recorded.rows), bool), np.random.default_rng(settings.seed)
    if prepared.rows.classes == 1:
        logits = np.zeros((len(held_out), 1), np.float32)
        return Trained([*prepared.front, *stages], recorded, held_out, logits)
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
        images = choose_images(prepared, stages, recorded, settings)
        stages.append(images.stage)
        spliced = Sampler(prepared, stages, (*profiled, *images.stage.output)).spliced(rng)
        classifier, logits = train_on_images(prepared, images, spliced, settings)
        held_out = images.held_out
    return Trained([*prepared.front, *stages, classifier], recorded, held_out, logits)
