"""Where a search's time and memory go, on the Braatz files: `python -m benchmarks.tuning`.

Time counts as training only while steps run at their usual pace: what the first stage of each
fit takes beyond that is tracing and compiling.
"""

import argparse
import resource
import statistics
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest.mock import patch

from tefd_tf.backend import describe_device
from tefd_tf.cli.tune import say_trials
from tefd_tf.datasets import load_braatz
from tefd_tf.settings import DEFAULTS, Settings
from tefd_tf.training import loop
from tefd_tf.tuning import tune


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--network", choices=DEFAULTS, default="attn_cnn")
    parser.add_argument("--trials", type=int, default=12)
    parser.add_argument("--steps", type=int, help="per trial; by default as many as in a fit")
    arguments = parser.parse_args()
    training: list[float] = []
    peaks: list[float] = []
    train_in_stages = loop.train_in_stages

    def timed(*given: Any, **named: Any) -> Iterator[int]:
        stages, start = [], time.perf_counter()
        for steps in train_in_stages(*given, **named):
            stages.append((time.perf_counter() - start, steps))
            yield steps
            start = time.perf_counter()
        pace = statistics.median(seconds / steps for seconds, steps in stages[1:] or stages)
        training.append(pace * stages[0][1] + sum(seconds for seconds, _ in stages[1:]))
        peaks.append(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**10)
        print(
            f"fit {len(peaks)}: {training[-1]:.1f} s training, peak {peaks[-1]:,.0f} MB", flush=True
        )

    print(describe_device())
    settings, start = Settings(arguments.network, steps=arguments.steps), time.perf_counter()
    with tempfile.TemporaryDirectory() as folder, patch.object(loop, "train_in_stages", timed):
        tuned = tune(load_braatz()[0], Path(folder), settings, max_trials=arguments.trials)
    total = time.perf_counter() - start
    assert tuned is not None
    say_trials(tuned.trials)
    print(f"{total:.0f} s with the refit; {1 - sum(training) / total:.0%} outside training")
    if (last := len(tuned.trials)) > 3:
        print(f"Peak memory after {last} trials is {peaks[last - 1] / peaks[2]:.2f}x that after 3")


if __name__ == "__main__":
    main()
