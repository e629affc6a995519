import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError, read_table
from tefd_tf.reading import LiveReader, ReadOptions, WrongPeriod, read_with
from tefd_tf.reading.time.times import Clock, read_time, read_times
from tests.plant_tables import as_long, noted, plant, read, replay, sensors_of

TABLE = plant()
ROW = np.arange(60)
EPOCH = 1_710_316_800 + 60 * ROW
SCHEMA = read(TABLE).schema


def stamped(form, table=TABLE):
    return table.assign(time=table["time"].dt.strftime(form))


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%dT%H:%M:%SZ",
        "%Y/%m/%d %H:%M",
        "%Y-%m-%d %H:%M:%S CET",
        "%d/%m/%Y %H:%M:%S",
        "%m/%d/%Y %I:%M %p",
        "%d.%m.%y %H:%M:%S,000",
        "%d-%b-%y %H:%M:%S",
        "%b %d, %Y %H:%M",
        "%Y%m%d%H%M%S",
    ],
)
def test_timestamps(form):
    reading = read(stamped(form))
    assert_array_equal(reading.seconds, EPOCH)
    assert reading.keys["time"].astype(str).tolist() == stamped(form)["time"].tolist()
    live = LiveReader(reading.schema)
    starts = [live.update(row)[0].starts_run for row in stamped(form).to_dict("records")]
    assert sum(starts) == 1


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("time", EPOCH),
        ("timestamp", EPOCH * 1000),
        ("time", EPOCH / 86400 + 25569),
        ("t", ROW * 60.0),
        ("Time (min)", ROW),
        ("time_h", ROW / 60),
        ("time", pd.to_timedelta(ROW, "min")),
        ("time", pd.date_range("2024-01-01 23:30", periods=60, freq="min").strftime("%H:%M")),
    ],
    ids=["epoch", "ms", "spreadsheet", "elapsed", "minutes", "hours", "timedelta", "over midnight"],
)
def test_other_clocks(name, times):
    runs = read(TABLE.drop(columns="time").assign(**{name: times})).runs
    assert (runs.period, len(runs)) == (60, 1)
    assert_array_equal(runs.values, sensors_of(TABLE))


def test_durations_beyond_a_day():
    for times in (pd.to_timedelta(ROW, "h").astype(str), [f"{hour}:00:00" for hour in ROW]):
        table = TABLE.assign(time=times)
        reading = read(table)
        assert_array_equal(reading.seconds, 3600 * ROW)
        live = LiveReader(reading.schema)
        assert sum(live.update(row)[0].starts_run for row in table.to_dict("records")) == 1


def test_separate_date_and_time_columns():
    table = stamped("%H:%M:%S").assign(Date="13/03/2024")
    assert_array_equal(read(table).seconds, EPOCH)


def test_a_sample_number_orders_rows_but_is_no_period():
    runs = read(TABLE.drop(columns="time").assign(sample=ROW)[::-1]).runs
    assert runs.period is None
    assert_array_equal(runs.values, sensors_of(TABLE))


def test_day_and_month_are_settled_by_the_data_the_option_or_the_model():
    doubtful = stamped("%d/%m/%Y %H:%M", plant(start="2024-02-01"))
    with pytest.raises(InputError, match="day_first=True"):
        read(doubtful)
    february, january = (pd.Timestamp(day).timestamp() for day in ("2024-02-01", "2024-01-02"))
    assert read(doubtful, day_first=False).seconds[0] == january
    assert read_with(read(stamped("%d/%m/%Y %H:%M")).schema, doubtful).seconds[0] == february


@pytest.mark.parametrize("day", ["2024-03-31", "2024-10-27"])
def test_daylight_saving(day):
    stamps = pd.date_range(day, periods=60, freq="5min", tz="Europe/Berlin")
    table = TABLE.assign(time=stamps)
    local = stamped("%d.%m.%Y %H:%M", table)
    for reading in (read(table.astype({"time": str})), read(local, timezone="Europe/Berlin")):
        assert reading.seconds.tolist() == [stamp.timestamp() for stamp in stamps]
        assert_array_equal(reading.runs.values, sensors_of(TABLE))
    unzoned = read(local).runs  # the repeated hour must not be shuffled into the first
    assert len(unzoned) == 2
    assert_array_equal(unzoned.values, sensors_of(TABLE))


def test_unsorted_rows_are_sorted_and_order_leads_back():
    shuffled = TABLE.sample(frac=1, random_state=0)
    reading = read_with(SCHEMA, shuffled)
    assert_array_equal(reading.runs.values, sensors_of(TABLE))
    assert_array_equal(reading.runs.values[reading.order], sensors_of(shuffled))


@pytest.mark.parametrize("direction", [1, -1])
def test_rows_that_share_a_minute_are_all_kept_in_order(direction):
    table = plant(300, start="2024-03-13 08:00:55", step="1s")
    coarse = stamped("%Y-%m-%d %H:%M", table)[::direction]
    for reading in (read(coarse), read_with(read(table).schema, coarse)):
        assert (reading.runs.period, len(reading.runs)) == (1, 1)
        assert_array_equal(reading.runs.values, sensors_of(table))


def test_plants_that_take_turns_are_not_mixed():
    both = pd.concat([plant(seed=i).assign(reactor=name) for i, name in enumerate("AB")])
    table = both.sort_values("time", kind="stable")
    with pytest.raises(InputError, match=r"'reactor'.*run="):
        read(table)
    assert_array_equal(read(table, run="reactor").runs.values, sensors_of(both))


def test_a_switch_named_run_does_not_name_runs():
    assert len(read(TABLE.rename(columns={"pump": "Run"})).runs) == 1


def test_a_clock_that_restarts_starts_a_run():
    runs = read(TABLE.assign(time=ROW % 20 * 10.0)).runs
    assert runs.lengths.tolist() == [20] * 3
    assert_array_equal(runs.values, sensors_of(TABLE))


def test_uneven_steps_pass_and_only_a_long_gap_ends_the_run():
    jitter = np.random.default_rng(0).uniform(-9, 9, 60)
    table = TABLE.assign(time=60 * ROW + jitter).drop([5, 6, *range(30, 40)])
    for reading in (read(table), read_with(SCHEMA, table)):
        assert reading.runs.lengths.tolist() == [30, 20]
        assert reading.gaps == 1


@pytest.mark.parametrize("layout", [pd.DataFrame, as_long])
def test_a_stray_stamp_from_1970_takes_one_row(layout):
    table = TABLE.copy()
    table.loc[20, "time"] = pd.Timestamp(0)
    runs = read(layout(table)).runs
    assert (runs.period, len(runs), runs.lengths[0]) == (60, 2, 1)


def test_a_row_without_a_time_is_reported():
    reading = read(TABLE.assign(time=TABLE["time"].mask(ROW == 4)))
    assert len(reading.order) == 59
    assert noted(reading, "data row 5")


def test_another_period_is_refused_or_resampled_on_request():
    fast = plant(121, step="30s")
    for table in (fast, plant(step="2min"), plant(step="1h")):
        with pytest.raises(WrongPeriod, match="60 s"):
            read_with(SCHEMA, table)
        live = LiveReader(SCHEMA)
        with pytest.raises(WrongPeriod):
            [live.update(row) for row in table.to_dict("records")]
    assert_array_equal(read_with(SCHEMA, fast, period=60).runs.values, sensors_of(fast)[::2])
    with pytest.raises(WrongPeriod):
        read_with(SCHEMA, as_long(plant(step="5min")))


def test_one_run_at_another_period_is_not_hidden_by_the_rest():
    mixed = pd.concat([plant(400).assign(run=1), plant(step="20s").assign(run=2)])
    with pytest.raises(WrongPeriod):
        read_with(SCHEMA, mixed)
    with pytest.raises(InputError, match="period=60"):
        read(mixed)
    assert read(mixed, period=60).runs.lengths.tolist() == [400, 21]


SENSORS = TABLE.drop(columns="time")
STAMPS = TABLE["time"].dt


@pytest.mark.parametrize(
    "columns",
    [
        {"Time": np.sin(ROW), "Logged": TABLE["time"]},
        {"created": "2024-01-01 00:00", "when": TABLE["time"]},
        {"t_stamp": EPOCH * 1000},
        {"moment": EPOCH},
        {"time": ROW * 60, "unix_clock": EPOCH},
        {"Tag Datum": STAMPS.strftime("%d.%m.%Y"), "Uhr": STAMPS.strftime("%H:%M")},
        {"Date": "2024-03-13", "Time": EPOCH % 86400},
        {"Date": "2024-03-13", "Hour": 8, "Minute": ROW},
        {"Year": 2024, "Month": 3, "Day": 13, "Hour": 8, "Minute": ROW},
        {"Date": 45364, "Time": STAMPS.strftime("%H:%M")},
        {"time": STAMPS.strftime("%a %b %d %H:%M:%S %Y")},
        {"time": STAMPS.strftime("%H:%M:%S %d/%m/%Y")},
        {"time": STAMPS.strftime("%d-%b-%y %I:%M %p SGT")},
        {"time": (TABLE["time"] + pd.Timedelta("330min")).dt.strftime("%d %b %Y %H:%M GMT+5:30")},
    ],
    ids=lambda columns: "+".join(columns),
)
def test_no_date_or_epoch_is_dropped(columns):
    table = SENSORS.assign(**columns)
    reading = read(table)
    assert_array_equal(reading.seconds, EPOCH)
    assert_array_equal(reading.runs.values, sensors_of(TABLE))
    assert_array_equal(read_with(reading.schema, table).seconds, EPOCH)
    rows = replay(reading.schema, table)
    assert len(rows) == 60 and sum(row.starts_run for row in rows) == 1


def test_midnight_as_24_00_and_years_of_two_digits():
    for times in (["31/12/98 23:00", "31/12/98 24:00"], ["31-Dec-98 23:00", "1998-12-31 24:00:00"]):
        shown = read_table(SENSORS[:2].assign(time=times))["time"]
        assert shown.tolist() == [pd.Timestamp("1998-12-31 23:00"), pd.Timestamp("1999-01-01")]
    with pytest.raises(InputError, match="year seems to come first"):
        read(stamped("%y/%m/%d %H:%M", plant(step="1h")))


@pytest.mark.parametrize("step", ["1h", "30min", "10min"])
@pytest.mark.parametrize("layout", [pd.DataFrame, as_long])
@pytest.mark.parametrize("order", ["oldest first", "newest first", "sorted", "live"])
def test_the_two_passes_of_the_autumn_hour_stay_apart(step, layout, order):
    stamps = pd.date_range("2024-10-26 22:00", periods=60, freq=step, tz="Europe/Berlin")
    table = layout(TABLE.assign(time=stamps))
    table["time"] = table["time"].dt.tz_localize(None)
    orders = {"newest first": table[::-1], "sorted": table.sort_values("time", kind="stable")}
    reading = read(orders.get(order, table), timezone="Europe/Berlin")
    assert reading.seconds.tolist() == [stamp.timestamp() for stamp in stamps]
    values = (
        [r.values for r in replay(reading.schema, table)]
        if order == "live"
        else reading.runs.values
    )
    assert_array_equal(values, sensors_of(TABLE))


@pytest.mark.parametrize("apart", [0, 40])
def test_rows_an_instant_apart_are_one_scan(apart):
    later = TABLE["time"] + pd.to_timedelta(apart, "us")
    parts = [TABLE[["time", "flow"]], TABLE[["pressure", "pump"]].assign(time=later)]
    table = pd.concat(parts).sort_values("time", kind="stable")
    reading = read(table)
    assert reading.runs.period == 60
    assert_array_equal(reading.runs.values, sensors_of(TABLE))
    assert_array_equal([row.values for row in replay(reading.schema, table)], sensors_of(TABLE))


@pytest.mark.parametrize(("name", "step"), [("time", 0.5), ("time", 28800), ("Date", 86400)])
def test_spreadsheet_days_at_any_step(name, step):
    reading = read(SENSORS.assign(**{name: 45364 + ROW * step / 86400}))
    assert_array_equal(reading.seconds, 1_710_288_000 + ROW * step)


def test_numbers_that_may_be_days_or_seconds_need_their_unit():
    table = SENSORS.assign(time=45364 + ROW)
    with pytest.raises(InputError, match="time_unit="):
        read(table)
    assert [read(table, time_unit=unit).runs.period for unit in "sd"] == [1, 86400]


DATED, DAYS = Clock(dated=True), Clock(dated=True, scale=86400.0, serial=True)


@pytest.mark.parametrize("timezone", [None, "Europe/Berlin"])
@pytest.mark.parametrize(
    ("cell", "clock"),
    [
        ("2024-10-27T02:30:00", DATED),
        ("2024-03-31 02:30", DATED),
        ("2024-03-13 08:00:00.123457Z", DATED),
        ("2024-03-13T08:00:00-0330", DATED),
        ("2024-03-13 24:00:00", DATED),
        ("2024-02-30 08:00:00", DATED),
        (pd.Timestamp("2024-03-13 08:00:00.123456789"), DATED),
        (pd.Timestamp("2024-03-13 08:00", tz="Asia/Tokyo").to_pydatetime(), DATED),
        (1_710_316_800_123, Clock(dated=True, scale=1e-3)),
        ("1.5e2", Clock(scale=60.0)),
        ("1,5", Clock(scale=60.0)),
        (np.float32(0.1), Clock(scale=1.0)),
        (np.inf, Clock(scale=1.0)),
        (45592.10417, DAYS),
    ],
)
def test_a_lone_cell_tells_the_time_that_a_column_does(cell, clock, timezone):
    options = ReadOptions(timezone=timezone)
    *alone, own = read_time({"time": cell}, options, None, clock)
    *together, expected = read_times([pd.Series([cell], name="time")], options, None, clock)
    assert_array_equal(alone, together)
    assert own == expected
