"""`Diagnosis`: a model's verdict on each row."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from tefd_tf.data import disk
from tefd_tf.data.states import BAD_SENSOR, NO_DATA, STOPPED, UNKNOWN, state_code, state_names
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.reading.result import take_rows

Reference = tuple[np.ndarray, np.ndarray]


def beside(keys: pd.DataFrame, table: pd.DataFrame) -> pd.DataFrame:
    """`keys`, then `table`. A key column with the name of one in `table` gets an underscore."""
    return pd.concat([keys.rename(columns={name: f"{name}_" for name in table}), table], axis=1)


@dataclass(frozen=True)
class Notice:
    """Something about a tag that a user should know, and that is no alarm.

    Attributes:
        row: where it was first seen, among the rows of its `Diagnosis`.
        kind: `drift` if the unit's baseline has moved far; `new_condition` for a reading beyond
            all that training saw; `logging` if it is logged more coarsely than in training;
            `discarded` for readings that cannot be true, and were taken as missing.
        sensor: the tag.
        text: all of that as a sentence.
        count: how many readings were `discarded`.
    """

    row: int
    kind: Literal["drift", "new_condition", "logging", "discarded"]
    sensor: str
    text: str
    count: int = 0


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """One entry per row of the `Runs` that was diagnosed.

    Attributes:
        classes: the model's classes, normal first.
        probabilities: `[rows, classes]`; from `diagnose_in_pieces`, perhaps a `DiskArray`.
        score: `[rows]`, higher is less normal.
        state: `[rows]` indices into `state_names(classes)`.
        fault: `[rows]`, the likeliest fault whatever the state, as an index into the same
            names. A model that knows no fault gives `unknown`.
        suspect: `[rows]`, a `pandas.Categorical` of the tags behind `bad_sensor`, joined by
            commas, and blank in other rows. None stands for all blank.
        notices: in the order of their rows.
        baselines: the unit's baseline that each row was judged by, as the network takes it.
        levels: what was taken off each row's readings first, for a unit with levels of its own.
    """

    classes: tuple[str, ...]
    probabilities: np.ndarray
    score: np.ndarray
    state: np.ndarray
    fault: np.ndarray
    suspect: pd.Categorical | None = None
    notices: list[Notice] = field(default_factory=list)
    baselines: BaselineTrack | None = None
    levels: BaselineTrack | None = None

    @property
    def unknown_code(self) -> int:
        return state_code(UNKNOWN, len(self.classes))

    @property
    def no_data_code(self) -> int:
        return state_code(NO_DATA, len(self.classes))

    @property
    def bad_sensor_code(self) -> int:
        return state_code(BAD_SENSOR, len(self.classes))

    @property
    def stopped_code(self) -> int:
        return state_code(STOPPED, len(self.classes))

    def reference(self, rows: Any) -> Reference | None:
        """The baseline and the levels that a row, or each of some rows, was judged by."""
        if self.baselines is None or self.levels is None:
            return None
        return self.baselines.at(rows), self.levels.at(rows)

    def to_frame(self) -> pd.DataFrame:
        return self._frame(slice(None), self.probabilities[:])

    def beside(self, keys: pd.DataFrame, order: np.ndarray) -> pd.DataFrame:
        """`to_frame` after the run and time columns `keys`, with its rows taken in `order`."""
        return beside(take_rows(keys, order), self._frame(order, self.probabilities[order]))

    def tables(self, keys: pd.DataFrame, order: np.ndarray) -> Iterator[pd.DataFrame]:
        """`beside`, a block of rows at a time."""
        size = disk.block_rows(self.probabilities)
        blocks = disk.picked(disk.blocks_of(self.probabilities), order, size)
        for start, probabilities in zip(range(0, len(order), size), blocks, strict=True):
            rows = order[start : start + size]
            yield beside(take_rows(keys, rows), self._frame(rows, probabilities))

    def _frame(self, rows: np.ndarray | slice, probabilities: np.ndarray) -> pd.DataFrame:
        names = list(state_names(self.classes))
        frame = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in self.classes])
        frame.insert(0, "state", pd.Categorical.from_codes(self.state[rows], names))
        frame.insert(1, "fault", pd.Categorical.from_codes(self.fault[rows], names))
        frame.insert(2, "score", self.score[rows])
        frame["suspect"] = "" if self.suspect is None else self.suspect[rows].astype(str)
        return frame
