"""What goes into the report. test_report_page.py looks at it in a browser."""

import base64
import json
import zlib

import numpy as np
import pandas as pd
import pytest
import scripted

from tefd_tf.delays import DEFAULT_DELAYS
from tefd_tf.report import alarms, content, findings, timeline, trends, wording
from tefd_tf.report.subject import Subject

LEAK, CLOG = {"pressure": -5}, {"flow": -7}


@pytest.fixture
def plant(monkeypatch):
    scripted.install(monkeypatch)
    return scripted.ScriptedModel()


def content_of(plant, table, **options):
    subject = Subject(plant, *plant.read(table, **options), None, DEFAULT_DELAYS)
    return json.loads(json.dumps(content.page_content(subject, "data"), allow_nan=False))


def unpack(text, kind):
    planes = np.frombuffer(zlib.decompress(base64.b64decode(text)), np.uint8)
    return planes.reshape(np.dtype(kind).itemsize, -1).T.copy().view(kind).ravel()


def test_standing_and_recent_alarms_are_never_left_out(plant, monkeypatch):
    monkeypatch.setattr(alarms, "MAX_ALARMS", 4)
    spells = [spell for rows in (90, 80, 70, 60, 5, 5) for spell in (("leak", rows), ("normal", 9))]
    old = plant.table(("clog", 5), start="2025-03-01", line="B")
    table = pd.concat([old, plant.table(*spells, start="2025-03-02", line="A")])
    page = content_of(plant, table, unit="line")
    listed = [(each["number"], each["ending"]) for each in page["alarms"]]
    assert listed == [(1, "standing"), (7, "cleared"), (6, "cleared"), (2, "cleared")]
    assert page["alarmCount"] == 7


def test_now_is_the_last_name_and_its_sensors_even_before_it_has_an_alarm_of_its_own(plant):
    page = content_of(plant, plant.table(("leak", 300, LEAK), ("clog", 15, CLOG)))
    (track,) = page["tracks"]
    assert (page["states"][track["state"]], track["since"]) == ("clog", 303 * 60)
    assert [each["sensor"] for each in track["evidence"]["ranked"]] == [0]


@pytest.mark.parametrize(
    ("spells", "state", "since"),
    [
        ([("leak", 10), ("normal", 30)], "normal", 17),
        ([("stopped", 10), ("normal", 30)], "normal", 10),
        ([("leak", 10), ("stopped", 30)], "stopped", 10),
        ([("normal", 10), ("no_data", 2)], "no_data", 10),
    ],
)
def test_without_an_alarm_now_is_the_last_rows_state(plant, spells, state, since):
    page = content_of(plant, plant.table(*spells))
    (track,) = page["tracks"]
    assert (page["states"][track["state"]], track["since"]) == (state, since * 60)
    assert "alarm" not in track


def test_runs_in_sequence_are_one_plant_and_runs_side_by_side_are_not(plant):
    def tracks(second_start):
        first = plant.table(("leak", 20), start="2025-03-01", batch="a")
        second = plant.table(("normal", 20), start=second_start, batch="b")
        page = content_of(plant, pd.concat([second, first]), run="batch")
        return {track["name"]: "alarm" in track for track in page["tracks"]}

    assert tracks("2025-03-02") == {"Plant": False}
    assert tracks("2025-03-01") == {"Run a": True, "Run b": False}


def test_a_large_report_keeps_its_size_its_spikes_and_each_alarms_onset(plant, monkeypatch):
    monkeypatch.setattr(content, "MAX_BYTES", 100_000)
    monkeypatch.setattr(content, "_LEAST_TREND_BYTES", 0)
    monkeypatch.setattr(trends, "_CHUNK_CELLS", 50_000)
    table = plant.table(("normal", 30_000), ("leak", 1_000, LEAK), ("normal", 30_000))
    table[["flow", "pressure"]] += np.random.default_rng(0).normal(size=(len(table), 2))
    table.loc[12_345, "flow"] = 50
    page = content_of(plant, table)
    drawn = page["trends"]
    assert len(json.dumps(page)) < 100_000
    assert drawn["stride"] > 10

    def points(sensor):
        packed = drawn["sensors"][sensor]
        rows = unpack(drawn["times"], "<f8")[unpack(packed["kinds"], "u1") > 0] // 60
        low = unpack(packed["low"], "<f4")
        return pd.DataFrame({"low": low, "high": low + unpack(packed["range"], "<f4")}, rows)

    assert points(0)["high"].max() == 50
    assert 0 <= 12_345 - points(0)["high"].idxmax() < drawn["stride"]
    onset = table.loc[29_950:30_200, "pressure"].astype(np.float32)
    np.testing.assert_array_equal(points(1).loc[onset.index, "low"], onset)


def test_one_abnormal_row_still_shows_on_a_thinned_timeline(plant, monkeypatch):
    monkeypatch.setattr(timeline, "MAX_SPELLS", 10)
    flicker = [("unknown", 1), ("normal", 1)] * 25
    table = plant.table(*flicker, ("normal", 700), ("clog", 1), ("normal", 249))
    spells = content_of(plant, table)["spells"]
    assert unpack(spells["code"], "<f4").tolist() == [3, 0, 0, 0, 0, 0, 0, 2, 0, 0]


@pytest.mark.parametrize(
    ("readings", "direction", "text"),
    [
        ([2712.26, np.nan], "high", "high: 2712.3 kPa on average, where 2705 kPa was expected"),
        ([2690, 2720], "swinging", "swinging from 2690 to 2720 kPa, where 2706 kPa was expected"),
        ([2701, 2701], "frozen", "frozen at 2701 kPa, where 2706 kPa was expected"),
        ([np.nan, np.nan], "low", "no reading"),
    ],
)
def test_a_finding_sets_the_reading_against_what_was_expected(readings, direction, text):
    expected = np.array([2705.0, 2707.0])
    assert findings.on_measurement(np.array(readings), expected, 5, "kPa", direction) == text


def test_a_switch_is_told_of_as_a_switch():
    readings = np.r_[np.ones(15), np.zeros(85)]
    assert findings.on_switch(readings, np.ones(100), 1) == "off for 85 s, normally on"
    assert findings.on_switch(readings, np.zeros(100), None) == "on for 15 rows, normally off"


@pytest.mark.parametrize(
    ("amount", "period", "text"),
    [
        (540, 180, "9 min"),
        (0.25, 0.1, "0.25 s"),
        (9000, 60, "2.5 h"),
        (3, None, "3 rows"),
        (np.inf, 1, "never"),
    ],
)
def test_durations_are_in_plant_time(amount, period, text):
    assert wording.duration(amount, period) == text
