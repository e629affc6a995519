"""`Definition`: a network as Keras has it, and what has been compiled from it."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

Network = Any  # a `keras.Model`, which cannot be named here without importing Keras

# The parts of a network that scoring runs. `parts` describes them.
Part = Literal["early", "late", "deviations", "step", "one_row", "attention"]


@dataclass(frozen=True, eq=False)
class Compiled:
    """All that scoring needs of a network, in forms that open without Keras.

    Attributes:
        graphs: ONNX models, by part.
        constants: the weights that are read outside the graphs.
    """

    graphs: dict[Part, bytes]
    constants: dict[str, np.ndarray]


class Definition:
    """`compiled` is None until the model has been saved on the TensorFlow backend."""

    compiled: Compiled | None = None

    def __init__(self, network: Network) -> None:
        self._network = network

    @property
    def network(self) -> Network:
        return self._network
