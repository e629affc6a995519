"""Runs a causal model over rows of any number and length, a batch of pieces at a time."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.backend import keras, on_tensorflow
from tefd_tf.data.runs import ranges

Arrays = dict[str, np.ndarray]

_BATCH_ROWS = 2048  # few enough that a batch's features stay in the processor's cache
_WORTH_COMPILING = 40_000  # rows; fewer take less time than compiling would


class Scorer:
    """Calls a Keras model whose outputs are a dict of `[batch, time, ...]`.

    Args:
        model: causal, with inputs `[batch, time, columns]`.
        history: the most rows that one output depends on.
        xla: whether XLA speeds this model up on a CPU. It slows convolutions down.
    """

    def __init__(self, model: keras.Model, history: int, xla: bool = True) -> None:
        self.model = model
        self.history = history
        self.xla = xla
        self._rows_scored = 0

    @cached_property
    def _compiled(self) -> Callable[[Any], Any]:
        model = self.model
        if on_tensorflow():
            import tensorflow as tf

            specs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape), model.input)
            # The model's own __call__ only checks the inputs again.
            return tf.function(
                lambda inputs: model.call(inputs, training=False),
                input_signature=None if self.xla else [specs],
                jit_compile=self.xla,
                autograph=False,
            )
        import jax

        call = jax.jit(lambda *arguments: model.stateless_call(*arguments, training=False)[0])
        groups = (model.trainable_variables, model.non_trainable_variables)
        return lambda inputs: call(*([each.value for each in group] for group in groups), inputs)

    def batch(self, inputs: Any, compiled: bool = True) -> Arrays:
        outputs = self._compiled(inputs) if compiled else self.model(inputs, training=False)
        return {name: np.asarray(output) for name, output in outputs.items()}

    def over(
        self,
        take: Callable[[np.ndarray], Any],
        bounds: np.ndarray,
        keep: np.ndarray | None = None,
        into: Arrays | None = None,
        advance: Callable[[float], None] = lambda rows: None,
    ) -> Arrays:
        """The outputs for each row of the runs between `bounds`.

        Args:
            take: from `[batch, time]` row numbers to the model's inputs.
            bounds: as in `Runs`.
            keep: rising row numbers; only these rows' outputs are returned.
            into: arrays over all rows to write at `keep`, in place of new ones.
            advance: told how many outputs each batch gave.
        """
        keep = np.arange(bounds[-1]) if keep is None else keep
        begins, starts, stops, length = self._pieces(bounds, keep)
        self._rows_scored += len(begins) * length
        compiled = self._rows_scored > _WORTH_COMPILING or not on_tensorflow()
        size = max(_BATCH_ROWS // length, 1)
        size = size if compiled else min(size, len(begins))
        firsts, lasts = np.searchsorted(keep, starts), np.searchsorted(keep, stops)
        results: Arrays = {} if into is None else into
        for at in range(0, len(begins), size):
            # One shape for every batch, so one compilation. Padding comes last and so is unread.
            padded = np.minimum(np.arange(at, at + size), len(begins) - 1)
            rows = np.minimum(begins[padded, None] + np.arange(length), stops[padded, None] - 1)
            outputs = self.batch(take(rows), compiled)
            here = slice(at, at + size)
            counts = lasts[here] - firsts[here]
            slots = ranges(firsts[here], lasts[here])
            piece = np.repeat(np.arange(len(counts)), counts)
            time = keep[slots] - begins[here][piece]
            for name, output in outputs.items():
                if name not in results:
                    total = len(keep) if into is None else bounds[-1]
                    results[name] = np.zeros((total, *output.shape[2:]), output.dtype)
                results[name][slots if into is None else keep[slots]] = output[piece, time]
            advance(len(slots))
        return results

    def _pieces(
        self, bounds: np.ndarray, keep: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, int]:
        """Where each piece's history begins, where its outputs start and stop, and their length."""
        lead, lengths = self.history - 1, np.diff(bounds)

        def counts(length: int) -> np.ndarray:
            return np.maximum(-(-(lengths - lead) // (length - lead)), 1)

        choices = [2**power for power in range(5, 14) if 2**power >= 1.25 * lead]
        choices = [length for length in choices if length <= max(_BATCH_ROWS // 2, choices[0] * 4)]
        length = min(reversed(choices), key=lambda length: counts(length).sum() * length)
        pieces = counts(length)
        index = ranges(np.zeros_like(pieces), pieces)
        begins = np.repeat(bounds[:-1], pieces) + index * (length - lead)
        starts = np.where(index > 0, begins + lead, begins)
        stops = np.minimum(begins + length, np.repeat(bounds[1:], pieces))
        wanted = np.searchsorted(keep, stops) > np.searchsorted(keep, starts)
        return begins[wanted], starts[wanted], stops[wanted], length
