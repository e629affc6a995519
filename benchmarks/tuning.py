"""Where a search's time and memory go, on the Braatz files: `python -m benchmarks.tuning`.

Time counts as training only while steps run at their usual pace: what the first stage of each
fit takes beyond that is tracing and compiling. Memory is read from Linux's /proc.
"""

import argparse
import os
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from tefd_tf.backend import describe_device
from tefd_tf.cli.tune import say_trials
from tefd_tf.datasets import load_braatz
from tefd_tf.settings import DEFAULTS, Settings
from tefd_tf.training import loop
from tefd_tf.tuning import processes, tune


def peak_megabytes(process: int) -> float:
    return int(Path(f"/proc/{process}/status").read_text().split("VmHWM:")[1].split()[0]) / 2**10


def log_fits(log: str, chief: int) -> None:
    """From now on, each fit appends its seconds of training, and the memory of chief and worker."""
    train_in_stages = loop.train_in_stages

    def timed(*given: Any, **named: Any) -> Iterator[int]:
        stages, start = [], time.perf_counter()
        for steps in train_in_stages(*given, **named):
            stages.append((time.perf_counter() - start, steps))
            yield steps
            start = time.perf_counter()
        pace = statistics.median(seconds / steps for seconds, steps in stages[1:] or stages)
        training = pace * stages[0][1] + sum(seconds for seconds, _ in stages[1:])
        with Path(log).open("a") as file:
            print(training, sum(map(peak_megabytes, {chief, os.getpid()})), file=file)

    loop.train_in_stages = timed


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=DEFAULTS, default="attn_cnn")
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--steps", type=int, help="per trial; by default as many as in a fit")
    arguments = parser.parse_args()
    print(describe_device())
    settings, start = Settings(arguments.network, steps=arguments.steps), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        log = f"{folder}/fits.txt"
        log_fits(log, os.getpid())
        hook = f"from benchmarks.tuning import log_fits; log_fits({log!r}, {os.getpid()}); "
        processes.WORKER_PROGRAM = hook + processes.WORKER_PROGRAM
        tuned = tune(load_braatz()[0], f"{folder}/search", settings, max_trials=arguments.trials)
        total = time.perf_counter() - start
        training, peaks = np.loadtxt(log, unpack=True)
    assert tuned is not None
    say_trials(tuned.trials)
    print(f"{total:.0f} s with the refit; {1 - training.sum() / total:.0%} outside training")
    early, late = peaks[:3].max(), peaks[: len(tuned.trials)].max()
    print(
        f"Peak memory: {early:,.0f} MB after 3 trials, {late:,.0f} MB ({late / early:.2f}x) in all"
    )


if __name__ == "__main__":
    main()
