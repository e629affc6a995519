"""Tables as historians and loggers lay them out."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from tefd_tf import InputError, read_table
from tefd_tf.reading import LiveReader, read_with
from tests.plant_tables import as_long, column, noted, plant, read, replay

TABLE = plant().drop(columns=["pump", "label"])
VALUES = TABLE[["flow", "pressure"]].to_numpy(np.float32)
LONG = as_long(TABLE.assign(label=0))
ROW = np.arange(60)


def written(folder, content, name="a.csv"):
    (folder / name).write_text(content if isinstance(content, str) else content.to_csv(index=False))
    return folder / name


@pytest.mark.parametrize("by_tag", [False, True])
@pytest.mark.parametrize("late", [0, 7])
@pytest.mark.parametrize(
    "names", [("when", "Pen", "PV"), ("Zeitpunkt", "Messstelle", "Ergebnis"), ("ts", "id", "y")]
)
def test_a_long_table_is_known_whatever_its_columns_are_called(tmp_path, names, late, by_tag):
    long = LONG.assign(time=LONG["time"] - pd.to_timedelta((LONG["tag"] == "flow") * late, "s"))
    long = long.sort_values("tag" if by_tag else "time", kind="stable").set_axis(names, axis=1)
    reading = read(written(tmp_path, long))
    assert reading.runs.sensors == ("flow", "pressure")
    assert_array_equal(column(reading, "flow")[:60], VALUES[:, 0])
    assert_array_equal(column(reading, "pressure")[-60:], VALUES[:, 1])


def test_a_model_of_a_wide_table_finds_its_tags_in_a_long_one():
    long, schema = LONG.set_axis(["when", "Pen", "y"], axis=1), read(TABLE).schema
    assert_array_equal(read_with(schema, long).runs.values, VALUES)
    assert_array_equal([row.values for row in replay(schema, long)], VALUES)


def test_numbered_tags_with_a_column_for_each_type_of_value():
    is_flow = LONG["tag"] == "flow"
    long = pd.DataFrame(
        {
            "row_key": np.arange(120),
            "key": np.where(is_flow, 17, 40),
            "long_v": LONG["value"].round().mask(is_flow),
            "dbl_v": LONG["value"].where(is_flow),
            "logged": LONG["time"].astype("int64") // 1000,
        }
    )
    reading = read(long)
    assert reading.runs.sensors == ("17", "40")
    assert_array_equal(reading.runs.values, np.c_[VALUES[:, 0], VALUES[:, 1].round()])


@pytest.mark.parametrize("late", [0, 20])
def test_two_columns_name_a_tag_together(late):
    other = LONG.assign(line="B", value=LONG["value"] * 2)
    other["time"] += pd.Timedelta(seconds=late)
    both = pd.concat([LONG.assign(line="A"), other]).assign(site="Leeds")
    reading = read(both)
    assert reading.runs.sensors == ("flow/A", "flow/B", "pressure/A", "pressure/B")
    assert_array_equal(column(reading, "pressure/B")[-60:], 2 * VALUES[:, 1])
    assert read(both, unit="line").runs.plant_units == ("A", "B")
    with pytest.raises(InputError, match=r"'line'.*unit="):
        read_with(read(LONG).schema, both)


@pytest.mark.parametrize("name", ["flow", "value"])
def test_a_state_beside_one_sensor_is_no_tag(name):
    mode = np.where(ROW // 10 % 2, "Full", "Idle")
    table = pd.DataFrame({"time": TABLE["time"], name: TABLE["flow"] + 50 * (mode == "Full")})
    assert read(table.assign(mode=mode)).runs.sensors == (name, "mode=Full", "mode=Idle")


@pytest.mark.parametrize(
    "header",
    [
        "flow Time,flow Value,pressure Time,pressure Value",
        "Time,flow,Time,pressure",
        "flow,,pressure,",
        "flow,,pressure,\nTimestamp,Value,Timestamp,Value",
    ],
)
def test_each_tag_may_have_its_own_time_column(tmp_path, header):
    slow = TABLE[::3].reset_index(drop=True)[["time", "pressure"]]
    rows = pd.concat([TABLE[["time", "flow"]], slow], axis=1).to_csv(index=False, header=False)
    reading = read(written(tmp_path, f"{header}\n{rows}"))
    assert reading.runs.sensors == ("flow", "pressure")
    assert_array_equal(reading.runs.values, np.c_[VALUES[:, 0], VALUES[ROW // 3 * 3, 1]])
    assert_array_equal([row.values for row in replay(reading.schema, TABLE)], VALUES)


def test_a_feed_cannot_have_a_time_for_each_tag():
    row = {"t1": "2024-03-13 08:00", "flow": 5, "t2": "2024-03-13 09:00", "pressure": 1200}
    with pytest.raises(InputError, match="each tag has its own"):
        LiveReader(read(TABLE).schema).update(row)


@pytest.mark.parametrize("shape", ["named by file", "named in the header", "long"])
def test_a_file_for_each_tag(tmp_path, shape):
    for tag, rows in LONG.groupby("tag"):
        rows = rows if shape == "long" else rows.drop(columns="tag")
        names = {"value": tag} if shape == "named in the header" else {}
        written(tmp_path, rows.rename(columns=names), f"{tag}.csv")
    reading = read(tmp_path)
    assert reading.runs.sensors == ("flow", "pressure")
    for runs in (
        reading.runs,
        *(read_with(r.schema, tmp_path).runs for r in (reading, read(TABLE))),
    ):
        assert_array_equal(runs.values, VALUES)


def test_files_that_look_like_tags_may_be_called_runs(tmp_path):
    for tag, rows in LONG.groupby("tag"):
        written(tmp_path, rows.drop(columns="tag"), f"{tag}.csv")
    assert read(tmp_path, run="file").runs.names == ("flow.csv", "pressure.csv")


def test_files_of_one_tag_on_different_days_are_runs(tmp_path):
    for day in (13, 14):
        table = plant(start=f"2024-03-{day}")[["time", "flow"]].rename(columns={"flow": "value"})
        written(tmp_path, table, f"{day}.csv")
    assert read(tmp_path).runs.names == ("13.csv", "14.csv")
    assert read(tmp_path, tag="file").runs.sensors == ("13", "14")


@pytest.mark.parametrize(
    "banner",
    [
        "Logger export\nChannels,2,\nSamples,60,60\nRange,10.0,2000.0\nKind,analog,gauge\n---\n",
        "# made on 2024-04-01 10:00\n#\n# Site: Leeds, line 2, north\n",
        "FORMAT5,Station,Model X,4411,Firmware,Program,Table\n",
        "Site,Plant A,North\nOperator,Kim,Nights\n",
        "".join(f"setting {i},{i}\n" for i in range(150)),
    ],
    ids=["figures", "comments", "wider", "as wide", "long"],
)
def test_a_banner_above_the_header(tmp_path, banner):
    path = written(tmp_path, banner + TABLE.to_csv(index=False))
    pd.testing.assert_frame_equal(read_table(path), read_table(TABLE))


def test_a_header_that_does_not_line_up_is_refused(tmp_path):
    rows = "".join(f"{i},,{a:.2f},,{b:.2f},,{a + b:.2f}\n" for i, (a, b) in enumerate(VALUES))
    with pytest.raises(InputError, match="does not line up"):
        read(written(tmp_path, "row,,a,b,,c,\n" + rows))


@pytest.mark.parametrize(
    ("name", "good", "bad"),
    [
        ("Good", True, False),
        ("Questionable", False, True),
        ("DataQuality", "Good", "Uncertain"),
        ("OPCQuality", 192, 0),
        ("Quality", 0x01D8, 0x0118),
        ("StatusCode", 0, 0x80000000),
        ("StatusCode", "0x00960000", "0x40000000"),
        ("StatusCode", 0, -2147483648),
        ("Status", "{ok}", "{down}"),
    ],
)
@pytest.mark.parametrize("layout", ["long", "row", "tag"])
def test_flags_reject_readings_and_are_no_sensors(layout, name, good, bad):
    flags, expected = pd.Series([bad if i == 3 else good for i in range(120)]), VALUES.copy()
    if layout == "long":
        table, expected[1, 1] = LONG.assign(**{name: flags}), np.nan
    elif layout == "row":
        table, expected[3] = TABLE.assign(**{name: flags}), np.nan
    else:
        table, expected[3, 0] = TABLE.assign(**{f"flow::{name}": flags}), np.nan
    reading = read(table)
    assert_array_equal(reading.runs.values, expected)
    for schema in (reading.schema, read(TABLE).schema):
        assert_array_equal(read_with(schema, table).runs.values, expected)
        assert_array_equal([row.values for row in replay(schema, table)], expected)


def test_each_value_may_be_followed_by_its_flag(tmp_path):
    table = TABLE.assign(a=np.where(ROW == 3, "Bad", "Good"), b="Good").iloc[:, [0, 1, 3, 2, 4]]
    table.columns = ["time", "flow", "Quality", "pressure", "Quality"]
    assert np.argwhere(np.isnan(read(written(tmp_path, table)).runs.values)).tolist() == [[3, 0]]


def test_a_model_remembers_that_zero_is_bad():
    schema = read(LONG.assign(quality=192)).schema
    assert np.isnan(read_with(schema, LONG.assign(quality=0)).runs.values).all()
    assert np.isnan(replay(schema, LONG.assign(quality=0))[0].values).all()


def test_codes_of_no_known_usage_need_the_option():
    long = LONG.assign(quality=np.where(np.arange(120) == 2, 0, 100))
    with pytest.raises(InputError, match=r"'100'.*good="):
        read(long)
    assert np.argwhere(np.isnan(read(long, good=100).runs.values)).tolist() == [[1, 0]]


def test_sensors_that_are_named_like_flags_stay_sensors():
    like = {"flow status": ROW // 40, "pressure quality": ROW % 7 / 10, "quality": 3 + ROW % 4 * 2}
    like["Q"] = 192 + ROW * 5 % 27
    reading = read(TABLE.assign(**like, status=np.where(ROW % 9, "OK", "Fault")))
    assert reading.runs.sensors == ("flow", "pressure", *like, "status=Fault", "status=OK")
    assert not np.isnan(reading.runs.values).any() and not noted(reading, "--quality")


def test_tags_that_nothing_tells_apart_are_refused():
    with pytest.raises(InputError, match="Each time has 2 rows"):
        read(LONG.drop(columns="tag"))


def test_a_loop_with_its_name_in_every_row_is_wide():
    loop = TABLE.set_axis(["time", "PV", "OP"], axis=1).assign(tag="FIC101")
    assert read(loop).runs.sensors == ("PV", "OP")


def test_names_beside_several_columns_of_values_need_an_option():
    long = LONG.rename(columns={"tag": "Pen", "value": "Mean"}).assign(Most=LONG["value"] + 0.5)
    with pytest.raises(InputError, match=r"'Pen'.*tag="):
        read(long.sort_values("Pen", kind="stable"))
    assert_array_equal(read(long, tag="Pen", value="Mean").runs.values, VALUES)
