"""Batches put together by index, one at a time, so that windows are never all held in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from tefd_tf.backend import Tensor, ops
from tefd_tf.data.runs import NORMAL, UNLABELLED
from tefd_tf.layers.each_window import take_windows

Tables = dict[str, Tensor]
Assemble = Callable[[Tables, Tensor], tuple[Any, Tensor]]


@dataclass(frozen=True, eq=False)
class Batches:
    """A training schedule, in a form that tf.data and JAX can both run.

    Attributes:
        tables: the arrays that batches are looked up in.
        order: `[steps, batch, ...]` integers that say what each batch holds.
        assemble: from the tables and one step of `order` to `(inputs, targets)`, in `keras.ops`.
    """

    tables: dict[str, np.ndarray]
    order: np.ndarray
    assemble: Assemble

    def __len__(self) -> int:
        return len(self.order)

    def to_dataset(self) -> Any:
        """As a `tf.data.Dataset`. Needs the TensorFlow backend."""
        import tensorflow as tf

        with tf.device("CPU"):
            tables = {name: tf.constant(table) for name, table in self.tables.items()}
            steps = tf.data.Dataset.from_tensor_slices(self.order)
            # AutoGraph would parse and rewrite every function that this calls, to no purpose.
            assemble = tf.autograph.experimental.do_not_convert(partial(self.assemble, tables))
            return steps.map(assemble).prefetch(4)


def window_batches(
    inputs: dict[str, np.ndarray],
    labels: np.ndarray,
    spans: np.ndarray,
    width: int,
    label_masks: np.ndarray | None = None,
) -> Batches:
    """A window of each input, with its last row's label.

    Args:
        inputs: `[rows, columns]` arrays, by the name of the network input that takes them.
        labels: `[rows]`.
        spans: `[steps, batch, 2]`, from `window_spans`.
        width: d, the rows in a window.
        label_masks: A(r), to add the input `prior`, looked up by the label. It leaks the answer.
    """
    tables = {**inputs, "labels": labels.astype(np.int32)}
    if label_masks is not None:
        tables["label_masks"] = label_masks

    def assemble(tables: Tables, step: Tensor) -> tuple[Tables, Tensor]:
        batch = {name: take_windows(tables[name], step, width) for name in inputs}
        targets = ops.take(tables["labels"], step[:, 0], axis=0)
        if label_masks is not None:
            batch["prior"] = ops.take(tables["label_masks"], targets, axis=0)[:, None]
        return batch, targets

    return Batches(tables, spans, assemble)


def shuffled_epochs(
    rows: np.ndarray, epochs: int, batch: int, rng: np.random.Generator
) -> np.ndarray:
    """`[steps, batch]`: each row once per epoch. An epoch's last batch runs on into the next."""
    stream = np.concatenate([rng.permutation(rows) for _ in range(epochs)])
    return np.resize(stream, (-(-len(stream) // batch), batch))


def balanced_draws(
    labels: np.ndarray, steps: int, batch: int, rng: np.random.Generator, normal_weight: float = 1
) -> np.ndarray:
    """`[steps, batch]` labelled rows, every class as often as any other, however rare it is.

    Normal rows are drawn `normal_weight` times as often as those of one fault.
    """
    known = np.flatnonzero(labels != UNLABELLED)
    by_class = known[np.argsort(labels[known], kind="stable")]
    counts = np.bincount(labels[known])
    weights = (counts > 0).astype(float)
    weights[NORMAL] *= normal_weight
    drawn = rng.choice(len(counts), size=(steps, batch), p=weights / weights.sum())
    return by_class[(np.cumsum(counts) - counts)[drawn] + rng.integers(counts[drawn])]
