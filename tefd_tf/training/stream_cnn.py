"""Trains the default network's heads, cross-fitted.

Each head has one member per fold, which never learns from that fold. So a single training run
gives a held-out prediction for every row, and the members' average is the finished network.
"""

from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.folds import FOLDS
from tefd_tf.errors import InputError
from tefd_tf.networks.stream_cnn import build_heads, build_stream_cnn
from tefd_tf.settings import Settings
from tefd_tf.training import loop
from tefd_tf.training.blending import blend_shares
from tefd_tf.training.episodes import Samples, recorded_share
from tefd_tf.training.front import Prepared
from tefd_tf.training.pipeline import Batches, Tables, balanced_draws

_BATCH = 256
_MOST_STEPS = 2000
_NOISE = {"activity": 0.5, "trend": 0.1}
_NOISE_ROWS = 2048  # drawn once and reused: fresh noise would cost as much as the rest of a step


def train_stream_cnn(
    prepared: Prepared, spliced: Samples, recorded: Samples, settings: Settings
) -> tuple[keras.Model, np.ndarray]:
    """The network over pooled features, and its held-out logits for `recorded`."""
    recipe, classes = settings.recipe, prepared.rows.classes
    if len(recipe.widths) != 2 or min(recipe.widths) < 1:
        raise InputError(f"Expected 2 positive widths for stream_cnn, received {recipe.widths}.")
    activity, trend = (spliced.features[name].shape[1] for name in ("activity", "trend"))
    sizes = activity, trend, len(prepared.runs.sensors), classes
    heads = build_heads(*sizes, FOLDS, recipe.widths, settings.seed)
    batches = _batches(prepared, spliced, recorded, heads, settings)
    optimizer = loop.one_cycle(recipe.learning_rate, len(batches), weight_decay=0.05)
    stacked = keras.Model(heads.input, ops.stack(heads.output, axis=1))
    loop.train(stacked, batches, optimizer, _loss_of_members, xla=True)

    logits = _held_out(heads, recorded)
    shares = blend_shares(logits, recorded.labels, prepared.runs)
    return build_stream_cnn(heads, shares), np.tensordot(shares, logits, 1)


def _batches(
    prepared: Prepared, spliced: Samples, recorded: Samples, heads: keras.Model, settings: Settings
) -> Batches:
    rng = np.random.default_rng(settings.seed)
    unspliced = int(_BATCH * recorded_share(prepared.runs))
    # Two sets of tables, since joining them would hold every sample once more.
    kinds = [(spliced, slice(0, _BATCH - unspliced))]
    if unspliced:
        kinds.append((recorded, slice(_BATCH - unspliced, _BATCH)))
    count = sum(len(samples.rows) for samples, _ in kinds)
    steps = settings.steps or int(np.clip(count // 30, 400, _MOST_STEPS))
    normal_weight = max((prepared.rows.classes - 1) / 2, 1)
    allowed = prepared.folds.may_learn(prepared.runs, settings.recipe.window)
    order, tables = np.empty((steps, _BATCH, 2), np.int32), {}
    for kind, (samples, places) in enumerate(kinds):
        size = places.stop - places.start
        order[:, places, 0] = balanced_draws(samples.labels, steps, size, rng, normal_weight)
        targets = np.c_[samples.labels, allowed[samples.rows]].astype(np.int32)
        for name, table in {**samples.features, "targets": targets}.items():
            tables[f"{name}_{kind}"] = table
    order[..., 1] = rng.integers(_NOISE_ROWS, size=order.shape[:2])
    for name, scale in _NOISE.items():
        shape = (_NOISE_ROWS, spliced.features[name].shape[1])
        tables[f"{name}_noise"] = scale * rng.standard_normal(shape, np.float32)

    # Deal the random numbers out by sensor name, so that column order does not change the model.
    rank = np.argsort(np.argsort(prepared.runs.sensors))
    columns = np.arange(tables["activity_0"].shape[1]).reshape(-1, len(rank))[:, rank].ravel()
    tables["activity_noise"] = np.ascontiguousarray(tables["activity_noise"][:, columns])
    kernel = heads.get_layer("sensor_head").from_activity
    kernel.assign(kernel.numpy()[columns])

    def assemble(tables: Tables, step: Tensor) -> tuple[Any, Tensor]:
        def take(name: str) -> Tensor:
            parts = [
                ops.take(tables[f"{name}_{kind}"], step[places, 0], axis=0)
                for kind, (_, places) in enumerate(kinds)
            ]
            return ops.concatenate(parts)

        noise = {name: ops.take(tables[f"{name}_noise"], step[:, 1], axis=0) for name in _NOISE}
        return {name: take(name) + noise[name] for name in _NOISE}, take("targets")

    return Batches(tables, order, assemble)


def _loss_of_members(targets: Tensor, logits: Tensor) -> Tensor:
    """`targets` is each sample's label, then whether each member may learn from it."""
    losses = loop.cross_entropy(targets[:, :1, None], logits)  # [batch, heads, members]
    return ops.sum(losses * ops.cast(targets[:, None, 1:], "float32"), axis=(1, 2))


def _held_out(heads: keras.Model, samples: Samples) -> np.ndarray:
    """`[heads, samples, classes]`, each sample's logits from the member that never saw it."""
    parts = []
    for start in range(0, len(samples.rows), 8192):
        here = slice(start, start + 8192)
        logits = np.array(heads({name: table[here] for name, table in samples.features.items()}))
        parts.append(logits[:, np.arange(logits.shape[1]), samples.folds[here]])
    return np.concatenate(parts, axis=1)
