"""A plant whose operating point moves, which drifts, stops, and comes in several units."""

import numpy as np
import pandas as pd
import pytest
from working_plant import MEASURED, healthy, history, states, truth, with_fault

import tefd_tf
from tefd_tf.data import disk
from tefd_tf.data.options import ReadOptions
from tefd_tf.fleet import diagnose_in_pieces
from tefd_tf.inference.baseline import Baseline
from tefd_tf.reading import read_large


@pytest.fixture(scope="module")
def detector():
    return tefd_tf.fit(healthy(6000, seed=1), options=ReadOptions(time="time"))


def test_faults_are_named_at_any_load_and_the_chosen_rate_holds(plant_model):
    table, log = history(events=10, seed=7)
    found, right = states(plant_model, table), truth(table, log)
    assert np.mean((found == right)[right != "normal"]) > 0.9
    recovered = pd.Series(right != "normal").rolling(20, min_periods=1).max() == 0
    assert 0 < np.mean(found[recovered] != "normal") < 0.03


def test_frequent_brief_faults_that_flip_a_switch_are_named_with_few_false_names():
    def plant(rows, seed):
        table = healthy(rows, seed).assign(oil_low=0.0, label="normal")
        for event, start in enumerate(range(150, rows - 50, 150)):
            fault = ("leak", "fouling")[event % 2]
            table.loc[start : start + 39, "label"] = fault
            if fault == "leak":  # the switch comes first, and the readings follow
                table.loc[start : start + 39, "oil_low"] = 1.0
            table = with_fault(table, fault, start + (fault == "leak"), start + 40)
        return table

    model = tefd_tf.fit(plant(4500, seed=1), options=ReadOptions(time="time"))
    table = plant(3000, seed=2)
    found, right = states(model, table.drop(columns="label")), table["label"].to_numpy(str)
    assert np.mean(found[right == "leak"] == "leak") > 0.95
    assert np.mean(np.isin(found[right == "normal"], ["leak", "fouling"])) < 0.03


def test_without_labels_a_broken_relation_shows_well_within_the_tags_range(detector):
    table = healthy(1500, seed=2)
    assert np.mean(states(detector, table) != "normal") < 0.03
    assert table["pressure"].max() - table["pressure"].min() > 5
    assert np.mean(states(detector, with_fault(table, "leak", 900))[910:] != "normal") > 0.95


def test_a_load_that_training_never_saw_is_unknown_and_named_as_new(plant_model):
    load = np.r_[np.full(300, 50.0), np.full(300, 140.0)]
    table = with_fault(healthy(600, seed=3, load=load), "fouling", 400)
    diagnosis = plant_model.diagnose_runs(plant_model.read(table).runs)
    assert (diagnosis.state[302:] == diagnosis.unknown_code).all()
    new = {notice.sensor for notice in diagnosis.notices if notice.kind == "new_condition"}
    assert "load" in new and "vibration" not in new


def test_one_wild_tag_does_not_deafen_the_rest():
    def with_wild_tag(table, seed):
        bursts = np.random.default_rng(seed).standard_cauchy(len(table) // 40 + 1)
        return table.assign(wild=np.repeat(bursts, 40)[: len(table)] + table["vibration"])

    model = tefd_tf.fit(with_wild_tag(healthy(6000, 1), 1), options=ReadOptions(time="time"))
    table = with_fault(healthy(800, seed=2), "leak", 500).assign(wild=lambda t: t["vibration"])
    assert np.mean(states(model, table)[510:] != "normal") > 0.95


def test_a_totaliser_raises_no_alarm_however_far_it_counts():
    def with_total(table, start):
        return table.assign(total=start + table["flow"].cumsum())

    model = tefd_tf.fit(with_total(healthy(3000, 1), 0), options=ReadOptions(time="time"))
    assert any("'total': counters" in remark for remark in model.findings.remarks)
    found = states(model, with_total(with_fault(healthy(900, seed=2), "leak", 600), 1e8))
    assert np.mean(found[:600] != "normal") < 0.03 and np.mean(found[610:] != "normal") > 0.95


@pytest.mark.parametrize("tag", ["pressure", "temperature", "vibration"])
def test_the_smallest_shift_that_fit_states_is_about_right(detector, tag):
    table, size = healthy(900, seed=4), detector.findings.smallest_shift[tag]

    def seen(times):
        shifted = table.assign(**{tag: table[tag] + times * size * (table.index >= 600)})
        return np.mean(states(detector, shifted)[632:700] != "normal")

    assert seen(2) > 0.9 and seen(0.25) < 0.2


def test_the_baseline_is_an_exponential_mean_that_skips_alarms():
    errors = np.random.default_rng(0).normal(5, 1, (640, 1)).astype(np.float32)
    errors[300:420] += 100
    baseline, row, offsets = Baseline.fresh(128, 1), 0, {}
    while row < len(errors):
        block = errors[row : row + baseline.due]
        baseline.add(block, np.ones_like(block), block[:, 0] < 50)
        row += len(block)
        offsets[row] = baseline.estimate[0, 0]
    assert offsets[128] == pytest.approx(errors[:128].mean())
    assert offsets[160] == pytest.approx(0.75 * offsets[128] + 0.25 * errors[128:160].mean())
    assert offsets[320] == offsets[416] and max(offsets.values()) < 5.5


def test_a_fault_that_lasts_ten_memories_stays_in_alarm(plant_model):
    assert plant_model.memory > 0
    table = with_fault(healthy(600 + 10 * plant_model.memory, seed=5), "leak", 600)
    alarms = plant_model.alarms(table).tail(1)
    assert alarms["state"].item() == "leak" and not alarms["cleared"].item()
    assert alarms["rows"].item() > 10 * plant_model.memory - 20


@pytest.mark.parametrize("tag", ["temperature", "pressure"])
def test_a_ramp_over_ten_memories_ends_in_an_alarm_or_a_notice(plant_model, tag):
    table = healthy(600 + 10 * plant_model.memory, seed=6)
    table[tag] += 5 * np.clip((table.index - 600) / (10 * plant_model.memory), 0, 1)
    diagnosis = plant_model.diagnose_runs(plant_model.read(table).runs)
    drifted = [notice.sensor for notice in diagnosis.notices if notice.kind == "drift"]
    assert tag in drifted or (diagnosis.state[-50:] != 0).all()


def test_later_rows_change_nothing_in_earlier_ones(plant_model):
    table = history(events=2, seed=8)[0]
    changed = table.copy()
    changed.loc[1001:, MEASURED] *= 1.3
    before, after = (plant_model.diagnose(each).loc[:1000] for each in (table, changed))
    pd.testing.assert_frame_equal(before, after, atol=1e-5)


def test_batch_streamed_and_live_agree(plant_model, tmp_path, monkeypatch):
    parts = [history(events=1, seed=seed)[0].assign(unit=f"P{seed}") for seed in (9, 10)]
    table = pd.concat(parts).sort_values("time", kind="stable", ignore_index=True)
    table.loc[1500:1560, "power"] = 0.0
    table.loc[1700:, MEASURED] = (table.loc[1700:, MEASURED] / 0.237).round() * 0.237
    table[MEASURED] = table[MEASURED].mask(np.random.default_rng(0).random((2000, 7)) < 0.01)
    table = table.drop(index=range(300, 340)).reset_index(drop=True)
    options = {"unit": "unit", "stopped": "power < 1"}
    batch = plant_model.diagnose(table, **options)
    assert {"leak", "stopped"} <= set(batch["state"])

    monitor, live = tefd_tf.Monitor(plant_model, **options), []
    for row in table.to_dict("records"):
        monitor.update(row)
        live += monitor.states
    assert [row.state for row in live] == batch["state"].tolist()
    np.testing.assert_allclose([row.score for row in live], batch["score"], atol=1e-4)

    monkeypatch.setattr(disk, "BLOCK_CELLS", 1000)
    table.to_csv(tmp_path / "rows.csv", index=False)
    large = read_large(plant_model.schema, tmp_path / "rows.csv", **options)
    assert isinstance(large.runs.values, disk.DiskArray)
    scores = diagnose_in_pieces(plant_model, large.runs).score[large.order]
    np.testing.assert_allclose(scores, batch["score"], atol=1e-4)


def test_a_new_unit_at_other_levels_is_usable_after_its_warm_up(plant_model):
    table = healthy(1200, seed=11, load=np.full(1200, 50.0)).assign(unit="new")
    table = with_fault(table, "leak", 900)
    table[["vibration", "valve"]] += [4.0, 6.0]
    found = plant_model.diagnose(table, unit="unit")
    state = found["state"].to_numpy(str)
    assert np.mean(state[plant_model.warm_up : 900] != "normal") < 0.03
    assert np.mean(state[910:] == "leak") > 0.9
    assert any("This unit is new" in note for note in found.attrs["notes"])
    assert np.mean(states(plant_model, table.drop(columns="unit"))[:900] == "normal") < 0.05


def test_stops_are_not_learned_and_neither_they_nor_restarts_raise_an_alarm():
    def with_stops(table):
        since = table.index % 1000 - 700
        off, warming = (since >= 0) & (since < 100), (since >= 100) & (since < 130)
        table.loc[off, MEASURED] *= 0.001
        table.loc[warming, "temperature"] -= (130 - since[warming]) / 2
        return table, off

    options = ReadOptions(time="time", stopped="power < 10")
    model = tefd_tf.fit(with_stops(healthy(6000, seed=1))[0], options=options)
    assert model.normal_spread[model.sensors.index("power")] < 25
    table, off = with_stops(healthy(2000, seed=12))
    found = states(model, table)
    assert (found[off] == "stopped").all() and np.mean(found[~off] == "stopped") < 0.07
    starts = table.index[table["time"].isin(model.alarms(table)["start"])] % 1000
    assert not ((starts >= 700) & (starts < 930)).any()
    assert np.mean(states(model, with_fault(table, "leak", 1000))[1010:1700] != "normal") > 0.95
