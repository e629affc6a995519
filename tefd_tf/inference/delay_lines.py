"""What a network remembers of a run between its rows."""

import numpy as np

from tefd_tf.inference.graph import Shapes

_PREFIX = "delayed_"


def line_name(delay: int) -> str:
    """Of the input and the output that carry the line of this delay."""
    return f"{_PREFIX}{delay}"


def line_widths(inputs: Shapes) -> dict[int, int]:
    """The columns of each line among a graph's inputs, by its delay in rows."""
    lines = (name for name in inputs if name.startswith(_PREFIX))
    return {int(name.removeprefix(_PREFIX)): inputs[name][0] for name in lines}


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
