"""Runs a causal model over runs of any number and length, a batch of pieces at a time."""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.backend import keras, on_tensorflow
from tefd_tf.data.runs import ranges
from tefd_tf.progress import Advance

Arrays = dict[str, np.ndarray]

_BATCH_ROWS = 2048  # few enough that a batch's features stay in the processor's cache
_WORKERS = min((os.cpu_count() or 1) + 1, 8)  # most operations are too small to share out


class Scorer:
    """Calls a Keras model whose outputs are a dict of `[batch, time, ...]`.

    Args:
        model: causal, with inputs `[batch, time, columns]`.
        history: the most rows that one output depends on.
        xla: compile for one fixed shape. It takes seconds, and pays only over many tiny calls.
    """

    def __init__(self, model: keras.Model, history: int, xla: bool = False) -> None:
        self.model = model
        self.history = history
        self.xla = xla

    @cached_property
    def _compiled(self) -> Callable[[Any], Any]:
        model = self.model
        if on_tensorflow():
            import tensorflow as tf

            def call(inputs: Any) -> Any:
                return model.call(inputs, training=False)

            if tf.config.functions_run_eagerly():
                return lambda inputs: model(inputs, training=False)
            if self.xla:
                return _for_one_shape(call)
            specs = keras.tree.map_structure(lambda x: tf.TensorSpec(x.shape, x.dtype), model.input)
            traced = tf.function(call, autograph=False).get_concrete_function(specs)
            return lambda inputs: traced(keras.tree.map_structure(tf.constant, inputs))
        import jax

        jitted = jax.jit(lambda *arguments: model.stateless_call(*arguments, training=False)[0])
        groups = (model.trainable_variables, model.non_trainable_variables)
        return lambda inputs: jitted(*([each.value for each in group] for group in groups), inputs)

    def batch(self, inputs: Any) -> Arrays:
        return {name: np.asarray(output) for name, output in self._compiled(inputs).items()}

    def rows(self, inputs: Arrays) -> Arrays:
        """For a model that reads single rows. Its inputs are among these arrays `[rows, ...]`."""
        count = len(next(iter(inputs.values())))
        # JAX compiles anew for each shape, so it gets few of them.
        rows = slice(None) if on_tensorflow() else np.arange(1 << count.bit_length()) % count
        outputs = self.batch({name: inputs[name][None, rows] for name in self.model.input})
        return {name: output[0, :count] for name, output in outputs.items()}

    def over(
        self,
        take: Callable[[np.ndarray], Any],
        bounds: np.ndarray,
        keep: np.ndarray | None = None,
        into: Arrays | None = None,
        advance: Advance = lambda rows: None,
    ) -> Arrays:
        """The outputs for each row of the runs between `bounds`.

        Args:
            take: from `[batch, time]` row numbers to the model's inputs.
            bounds: as in `Runs`.
            keep: rising row numbers; only these rows' outputs are returned.
            into: arrays over all rows to write at `keep`, in place of new ones.
            advance: told how many outputs each batch gave.
        """
        kept = np.arange(bounds[-1]) if keep is None else keep
        results: Arrays = {} if into is None else into
        if not len(kept):
            return results

        def score(batch: tuple[np.ndarray, int, int]) -> int:
            pieces, size, length = batch
            # Padding comes after a piece's rows, where a causal model cannot read it.
            begins, _, stops = np.resize(pieces, (size, 3)).T[..., None]
            outputs = self.batch(take(np.minimum(begins + np.arange(length), stops - 1)))
            firsts, lasts = np.searchsorted(kept, pieces[:, 1:].T)
            slots, piece = ranges(firsts, lasts), np.repeat(np.arange(len(pieces)), lasts - firsts)
            rows = kept[slots]
            for name, output in outputs.items():
                if name not in results:
                    total = len(kept) if into is None else bounds[-1]
                    results[name] = np.zeros((total, *output.shape[2:]), output.dtype)
                results[name][slots if into is None else rows] = output[
                    piece, rows - pieces[piece, 0]
                ]
            return len(slots)

        batches = _batches(_pieces(bounds, kept, self.history - 1))
        advance(score(next(batches)))  # alone, since it compiles and allocates
        pool = ThreadPoolExecutor(_WORKERS if on_tensorflow() else 1)
        try:
            for count in pool.map(score, batches):
                advance(count)
        finally:
            pool.shutdown(cancel_futures=True)
        return results


def _for_one_shape(call: Callable[[Any], Any]) -> Callable[[Any], Any]:
    """`call`, compiled with XLA for the shapes of the first inputs that it is given."""
    import tensorflow as tf

    traced: Any = None

    def compiled(inputs: Any) -> Any:
        nonlocal traced
        if traced is None:
            function = tf.function(call, jit_compile=True, autograph=False)
            traced = function.get_concrete_function(tf.nest.map_structure(tf.constant, inputs))
        # The usual call spends longer on checking its arguments than a live update takes.
        tensors = [tf.constant(each) for each in tf.nest.flatten(inputs)]
        outputs = traced.inference_fn.call_flat(*tensors, *traced.captured_inputs)
        return dict(zip(sorted(traced.structured_outputs), outputs, strict=True))

    return compiled


def _pieces(bounds: np.ndarray, keep: np.ndarray, lead: int) -> np.ndarray:
    """`[pieces, 3]`: where each one's history begins, and where its outputs start and stop."""
    run = np.searchsorted(bounds, keep, side="right") - 1
    fresh = np.r_[True, (np.diff(run) > 0) | (np.diff(keep) > lead + 32)]
    since_fresh = keep - np.maximum.accumulate(keep * fresh)
    part = since_fresh // max(_BATCH_ROWS - lead, 3 * lead)
    firsts = np.flatnonzero(fresh | (np.diff(part, prepend=0) != 0))
    starts, stops = keep[firsts], keep[np.r_[firsts[1:], len(keep)] - 1] + 1
    return np.c_[np.maximum(starts - lead, bounds[run[firsts]]), starts, stops]


def _batches(pieces: np.ndarray) -> Iterator[tuple[np.ndarray, int, int]]:
    """Pieces of like length together, with the batch's size and length after padding."""
    lengths = pieces[:, 2] - pieces[:, 0]
    # JAX compiles anew for each shape, so it gets few of them.
    padded = lengths + -lengths % 32 if on_tensorflow() else 4 ** np.ceil(np.log2(lengths + 32) / 2)
    for length in np.unique(padded).astype(int):
        alike = pieces[padded == length]
        size = max(_BATCH_ROWS // length, 1)
        for start in range(0, len(alike), size):
            batch = alike[start : start + size]
            yield batch, len(batch) if on_tensorflow() else size, length
