"""Runs a network on the next rows of many units at once, each from its own delay lines."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from tefd_tf.inference.delay_lines import Memory, line_name, line_widths
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.graph import Arrays

# In one call: enough to share out its fixed cost, and few enough to stay in the processor's cache.
MOST_ROWS = 1024
_MOST_UNITS = 128


class Piece(NamedTuple):
    """One unit's next `rows` `[time, sensors]`, with the `baseline` that they are judged by."""

    rows: np.ndarray
    baseline: np.ndarray
    memory: Memory


class Stepper:
    """`alone` says that it will get one row of one unit at a time, for which Keras has a graph
    that takes seconds to compile, and is then faster."""

    def __init__(self, model: Fitted, alone: bool = False) -> None:
        self._model, self.graph = model, model.graph("one_row" if alone else "step")
        self._widths = line_widths(self.graph.inputs)

    def fresh_memory(self) -> Memory:
        return Memory(self._widths)

    def step(self, pieces: Sequence[Piece]) -> Iterator[Arrays]:
        """The outputs for each of some pieces of one length, of at most `MOST_ROWS` rows.

        Their memories move on.
        """
        units = min(MOST_ROWS // len(pieces[0].rows), _MOST_UNITS)
        for first in range(0, len(pieces), units):
            yield from self._call(pieces[first : first + units])

    def _call(self, pieces: Sequence[Piece]) -> Iterator[Arrays]:
        time, memories = len(pieces[0].rows), [piece.memory for piece in pieces]
        inputs = {
            "rows": np.array([piece.rows for piece in pieces]),
            "baseline": np.array([piece.baseline for piece in pieces])[:, None].repeat(time, 1),
            "age": np.array([min(each.age, self._model.history) for each in memories], np.int32),
        }
        for delay in self._widths:
            lines = ((each.lines[delay], each.age) for each in memories)
            inputs[line_name(delay)] = np.array(
                [line.rows[line.span(age, min(time, delay))] for line, age in lines]
            )
        if not self.graph.any_shape:
            padded = np.arange(1 << (len(pieces) - 1).bit_length()) % len(pieces)
            inputs = {name: x[padded] for name, x in inputs.items()}
        outputs = self.graph.batch(inputs)
        for delay in self._widths:
            for memory, new in zip(memories, outputs[line_name(delay)], strict=False):
                memory.lines[delay].write(memory.age + time, new)
        for place, memory in enumerate(memories):
            memory.age += time
            yield {name: outputs[name][place] for name in self._model.outputs}
