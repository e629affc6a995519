"""How soon a saved model answers: `tefd diagnose` on one run, and the monitor on one row.

    python -m benchmarks.latency tefd-demo/model

The model must be of Tennessee Eastman's 52 sensors. Peak memory is as Linux gives it.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING

import typer

if TYPE_CHECKING:
    import pandas as pd

REPEATS = 5
FAULT = 1  # its test run has 160 normal rows, and then 800 in alarm
BLANKS = 0.05


def run(*arguments: str | Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a new Python process."""
    start = time.perf_counter()
    quiet = subprocess.DEVNULL
    process = subprocess.Popen([sys.executable, *arguments], stdout=quiet, stderr=quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, process.args)
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def time_start(model: Path) -> None:
    """This process stays small until then, since a child's peak starts from its parent's."""
    with tempfile.TemporaryDirectory() as folder:
        rows, out = Path(folder, "rows.csv"), Path(folder, "states.csv")
        run(
            "-c",
            f"import benchmarks.latency as me; me.one_run().to_csv({str(rows)!r}, index=False)",
        )
        commands = [
            ["-m", "tefd_tf", "diagnose", str(model), str(rows), "--out", str(out)],
            ["-c", "import tensorflow"],
        ]
        ours, theirs = zip(
            *([run(*each) for each in commands] for _ in range(REPEATS)), strict=True
        )
    seconds, importing = (statistics.median(each for each, _ in x) for x in (ours, theirs))
    print(
        f"tefd diagnose on 960 rows: {seconds:.2f} s and {max(peak for _, peak in ours):.0f} MB, "
        f"{seconds / importing:.2f} of `import tensorflow` ({importing:.2f} s)"
    )


def one_run() -> pd.DataFrame:
    from tefd_tf.datasets import load_braatz

    return load_braatz()[1].select([FAULT]).to_frame().drop(columns="label")


def time_updates(folder: Path) -> None:
    import numpy as np

    from tefd_tf import Monitor, load

    model, whole = load(folder), one_run()
    sensors, holed = list(model.sensors), whole.copy()
    holed[sensors] = whole[sensors].mask(
        np.random.default_rng(0).random(whole[sensors].shape) < BLANKS
    )
    for caption, table in {"whole rows": whole, f"{BLANKS:.0%} of cells blank": holed}.items():
        monitor, seconds = Monitor(model), []
        for row in table.to_dict("records"):
            start = time.perf_counter()
            monitor.update(row)
            seconds.append(time.perf_counter() - start)
        print(f"median live update, {caption}: {1000 * statistics.median(seconds):.2f} ms")


def main(model: Path) -> None:
    time_start(model)
    time_updates(model)


if __name__ == "__main__":
    typer.run(main)
