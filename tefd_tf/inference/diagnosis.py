"""`Diagnosis`: a model's verdict on each row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from tefd_tf.data.states import state_names


def beside(keys: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`keys`, then `table`. A key column with the name of one in `table` gets an underscore."""
    return pd.concat([keys.rename(columns={name: f"{name}_" for name in table}), table], axis=1)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One entry per row of the `Runs` that was diagnosed.

    Attributes:
        classes: the model's classes, normal first.
        probabilities: `[rows, classes]`.
        score: `[rows]`, higher is less normal.
        state: `[rows]` indices into `state_names(classes)`.
        fault: `[rows]`, the likeliest fault whatever the state, as an index into the same
            names. A model that knows no fault gives `unknown`.
    """

    classes: tuple[str, ...]
    probabilities: np.ndarray
    score: np.ndarray
    state: np.ndarray
    fault: np.ndarray

    @property
    def unknown_code(self) -> int:
        return len(self.classes)

    @property
    def no_data_code(self) -> int:
        return len(self.classes) + 1

    def to_frame(self) -> pd.DataFrame:
        names = list(state_names(self.classes))
        frame = pd.DataFrame(self.probabilities, columns=[f"p_{name}" for name in self.classes])
        frame.insert(0, "state", pd.Categorical.from_codes(self.state, names))
        frame.insert(1, "fault", pd.Categorical.from_codes(self.fault, names))
        frame.insert(2, "score", self.score)
        return frame

    def beside(self, keys: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
        """`to_frame` after the run and time columns `keys`, with its rows taken in `order`."""
        table = beside(keys.reset_index(drop=True), self.to_frame())
        return table.take(order).reset_index(drop=True)
