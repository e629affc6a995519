"""Trains the default network's heads."""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.folds import FOLDS
from tefd_tf.errors import InputError
from tefd_tf.networks.stream_cnn import build_heads, build_stream_cnn
from tefd_tf.settings import Settings
from tefd_tf.training.blending import blend_shares
from tefd_tf.training.episodes import Samples, recorded_share
from tefd_tf.training.front import Prepared
from tefd_tf.training.members import BATCH, draw, held_out, train_heads
from tefd_tf.training.pipeline import Batches, Tables
from tefd_tf.training.tails import NOISE_ROWS, variations, varied

_FEWEST_STEPS, _MOST_STEPS = 400, 2000
_SAMPLES_PER_STEP = 30  # between those ends, each sample is then drawn about eight times
# The deviation of the noise that is added to each input, against overfitting.
_NOISE = {"activity": 0.5, "trend": 0.1}
FEATURES = (*_NOISE, "tails")


def train_stream_cnn(
    prepared: Prepared, spliced: Samples, recorded: Samples, chosen: np.ndarray, settings: Settings
) -> tuple[keras.Model, np.ndarray]:
    """The stage over pooled features, and its held-out logits for `recorded`.

    `chosen` is that of the `Selection` that gave the samples' `tails`.
    """
    recipe, classes = settings.recipe, prepared.rows.classes
    if len(recipe.widths) != 2 or min(recipe.widths) < 1:
        raise InputError(f"Expected 2 positive widths for stream_cnn, received {recipe.widths}.")
    widths = {name: spliced.features[name].shape[1] for name in FEATURES}
    sensors = len(prepared.runs.sensors)
    heads = build_heads(widths, sensors, classes, FOLDS, recipe.widths, settings.seed)
    named = {head.name: head for head in heads}
    named["tail_head"].chosen.assign(chosen.astype(np.float32))
    batches = _batches(prepared, spliced, recorded, named["sensor_head"], settings)
    model = train_heads(heads, widths, batches, recipe.learning_rate, "Training")
    logits = held_out(model, recorded.features, recorded.folds)
    shares = blend_shares(logits, recorded.labels, prepared.runs)
    return build_stream_cnn(heads, widths, shares), np.tensordot(shares, logits, 1)


def _batches(
    prepared: Prepared,
    spliced: Samples,
    recorded: Samples,
    sensor_head: keras.Layer,
    settings: Settings,
) -> Batches:
    rng = np.random.default_rng(settings.seed)
    unspliced = int(BATCH * recorded_share(prepared.runs))
    # Two sets of tables, since joining them would hold every sample once more.
    kinds = [(spliced, slice(0, BATCH - unspliced))]
    if unspliced:
        kinds.append((recorded, slice(BATCH - unspliced, BATCH)))
    count = sum(len(samples.rows) for samples, _ in kinds)
    steps = settings.steps or int(np.clip(count // _SAMPLES_PER_STEP, _FEWEST_STEPS, _MOST_STEPS))
    allowed = prepared.folds.may_learn(prepared.runs, settings.recipe.window)
    order = np.empty((steps, BATCH, 2), np.int32)
    tables: dict[str, np.ndarray] = {}
    for kind, (samples, places) in enumerate(kinds):
        size = places.stop - places.start
        order[:, places, 0] = draw(prepared.runs, samples, steps, size, rng)
        targets = np.c_[samples.labels, allowed[samples.rows]].astype(np.int32)
        tables |= {f"{name}_{kind}": samples.features[name] for name in FEATURES}
        tables[f"targets_{kind}"] = targets
    order[..., 1] = rng.integers(NOISE_ROWS, size=order.shape[:2])
    for name, scale in _NOISE.items():
        shape = (NOISE_ROWS, spliced.features[name].shape[1])
        tables[f"{name}_noise"] = scale * rng.standard_normal(shape, np.float32)
    tables["tails_noise"] = variations(spliced.features["tails"].shape[1], rng)

    # Deal the random numbers out by sensor name, so that column order does not change the model.
    rank = np.argsort(np.argsort(prepared.runs.sensors))
    columns = np.arange(tables["activity_0"].shape[1]).reshape(-1, len(rank))[:, rank].ravel()
    tables["activity_noise"] = np.ascontiguousarray(tables["activity_noise"][:, columns])
    kernel = sensor_head.from_activity
    kernel.assign(kernel.numpy()[columns])

    def assemble(tables: Tables, step: Tensor) -> tuple[Any, Tensor]:
        def take(name: str) -> Tensor:
            parts = [
                ops.take(tables[f"{name}_{kind}"], step[places, 0], axis=0)
                for kind, (_, places) in enumerate(kinds)
            ]
            return ops.concatenate(parts)

        noise = {name: ops.take(tables[f"{name}_noise"], step[:, 1], axis=0) for name in FEATURES}
        inputs, targets = {name: take(name) + noise[name] for name in _NOISE}, take("targets")
        return {**inputs, "tails": varied(take("tails"), targets[:, 0], noise["tails"])}, targets

    return Batches(tables, order, assemble)
