"""Cross-fitted heads: each has one member per fold, which never learns from that fold.

So a single training run gives a held-out prediction for every row, and the members' average is the
finished head.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from tefd_tf.backend import Tensor, keras, ops
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.networks.stream_cnn import call_heads
from tefd_tf.training import loop
from tefd_tf.training.episodes import Samples
from tefd_tf.training.pipeline import Batches, balanced_draws

BATCH = 256
_NORMAL_PER_FAULT = 1.0  # normal samples in a batch, for each faulty one
_CONTROL_SHARE = 0.6  # of those
_CONTROL_ROWS = (64, 512)  # a normal stretch must be this long, and this much of it counts as near
_WEIGHT_DECAY = 0.05
_CHUNK_ROWS = 8192
_WORTH_COMPILING = 3e8  # steps times weights, from which XLA saves more seconds than it takes


def draw(
    runs: Runs, samples: Samples, steps: int, size: int, rng: np.random.Generator
) -> np.ndarray:
    """`[steps, size]` samples: each fault as often as any other, and normal ones beside them.

    Some of those come from all of normal operation. The rest are each fault's controls, the rows
    just around its events, without which a head would take a rare load for the fault seen at it.
    """
    classes, control = len(runs.classes), _controls(runs)[samples.rows]
    drawn = balanced_draws(
        samples.labels, steps, size, rng, max(_NORMAL_PER_FAULT * (classes - 1), 1)
    )
    matched = np.where((samples.labels == NORMAL) & (control > 0), control, UNLABELLED)
    if (matched > 0).any():
        swapped = (samples.labels[drawn] == NORMAL) & (rng.random(drawn.shape) < _CONTROL_SHARE)
        drawn = np.where(swapped, balanced_draws(matched, steps, size, rng), drawn)
    return drawn


def _controls(runs: Runs) -> np.ndarray:
    """`[rows]`: for a normal row near an event, that event's class; else 0."""
    starts, stops, labels = runs.events()
    run = np.searchsorted(runs.bounds, starts, side="right")
    control = np.zeros(len(runs.values), np.int32)
    shortest, longest = _CONTROL_ROWS
    for event in np.flatnonzero((labels == NORMAL) & (stops - starts >= shortest)):
        start, stop = starts[event], stops[event]
        if event and run[event - 1] == run[event]:
            control[start : min(start + longest, stop)] = labels[event - 1]
        if event + 1 < len(run) and run[event + 1] == run[event]:
            control[max(stop - longest, start) : stop] = labels[event + 1]
    return control


def train_heads(
    heads: Sequence[keras.Layer],
    widths: Mapping[str, int],
    batches: Batches,
    rate: float,
    description: str,
) -> keras.Model:
    """Returns the model from single rows of features to `[batch, heads, members, classes]`.

    A batch's targets are each sample's label, then whether each member may learn from it.
    """
    inputs = {name: keras.Input((width,), name=name) for name, width in widths.items()}
    model = keras.Model(inputs, ops.stack(call_heads(heads, inputs), axis=1))
    optimizer = loop.one_cycle(rate, len(batches), _WEIGHT_DECAY)
    xla = len(batches) * model.count_params() > _WORTH_COMPILING
    loop.train(model, batches, optimizer, _loss_of_members, description, xla)
    return model


def _loss_of_members(targets: Tensor, logits: Tensor) -> Tensor:
    losses = loop.cross_entropy(targets[:, :1, None], logits)  # [batch, heads, members]
    return ops.sum(losses * ops.cast(targets[:, None, 1:], "float32"), axis=(1, 2))


def held_out(
    model: keras.Model, features: Mapping[str, np.ndarray], folds: np.ndarray
) -> np.ndarray:
    """`[heads, samples, classes]`, each sample's logits from the member that never saw it."""
    parts = []
    for start in range(0, len(folds), _CHUNK_ROWS):
        here = slice(start, start + _CHUNK_ROWS)
        logits = np.asarray(model({name: features[name][here] for name in model.input}))
        parts.append(logits[np.arange(len(logits)), :, folds[here]])
    return np.concatenate(parts).swapaxes(0, 1)
