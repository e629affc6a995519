"""`Reading`: what reading a source gives."""

import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tefd_tf.data.runs import Runs
from tefd_tf.data.schema import Schema
from tefd_tf.errors import Guess, ReadingWarning, spelled
from tefd_tf.reading.columns.tags import TagReport
from tefd_tf.reading.time.times import Clock


def take_rows(table: pd.DataFrame, rows: np.ndarray) -> pd.DataFrame:
    """These rows of `table`, numbered from 0."""
    if len(rows):  # sliced first, since Arrow would copy a whole text column to take a few rows
        table, rows = table.iloc[rows.min() : rows.max() + 1], rows - rows.min()
    return in_order(table, rows).reset_index(drop=True)


def in_order[Rows: (np.ndarray, pd.DataFrame)](values: Rows, rows: np.ndarray) -> Rows:
    """`values[rows]`, without a copy where that changes nothing."""
    unchanged = len(rows) == len(values) and (rows[1:] > rows[:-1]).all()
    return values if unchanged else values.take(rows, axis=0)


@dataclass(frozen=True, eq=False)
class Reading:
    """Data as a model takes it, and the way back to the user's rows.

    Attributes:
        runs: the readings.
        schema: how they were read.
        keys: the run and time columns as the user had them, one row per row of `runs`.
            Several files that are a run each give a `file` column.
        order: for each input row, the row of `runs` that has its result; on a grid, every step.
            Doubled rows share one, and the blanks that stand in for lost rows are not in it.
        notes: what the user should know, such as rows and tags that were left out.
        seconds: the time of each row of `runs`, if the data has a time column.
        clock: how that column tells time.
        run_columns: those of `keys` that name the run.
        time_column: the one that holds the time.
        group: from `read_training`, the group column, one row per row of `runs`.
        gaps: how many long gaps ended a run.
        reports: from `read_training`, what became of each column and tag.
    """

    runs: Runs
    schema: Schema
    keys: pd.DataFrame
    order: np.ndarray
    notes: list[str]
    seconds: np.ndarray | None = None
    clock: Clock = field(default_factory=Clock)
    run_columns: tuple[str, ...] = ()
    time_column: str | None = None
    group: pd.Series | None = None
    gaps: int = 0
    reports: tuple[TagReport, ...] = ()

    def warn(self, stacklevel: int = 3) -> Reading:
        """Gives the guesses among the notes as one warning, to the caller's caller."""
        if guesses := [note for note in self.notes if isinstance(note, Guess)]:
            warnings.warn(spelled(" ".join(guesses)), ReadingWarning, stacklevel=stacklevel)
        return self

    def noted(self, table: pd.DataFrame, more: Iterable[str] = ()) -> pd.DataFrame:
        """`table`, with the notes and `more` as its `attrs["notes"]`."""
        table.attrs["notes"] = [spelled(str(note)) for note in (*self.notes, *more)]
        return table
