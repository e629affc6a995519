"""Small tables for the tests of reading."""

import numpy as np
import pandas as pd

from tefd_tf.reading import LiveReader, ReadOptions, read_training


def plant(rows=60, start="2024-03-13 08:00", step="1min", seed=0):
    """One run with two measurements and a switch, whose second half is a leak."""
    noise = np.random.default_rng(seed).normal(size=(2, rows))
    return pd.DataFrame(
        {
            "time": pd.date_range(start, periods=rows, freq=step, unit="us"),
            "flow": (5 + noise[0]).round(2),
            "pressure": (1200 + 20 * noise[1]).round(1),
            "pump": np.arange(rows) % 7 < 3,
            "label": np.where(np.arange(rows) < rows // 2, "normal", "leak"),
        }
    )


def sensors_of(table):
    return table[["flow", "pressure", "pump"]].to_numpy(np.float32)


def as_long(table):
    long = table.drop(columns="label").melt("time", var_name="tag")
    return long.sort_values("time", kind="stable").reset_index(drop=True)


def read(source, **options):
    return read_training(source, ReadOptions(**options))


def column(reading, sensor):
    return reading.runs.values[:, reading.runs.sensors.index(sensor)]


def noted(reading, words):
    return any(words in note for note in reading.notes)


def replay(schema, table, **options):
    reader = LiveReader(schema, **options)
    rows = [done for row in table.to_dict("records") for done in reader.update(row)]
    return rows + reader.flush()
