import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import ONSET, SENSORS, simulate

from tefd_tf.alarms.attribution import rank_sensors
from tefd_tf.alarms.monitor import Monitor
from tefd_tf.errors import InputError
from tefd_tf.model import fit, load
from tefd_tf.report.page import write_report
from tefd_tf.settings import Settings
from tefd_tf.statistics.repeats import longest_repeats

CAUSES = {"leak": "pressure", "noisy": "level", "drift": "temperature"}


@pytest.fixture(scope="module")
def table(test_runs):
    return test_runs.to_frame()


def first_sensors(explained):
    """Of the alarms that last to their run's end: those of the planted faults."""
    return explained[(explained["rank"] == 1) & ~explained["cleared"] & (explained["rows"] > 60)]


def assert_live_scores_match(model, table):
    monitor, scores = Monitor(model), []
    for row in table.to_dict("records"):
        monitor.update(row)
        scores.append(monitor.states[0].score)
    np.testing.assert_allclose(scores, model.diagnose(table)["score"], atol=1e-4)


def test_the_planted_sensor_comes_first_with_its_direction_and_value(model, table):
    first = first_sensors(model.explain(table))
    assert first["run"].astype(int).tolist() == [3, 4, 5, 6, 7, 8]
    assert first["sensor"].tolist() == first["state"].map(CAUSES).tolist()
    assert first["direction"].tolist() == ["low"] * 2 + ["swinging"] * 2 + ["high"] * 2
    leaks = first[first["state"] == "leak"]
    np.testing.assert_allclose(leaks["value"], 12 - 6 * 0.5, atol=0.4)
    np.testing.assert_allclose(leaks["normal_value"], 12, atol=0.1)
    assert leaks["start"].astype(float).between(60 * ONSET, 60 * (ONSET + 12)).all()


def test_after_two_faults_the_last_alarm_has_the_sensors_of_the_last(model, table):
    leak = table[table["run"] == "3"].head(210)
    noisy = table[table["run"].isin(["5", "6"]) & (table["label"] == "noisy")]
    both = pd.concat([leak, noisy]).drop(columns=["run", "time"])
    last = model.explain(both, top=1).iloc[-1]
    assert (last["state"], last["sensor"]) == ("noisy", "level")


def test_shares_are_positive_ranked_and_sum_to_at_most_one(model, table):
    explained = model.explain(table)
    assert (explained["share"] > 0).all()
    for _, alarm in explained.groupby(["run", "start"]):
        assert alarm["rank"].tolist() == list(range(1, len(alarm) + 1))
        assert alarm["share"].is_monotonic_decreasing
        assert alarm["share"].sum() <= 1 + 1e-9


def test_a_sensor_that_stays_out_outranks_one_that_jumps_once(model, test_runs):
    rows = test_runs.select([0]).values[:130].copy()
    stays, jumps = SENSORS.index("pressure"), SENSORS.index("temperature")
    rows[34:, stays] += 4 * model.normal_spread[stays]
    rows[80:82, jumps] += 30 * model.normal_spread[jumps]
    assert rank_sensors(model, rows, lead=32, top=1)[0].sensor == "pressure"


def test_a_missing_sensor_is_not_blamed(model, test_runs):
    rows = test_runs.select([2]).values[ONSET:].copy()
    rows[:, SENSORS.index("pressure")] = np.nan
    suspects = rank_sensors(model, rows, lead=4, top=len(SENSORS))
    assert {suspect.sensor for suspect in suspects} == set(SENSORS) - {"pressure"}
    assert rank_sensors(model, np.full_like(rows, np.nan), lead=4, top=3) == []


def test_a_frozen_sensor_is_named_unless_it_is_normally_still(model, test_runs):
    normal = test_runs.select([0])
    normal.values[40:, 2] = 40.1
    first = rank_sensors(model, normal.values, lead=40, top=1)[0]
    assert (first.sensor, first.direction, first.value) == ("level", "frozen", 40.1)

    assert longest_repeats(normal)[2] == 199
    tolerant = replace(model, longest_repeats=longest_repeats(normal))
    assert rank_sensors(tolerant, normal.values, lead=40, top=6)[-1].sensor == "level"


def test_blank_cells_in_training_do_not_make_a_still_tag_look_lively(test_runs):
    normal = test_runs.select([0])
    normal.values[:, :2] = np.nan
    normal.values[::2, 1] = 12
    assert longest_repeats(normal)[:2] == [239, 239]


def test_lost_data_is_an_alarm_with_nothing_to_explain(model, table):
    lost = table[table["run"] == "1"].head(40).copy()
    lost.loc[1:, list(SENSORS)] = np.nan
    assert model.alarms(lost)["state"].tolist() == ["no_data"]
    explained = model.explain(lost)
    assert explained.empty
    assert {"run", "start", "end", "state", "rank", "sensor", "share"} <= set(explained)


def test_the_map_gives_each_sensors_share_of_each_alarm_row(model, table):
    shares = model.explain(table[table["run"] == "3"], by_time=True)
    assert list(shares) == ["run", "time", "alarm", *SENSORS]
    np.testing.assert_allclose(shares[list(SENSORS)].sum(axis=1), 1, rtol=1e-5)
    assert shares[list(SENSORS)].tail(100).mean().idxmax() == "pressure"


def test_without_a_time_column_rows_are_counted_from_one(model, table):
    alarms = model.alarms(table[table["run"] == "3"].drop(columns=["run", "time"]))
    assert ONSET < alarms["start"].iloc[-1] < ONSET + 12
    assert alarms["end"].iloc[-1] == 240


def test_a_date_in_its_own_column_is_part_of_an_alarms_time(model, table):
    run = table[table["run"] == "3"]
    clock = pd.Timestamp("2024-03-01 22:00") + pd.to_timedelta(run["time"], unit="s")
    split = run.assign(date=clock.dt.strftime("%Y-%m-%d"), time=clock.dt.strftime("%H:%M:%S"))
    assert model.alarms(split)["end"].iloc[-1] == "2024-03-02 01:59:00"


def test_a_model_of_normal_data_explains_an_unknown_fault(table):
    detector = fit(replace(simulate(8, classes=("normal",)), labels=None), Settings(window=36))
    assert_live_scores_match(detector, table.iloc[560:620])
    first = first_sensors(detector.explain(table))
    assert set(first["state"]) == {"unknown"}
    assert first["sensor"].tolist() == np.repeat(list(CAUSES.values()), 2).tolist()


@pytest.fixture(scope="module")
def attn_cnn(train_runs):
    return fit(train_runs, Settings("attn_cnn", window=32, steps=200))


@pytest.fixture(scope="module")
def lg_cnn(train_runs):
    return fit(train_runs, Settings("lg_cnn", window=32, steps=100))


@pytest.mark.parametrize("network", ["attn_cnn", "lg_cnn"])
def test_the_papers_networks_are_explained_too(network, request, table):
    fitted = request.getfixturevalue(network)
    assert_live_scores_match(fitted, table.iloc[560:620])
    explained = fitted.explain(table[table["run"] == "3"])
    assert set(first_sensors(explained)["sensor"].tail(1)) == {"pressure"}


def test_attention_rests_on_the_faulty_sensor(attn_cnn, table):
    attention = attn_cnn.attention(table)
    assert list(attention) == ["run", "time", "alarm", *attn_cnn.sensors]
    shares = attention[list(attn_cnn.sensors)]
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    by_run = shares.groupby(attention["run"].astype(int)).mean().idxmax(axis=1)
    assert by_run.loc[3:].tolist() == np.repeat(list(CAUSES.values()), 2).tolist()


def test_a_model_of_format_1_shows_its_attention_and_other_networks_refuse(model, table):
    folder = Path(__file__).parent / "format_1"
    old = load(folder / "attn_cnn")
    shares = old.attention(folder / "rows.csv")[list(old.sensors)]
    assert len(shares) > 10
    np.testing.assert_allclose(shares.sum(axis=1), 1, atol=1e-4)
    with pytest.raises(InputError, match="no attention"):
        model.attention(table)


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_the_report_draws_the_attention_with_named_axes(attn_cnn, table, tmp_path):
    expect = pytest.importorskip("playwright.sync_api").expect
    from benchmarks.browser import chromium, open_report

    reading = attn_cnn.read(table[table["run"] == "3"].iloc[90:])
    write_report(tmp_path / "report.html", attn_cnn, reading, attn_cnn.diagnose_runs(reading.runs))
    with chromium() as browser:
        open_report(page := browser.new_page(), tmp_path / "report.html")
        expect(page.locator(".attention thead th")).to_contain_text(["Sensor", "Time, from"])
        assert set(page.locator(".attention tbody th").all_inner_texts()) == set(attn_cnn.sensors)
