"""Bad instruments, historians and logs never give a confident wrong answer."""

import numpy as np
import pandas as pd
import pytest
from conftest import SENSORS, simulate
from working_plant import FAULTS, MEASURED, healthy, history, states, truth, with_fault

import tefd_tf
from tefd_tf.data.options import ReadOptions
from tefd_tf.layers.quantum import common_divisor
from tefd_tf.settings import Settings
from tefd_tf.training.cleaning import without_glitches


def deadband(x, width, interpolate):
    stored = [0]
    for row in range(1, len(x)):
        if abs(x[row] - x[stored[-1]]) > width:
            stored.append(row)
    kept = pd.Series(x).where(np.isin(np.arange(len(x)), stored))
    return (kept.interpolate() if interpolate else kept.ffill()).to_numpy()


RELOGGED = {
    "Rounded": lambda x: x.round(0 if x.mean() > 90 else 1),
    "more coarsely": lambda x: np.round(x / 0.237) * 0.237,
    "Repeated": lambda x: deadband(x, 0.3, interpolate=False),
    "interpolated": lambda x: deadband(x, 0.3, interpolate=True),
    "averaged": lambda x: pd.Series(x).rolling(3, min_periods=1).mean().to_numpy(),
}


@pytest.mark.parametrize("change", RELOGGED)
def test_coarser_logging_keeps_normal_normal_and_is_noted(plant_model, change):
    table, log = history(events=4, seed=20)
    table = table.assign(**{tag: RELOGGED[change](table[tag].to_numpy()) for tag in MEASURED})
    found, right = plant_model.diagnose(table), truth(table, log)
    recovered = pd.Series(right != "normal").rolling(20, min_periods=1).max() == 0
    assert np.mean(found["state"][recovered] != "normal") < 0.04
    assert np.mean((found["state"] == right)[right != "normal"]) > 0.8
    assert any(change in note for note in found.attrs["notes"])


@pytest.mark.parametrize("quantum", [0.003, 0.0371, 0.25, 1.7])
def test_the_step_of_any_lattice_is_found_and_none_in_exact_readings(quantum):
    exact = np.random.default_rng(0).normal(5, 1, (1, 300, 4))
    found, chance = (
        np.asarray(common_divisor(each.astype(np.float32), 64))[0, 64:]
        for each in (np.round(exact / quantum) * quantum, exact)
    )
    np.testing.assert_allclose(found, quantum, rtol=0.05)
    assert chance.max() < 0.002


def test_a_tag_that_is_rounded_to_a_constant_is_missing_and_no_alarm():
    def logged(seed):
        table = simulate(seed=seed, classes=("normal",)).to_frame().drop(columns="label")
        return table.assign(level=120.4 + (table["level"] - 40) / 50)

    model = tefd_tf.fit(logged(0), options=ReadOptions(run="run", time="time"))
    found = model.diagnose(logged(1).round(dict.fromkeys(SENSORS, 1) | {"level": 0}))
    assert np.mean(found["state"] != "normal") < 0.03
    assert any("Rounded" in note and "'level'" in note for note in found.attrs["notes"])


def test_a_fault_that_holds_a_tag_still_keeps_its_name():
    def with_stuck_valve(seed):
        table = simulate(seed=seed, classes=("normal", "stuck", "leak")).to_frame()
        table["speed"] = table["speed"].mask(table["label"] == "stuck").ffill()
        return table

    options = ReadOptions(label="label", run="run", time="time")
    model = tefd_tf.fit(with_stuck_valve(0), Settings(window=36), options)
    later = with_stuck_valve(1)
    found = states(model, later.drop(columns="label"))[later["label"] == "stuck"]
    assert np.mean(found == "stuck") > 0.6 and "bad_sensor" not in found


@pytest.fixture(scope="module")
def calm(plant_model):
    table = healthy(700, seed=21)
    assert plant_model.alarms(table).empty
    return table


@pytest.mark.parametrize("tag", MEASURED)
def test_no_single_row_raises_an_alarm(plant_model, calm, tag):
    for reading in (-9999, 32767, 1e7, calm[tag][400] + 2 * calm[tag].std()):
        table = calm.copy()
        table.loc[400, tag] = reading
        assert plant_model.alarms(table).empty


def test_markers_are_missing_and_counted_and_a_lasting_one_is_a_bad_sensor(plant_model, calm):
    table = calm.copy()
    table.loc[[200, 300, 301], "flow"] = -9999
    table.loc[500:, "jacket"] = 32767
    found = plant_model.diagnose(table)
    assert any("'flow'" in note and note.endswith(": 3.") for note in found.attrs["notes"])
    assert set(found["suspect"][502:]) == {"jacket"}
    assert plant_model.alarms(table)["state"].tolist() == ["bad_sensor"]


FAILURES = {
    "offset": lambda x, since: x + 3.0 * (since >= 0),
    "drifting": lambda x, since: x + 0.05 * since.clip(0),
    "late": lambda x, since: np.where(since >= 0, np.roll(x, 1), x),
    "other units": lambda x, since: np.where(since >= 0, 1.8 * x + 32, x),
    "frozen": lambda x, since: np.where(since >= 0, x[since == 0], x),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_one_bad_transmitter_is_a_bad_sensor_and_no_fault(plant_model, failure):
    table = healthy(900, seed=21, load=np.full(900, 47.0))
    table["flow"] = FAILURES[failure](table["flow"].to_numpy(), np.arange(900) - 400)
    found = plant_model.diagnose(table)[500:]
    assert np.mean(found["state"].isin(FAULTS)) < 0.02
    assert np.mean((found["state"] == "bad_sensor") & (found["suspect"] == "flow")) > 0.8


def test_a_fault_that_looks_like_one_sensor_keeps_its_name(model, test_runs):
    diagnosis = model.diagnose_runs(test_runs)
    assert np.mean(diagnosis.state[test_runs.labels == 1] == 1) > 0.95


def test_an_alarm_stands_when_the_tag_that_shows_it_is_lost(model, test_runs):
    table = test_runs.select([2]).to_frame()
    table.loc[150:, "pressure"] = np.nan
    alarm = model.alarms(table).iloc[-1]
    assert (alarm["state"], alarm["cleared"], alarm["suspect"]) == ("leak", False, "pressure")
    assert "normal" not in set(model.diagnose(table)["state"][150:])


def test_lost_doubled_and_late_rows_are_blanks_or_never_came(plant_model, calm):
    table = with_fault(calm, "leak", 500)
    lost = table.index[40::45]
    blanked = table.copy()
    blanked.loc[lost, ["load", *MEASURED]] = np.nan
    expected = plant_model.diagnose(blanked).drop(index=lost)
    found = plant_model.diagnose(table.drop(index=lost))
    np.testing.assert_allclose(found["score"], expected["score"], atol=1e-4)
    late = table.iloc[np.r_[:300, 301, 300, 302:600, 599:700]]
    for spoiled in (table.drop(index=lost), late):
        alarms = plant_model.alarms(spoiled)
        assert alarms["state"].tolist() == ["leak"] and not alarms["cleared"].any()


def test_the_first_rows_after_a_gap_raise_no_alarm(plant_model):
    table = healthy(4000, seed=22)
    found = plant_model.diagnose(table[table.index % 50 < 30].reset_index(drop=True))
    assert np.mean(found["state"][found.index % 30 < 8] != "normal") < 0.01


def test_a_blank_names_no_fault():
    table = simulate(classes=("normal", "ghost", "leak")).to_frame()
    table.loc[table["label"] == "ghost", "speed"] = np.nan
    model = tefd_tf.fit(
        table, Settings(window=36), ReadOptions(label="label", run="run", time="time")
    )
    normal = simulate(seed=9, classes=("normal",)).to_frame().assign(speed=np.nan)
    assert np.mean(states(model, normal) == "ghost") < 0.01
    assert any("Cannot tell 'ghost'" in remark for remark in model.findings.remarks)


def test_markers_and_spikes_in_training_are_blanked_and_true_readings_kept():
    runs = simulate()
    places = np.random.default_rng(0).choice(len(runs.values) - 2, 12, replace=False) + 1
    runs.values[places[:10], 0], runs.values[places[10:], 3] = -9999, 5000
    runs.values[:, 5] = np.where(np.arange(len(runs.values)) == 7, 999, runs.values[:, 5] - 500)
    cleaned, counts = without_glitches(runs)
    assert counts == {SENSORS[0]: 10, SENSORS[3]: 2}
    assert sorted(np.nonzero(np.isnan(cleaned.values))[0]) == sorted(places)


def test_events_missing_from_the_log_are_left_out_and_listed_to_be_merged(tmp_path):
    table, log = history(events=12, seed=0)
    forgotten = log.iloc[[3, 8]]
    table.loc[::601, "valve"] = -9999
    model = tefd_tf.fit(table, options=ReadOptions(events=log.drop(forgotten.index), time="time"))
    later, later_log = history(events=6, seed=23)
    right = truth(later, later_log)
    assert np.mean((states(model, later) == right)[right != "normal"]) > 0.9

    model.save(tmp_path / "model")
    listed = pd.read_csv(tmp_path / "model/unlogged-events.csv", parse_dates=["start", "end"])
    assert listed["fault"].tolist() == forgotten["fault"].tolist()
    for end, slack in (("start", "20min"), ("end", "90min")):
        assert (abs(listed[end] - forgotten[end].to_numpy()) < pd.Timedelta(slack)).all()
    merged = tefd_tf.read_table(table, events=tmp_path / "model/unlogged-events.csv", time="time")
    assert set(merged["label"]) == {"normal", *FAULTS}
    assert len(tefd_tf.load(tmp_path / "model").unlogged_events) == 2


def test_a_plant_that_swings_after_each_fault_needs_no_recovery_option():
    table, log = history(events=12, seed=0)
    for _, end, fault in log.itertuples(index=False):
        since = (table["time"] - end).dt.total_seconds().to_numpy() / 60
        swing = np.cos(since / 8) * ((since > 0) & (since < 150))
        for tag, change in FAULTS[fault].items():
            table[tag] += 1.5 * change * swing
    model = tefd_tf.fit(table, options=ReadOptions(events=log, time="time"))
    later, later_log = history(events=6, seed=23)
    right = truth(later, later_log)
    assert np.mean((states(model, later) == right)[right != "normal"]) > 0.9
    assert model.unlogged_events.empty
    assert any("recovered from a fault" in remark for remark in model.findings.remarks)
