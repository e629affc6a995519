"""Runs a network on the next rows of many units at once, each from its own delay lines."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from tefd_tf.backend import keras, on_tensorflow
from tefd_tf.inference.fitted import Fitted
from tefd_tf.inference.resuming import Resumed, line_name
from tefd_tf.inference.scoring import Arrays, Scorer

# In one call: enough to share out its fixed cost, and few enough to stay in the processor's cache.
MOST_ROWS = 1024
_MOST_UNITS = 128


class DelayLine:
    """The last `len(rows)` rows of a series, in a ring. Zeros stand for those before its first."""

    def __init__(self, delay: int, width: int) -> None:
        self.rows = np.zeros((delay, width), np.float32)

    def span(self, first: int, count: int) -> slice | np.ndarray:
        """Where so many rows lie, from row `first` of the series on."""
        start = first % len(self.rows)
        if start + count <= len(self.rows):
            return slice(start, start + count)
        return np.arange(start, start + count) % len(self.rows)

    def write(self, stop: int, rows: np.ndarray) -> None:
        """`rows` are the last before row `stop` of the series."""
        self.rows[self.span(stop - len(rows), len(rows))] = rows


class Memory:
    """What the network needs of one run's `age` rows so far."""

    def __init__(self, widths: dict[int, int]) -> None:
        self.age = 0
        self.lines = {delay: DelayLine(delay, width) for delay, width in widths.items()}


class Piece(NamedTuple):
    """One unit's next `rows` `[time, sensors]`, with the `baseline` that they are judged by."""

    rows: np.ndarray
    baseline: np.ndarray
    memory: Memory


class Stepper:
    """Get it from `stepper_of`, so that the units of one model compile it once between them."""

    def __init__(self, model: Fitted) -> None:
        self._model = model
        self._resumed = Resumed(model.stages, model.network.input, model.outputs)
        self._any_shape = Scorer(self._network(None), model.history)
        self._one_row = Scorer(self._network(1), model.history, xla=True)

    def fresh_memory(self) -> Memory:
        return Memory(self._resumed.widths)

    def step(self, pieces: Sequence[Piece], xla: bool = False) -> Iterator[Arrays]:
        """The outputs for each of some pieces of one length, whose memories move on.

        Args:
            pieces: of at most `MOST_ROWS` rows each.
            xla: for one row of one unit. It takes seconds to compile, and is then faster.
        """
        units = min(MOST_ROWS // len(pieces[0].rows), _MOST_UNITS)
        for first in range(0, len(pieces), units):
            yield from self._call(
                self._one_row if xla else self._any_shape, pieces[first : first + units]
            )

    def _call(self, scorer: Scorer, pieces: Sequence[Piece]) -> Iterator[Arrays]:
        time, memories = len(pieces[0].rows), [piece.memory for piece in pieces]
        inputs = {
            "rows": np.array([piece.rows for piece in pieces]),
            "baseline": np.array([piece.baseline for piece in pieces])[:, None].repeat(time, 1),
            "age": np.array([min(each.age, self._model.history) for each in memories], np.int32),
        }
        for delay in self._resumed.widths:
            lines = ((each.lines[delay], each.age) for each in memories)
            inputs[line_name(delay)] = np.array(
                [line.rows[line.span(age, min(time, delay))] for line, age in lines]
            )
        if not on_tensorflow():  # JAX compiles anew for each shape, so it gets few of them
            padded = np.arange(1 << (len(pieces) - 1).bit_length()) % len(pieces)
            inputs = {name: x[padded] for name, x in inputs.items()}
        outputs = scorer.batch(inputs)
        for delay in self._resumed.widths:
            for memory, new in zip(memories, outputs[line_name(delay)], strict=False):
                memory.lines[delay].write(memory.age + time, new)
        for place, memory in enumerate(memories):
            memory.age += time
            yield {name: outputs[name][place] for name in self._model.outputs}

    def _network(self, size: int | None) -> keras.Model:
        """For so many units of so many rows, or for any number of each."""
        shapes = {name: x.shape[2:] for name, x in self._model.network.input.items()}
        shapes |= {line_name(delay): (width,) for delay, width in self._resumed.widths.items()}
        inputs = {
            name: keras.Input(batch_shape=(size, size, *shape), name=name)
            for name, shape in shapes.items()
        }
        inputs["age"] = keras.Input(batch_shape=(size,), dtype="int32", name="age")
        return keras.Model(inputs, self._resumed(inputs))


@lru_cache(maxsize=4)
def stepper_of(model: Fitted) -> Stepper:
    return Stepper(model)
