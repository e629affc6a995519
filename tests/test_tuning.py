import errno
import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest
from conftest import simulate

import tefd_tf
from tefd_tf.data.thinning import excerpt
from tefd_tf.errors import InputError
from tefd_tf.settings import Settings
from tefd_tf.training.front import prepare
from tefd_tf.training.network import train_network
from tefd_tf.tuning import OBJECTIVE, FaultHyperModel, oracles, processes, space
from tefd_tf.tuning.chief import serving
from tefd_tf.tuning.choice import choose
from tefd_tf.tuning.results import ranked_trials
from tefd_tf.tuning.validation import logits_from_onsets
from tefd_tf.tuning.worker import chief, run_trials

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
        return {OBJECTIVE.name: settings.window / 1000}

    monkeypatch.setattr(hypermodel, "validate", validate)
    return calls


def opened(folder, strategy="random", trials=8, runs=RUNS, settings=SETTINGS, minutes=None):
    offered = oracles.stored_space(folder) or space.choices(settings, runs)
    identity = oracles.identify(runs, settings, strategy, offered)
    oracle = oracles.make_oracle(offered, settings.seed, strategy, trials, identity)
    oracle.open(folder, identity, minutes)
    return oracle


def test_the_space_holds_fixed_what_was_set_and_fits_the_runs():
    offered = space.choices(Settings("lg_cnn", widths=(8, 8, 16)), simulate(rows=25))
    assert offered["window"] == (25, [16, 25])
    assert offered["width_3"] == (16, [16])
    assert len(offered["learning_rate"][1]) == 5


@pytest.mark.parametrize("strategy", ["random", "bayesian", "hyperband"])
def test_a_search_starts_from_the_defaults_and_ranks(strategy, hypermodel, tried, tmp_path):
    oracle = opened(tmp_path, strategy, 20 if strategy == "hyperband" else 7)
    run_trials(oracle, hypermodel, "worker")
    assert tried[0] == replace(SETTINGS, window=128, widths=(8, 8, 8), learning_rate=0.015)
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


def test_the_memory_is_searched_where_a_unit_is_long_enough_for_it(hypermodel):
    offered = space.choices(SETTINGS, simulate(runs_per_class=1, rows=2100))
    assert offered["memory"] == ("auto", ["auto", "128", "512"])
    assert space.with_values(SETTINGS, {"memory": "512"}).memory == 512
    assert space.with_values(SETTINGS, {"memory": "auto"}).memory is None
    assert "memory" not in hypermodel.choices


def test_a_trial_is_trained_with_the_baseline_of_its_own_memory(hypermodel, monkeypatch):
    def stop(prepared, settings):
        raise StopIteration(prepared)

    monkeypatch.setattr("tefd_tf.tuning.hypermodel.train_network", stop)
    with pytest.raises(StopIteration) as stopped:
        hypermodel.validate(replace(SETTINGS, memory=32))
    assert stopped.value.value.memory == 32
    assert stopped.value.value.baselines.at(90).any()


def test_a_search_of_the_first_release_keeps_its_identity_and_its_space(train_runs, tmp_path):
    first = {
        "window": (132, [20, 36, 68, 132]),
        "learning_rate": (0.005, [0.0013, 0.0025, 0.005, 0.01, 0.02]),
        "width_1": (32, [16, 32, 64]),
        "width_2": (8, [4, 8, 16]),
    }
    identity = oracles.identify(train_runs, Settings(), "bayesian", first)
    assert (
        identity["settings"] == "6768898ce29e447f64e14585d7bbdb1624be8edd783bb1ac7ce9028b6eaf67ef"
    )
    first["window"] = 12, [4, 12]
    identity = oracles.identify(RUNS, SETTINGS, "random", first)
    oracle = oracles.make_oracle(first, 0, "random", 3, identity)
    oracle.open(tmp_path, identity, None)
    oracle.save()
    assert opened(tmp_path).create_trial("worker").hyperparameters["window"] == 12


@pytest.mark.parametrize(
    ("lead", "defaults", "best", "chosen"),
    [
        (0.2, [0.5, 0.51, 0.52], [0.55, 0.56, 0.57], 7),
        (0.2, [0.4, 0.5, 0.6], [0.45, 0.55, 0.65], 0),
        (0.2, [0.5] * 3, [0.505] * 3, 0),
        (0.2, [0.5] * 3, [[0.9, 0.9, 0.9, 0.8]] * 3, 7),
        (0.2, [0.5] * 3, [[1.0, 0.5, 0.5, 0.5]] * 3, 0),  # one event has all of the gain
        (0.005, [], [], 0),
        (float("nan"), [], [], 7),
    ],
)
def test_the_defaults_stay_unless_a_trial_beats_the_noise(lead, defaults, best, chosen):
    def rate(settings):
        events = pd.MultiIndex.from_arrays([[1, 1, 2, 2], range(4)])
        return pd.Series((best if settings.window else defaults)[settings.seed - 1], events)

    choice = choose(SETTINGS, replace(SETTINGS, window=16), 7, lead, rate)
    assert (choice.trial, choice.settings.window) == (chosen, 16 if chosen else None)


@pytest.mark.slow
def test_the_rates_of_events_average_to_the_diagnosis_rate():
    search = FaultHyperModel(RUNS, Settings(window=20, steps=30))
    rates = search.event_rates(search.settings)
    assert rates.index.get_level_values(0).tolist() == [1, 1, 2, 2, 3, 3]
    assert rates.mean() == pytest.approx(search.validate(search.settings)[OBJECTIVE.name], abs=0.01)


@pytest.mark.parametrize("network", ["stream_cnn", "lg_cnn"])
def test_a_faults_only_event_is_validated_from_an_onset(network):
    runs = simulate(runs_per_class=1, rows=400, classes=("normal", "leak"))
    runs = excerpt(runs, np.r_[:400, 500:800])
    settings = Settings(network, window=36, steps=80)
    prepared = prepare(runs, settings)
    trained = train_network(prepared, settings)
    logits = logits_from_onsets(prepared, trained)
    change = np.abs(logits - trained.logits).max(axis=1)
    faulty = trained.held_out & (trained.recorded.labels == 1)
    assert not change[~faulty].any()
    assert change[faulty][:30].mean() > 0.01
    np.testing.assert_allclose(change[faulty][60:], 0, atol=1e-3)


def test_a_worker_reaches_its_chief_past_a_proxy(tmp_path, monkeypatch):
    oracle = opened(tmp_path)
    with socket.socket() as dead, serving(oracle, "127.0.0.1", "0") as (_, port):
        dead.bind(("127.0.0.1", 0))  # and never listens
        for name in ("grpc_proxy", "https_proxy"):
            monkeypatch.setenv(name, f"http://127.0.0.1:{dead.getsockname()[1]}")
        for name in ("no_grpc_proxy", "no_proxy"):
            monkeypatch.delenv(name, raising=False)
        for name, value in {
            "TUNER_ID": "lab",
            "ORACLE_IP": "127.0.0.1",
            "ORACLE_PORT": port,
        }.items():
            monkeypatch.setenv(f"KERASTUNER_{name}", value)
        monkeypatch.setattr("keras_tuner.src.distribute.oracle_client.TIMEOUT", 60)
        assert chief().get_space()[oracles.IDENTITY] == "".join(oracle.identity.values())


@pytest.mark.parametrize(
    ("platform", "expected"),
    [("linux", {"start_new_session": True}), ("win32", {"creationflags": 0x200})],
)
def test_a_worker_is_kept_from_ctrl_c_in_its_platforms_way(platform, expected, monkeypatch):
    launcher = Mock(CREATE_NEW_PROCESS_GROUP=0x200)
    monkeypatch.setattr(processes, "subprocess", launcher)
    monkeypatch.setattr(processes, "sys", Mock(platform=platform, path=[]))
    processes._start(0, 1, "127.0.0.1", "0", "worker")
    arguments = launcher.Popen.call_args.kwargs
    assert {name: arguments[name] for name in arguments.keys() - {"stdin", "env"}} == expected


@pytest.mark.parametrize("code", [errno.EPIPE, errno.EINVAL], ids=["posix", "windows"])
def test_a_worker_that_dies_as_it_starts_is_reported_by_its_status(code, monkeypatch):
    dead = Mock(returncode=3)
    dead.stdin.write.side_effect = OSError(code, "The pipe has no reader")
    monkeypatch.setattr(processes, "_start", lambda *_: dead)
    with pytest.raises(ChildProcessError, match="status 3"):
        processes.run_workers("a hypermodel", 1, "127.0.0.1", "0")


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
    options = "--label label --run run --time time --steps 30 --workers 2"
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
    assert re.match(r"Tuning stream_cnn on .+ backend", resumed.stdout)
    assert before.items() <= finished_trials(folder).items()
    times_run = json.loads((folder / "search.json").read_text())["oracle"]["run_times"]
    assert list(times_run.values()) == [1] * 4
    trials = pd.read_csv(folder / "trials.csv")
    assert sorted(trials["trial"]) == [0, 1, 2, 3]
    best = tefd_tf.load(folder / "model").settings
    chosen = trials.set_index("trial").loc[
        0 if "Kept the" in resumed.stdout else trials["trial"][0]
    ]
    assert best.window == chosen["window"]
    assert (folder / "trials.png").read_bytes().startswith(b"\x89PNG")
