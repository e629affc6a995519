"""The state folder: through SIGKILL, through a change of model, and from an earlier release."""

import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import pairwise
from pathlib import Path

import httpx
import numpy as np
import pandas as pd
import pytest
import working_plant
from serving import (
    PATIENCE,
    START,
    alarms_in,
    alarms_of,
    client_of,
    diagnosed,
    get,
    post,
    records,
    running,
    send,
    states_of,
    table_of,
    until,
)
from typer.testing import CliRunner

from tefd_tf.cli import app
from tefd_tf.errors import InputError
from tefd_tf.service.state.folder import DATABASE, FORMAT_VERSION, StateFolder

HERE = Path(__file__).parent
KILLS = 20
LEAKING = table_of("A", "leak")


def three_units():
    """Of `plant_model`'s plant, with faults, lost rows, a gap, and one unit at other levels."""
    tables = []
    for seed, unit in enumerate("ABC", 30):
        table = working_plant.healthy(900, seed).assign(unit=unit)
        table = working_plant.with_fault(table, "leak", 200 + 4 * seed, 400, size=1.5)
        table = working_plant.with_fault(table, "fouling", 700, 800 if unit == "A" else None, 1.5)
        table["vibration"] += 3 * (unit == "C")
        tables.append(table.drop(index=[150, *(range(560, 580) if unit == "B" else [])]))
    table = pd.concat(tables).sort_values("time", kind="stable").reset_index(drop=True)
    return table.assign(time=table["time"].dt.strftime("%Y-%m-%dT%H:%M:%S"))


class Restarts:
    """Starts `tefd serve` again and again. `url` is that of the one that last came up."""

    def __init__(self, forker):
        self.forker, self.url, self.process = forker, None, None

    def start(self, wait=True):
        self.forker.stdin.write("\n")
        self.forker.stdin.flush()
        self.process = int(self.forker.stdout.readline())
        if wait:
            self.url = self.forker.stdout.readline().split()[-1]

    def kill(self):
        os.kill(self.process, signal.SIGKILL)
        while self.forker.stdout.readline().strip():
            pass

    def call(self, method, path, body=None):
        """As a sender that tries until it is answered."""

        def attempt():
            try:
                with client_of(self.url, verify=False) as client:  # loading CAs takes long
                    return [client.request(method, path, json=body).raise_for_status().json()]
            except httpx.TransportError:
                return None

        return until(attempt)[0]


@contextmanager
def restarting(model, state):
    command = [sys.executable, HERE / "forking.py", "serve", model, "--state", state]
    command += ["--unit", "unit", "--port", "0", "--silence", "1e6"]
    environment = os.environ | {"PYTHONPATH": str(HERE.parent)}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, env=environment, start_new_session=True, **pipes) as forker:
        try:
            yield Restarts(forker)
        finally:
            os.killpg(forker.pid, signal.SIGKILL)


@pytest.mark.compiles  # or each start would import TensorFlow
@pytest.mark.skipif(sys.platform != "linux", reason="forks a process that has its imports done")
def test_sigkill_loses_and_doubles_nothing(plant_model, tmp_path):
    plant_model.save(tmp_path / "model")
    table, chance = three_units(), random.Random(0)
    cuts = [0, *sorted(chance.sample(range(1, len(table)), 240)), len(table)]
    answered, handled = [], set()

    def operate(service):
        for start, stop in pairwise(cuts):
            answer = service.call("POST", "/api/rows", records(table[start:stop]))
            answered.append(answer["accepted"] + answer["duplicates"])
            for number in {each["id"] for each in service.call("GET", "/api/alarms")} - handled:
                service.call("POST", f"/api/alarms/{number}/acknowledge")
                service.call("POST", f"/api/alarms/{number}/shelve", {"hours": 8})
                service.call("POST", f"/api/alarms/{number}/verdict", {"verdict": f"F{number}"})
                handled.add(number)

    with (
        restarting(tmp_path / "model", tmp_path / "state") as service,
        ThreadPoolExecutor() as pool,
    ):
        service.start()
        sender = pool.submit(operate, service)
        for kill, moment in enumerate(sorted(chance.sample(range(len(cuts) - 10), KILLS))):
            until(lambda moment=moment: len(answered) >= moment or sender.done())
            time.sleep(chance.uniform(0, 0.05))
            service.kill()
            if kill % 7 == 6:  # and once more, as it starts
                service.start(wait=False)
                time.sleep(chance.uniform(0.3, 2))
                service.kill()
            service.start()
        sender.result(PATIENCE)

        with client_of(service.url) as client:
            assert sum(answered) == len(table)
            for unit, own in table.groupby("unit"):
                stored = get(client, "/api/rows", unit=unit)
                expected = plant_model.diagnose(own, unit="unit")
                assert [row["time"] for row in stored] == own["time"].tolist()
                assert [row["state"] for row in stored] == expected["state"].tolist()
                np.testing.assert_allclose(
                    [x["score"] for x in stored], expected["score"], atol=0.01
                )
            assert alarms_in(client) == alarms_of(plant_model, table)
            alarms, log = get(client, "/api/alarms"), get(client, "/api/log")
    assert len(alarms) >= 6
    assert all(x["acknowledged"] and x["shelved"] and x["verdict"] == f"F{x['id']}" for x in alarms)
    counts = Counter(entry["event"] for entry in log)
    assert [counts[each] for each in ("raised", "acknowledged", "verdict")] == [len(alarms)] * 3


def test_a_refit_without_data_learns_what_was_normal_and_says_what_it_forgot(
    model_folder, tmp_path
):
    state, refitted = tmp_path / "state", tmp_path / "refitted"
    command = ["refit", "--state", str(state), "--out", str(refitted)]
    assert "has used" in CliRunner().invoke(app, command).stderr
    with running(model_folder, state) as client:
        assert "no rows yet" in CliRunner().invoke(app, command).stderr
        send(client, table_of("A", "normal", "overspeed", "normal", "overspeed", seed=40))
        for alarm in get(client, "/api/alarms"):
            post(client, f"/api/alarms/{alarm['id']}/verdict", verdict="normal")
    assert "forgotten 'leak'" in CliRunner().invoke(app, command, catch_exceptions=False).stdout
    comparison = json.loads(StateFolder(state).proposal.read_text())["comparison"]
    (judged,) = (each for each in comparison if each["rows from"] == "verdicts")
    assert float(judged["old"]) < 0.5 < float(judged["new"])

    with running(refitted, state) as client:  # a restart with another model takes that up
        assert get(client, "/api/model")["classes"] == ["normal"]
        assert len(states_of(client, "A")) == 960
        assert "leak" in post(client, "/api/model", path=str(model_folder))["classes"]
        assert client.post("/api/model", json={"path": str(state)}).status_code == 422


def test_the_folder_of_format_1_opens(model, model_folder, tmp_path):
    """Never write `state_1.sql` anew: a change that breaks this needs a new format version."""
    with closing(sqlite3.connect(tmp_path / DATABASE)) as db:
        db.executescript((HERE / "state_1.sql").read_text("utf-8"))
    with running(model_folder, tmp_path, keep_days=1e6) as client:
        (alarm,) = get(client, "/api/alarms")
        assert (alarm["id"], alarm["unit"], alarm["end"]) == (1, "A", None)
        assert (alarm["acknowledged"], alarm["verdict"]) == (True, "Worn seal")
        assert [each["text"] for each in alarm["comments"]] == ["Seal ordered."]
        answer = send(client, LEAKING[70:])
        assert (answer["duplicates"], answer["accepted"]) == (60, 110)
        assert [each["state"] for each in answer["states"]] == diagnosed(model, LEAKING[70:])[60:]
        assert get(client, "/api/units")[0]["time"] == START + 239 * 60
        assert [each["id"] for each in get(client, "/api/alarms", latest=0)] == [1]


def test_a_folder_is_refused_if_it_is_in_use_newer_or_of_another_plant(
    model_folder, plant_model, tmp_path
):
    def refusal(model, state):
        with pytest.raises(InputError) as caught, running(model, state):
            pass
        return str(caught.value)

    state = tmp_path / "state"
    with running(model_folder, state):
        assert "Another `tefd serve`" in refusal(model_folder, state)
    plant_model.save(tmp_path / "other")
    assert "of its own" in refusal(tmp_path / "other", state)
    with StateFolder(state).writing() as db:
        db.execute(f"PRAGMA user_version = {FORMAT_VERSION + 1}")
    assert "Upgrade tefd-tf" in refusal(model_folder, state)
    (state / DATABASE).write_text("no database" * 100)
    assert "Cannot open" in refusal(model_folder, state)
