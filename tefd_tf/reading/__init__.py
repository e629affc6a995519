"""The one way in for a plant's data. Imports no Keras."""

from typing import Any

import numpy as np
import pandas as pd

from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema
from tefd_tf.errors import ReadingWarning
from tefd_tf.reading.applying import WrongPeriod, read_large, read_runs, read_with
from tefd_tf.reading.formats.sources import Source
from tefd_tf.reading.learning import read_training
from tefd_tf.reading.live import LiveReader, LiveRow
from tefd_tf.reading.result import Reading

__all__ = [
    "LiveReader",
    "LiveRow",
    "ReadOptions",
    "Reading",
    "ReadingWarning",
    "Schema",
    "Source",
    "WrongPeriod",
    "read_large",
    "read_runs",
    "read_table",
    "read_training",
    "read_with",
]


def read_table(source: Source, **options: Any) -> pd.DataFrame:
    """The clean wide table that `tefd fit` would learn from, each run in time order.

    Its columns are the run, group and time columns, a float32 column per sensor, and the label,
    as far as there are any. `attrs["notes"]` lists what was left out or assumed.

    Args:
        source: a file, a folder, a list of them, a database's URL, or a DataFrame.
        options: the fields of `ReadOptions`.
    """
    reading = read_training(source, ReadOptions(**options))
    runs = reading.runs
    keys = reading.keys[list(reading.run_columns)]
    if reading.group is not None:
        keys[reading.group.name] = reading.group.array
    if reading.time_column and reading.seconds is not None:
        keys[reading.time_column] = reading.clock.show(reading.seconds)
    sensors = pd.DataFrame(runs.values, columns=list(runs.sensors), copy=False)
    table = pd.concat([keys, sensors], axis=1)
    if runs.labels is not None:
        name = reading.schema.options.label
        name = name if name and name not in table else "label"
        table[name] = pd.Categorical.from_codes(runs.labels, list(runs.classes))
    logged = np.bincount(reading.order, minlength=len(table)) > 0
    if not logged.all():
        table = table[logged].reset_index(drop=True)
    return reading.noted(table)
