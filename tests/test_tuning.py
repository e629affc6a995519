import json
import os
import re
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest
from conftest import simulate

import tefd_tf
from tefd_tf.errors import InputError
from tefd_tf.settings import Settings
from tefd_tf.tuning import OBJECTIVE, FaultHyperModel, oracles, space
from tefd_tf.tuning.results import ranked_trials
from tefd_tf.tuning.worker import run_trials

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning:keras_tuner.*")

RUNS = simulate(runs_per_class=2, rows=160)
SETTINGS = Settings("attn_cnn", steps=30)


@pytest.fixture(scope="module")
def hypermodel():
    return FaultHyperModel(RUNS, SETTINGS)


@pytest.fixture
def tried(hypermodel, monkeypatch):
    """The settings of each trial. Training is replaced by a score that rises with the window."""
    calls = []

    def validate(settings):
        calls.append(settings)
        return {OBJECTIVE.name: settings.window / 100}

    monkeypatch.setattr(hypermodel, "validate", validate)
    return calls


def opened(folder, strategy="random", trials=8, runs=RUNS, settings=SETTINGS, minutes=None):
    identity = oracles.identify(runs, settings, strategy)
    oracle = oracles.make_oracle(runs, settings, strategy, trials, identity)
    oracle.open(folder, identity, minutes)
    return oracle


def test_the_space_holds_fixed_what_was_set_and_fits_the_runs():
    offered = space.choices(Settings("lg_cnn", widths=(8, 8, 16)), simulate(rows=25))
    assert offered["window"] == (20, [8, 12, 20])
    assert offered["width_3"] == (16, [16])
    assert len(offered["learning_rate"][1]) == 5


@pytest.mark.parametrize("strategy", ["random", "bayesian", "hyperband"])
def test_a_search_starts_from_the_defaults_and_ranks(strategy, hypermodel, tried, tmp_path):
    oracle = opened(tmp_path, strategy, 20 if strategy == "hyperband" else 7)
    run_trials(oracle, hypermodel, "worker")
    assert tried[0] == replace(SETTINGS, window=12, widths=(3, 5, 10))
    assert len(set(tried)) == len(tried) == oracle.max_trials
    assert {each.steps for each in tried} == ({3, 10, 30} if strategy == "hyperband" else {30})
    windows = sorted((each.window for each in tried), reverse=True)
    assert ranked_trials(oracle, hypermodel)["window"].tolist() == windows


def test_a_resumed_search_redoes_only_the_unfinished_trial(hypermodel, tried, tmp_path):
    run_trials(opened(tmp_path, trials=3), hypermodel, "worker")
    unfinished = opened(tmp_path).create_trial("killed")
    oracle = opened(tmp_path, trials=12)
    run_trials(oracle, hypermodel, "worker")
    assert tried[3] == hypermodel.settings_for(unfinished.hyperparameters)
    assert len(set(tried)) == len(tried) == len(ranked_trials(oracle, hypermodel)) == 12


def test_no_trial_but_the_defaults_starts_after_the_deadline(hypermodel, tried, tmp_path):
    run_trials(opened(tmp_path, minutes=1e-9), hypermodel, "worker")
    assert len(tried) == 1


def test_a_failed_trial_is_reported_and_listed_last(hypermodel, monkeypatch, tmp_path, capsys):
    outcomes = iter([0, 4, 2])
    monkeypatch.setattr(hypermodel, "validate", lambda _: {OBJECTIVE.name: 1 / next(outcomes)})
    oracle = opened(tmp_path, trials=3)
    run_trials(oracle, hypermodel, "worker")
    table = ranked_trials(oracle, hypermodel)
    assert table["trial"].tolist() == [2, 1, 0]
    assert "Trial 0 failed: ZeroDivisionError" in capsys.readouterr().err


def test_another_search_or_any_other_content_is_refused_and_left_alone(tmp_path):
    opened(tmp_path / "search").save()
    before = (tmp_path / "search/search.json").read_bytes()
    with pytest.raises(InputError, match="a search with other data"):
        tefd_tf.tune(replace(RUNS, values=RUNS.values + 1), tmp_path / "search", SETTINGS)
    with pytest.raises(InputError, match="a search with other settings"):
        tefd_tf.tune(RUNS, tmp_path / "search", replace(SETTINGS, window=4), strategy="random")
    with pytest.raises(InputError, match="holds no search"):
        tefd_tf.tune(RUNS, tmp_path, SETTINGS)
    assert (tmp_path / "search/search.json").read_bytes() == before


def test_tuning_needs_labels(tmp_path):
    with pytest.raises(InputError, match="needs labelled faults"):
        tefd_tf.tune(replace(RUNS, labels=None), tmp_path)


def test_keras_tuners_own_hyperband_takes_the_hypermodel(hypermodel, tried, tmp_path):
    import keras_tuner

    tuner = keras_tuner.Hyperband(hypermodel, OBJECTIVE, max_epochs=3, seed=1, directory=tmp_path)
    tuner.search(verbose=0)
    assert {trial.status for trial in tuner.oracle.trials.values()} == {"COMPLETED"}
    assert tuner.get_best_models()[0].settings.window == max(each.window for each in tried)


def finished_trials(folder):
    if not (folder / "search.json").exists():
        return {}
    trials = json.loads((folder / "search.json").read_text())["trials"]
    return {each["trial_id"]: each for each in trials if each["status"] == "COMPLETED"}


def processes_with(mark):
    found = []
    for environment in Path("/proc").glob("[0-9]*/environ"):
        with suppress(OSError):
            if mark.encode() in environment.read_bytes():
                found.append(environment.parent.name)
    return found


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


@pytest.mark.skipif(sys.platform != "linux", reason="finds its processes in /proc")
def test_two_workers_are_killed_with_their_chief_and_the_search_resumes(tmp_path):
    RUNS.to_frame().to_csv(tmp_path / "train.csv", index=False)
    options = "--label label --run run --time time --network attn_cnn --steps 30 --workers 2"
    command = [sys.executable, "-m", "tefd_tf", "tune", "train.csv", "--out", "search"]
    command += [*options.split(), "--max-trials", "4"]
    folder, mark = tmp_path / "search", f"started by {tmp_path}"
    where = {"cwd": tmp_path, "env": {**os.environ, "TEFD_TEST": mark}}

    with subprocess.Popen(command, stdout=subprocess.DEVNULL, **where) as chief:
        try:
            wait_until(lambda: finished_trials(folder) or chief.poll() is not None)
            assert len(processes_with(mark)) == 3
        finally:
            chief.send_signal(signal.SIGKILL)
    wait_until(lambda: not processes_with(mark), seconds=20)
    before = finished_trials(folder)
    assert 1 <= len(before) < 4

    resumed = subprocess.run(command, capture_output=True, text=True, check=True, **where)
    assert not processes_with(mark)
    assert re.match(r"Tuning attn_cnn on .+ backend", resumed.stdout)
    assert before.items() <= finished_trials(folder).items()
    times_run = json.loads((folder / "search.json").read_text())["oracle"]["run_times"]
    assert list(times_run.values()) == [1] * 4
    trials = pd.read_csv(folder / "trials.csv")
    assert sorted(trials["trial"]) == [0, 1, 2, 3]
    best = tefd_tf.load(folder / "model").settings
    assert (best.window, best.prior_threshold) == (
        trials["window"][0],
        trials["prior_threshold"][0],
    )
    assert (folder / "trials.png").read_bytes().startswith(b"\x89PNG")
