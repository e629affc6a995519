import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError
from tefd_tf.reading import read_with
from tests.plant_tables import as_long, column, noted, plant, read, replay, sensors_of

TABLE = plant()
ROW = np.arange(60)


@pytest.mark.parametrize(
    "cell", ["Bad", "#VALUE!", "[-11059] No Good Data", "Off", "ca. 5", "", np.inf, 1e300, 3.4e38]
)
def test_an_unusable_cell_is_missing_and_its_column_stays(cell):
    table = TABLE.astype({"flow": object})
    table.loc[7, "flow"] = cell
    expected = sensors_of(TABLE)
    expected[7, 0] = np.nan
    assert_array_equal(read(table).runs.values, expected)
    assert_array_equal(read_with(read(TABLE).schema, table).runs.values, expected)


def test_a_constant_stays_and_an_empty_tag_is_reported():
    reading = read(TABLE.assign(setpoint=0.0, spare=np.nan, broken="Bad"))
    assert reading.runs.sensors == ("flow", "pressure", "pump", "setpoint")
    assert noted(reading, "'spare'") and noted(reading, "'broken'")
    assert column(read_with(reading.schema, TABLE.assign(setpoint=5.5)), "setpoint")[0] == 5.5


def test_a_few_texts_become_a_sensor_each():
    modes = np.array(["Auto", "Manual", "Cascade"])[ROW // 4 % 3]
    reading = read(TABLE.assign(mode=modes, comment=[f"c{i}" for i in ROW]))
    assert reading.runs.sensors[3:] == ("mode=Auto", "mode=Cascade", "mode=Manual")
    assert_array_equal(column(reading, "mode=Manual"), modes == "Manual")
    assert noted(reading, "'comment'")
    later = read_with(reading.schema, TABLE[:2].assign(mode=["MANUAL", "I/O Timeout"]))
    assert_array_equal(later.runs.values[:, 3:], [[0, 0, 1], [np.nan] * 3])


@pytest.mark.parametrize(
    "values",
    [
        ROW + 100,
        ROW % 20,
        ROW / 60,
        1_710_316_800 + 60 * ROW,
        ROW // 10,
        np.repeat(["a", "b", "c"], 20),
        np.where(ROW % 20 < 10, "normal", "leak"),
    ],
    ids=["counter", "resetting", "hours", "epoch", "id", "text id", "labels"],
)
def test_counters_clocks_ids_and_labels_are_not_sensors(values):
    table = TABLE.assign(extra=values)
    reading = read(table)
    assert reading.runs.sensors == ("flow", "pressure", "pump")
    assert noted(reading, "'extra'")
    assert len(read(table, keep="extra").runs.sensors) > 3


def test_a_second_label_column_is_not_a_sensor():
    table = TABLE.assign(fault_code=ROW >= 30)
    assert read(table, label="label").runs.sensors == ("flow", "pressure", "pump")
    with pytest.raises(InputError, match="label="):
        read(table)


def test_dropouts_of_an_ordinary_tag_stay_missing():
    table = TABLE.assign(flow=TABLE["flow"].mask((ROW == 3) | ((ROW > 10) & (ROW < 55))))
    assert_array_equal(read(table[["time", "flow"]]).runs.values[:, 0], sensors_of(table)[:, 0])


def test_an_analyser_is_held_forward_for_three_of_its_cycles():
    samples = pd.Series(10.5 + ROW).where(ROW % 5 == 2)
    reading = read(TABLE.assign(purity=samples))
    assert_array_equal(column(reading, "purity"), samples.ffill())
    dead = read_with(reading.schema, TABLE.assign(purity=samples.mask(ROW > 12)))
    assert_array_equal(column(dead, "purity")[12:], [22.5] * 16 + [np.nan] * 32)
    failed = samples.astype(object).mask(ROW == 17, "Bad")
    held = column(read_with(reading.schema, TABLE.assign(purity=failed)), "purity")
    assert_array_equal(held[16:23], [22.5] + [np.nan] * 5 + [32.5])


def test_a_setpoint_stands_until_its_run_ends():
    table = TABLE.assign(run=ROW // 40, setpoint=pd.Series({0: 70.0, 25: 75.0, 45: 72.0}))
    expected = [70] * 25 + [75] * 15 + [np.nan] * 5 + [72] * 15
    assert_array_equal(column(read(table), "setpoint"), expected)


def test_long_equals_wide_in_any_row_order():
    long = as_long(TABLE).sample(frac=1, random_state=0)
    assert_array_equal(read(long).runs.values, sensors_of(TABLE))
    assert_array_equal(read_with(read(TABLE).schema, long).runs.values, sensors_of(TABLE))
    assert_array_equal(read_with(read(long).schema, TABLE).runs.values, sensors_of(TABLE))


def test_logging_on_change_gives_the_dense_table_back():
    table = plant(400)
    table.loc[200:230, "flow"] = 9.0  # at its limit, so that a busy tag goes silent
    long = as_long(table)
    changes = long[long["value"] != long.groupby("tag")["value"].shift()]
    reading = read(changes)
    assert reading.schema.period == 60
    assert_array_equal(reading.runs.values, sensors_of(table))
    assert reading.keys["time"].tolist() == table["time"].tolist()


def test_a_grid_step_shows_only_what_came_before_it():
    long = pd.DataFrame({"time": [0, 0.4, 0.9, 1.1, 3], "tag": "a", "value": [1, 2, 3, 4, 5.5]})
    assert column(read(long, period=1), "a").tolist() == [1, 3, 4, 5.5]


@pytest.mark.parametrize(("good", "bad"), [("Good", "Bad"), (192, 0), ("GOOD (0)", "Uncertain")])
def test_a_reading_of_bad_quality_is_missing(good, bad):
    long = as_long(TABLE).assign(quality=good)
    long.loc[9, "quality"] = bad
    assert np.argwhere(np.isnan(read(long).runs.values)).tolist() == [[3, 0]]


def test_a_grid_past_the_limit_is_refused():
    with pytest.raises(InputError, match="period="):
        read(as_long(TABLE), period=1e-6)


def test_a_few_absent_tags_are_named_and_most_are_refused():
    schema = read(TABLE).schema
    reading = read_with(schema, TABLE.drop(columns="pressure"))
    assert np.isnan(reading.runs.values).all(axis=0).tolist() == [False, True, False]
    assert noted(reading, "'pressure'")
    with pytest.raises(InputError, match=r"Missing: 'flow', 'pump'\. Unexpected: 'FI101'"):
        read_with(schema, TABLE.drop(columns="pump").rename(columns={"flow": "FI101"}))


def test_cells_may_carry_their_unit():
    power = [f"{x / 1000} MW" if x > 40 else f"{x}kW" for x in ROW % 50]
    table = TABLE.assign(flow=TABLE["flow"].map("{} m³/h".format), power=power)
    table = table.assign(lift=[f"{i % 2} mm" for i in ROW])
    table.loc[7, "flow"], table.loc[8, "flow"] = "3 gpm", "404 Error"
    reading = read(table)
    assert reading.runs.units == {"flow": "m³/h", "power": "kW", "lift": "mm"}
    assert_array_equal(column(reading, "power"), ROW % 50)
    expected = TABLE["flow"].mask((ROW == 7) | (ROW == 8)).astype(np.float32)
    assert_array_equal(column(reading, "flow"), expected)
    assert_array_equal([row.values for row in replay(reading.schema, table)], reading.runs.values)


def test_codes_that_start_with_a_digit_are_states():
    grades = np.array(["1A", "1B", "2C"])[ROW // 4 % 3]
    assert read(TABLE.assign(grade=grades)).runs.sensors[3:] == ("grade=1A", "grade=1B", "grade=2C")
    tools = np.array(["3D", "Drill"])[ROW // 4 % 2]
    assert read(TABLE.assign(tool=tools)).runs.sensors[3:] == ("tool=3D", "tool=Drill")


def test_a_third_state_is_a_state_and_a_historians_status_is_not():
    motor = pd.Series(np.where(ROW % 20 < 12, "Running", "Stopped")).mask(ROW == 5, "I/O Timeout")
    assert np.flatnonzero(np.isnan(column(read(TABLE.assign(motor=motor)), "motor"))).tolist() == [
        5
    ]
    reading = read(TABLE.assign(motor=motor.mask(ROW == 12, "Tripped")))
    assert reading.runs.sensors[3:] == ("motor=Running", "motor=Stopped", "motor=Tripped")
    assert_array_equal(column(reading, "motor=Tripped"), np.where(ROW == 5, np.nan, ROW == 12))


def machine_log(pauses):
    """A spindle that is logged each second while it cuts, and five valves logged on change."""
    draw, rows, now = np.random.default_rng(0), [], 0
    for pause in pauses:
        rows += [(now + second, "spindle", draw.normal()) for second in range(300)]
        for valve in range(5):
            times = [0, *np.sort(draw.choice(np.arange(1, 300), 3, replace=False))]
            rows += [(now + time, f"valve{valve}", i % 2) for i, time in enumerate(times)]
        now += 300 + pause
    table = pd.DataFrame(rows, columns=["time", "tag", "value"])
    return table.sort_values("time", kind="stable")


PAUSES = [40, 200, 90, 260, 120, 310, 150, 280, 60, 240]


def test_ordinary_quiet_spells_end_neither_the_run_nor_the_holds():
    reading = read(machine_log([*PAUSES, 10_000, *PAUSES]))
    assert reading.runs.lengths.tolist() == [11 * 300 + sum(PAUSES), 10 * 300 + sum(PAUSES[:-1])]
    assert not np.isnan(reading.runs.values).any()

    later = machine_log([350, 3_000, 0])
    runs, rows = read_with(reading.schema, later).runs, replay(reading.schema, later)
    assert runs.lengths.tolist() == [950, 300] and not np.isnan(runs.values).any()
    assert_array_equal([row.values for row in rows], runs.values)


def test_nights_and_rare_outages_are_no_quiet_spells():
    assert len(read(machine_log([50_000] * 10)).runs) == 10
    assert len(read(machine_log([0, 0, 200] * 4 + [0])).runs) == 5


def test_silences_of_periodic_tags_are_gaps_however_often_they_come():
    table = plant(600)
    assert len(read(as_long(table[np.arange(600) % 60 < 40])).runs) == 10
