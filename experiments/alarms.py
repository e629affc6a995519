"""Measures alarms, explanations and the monitor on runs that the model has not seen."""

import mmap
import time
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from tefd_tf.alarms.excerpts import run_around
from tefd_tf.alarms.explain import explain_alarm, explained_rows
from tefd_tf.alarms.log import alarm_log
from tefd_tf.alarms.monitor import Monitor
from tefd_tf.cli.console import say, say_table
from tefd_tf.cli.evaluate import say_evaluation
from tefd_tf.data.runs import NORMAL, Runs, ranges
from tefd_tf.datasets import load_rieth
from tefd_tf.delays import DEFAULT_DELAYS
from tefd_tf.evaluation.alarm_metrics import event_delays
from tefd_tf.evaluation.results import evaluate, right_states, summarise_events
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.model import FaultModel, fit, load
from tefd_tf.reading import ReadOptions, read_training
from tefd_tf.report.wording import duration

ABRUPT_FAULTS = ("1", "4", "5", "6", "7", "14")
VALIDATION_RUNS = 8  # the last of each class
LATHE_FOLDS = 4
RECOVERY_ROWS = 200
DROPS = ("drop when fixed", "drop when blanked")
# The sensors that each fault acts on most directly: model-labelled, from the simulator's equations.
KEYED_SENSORS = {
    "1": "xmeas_1 xmv_3 xmeas_4",
    "2": "xmeas_10 xmv_6 xmeas_24 xmeas_30",
    "4": "xmv_10 xmeas_9",
    "5": "xmv_11 xmeas_22",
    "6": "xmeas_1 xmv_3",
    "7": "xmv_4 xmeas_4",
    "10": "xmeas_18",
    "11": "xmv_10 xmeas_9",
    "12": "xmeas_22 xmeas_11",
    "14": "xmeas_9 xmeas_21 xmv_10",
    "16": "xmeas_19 xmeas_18 xmv_9",
    "17": "xmeas_21 xmeas_9 xmv_10",
    "18": "xmeas_22",
    "19": "xmv_5 xmeas_5",
    "20": "xmv_5 xmeas_20 xmeas_13",
}


def labels_of(runs: Runs) -> np.ndarray:
    assert runs.labels is not None
    return runs.labels


def run_faults(runs: Runs) -> np.ndarray:
    """`[runs]`: the fault of each, or normal."""
    return np.maximum.reduceat(labels_of(runs), runs.bounds[:-1])


def abrupt_naming_delay(runs: Runs, diagnosis: Diagnosis) -> float:
    truth = right_states(runs.classes, diagnosis)[labels_of(runs)]
    log = alarm_log(diagnosis, runs.bounds)
    events = event_delays(runs, log, truth, diagnosis.no_data_code)
    abrupt = np.isin(np.array(runs.classes)[events.fault], ABRUPT_FAULTS)
    return summarise_events(events, abrupt, runs.period).naming_delay


def with_recovery(runs: Runs) -> Runs:
    """Each fault run, followed at once by the start of a normal run."""
    faults = run_faults(runs)
    faulty = np.flatnonzero(faults != NORMAL)
    normal = runs.bounds[np.resize(np.flatnonzero(faults == NORMAL), len(faulty))]
    starts = np.column_stack([runs.bounds[faulty], normal])
    stops = np.column_stack([runs.bounds[faulty + 1], normal + RECOVERY_ROWS])
    rows = ranges(starts.ravel(), stops.ravel())
    bounds = np.r_[0, np.cumsum((stops - starts).sum(axis=1))]
    values, labels = runs.values[rows], labels_of(runs)[rows]
    return replace(runs, values=values, labels=labels, bounds=bounds, names=(), groups=None)


def judge_explanations(model: FaultModel, runs: Runs, causes: list[set[str]]) -> pd.DataFrame:
    """A row for each alarm that stands during a fault, in a run with `causes`, and each ranking.

    The drops are of the mean score over the explained rows, with the three sensors fixed at their
    normal value, or blanked, which the network fills with what is normal given the others.
    """
    diagnosis, rng = model.diagnose_runs(runs), np.random.default_rng(0)
    records, trials, scores = [], [], []
    for alarm in alarm_log(diagnosis, runs.bounds).alarms:
        keyed = causes[np.searchsorted(runs.bounds, alarm.start, side="right") - 1]
        if not keyed or labels_of(runs)[alarm.start : alarm.end + 1].max() <= NORMAL:
            continue
        start, stop = explained_rows(diagnosis, alarm)
        suspects = explain_alarm(model, runs, diagnosis, alarm, top=3)
        raised = replace(alarm, end=alarm.start)
        at_once = explain_alarm(model, runs, diagnosis, raised, top=3)
        z_scores = np.nan_to_num(runs.values[start:stop] - model.normal_value) / model.normal_spread
        rankings = {
            "explain": [model.sensors.index(suspect.sensor) for suspect in suspects],
            "monitor, when raised": [model.sensors.index(suspect.sensor) for suspect in at_once],
            "largest z-score": np.argsort(-np.square(z_scores).mean(axis=0))[:3].tolist(),
            "random": rng.choice(len(model.sensors), 3, replace=False).tolist(),
        }
        history = runs.values[max(run_around(runs, start)[0], start - model.history) : stop]
        for method, top in rankings.items():
            hits = [model.sensors[sensor] in keyed for sensor in top]
            records.append((method, any(hits[:1]), any(hits)))
            for replacement in (model.normal_value, np.nan):
                chosen = np.isin(np.arange(len(model.sensors)), top)
                trials.append(np.where(chosen, replacement, history))
                scores.append(diagnosis.score[start:stop])
    bounds = np.cumsum([0, *map(len, trials)])
    rescored = model.diagnose_runs(Runs(np.concatenate(trials), model.sensors, bounds)).score
    drops = [
        np.mean(score - rescored[end - len(score) : end])
        for score, end in zip(scores, bounds[1:], strict=True)
    ]
    judged = pd.DataFrame(records, columns=["ranking", "first", "in top three"])
    judged[list(DROPS)] = np.reshape(drops, (-1, len(DROPS)))
    return judged


def say_explanations(judged: pd.DataFrame) -> None:
    rankings = judged.groupby("ranking", sort=False)
    say_table(
        [
            {"ranking": str(name), "alarms": str(len(rows))}
            | {column: f"{rows[column].mean():.3f}" for column in judged.columns[1:]}
            for name, rows in rankings
        ]
    )
    for drop in DROPS:
        ours, chance = (rankings.get_group(name)[drop].to_numpy() for name in ("explain", "random"))
        say(f"The {drop} is larger than for random sensors in {np.mean(ours > chance):.1%}.")


def say_monitor(model: FaultModel, runs: Runs) -> None:
    """Replays every fourth class's first run whole, then with gaps and 5% of its cells blank."""
    whole = runs.select(np.unique(run_faults(runs), return_index=True)[1][::4]).to_frame()
    sensors, rng = list(runs.sensors), np.random.default_rng(0)
    holed = whole[whole.index % 400 < 390].copy()
    holed[sensors] = holed[sensors].mask(rng.random((len(holed), len(sensors))) < 0.05)
    for caption, table in {"whole": whole, "with gaps and blanks": holed}.items():
        monitor, seconds, states, raised = Monitor(model), [], [], []
        for row in table.to_dict("records"):
            began = time.perf_counter()
            changes = monitor.update(row)
            seconds.append(time.perf_counter() - began)
            states += [each.state for each in monitor.states]
            raised += [each.time for each in changes if each.event == "raised"]
        differing = np.sum(model.diagnose(table)["state"].to_numpy() != np.array(states))
        same = raised == model.alarms(table)["start"].tolist()
        say(
            f"Monitor, {caption}: {differing} of {len(states):,} states differ from the batch's; "
            f"same alarms: {same}; median update {1000 * np.median(seconds):.2f} ms."
        )


def say_memory(model: FaultModel, runs: Runs, rows: int) -> None:
    """Resident memory, which Linux gives in pages, after each tenth of a long replay."""
    monitor, stream = Monitor(model), cycle(runs.to_frame().to_dict("records"))
    for tenth in range(1, 11):
        for row in islice(stream, rows // 10):
            monitor.update(row)
        pages = int(Path("/proc/self/statm").read_text().split()[1])
        say(f"After {tenth * (rows // 10):,} rows: {pages * mmap.PAGESIZE / 2**20:.1f} MB.")


def measure_tep(folder: Path, saved: Path | None, validation: bool, soak: int) -> None:
    train, test = load_rieth(folder)
    if validation:
        assert train.groups is not None
        held_out = np.isin(train.groups, np.unique(train.groups)[-VALIDATION_RUNS:])
        train, test = (train.select(np.flatnonzero(part)) for part in (~held_out, held_out))
    model = load(saved) if saved else fit(train)
    diagnosis = model.diagnose_runs(test)
    say(f"{len(test)} {'validation' if validation else 'test'} runs, {DEFAULT_DELAYS}")
    say_evaluation(evaluate(test, diagnosis, overlap=model.overlap(test)))
    delay = duration(abrupt_naming_delay(test, diagnosis), test.period)
    say(f"Median time to the right name on faults {', '.join(ABRUPT_FAULTS)}: {delay}.")
    recovering = with_recovery(test)
    clearing = evaluate(recovering, model.diagnose_runs(recovering)).alarms.clearing_delay
    say(f"Median time to clear once normal again: {duration(clearing / (test.period or 1), None)}.")
    keys = [KEYED_SENSORS.get(test.classes[fault], "") for fault in run_faults(test)]
    say_explanations(judge_explanations(model, test, [set(key.split()) for key in keys]))
    say_monitor(model, test)
    if soak:
        say_memory(model, test, soak)


def measure_lathe(folder: Path) -> None:
    """Cross-validates by run."""
    log = folder / "events.csv"
    options = ReadOptions(events=log, run=("run",), time="time_s", tag="node", value="value")
    runs = read_training(folder / "signals.csv.gz", options).runs
    causes = pd.read_csv(log, index_col="run")["causes"].str.split().map(set)
    fold = np.argsort(np.argsort(run_faults(runs), kind="stable")) % LATHE_FOLDS
    judged = []
    for held_out in range(LATHE_FOLDS):
        model = fit(runs.select(np.flatnonzero(fold != held_out)))
        test = runs.select(np.flatnonzero(fold == held_out))
        judged.append(judge_explanations(model, test, causes[list(test.names)].tolist()))
    say(f"Lathe, {len(runs)} runs in {LATHE_FOLDS} folds:")
    say_explanations(pd.concat(judged))


def main(
    data: Annotated[Path | None, typer.Option(help="A folder of runs in Rieth's layout.")] = None,
    lathe: Annotated[Path | None, typer.Option(help="The folder of the lathe's files.")] = None,
    model: Annotated[
        Path | None, typer.Option(help="A model of --data, to save fitting one.")
    ] = None,
    validation: Annotated[
        bool,
        typer.Option(
            "--validation",
            help="Measure on the last training runs of each class, and fit on the others.",
        ),
    ] = False,
    soak: Annotated[int, typer.Option(help="Rows to watch the monitor's memory over.")] = 0,
) -> None:
    """Measure alarms, explanations and the monitor."""
    if not (data or lathe):
        raise typer.BadParameter("Give --data, --lathe or both.")
    if data:
        measure_tep(data, model, validation, soak)
    if lathe:
        measure_lathe(lathe)


if __name__ == "__main__":
    typer.run(main)
