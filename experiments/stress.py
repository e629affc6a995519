"""The default network on simulated runs made harder: short, scarce, blanked, joined, unseen."""

import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from experiments.protocol import run_command
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs, ranges
from tefd_tf.datasets import load_braatz, load_rieth
from tefd_tf.evaluation import evaluate, metrics
from tefd_tf.model import FaultModel, fit
from tefd_tf.settings import Settings

Figures = dict[str, float]
LEFT_OUT = ("6", "7", "10", "14", "16", "17", "19", "20")


def rates(model: FaultModel, test: Runs) -> Figures:
    result = evaluate(test, model.diagnose_runs(test))
    return {
        "diagnosis rate": result.diagnosis_rate,
        "as shipped": result.shipped_diagnosis_rate,
        "false alarms": result.shipped_false_alarm_rate,
    }


def on_images(model: FaultModel, test: Runs, height: int = 20) -> Figures:
    """LG-CNN's measure: the faulty rows cut into images, each diagnosed with no history."""
    starts, stops, labels = test.events()
    starts, counts = starts[labels != NORMAL], (stops - starts)[labels != NORMAL] // height
    rows = ranges(starts, starts + counts * height)
    images = Runs(test.values[rows], test.sensors, np.arange(0, len(rows) + 1, height))
    named = model.diagnose_runs(images).fault[height - 1 :: height]
    return {"FDR": float(np.mean(named == np.repeat(labels[labels != NORMAL], counts)))}


def with_blanks(model: FaultModel, test: Runs, share: float = 0.05) -> Figures:
    blank = np.random.default_rng(0).random(test.values.shape, np.float32) < share
    return rates(model, replace(test, values=np.where(blank, np.nan, test.values)))


def with_dead_tags(model: FaultModel, test: Runs, normal_runs: int = 3) -> Figures:
    """For the worst tag, the share of normal rows given a fault's name while that tag is dead."""
    assert test.labels is not None
    quiet = np.flatnonzero(np.maximum.reduceat(test.labels, test.bounds[:-1]) == NORMAL)
    runs = test.select(quiet[:normal_runs])
    deaths = {"missing": np.nan, "frozen": runs.values[runs.per_row(runs.bounds[:-1])], "zero": 0}
    worst = {}
    for death, reading in deaths.items():
        shares = []
        for dead in np.eye(len(runs.sensors), dtype=bool):
            values = np.where(dead, reading, runs.values)
            state = model.diagnose_runs(replace(runs, values=values)).state
            shares.append(np.mean((state != NORMAL) & (state < len(model.classes))))
        worst[death] = float(max(shares))
    return worst


def fit_as_one_history(train: Runs, settings: Settings) -> FaultModel:
    """From the runs end to end with timestamps and an event log, and no run column."""
    times = pd.date_range("2024-01-01", periods=len(train.values), freq=f"{train.period:.0f}s")
    history = pd.DataFrame(train.values, columns=list(train.sensors)).assign(time=times)
    starts, stops, labels = train.events()
    names = np.array(train.classes)[labels]
    events = pd.DataFrame({"start": times[starts], "end": times[stops - 1], "fault": names})
    with tempfile.TemporaryDirectory() as folder:
        events[labels != NORMAL].to_csv(log := Path(folder, "events.csv"), index=False)
        return fit(history, settings, ReadOptions(events=str(log)))


def left_out(train: Runs, test: Runs, fault: str, settings: Settings) -> Figures:
    """To a model that never saw the fault: the share of its rows that are abnormal, and the shares
    of those that are `unknown`, and that take no fault's name."""
    assert train.labels is not None and test.labels is not None
    code = train.classes.index(fault)
    model = fit(
        replace(train, labels=np.where(train.labels == code, UNLABELLED, train.labels)), settings
    )
    diagnosis = model.diagnose_runs(test)
    state = diagnosis.state[test.labels == code]
    abnormal = state[state != NORMAL]
    return {
        "abnormal": len(abnormal) / len(state),
        "unknown": float(np.mean(abnormal == diagnosis.unknown_code)),
        "unnamed": float(np.mean(abnormal >= len(model.classes))),
    }


def from_normal_alone(settings: Settings) -> Figures:
    """Detection over the Braatz faults, by a model of `d00.dat`."""
    train, test = load_braatz()
    assert test.labels is not None
    diagnosis = fit(replace(train.select([0]), labels=None), settings).diagnose_runs(test)
    scored = metrics.scored_rows(test)
    threshold = metrics.threshold_at(diagnosis.score[scored & (test.labels == NORMAL)], 0.01)
    at_one, shipped = (
        metrics.mean_rate(metrics.share_per_fault(hit, test.labels, scored))
        for hit in (diagnosis.score > threshold, diagnosis.state != NORMAL)
    )
    false_alarms = metrics.shipped_false_alarm_rate(diagnosis.state, test.labels, scored)
    return {"detection at 1%": at_one, "as shipped": shipped, "false alarms": false_alarms}


def measure(check: str, data: Path, settings: Settings) -> Figures:
    if check == "normal-only":
        return from_normal_alone(settings)
    train, test = load_rieth(data)
    if check == "images":
        return on_images(fit(train, replace(settings, window=20)), test)
    if check == "five-runs":
        return rates(fit(load_rieth(data, runs_per_class=5)[0], settings), test)
    if check == "joined":
        return rates(fit_as_one_history(train, settings), test)
    if check == "unknown":
        shares = pd.DataFrame({each: left_out(train, test, each, settings) for each in LEFT_OUT})
        shares["mean"] = shares.mean(axis=1)
        return {f"{fault}, {name}": x for fault in shares for name, x in shares[fault].items()}
    model = fit(train, settings)
    parts = {"whole": rates, "blanked": with_blanks, "dead tag": with_dead_tags}
    return {
        f"{part}, {name}": figure
        for part, function in parts.items()
        for name, figure in function(model, test).items()
    }


CHECKS = ["images", "five-runs", "missing", "joined", "unknown", "normal-only"]


def main(
    data: Annotated[Path, typer.Option(help="A folder in Rieth's layout.")],
    check: Annotated[list[str], typer.Option(help=f"Any of {CHECKS}.")] = CHECKS,
    seeds: int = 3,
) -> None:
    """Prints each figure as the mean over seeds."""
    if strangers := set(check) - set(CHECKS):
        raise typer.BadParameter(f"Expected checks among {CHECKS}, received {strangers}.")
    for name in check:
        figures = pd.DataFrame([measure(name, data, Settings(seed=seed)) for seed in range(seeds)])
        print(f"{name}\n{figures.agg(['mean', 'std']).T.round(4)}\n", flush=True)


if __name__ == "__main__":
    run_command(main)
