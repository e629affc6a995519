"""Runs the demo and each other command of the `tefd` that is installed beside this interpreter."""

import contextlib
import json
import shlex
import subprocess
import sysconfig
import tempfile
import threading
import time
from pathlib import Path

import httpx
import pandas as pd

from tefd_tf.cli import app

TEFD = Path(sysconfig.get_path("scripts")) / "tefd"
PATIENCE = 600  # seconds; only a command that hangs takes so long
FEW_CLASSES = ["normal", "1", "4"]  # two plain faults keep every fit after the demo's short
TRAINING = "train.csv --label label --run run --time time --window 20 --steps 50"
LEAST_DIAGNOSIS_RATE = 0.9  # of the demo's model on those faults, where it is close to 1

commands_run: set[str] = set()


def tefd(line: str, stdin: str = "") -> str:
    """Runs a command, which must succeed, and returns its output."""
    start, arguments = time.monotonic(), shlex.split(line)
    done = subprocess.run(
        [TEFD, *arguments], input=stdin, capture_output=True, text=True, timeout=PATIENCE
    )
    assert done.returncode == 0, f"tefd {line} failed:\n{done.stdout}{done.stderr}"
    print(f"{time.monotonic() - start:4.0f} s  tefd {line}", flush=True)
    commands_run.add(arguments[0])
    return done.stdout


def few_runs(path: str) -> pd.DataFrame:
    """The runs of this file of the demo that hold only `FEW_CLASSES`."""
    table = pd.read_csv(path, dtype={"run": str, "label": str})
    return table[table["label"].isin(FEW_CLASSES).groupby(table["run"]).transform("all")]


def check_scoring(test: pd.DataFrame, faulty_run: pd.DataFrame) -> None:
    tefd("diagnose demo/model test.parquet --out states.csv --report report.html")
    assert len(pd.read_csv("states.csv")) == len(test)
    tefd("evaluate demo/model test.parquet --json scores.json")
    assert json.loads(Path("scores.json").read_text())["diagnosis_rate"] > LEAST_DIAGNOSIS_RATE
    tefd("explain demo/model test.parquet --out why.csv")
    assert len(pd.read_csv("why.csv"))
    assert '"raised"' in tefd("monitor demo/model", stdin=faulty_run.to_csv(index=False))


def check_service(faulty_run: pd.DataFrame) -> None:
    command = [str(TEFD), "serve", "model", "--state", "state", "--port", "0"]
    rows = faulty_run.drop(columns=["run", "label"]).to_dict("records")
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as service:
        watchdog = threading.Timer(PATIENCE, service.kill)
        watchdog.start()
        try:
            assert service.stdout is not None
            url = service.stdout.readline().split()[-1]
            with httpx.Client(base_url=url, timeout=PATIENCE, trust_env=False) as client:
                assert client.post("/api/rows", json=rows).json()["accepted"] == len(rows)
                assert client.get("/api/alarms").raise_for_status().json()
                for path in ("/", "/api/units", "/metrics"):
                    client.get(path).raise_for_status()
            service.terminate()
            assert service.wait() == 0
        finally:
            watchdog.cancel()
            service.kill()
    print("        tefd serve model --state state", flush=True)
    commands_run.add("serve")


def main() -> None:
    tefd("demo --out demo")
    few_runs("demo/train.csv").to_csv("train.csv", index=False)
    test = few_runs("demo/test.csv")
    test.to_parquet("test.parquet", index=False)
    faulty_run = test[test["run"] == "1"]
    check_scoring(test, faulty_run)

    assert "Runs: 3" in tefd("inspect train.csv --label label")
    tefd(f"fit {TRAINING} --no-compile --out model")
    tefd("export model --out exported")
    tefd("export model --format onnx --out model.onnx")
    check_service(faulty_run)
    tefd("refit --state state train.csv --out refitted")
    tefd(f"tune {TRAINING} --max-trials 1 --out search")

    commands = {each.callback.__name__ for each in app.registered_commands if each.callback}
    assert commands == commands_run, f"This check does not run {commands - commands_run}."


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        main()
