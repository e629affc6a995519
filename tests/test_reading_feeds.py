"""Lost, doubled and late rows, several units, and stops."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError, read_table
from tefd_tf.data import disk
from tefd_tf.reading import (
    WrongPeriod,
    live,
    read_large,
    read_runs,
    read_with,
)
from tefd_tf.reading.time import grid
from tests.plant_tables import as_long, plant, read, replay, sensors_of

TABLE = plant()
ROW = np.arange(60)
SCHEMA = read(TABLE).schema


def blanked(rows):
    values = sensors_of(TABLE)
    values[rows] = np.nan
    return values


def test_lost_rows_are_blank_and_doubled_ones_come_once(monkeypatch):
    sent = [0, 0, *range(1, 10), 12, 13, 13, 14, 15, 16, 14, 15, 16, *range(17, 40), *range(41, 60)]
    table, expected = TABLE.iloc[sent], blanked([10, 11, 40])
    for reading in (read(table), read_with(SCHEMA, table, labels=True)):
        assert_array_equal(reading.runs.values, expected)
        assert reading.order.tolist() == sent and len(reading.runs) == 1
        assert np.flatnonzero(reading.runs.labels < 0).tolist() == [10, 11, 40]
        assert reading.runs.events()[2].tolist() == [0, 1]
    assert len(read_table(table)) == 57

    monkeypatch.setattr(disk, "BLOCK_CELLS", 3)
    large = read_large(SCHEMA, table)
    assert isinstance(large.runs.values, disk.DiskArray)
    assert_array_equal(large.runs.values[:], expected)
    assert large.order.tolist() == sent

    rows = replay(SCHEMA, table)
    assert_array_equal([row.values for row in rows], expected)
    assert [i for i, row in enumerate(rows) if row.filler] == [10, 11, 40]
    assert sum(row.starts_run for row in rows) == 1


def test_a_late_row_is_blank_in_a_feed_and_sorted_in_a_file():
    table = TABLE.iloc[[*range(20), 21, 22, 20, *range(23, 60)]]
    rows = replay(SCHEMA, table)
    assert_array_equal([row.values for row in rows], blanked([20]))
    assert sum(row.starts_run for row in rows) == 1
    assert_array_equal(read_with(SCHEMA, table).runs.values, sensors_of(TABLE))


def test_stamps_in_whole_seconds_that_skip_one_lose_no_row():
    table = plant(400).assign(time=np.floor(np.arange(400) * 1.05))
    reading = read(table)
    assert_array_equal(reading.runs.values, sensors_of(table))
    assert len(replay(reading.schema, table)) == 400


def test_an_idle_plant_under_coarse_stamps_keeps_its_rows():
    table = plant(300, step="10s").assign(time=lambda t: t["time"].dt.floor("min"))
    table.loc[100:150, ["flow", "pressure", "pump"]] = [0.0, 0.0, False]
    reading = read(table)
    assert len(reading.runs.values) == len(replay(reading.schema, table)) == 300


def test_a_feed_that_slows_is_blank_and_then_refused():
    table = plant(400).iloc[[*range(100), *range(105, 400, 6)]]
    rows = replay(SCHEMA, table[:110])
    assert np.isnan([row.values for row in rows[101:]]).all()
    assert [i for i, row in enumerate(rows) if row.starts_run] == [0, 100]
    whole = read_with(SCHEMA, table[:110]).runs
    assert_array_equal(whole.values, [row.values for row in rows])
    assert whole.lengths.tolist() == [100, 10]
    for layout in (pd.DataFrame, as_long):
        with pytest.raises(WrongPeriod, match="360 s"):
            replay(SCHEMA, layout(table))
        with pytest.raises(WrongPeriod, match="360 s"):
            read_with(SCHEMA, layout(table))


@pytest.mark.parametrize("layout", ["wide", "long"])
def test_interleaved_units_are_read_apart(layout):
    tables = {name: plant(seed=seed) for seed, name in enumerate("AB")}
    shape = as_long if layout == "long" else pd.DataFrame
    both = pd.concat([shape(table).assign(pack=name) for name, table in tables.items()])
    both = both.sort_values("time", kind="stable")
    reading = read(both, unit="pack")
    assert reading.runs.plant_units == ("A", "B") and reading.run_columns == ("pack",)
    assert read_with(reading.schema, both).runs.owners == ("A", "B")
    rows = replay(reading.schema, both)
    for name, table in tables.items():
        assert_array_equal([row.values for row in rows if row.owner == name], sensors_of(table))
    assert sum(row.starts_run for row in rows) == 2


def test_a_units_runs_are_in_time_order():
    parts = [("A", "x", "03-15"), ("B", "x", "03-01"), ("A", "y", "03-14")]
    table = pd.concat(plant(start=f"2024-{day}").assign(pack=u, run=r) for u, r, day in parts)
    runs = read(table, unit="pack").runs
    assert (runs.names, runs.plant_units) == (("A/y", "B/x", "A/x"), ("A", "B", "A"))
    assert read(TABLE.assign(machine="M1")).runs.plant_units == ("M1",)


def test_a_feed_keeps_a_bounded_number_of_states(monkeypatch):
    monkeypatch.setattr(live, "MAX_LIVE_UNITS", 3)
    rows = replay(SCHEMA, TABLE[:5].assign(run=[1, 2, 3, 4, 1]))
    assert [row.starts_run for row in rows] == [True] * 5
    with pytest.raises(InputError, match="at most 3 units"):
        replay(SCHEMA, TABLE[:5].assign(unit=range(5)))


MODES = TABLE.rename(columns={"flow": "Feed and bleed (t/h)"}).assign(
    mode=pd.Series(np.where(ROW % 3 == 1, "Hot standby", "Auto")).mask(ROW == 5)
)


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ("feed and bleed (t/h) < 4.5", TABLE["flow"] < 4.5),
        ("pump == Off", ~TABLE["pump"]),
        ("'pressure'>=1200 AND pump = 1", (TABLE["pressure"] >= 1200) & TABLE["pump"]),
        ("pump==on and pressure<0 or pump != True", ~TABLE["pump"]),
        ("mode == hot standby", ROW % 3 == 1),
        ("mode != Auto", ROW % 3 == 1),
    ],
)
def test_stopped_rows(condition, expected):
    reading = read(MODES, stopped=condition)
    assert_array_equal(reading.runs.stopped, expected)
    assert_array_equal(read_with(reading.schema, MODES).runs.stopped, expected)
    assert_array_equal([row.stopped for row in replay(reading.schema, MODES)], expected)
    assert read_with(reading.schema, MODES, stopped="pressure > 0").runs.stopped.all()


@pytest.mark.parametrize(
    "condition", ["flow", "speed < 1", "pressure < low", "mode == Idle", "pump = 0 and", "print(1)"]
)
def test_a_condition_that_cannot_be_tested_is_refused(condition):
    with pytest.raises(InputError, match="stopped"):
        read(MODES, stopped=condition)


def test_runs_that_are_read_already_keep_their_units_and_stops():
    reading = read(TABLE.assign(machine="M1"), stopped="pump == Off")
    again = read_runs(SCHEMA, reading.runs)
    assert again.runs.plant_units == ("M1",) and again.runs.labels is None
    assert_array_equal(again.runs.stopped, ~TABLE["pump"])
    assert_array_equal(read_runs(reading.schema, read(TABLE).runs).runs.stopped, ~TABLE["pump"])


def test_a_grid_that_memory_cannot_hold_is_refused(monkeypatch):
    monkeypatch.setattr(grid, "MAX_GRID_CELLS", 10**18)
    with pytest.raises(InputError, match="more than memory holds"):
        read(as_long(plant(step="1D")), period=1e-6, max_gap=1e6)


def test_a_doubled_sample_is_read_once():
    table = TABLE.drop(columns="time").assign(sample=ROW)
    doubled = read_with(read(table).schema, table.iloc[[0, 1, 1, 2]])
    assert doubled.order.tolist() == [0, 1, 1, 2]
