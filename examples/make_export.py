"""Writes the files of docs/tutorial.md: what a historian might export of a simulated pump.

python examples/make_export.py FOLDER
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.signal import lfilter

PUMP = "P-101"
# Each tag's description, its unit, and the deviation of its instrument's noise.
TAGS = {
    "FIC101.SP": ("Flow setpoint", "m3/h", 0.0),
    "FIC101.PV": ("Flow", "m3/h", 0.6),
    "FIC101.OP": ("Valve opening", "%", 0.3),
    "PI102": ("Suction pressure", "kPa", 0.8),
    "PI103": ("Discharge pressure", "kPa", 2.5),
    "II104": ("Motor current", "A", 0.2),
    "TI105": ("Water temperature", "degC", 0.1),
    "TI106": ("Bearing temperature", "degC", 0.3),
    "VI107": ("Vibration", "mm/s", 0.08),
}
# What a fault of the usual size adds to each tag. The flow controller hides them from the flow.
FAULTS = {
    "Blocked strainer": {"PI102": -9.0, "PI103": -9.0, "FIC101.OP": 1.5},
    "Passing bypass": {"PI103": -14.0, "II104": 1.6, "FIC101.OP": 2.0},
    "Dry bearing": {"TI106": 5.0, "VI107": 0.9},
}
# Each event's start, its length in hours, its fault, and its size against the usual one.
EVENTS = [
    ("2025-03-04 09:20", 5, "Blocked strainer", 1.0),
    ("2025-03-06 14:05", 6, "Passing bypass", 1.2),
    ("2025-03-09 02:40", 4, "Blocked strainer", 1.4),
    ("2025-03-11 21:15", 7, "Passing bypass", 0.8),
    ("2025-03-14 11:30", 6, "Blocked strainer", 0.8),
    ("2025-03-17 06:50", 5, "Passing bypass", 1.0),
    ("2025-03-19 22:10", 6, "Blocked strainer", 1.1),
    ("2025-03-22 16:45", 4, "Passing bypass", 1.4),
    ("2025-03-25 08:00", 5, "Blocked strainer", 1.2),
    ("2025-03-28 13:25", 6, "Passing bypass", 1.1),
    ("2025-04-01 10:10", 5, "Passing bypass", 0.9),
    ("2025-04-03 04:35", 6, "Blocked strainer", 1.3),
    ("2025-04-05 18:20", 4, "Blocked strainer", 0.9),
    ("2025-04-07 09:00", 8, "Dry bearing", 1.0),
    ("2025-04-08 19:00", 7, "Dry bearing", 1.2),
    ("2025-04-10 11:40", 6, "Dry bearing", 0.9),
    ("2025-04-11 19:30", 8, "Dry bearing", 1.1),
]
UNLOGGED = "2025-03-19 22:10"  # the event that nobody wrote down
START, END, PERIOD = "2025-03-03", "2025-04-11 23:55", "5min"
# Each file's first and last day.
EXPORTS = {"history": (START, "2025-03-30"), "last-week": ("2025-03-31", "2025-04-06")}
FEEDS = {"this-week": ("2025-04-07", "2025-04-10"), "friday": ("2025-04-11", "2025-04-11")}
SHIFT_ROWS = 96  # the setpoint changes every eight hours
WARM_SPELL_DAYS = 17  # the water follows these, and more faintly the time of day
ONSET = pd.Timedelta("20min")  # a fault takes this long to reach its size
BAD_SHARE = 0.001  # of the readings, which the historian could not take


def healthy(rng: np.random.Generator) -> pd.DataFrame:
    """A column for each tag. Most tags follow the setpoint, and the bearing the weather too."""
    times = pd.date_range(START, END, freq=PERIOD, name="Timestamp")
    setpoint = rng.integers(80, 121, len(times) // SHIFT_ROWS).repeat(SHIFT_ROWS)
    flow = setpoint + lfilter([0.6], [1, -0.7], rng.normal(size=len(times)))
    days = ((times - times[0]) / pd.Timedelta("1D")).to_numpy()
    water = 14 - 1.0 * np.cos(2 * np.pi * days) + 3.0 * np.sin(2 * np.pi * days / WARM_SPELL_DAYS)
    true = {
        "FIC101.SP": setpoint,
        "FIC101.PV": flow,
        "FIC101.OP": 5 + 0.5 * flow,
        "PI102": 180 - 0.003 * flow**2,
        "PI103": 720 - 0.012 * flow**2,
        "II104": 22 + 0.2 * flow,
        "TI105": water,
        "TI106": 30 + 0.8 * water + 0.1 * flow,
        "VI107": 1.6 + 0.005 * flow,
    }
    return pd.DataFrame({tag: rng.normal(true[tag], TAGS[tag][2]) for tag in TAGS}, times)


def add_faults(table: pd.DataFrame) -> pd.DataFrame:
    """Changes `table` in place, and returns the log that the operators kept."""
    log = []
    for began, hours, fault, size in EVENTS:
        start = pd.Timestamp(began)
        end = start + pd.Timedelta(hours=hours)
        grown = np.minimum((table.loc[start:end].index - start + pd.Timedelta(PERIOD)) / ONSET, 1)
        for tag, change in FAULTS[fault].items():
            table.loc[start:end, tag] += size * change * grown
        if began != UNLOGGED:
            log.append({"start": start, "end": end, "fault": fault})
    return pd.DataFrame(log)


def as_exported(table: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """A row for each reading. The setpoint is logged only when it changes."""
    changes = table["FIC101.SP"].where(table["FIC101.SP"].diff() != 0)
    readings = table.assign(**{"FIC101.SP": changes}).rename_axis(columns="TagName").stack()
    rows = readings.dropna().reset_index(name="Value")
    rows.insert(1, "Asset", PUMP)
    bad = rng.random(len(rows)) < BAD_SHARE
    return rows.assign(
        Value=rows["Value"].mask(bad, 0),
        Quality=np.where(bad, "Bad", "Good"),
        EngUnits=[TAGS[tag][1] for tag in rows["TagName"]],
        Description=[TAGS[tag][0] for tag in rows["TagName"]],
    )


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    table = healthy(rng)
    log = add_faults(table).set_index("start")
    table = table.round(2)
    for name, (first, last) in EXPORTS.items():
        as_exported(table.loc[first:last], rng).to_csv(folder / f"{name}.csv", index=False)
        log.loc[first:last].to_csv(folder / f"{name}-events.csv")
    for name, (first, last) in FEEDS.items():
        rows = table.loc[first:last].reset_index().astype({"Timestamp": str})
        rows.insert(1, "Asset", PUMP)
        rows.to_json(folder / f"{name}.json", orient="records")
    print(f"Wrote the pump's files in {folder}.")


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "pump"))
