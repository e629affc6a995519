"""A small working plant: its load changes, one gauge drifts, and faults differ in size."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

MEASURED = ["flow", "valve", "pressure", "power", "temperature", "jacket", "vibration"]
# What a fault of size 1 adds to each tag.
FAULTS = {
    "leak": {"pressure": -2.5, "power": -4.0},
    "fouling": {"temperature": 2.5, "jacket": -2.0},
}
EVERY, LASTS = 500, 120  # rows


def healthy(rows, seed, load=None):
    """A table with a row a minute. By default the load steps between 40 and 60."""
    rng = np.random.default_rng(seed)
    if load is None:
        load = np.repeat(rng.uniform(40, 60, rows // 170 + 1).round(1), 170)[:rows]
    noise = lfilter([0.8], [1, -0.6], rng.normal(size=(8, rows)))
    flow = 2 * load + noise[0]
    heat = 0.4 * load + 0.5 * noise[7]
    drift = 1.2 * np.sin(np.arange(rows) * 2 * np.pi / 3100)
    tags = {
        "load": load + np.zeros(rows),
        "flow": flow,
        "valve": 0.5 * flow + 0.15 * noise[1],
        "pressure": 10 + 0.2 * flow + 0.3 * noise[2],
        "power": 200 + 1.5 * flow + 0.6 * noise[3],
        "temperature": 60 + heat + drift + 0.3 * noise[4],
        "jacket": 20 + 0.8 * heat + 0.3 * noise[5],
        "vibration": 3 + 0.2 * noise[6],
    }
    table = pd.DataFrame(tags).round(3)
    table.insert(0, "time", pd.date_range("2025-03-01", periods=rows, freq="min"))
    return table


def with_fault(table, fault, start, stop=None, size=1.0):
    table = table.copy()
    for tag, change in FAULTS[fault].items():
        table.iloc[start:stop, table.columns.get_loc(tag)] += size * change
    return table


def history(events, seed):
    """A table with so many events, by turns of each fault, and the log of them."""
    rng = np.random.default_rng(seed)
    table, log = healthy((events + 1) * EVERY, seed), []
    for event in range(events):
        fault, start = list(FAULTS)[event % 2], (event + 1) * EVERY - int(rng.integers(100))
        table = with_fault(table, fault, start, start + LASTS, rng.uniform(0.8, 1.6))
        log.append((table.time[start], table.time[start + LASTS - 1], fault))
    return table, pd.DataFrame(log, columns=["start", "end", "fault"])


def truth(table, log):
    names = np.full(len(table), "normal", object)
    for start, end, fault in log.itertuples(index=False):
        names[table.time.between(start, end)] = fault
    return names


def states(model, table, **options):
    return model.diagnose(table, **options)["state"].to_numpy(str)
