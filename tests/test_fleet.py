"""Scoring in pieces gives the result of one piece, and a cluster that of one process."""

import json
import os
import re
import socket
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import working_plant
from conftest import simulate
from typer.testing import CliRunner

import tefd_tf.model
from tefd_tf.cli import app
from tefd_tf.data import disk
from tefd_tf.fleet import Cluster, assembly, cluster, diagnose_in_pieces, scheduling
from tefd_tf.fleet.pieces import chains_of
from tefd_tf.reading import read_with
from tefd_tf.storage import tables

PIECE_ROWS = 400
FLEET = "model fleet.csv --unit unit --stopped power<1"


def fleet():
    """Interleaved units, with faults, a stop, a gap, blanks and readings that cannot be true."""
    units = []
    for seed, (name, events) in enumerate({"a": 2, "b": 1, "c": 2}.items(), 20):
        table, log = working_plant.history(events, seed)
        units.append(table.assign(unit=name, label=working_plant.truth(table, log)))
    units[0].loc[700:790, "power"] = 0
    units[0].loc[[100, 900], "flow"] = -9999
    units[1].loc[600:850, "jacket"] = np.nan
    units[2] = units[2].drop(index=range(650, 700))
    return pd.concat(units).sort_values("time", kind="stable")


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A model of `working_plant`, which has a baseline."""
    folder = tmp_path_factory.mktemp("fleet") / "model"
    tefd_tf.model.load(Path(__file__).parent / "format_2/stream_cnn").save(folder)
    return tefd_tf.model.load(folder)


@pytest.fixture
def folder(tmp_path, monkeypatch, saved):
    monkeypatch.setattr(tefd_tf.model, "load", lambda path: saved)
    monkeypatch.chdir(tmp_path)
    fleet().to_csv("fleet.csv", index=False)
    return tmp_path


def in_small_pieces(monkeypatch, sensors=8):
    monkeypatch.setattr(disk, "BLOCK_CELLS", sensors * PIECE_ROWS)


def tefd(command, status=0):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def notes(result):
    return [line for line in result.stderr.splitlines() if line.startswith("Note: ")]


def page(path):
    text = re.search(r'application/json"[^>]*>(.*?)</script>', Path(path).read_text("utf-8"), re.S)
    return json.loads(text[1])


@pytest.mark.parametrize("seed", range(5))
def test_each_row_is_in_one_piece_and_each_unit_in_one_chain_in_order(seed):
    random = np.random.default_rng(seed)
    bounds = np.r_[0, np.cumsum(random.integers(1, 30, size=40))]
    units = tuple(map(str, random.integers(20, size=40)))
    runs = tefd_tf.Runs(np.zeros((bounds[-1], 1)), ("flow",), bounds, plant_units=units)
    chains, unit_of = chains_of(runs, 35), runs.per_row(np.array(units))
    assert max(len(piece.rows) for chain in chains for piece in chain) <= 35
    by_chain = [np.concatenate([piece.rows for piece in chain]) for chain in chains]
    assert sum(map(len, by_chain)) == bounds[-1]
    for rows in by_chain:
        for unit in set(unit_of[rows]):
            assert rows[unit_of[rows] == unit].tolist() == np.flatnonzero(unit_of == unit).tolist()


@pytest.mark.parametrize("order", ["interleaved", "sorted", "shuffled"])
def test_every_command_gives_in_pieces_what_it_gives_in_one(order, folder, monkeypatch):
    table = fleet()
    if order != "interleaved":
        table = table.sample(frac=1, random_state=0)
    if order == "sorted":
        table = table.sort_values(["unit", "time"])
    table.to_csv("fleet.csv", index=False)

    def run(name):
        said = tefd(f"diagnose {FLEET} --out {name}/states.parquet")
        tefd(f"evaluate {FLEET} --json {name}/scores.json --report {name}/report.html")
        tefd(f"explain {FLEET} --out {name}/why.parquet --map {name}/map.parquet")
        return notes(said)

    expected = run("whole")
    assert any("cannot be true, taken as missing: 2." in note for note in expected)
    in_small_pieces(monkeypatch)
    assert run("pieces") == expected
    for name in ("states", "why", "map"):
        found, whole = (pd.read_parquet(f"{way}/{name}.parquet") for way in ("pieces", "whole"))
        assert len(whole) > 10
        pd.testing.assert_frame_equal(found, whole, atol=1e-4, rtol=1e-4)
    assert Path("pieces/scores.json").read_text() == Path("whole/scores.json").read_text()
    found, whole = page("pieces/report.html"), page("whole/report.html")
    assert whole["quality"]["lost"]
    for part in ("quality", "spells", "truth", "scores", "alarmCount"):
        assert found[part] == whole[part]


def test_a_plant_without_a_baseline_is_shared_out_and_wrong_guesses_are_redone(model, monkeypatch):
    assert model.memory == 0
    table = simulate(1, 3000, seed=5, classes=("normal",)).to_frame()
    table.loc[500:, "pressure"] -= 3
    table.loc[560:1300, "pressure"] = np.nan  # lost during a fault, for longer than any lead-in
    table.loc[1301:, "pressure"] += 3
    table.loc[[*range(1900, 1930), *range(2700, 2730)], "speed"] += 600
    runs = read_with(model.schema, table).runs
    whole = model.diagnose_runs(runs)
    assert (whole.state[600:1300] == whole.bad_sensor_code).mean() > 0.9

    in_small_pieces(monkeypatch, sensors=6)
    alone, tasks = diagnose_in_pieces(model, runs), []

    class Recording(ThreadPoolExecutor):
        def submit(self, function, task):
            tasks.append(task)
            return super().submit(function, task)

    monkeypatch.setattr("tefd_tf.fleet.task._unpickled", lambda pickled: model)
    with Recording(1) as executor:
        shared = diagnose_in_pieces(model, runs, Cluster(executor, lambda: 2))
    assert sum(task.lead_in is not None for task in tasks) == 3000 // PIECE_ROWS
    assert 1 <= sum(task.lead_in is None for task in tasks[1:]) <= 3
    pd.testing.assert_frame_equal(shared.to_frame(), alone.to_frame(), check_exact=True)
    pd.testing.assert_frame_equal(shared.to_frame(), whole.to_frame(), atol=1e-4, rtol=1e-4)
    assert shared.notices == alone.notices == whole.notices


def test_only_a_few_pieces_are_out_at_once_and_none_has_labels(saved, monkeypatch):
    runs, out = read_with(saved.schema, fleet(), labels=True, unit="unit").runs, [0]
    monkeypatch.setattr(disk, "BLOCK_CELLS", 8 * 200)
    monkeypatch.setattr(assembly.Assembly, "add", lambda *_: out.append(out[-1] - 1))
    monkeypatch.setattr(assembly.Assembly, "diagnosis", lambda _: None)
    monkeypatch.setattr("tefd_tf.fleet.task._unpickled", lambda pickled: saved)

    class Counting(ThreadPoolExecutor):
        def submit(self, function, task):
            assert task.excerpt.runs.labels is None
            out.append(out[-1] + 1)
            return super().submit(function, task)

    with Counting(1) as executor:
        diagnose_in_pieces(saved, runs, Cluster(executor, lambda: 1))
    assert (max(out), out[-1]) == (scheduling._TASKS_PER_THREAD, 0)


def test_parts_hold_the_table_and_replace_only_earlier_parts(folder, monkeypatch):
    in_small_pieces(monkeypatch)
    tefd(f"diagnose {FLEET} --out one.parquet")
    (folder / "parts.parquet").mkdir()
    (folder / "parts.parquet/part-000099.parquet").write_text("earlier")
    tefd(f"diagnose {FLEET} --out parts.parquet --parts")
    assert len(written := sorted((folder / "parts.parquet").iterdir())) > 2
    pd.testing.assert_frame_equal(pd.read_parquet("parts.parquet"), pd.read_parquet("one.parquet"))

    def failing():
        yield pd.DataFrame({"score": [1.0]})
        raise OSError

    with pytest.raises(OSError):
        tables.write_parts(folder / "parts.parquet", failing())
    assert sorted((folder / "parts.parquet").iterdir()) == written
    (folder / "parts.parquet/notes.txt").write_text("mine")
    assert (
        "not a folder of parts" in tefd(f"diagnose {FLEET} --out parts.parquet --parts", 2).stderr
    )


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--out out.csv --parts", ".parquet"),
        ("--out out.parquet --parts --report out.parquet/report.html", "Two outputs"),
        ("--out out.csv --workers 2 --scheduler 127.0.0.1:1", "not both"),
        ("--out out.csv --workers 2", 'pip install ".[dask]"'),
    ],
)
def test_bad_options_are_refused(options, cause, folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert cause in tefd(f"diagnose {FLEET} {options}", status=2).stderr
    assert [path.name for path in folder.iterdir()] == ["fleet.csv"]


def test_a_scheduler_that_is_not_there_is_named(folder):
    pytest.importorskip("distributed")
    import dask

    with socket.socket() as unheard, dask.config.set({"distributed.comm.timeouts.connect": "0.2s"}):
        unheard.bind((cluster.LOOPBACK, 0))
        address = "tcp://{}:{}".format(*unheard.getsockname())
        said = tefd(f"diagnose {FLEET} --out out.csv --scheduler {address}", status=2).stderr
    assert f"Cannot reach a Dask scheduler at {address}" in said


def test_a_scheduler_without_workers_is_given_up_on(folder, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(cluster, "PATIENCE_SECONDS", 0.2)
    with cluster.local_cluster(0) as local:
        command = f"diagnose {FLEET} --out out.csv --scheduler {local.scheduler_address}"
        assert "no worker" in tefd(command, status=2).stderr


@pytest.mark.slow
def test_local_workers_listen_on_loopback_alone_and_give_the_same_scores(folder, monkeypatch):
    pytest.importorskip("distributed")
    import psutil

    def listening():
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        sockets = [each for process in processes for each in process.net_connections()]
        return {each.laddr for each in sockets if each.status == psutil.CONN_LISTEN}

    in_small_pieces(monkeypatch)
    tefd(f"evaluate {FLEET} --json alone.json")
    before, seen, finish = listening(), set(), assembly.Assembly.diagnosis
    monkeypatch.setattr(
        assembly.Assembly, "diagnosis", lambda self: seen.update(listening()) or finish(self)
    )
    environment = dict(os.environ)
    tefd(f"evaluate {FLEET} --json shared.json --workers 1")
    assert Path("shared.json").read_text() == Path("alone.json").read_text()
    assert len(seen - before) >= 3  # the scheduler, a nanny and its worker
    assert {address.ip for address in seen - before} == {cluster.LOOPBACK}
    assert dict(os.environ) == environment


@pytest.mark.slow
def test_the_result_is_that_of_one_process_although_a_worker_is_killed_midway(folder, monkeypatch):
    distributed = pytest.importorskip("distributed")
    import psutil

    in_small_pieces(monkeypatch)
    alone = tefd(f"diagnose {FLEET} --out alone.parquet")
    with cluster.local_cluster(2) as local, distributed.Client(local) as client:
        client.wait_for_workers(2)
        address, pid = min(client.run(os.getpid).items())
        victim, submit, submitted = psutil.Process(pid), scheduling._Dispatcher._submit, []

        def submit_and_kill(self, *arguments, **options):
            """The fifth task, which is within a unit, goes to a worker that never finishes it."""
            submitted.append(None)
            if len(submitted) != 5:
                return submit(self, *arguments, **options)
            victim.suspend()
            pinned = client.get_executor(workers=[address], allow_other_workers=True, pure=False)
            future = submit(replace(self, executor=pinned), *arguments, **options)
            while not client.processing()[address]:
                time.sleep(0.01)
            victim.kill()
            return future

        monkeypatch.setattr(scheduling._Dispatcher, "_submit", submit_and_kill)
        shared = tefd(
            f"diagnose {FLEET} --out shared.parquet --scheduler {local.scheduler_address}"
        )
        assert len(submitted) > 5 and address not in client.nthreads()
    found, expected = pd.read_parquet("shared.parquet"), pd.read_parquet("alone.parquet")
    pd.testing.assert_frame_equal(found, expected, check_exact=True)
    assert notes(shared) == notes(alone)
