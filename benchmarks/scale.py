"""Time and peak memory of every feature, through the CLI and through Python, at several shapes."""

import multiprocessing
import os
import resource
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Annotated, NamedTuple

import typer


class Shape(NamedTuple):
    runs: int
    rows_per_run: int
    sensors: int = 52
    classes: int = 21
    interleaved: bool = False  # the runs are units that are logged side by side


SHAPES = {
    "1k": Shape(4, 250, classes=4),
    "1M": Shape(1_000, 1_000),
    "10M": Shape(10_000, 1_000),
    "10M-interleaved": Shape(100, 100_000, interleaved=True),
    "500-sensors": Shape(100, 500, sensors=500),
    "100-classes": Shape(400, 500, classes=100),
    "5000-runs": Shape(5_000, 60),
    "one-run": Shape(1, 1_000_000),
}
COMMANDS = {
    "read": None,
    "inspect": "inspect data.parquet",
    "fit": "fit data.parquet --out model",
    "diagnose": "diagnose model data.parquet --out diagnosis.parquet",
    "evaluate": "evaluate model data.parquet",
    "explain": "explain model data.parquet --out explanation.csv",
    "report": "evaluate model data.parquet --report report.html",
    "monitor": "monitor model",
    "tune": "tune data.parquet --out search-cli --max-trials 1",
    "export": "export model --out export",
}
SCORING = ["diagnose", "evaluate", "explain"]
ALL_SHAPES, ALL_FEATURES = list(SHAPES), list(COMMANDS)
INTERFACES = ["cli", "python"]
_STRETCH = 1_000  # rows; the second half of each is a fault, or else normal too
_BLOCK = 100_000  # rows that are made and written at once
_RUNS_PER_CLASS = 2  # in the sample that a model is fitted on, when the fit is not to be measured
_LIVE_SHARE = 1 / 1_000  # of the rows, and at least 1,000, go through the monitor


def write_data(shape: Shape, folder: Path) -> None:
    """Coupled, autocorrelated sensors, of which each fault shifts one and shakes another."""
    import numpy as np
    import pandas as pd
    import pyarrow as pa
    import pyarrow.parquet as pq
    from scipy.signal import lfilter

    rng, total = np.random.default_rng(0), shape.runs * shape.rows_per_run
    stretch, names = min(_STRETCH, shape.rows_per_run), [f"tag{i}" for i in range(shape.sensors)]
    writer = None
    for start in range(0, total, _BLOCK):
        row = np.arange(start, min(start + _BLOCK, total))
        values = lfilter([0.6], [1, -0.8], rng.normal(size=(len(row), shape.sensors)), axis=0)
        values += 0.5 * np.roll(values, 1, axis=1)
        label = row // stretch % shape.classes * (row % stretch >= stretch // 2)
        faulty = np.flatnonzero(label)
        values[faulty, label[faulty] % shape.sensors] += 4 * (-1) ** (
            label[faulty] // shape.sensors
        )
        values[faulty, 7 * label[faulty] % shape.sensors] += rng.normal(size=len(faulty))
        table = pd.DataFrame(values.round(4), columns=names)
        run, age = divmod(row, shape.rows_per_run)
        if shape.interleaved:
            turn, run = divmod(row // stretch, shape.runs)
            age = turn * stretch + row % stretch
        table = table.assign(run=run, time=age * 60, label=label)
        if shape.interleaved:
            table = table.sort_values("time", kind="stable", ignore_index=True)
        part = pa.Table.from_pandas(table)
        if writer is None:
            writer = pq.ParquetWriter(folder / "data.parquet", part.schema, use_dictionary=False)
            table.head(max(int(total * _LIVE_SHARE), 1_000)).to_csv(
                folder / "live.csv", index=False
            )
        writer.write_table(part)
    assert writer is not None
    writer.close()


def fit_on_sample(shape: Shape, folder: Path) -> None:
    """Leaves a `model` for data of this shape, in a small part of the time that all of it takes."""
    sample = Shape(_RUNS_PER_CLASS * shape.classes, _STRETCH, shape.sensors, shape.classes)
    write_data(sample, folder)
    through_cli("fit", folder)


def through_cli(feature: str, folder: Path, *options: str) -> tuple[float, float] | None:
    """Seconds and gigabytes of the whole process, start-up included."""
    if (arguments := COMMANDS[feature]) is None:
        return None
    with (folder / "live.csv").open() as rows, (folder / "log").open("w") as log:
        start = time.perf_counter()
        command = [sys.executable, "-m", "tefd_tf", *arguments.split(), *options]
        process = subprocess.Popen(command, cwd=folder, stdin=rows, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError((folder / "log").read_text()[-2000:])
    return time.perf_counter() - start, usage.ru_maxrss / 2**20


def through_python(feature: str, folder: Path) -> tuple[float, float] | None:
    """Seconds of the call, after imports and loading the model, and gigabytes of the process."""
    import pandas as pd

    from tefd_tf import Monitor, fit, load, read_table, tune
    from tefd_tf.evaluation import evaluate
    from tefd_tf.reading import read_with
    from tefd_tf.report.page import write_report

    if feature == "inspect":
        return None
    data = folder / "data.parquet"
    if feature not in ("read", "fit", "tune"):
        model = load(folder / "model")

    def assess(report: bool) -> None:
        reading = read_with(model.schema, data, labels=True)
        diagnosis = model.diagnose_runs(reading.runs)
        result = evaluate(reading.runs, diagnosis)
        if report:
            write_report(folder / "report.html", model, reading, diagnosis, result)

    calls = {
        "read": lambda: read_table(data),
        "fit": lambda: fit(data).save(folder / "model"),
        "diagnose": lambda: model.diagnose(data),
        "evaluate": lambda: assess(report=False),
        "explain": lambda: model.explain(data),
        "report": lambda: assess(report=True),
        "monitor": lambda: list(
            map(Monitor(model).update, pd.read_csv(folder / "live.csv").to_dict("records"))
        ),
        "tune": lambda: tune(data, folder / "search-python", max_trials=1),
        "export": lambda: model.export(folder / "export"),
    }
    start = time.perf_counter()
    calls[feature]()
    return time.perf_counter() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def main(
    shape: Annotated[list[str], typer.Option(help=f"Any of {ALL_SHAPES}.")] = ALL_SHAPES,
    feature: Annotated[list[str], typer.Option(help=f"Any of {ALL_FEATURES}.")] = ALL_FEATURES,
    interface: Annotated[list[str], typer.Option(help="cli or python.")] = INTERFACES,
    memory: Annotated[
        bool, typer.Option("--memory", help=f"Only {SCORING} on 10M rows, through the CLI.")
    ] = False,
) -> None:
    """Each measurement has a process of its own. Linux only."""
    if memory:
        shape, feature, interface = ["10M"], SCORING, ["cli"]
    fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1)
    ways = {"cli": through_cli, "python": through_python}
    for name in shape:
        with tempfile.TemporaryDirectory() as folder:
            if "fit" not in feature:
                fresh.submit(fit_on_sample, SHAPES[name], Path(folder)).result()
            fresh.submit(write_data, SHAPES[name], Path(folder)).result()
            for each in feature:
                for way in interface:
                    if found := fresh.submit(ways[way], each, Path(folder)).result():
                        figures = f"{found[0]:7.1f} s {found[1]:5.2f} GB"
                        print(f"{name:15} {each:9} {way:7} {figures}", flush=True)
    fresh.shutdown()


if __name__ == "__main__":
    typer.run(main)
