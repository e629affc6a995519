"""The default network's speed beside LightGBM's, in one run."""

import tempfile
import time
from collections.abc import Callable

from benchmarks.peers import lightgbm
from experiments.compare import Data
from experiments.peers import to_diagnosis
from experiments.protocol import run_command
from tefd_tf.datasets import load_braatz, load_rieth
from tefd_tf.evaluation import evaluate
from tefd_tf.model import fit, load


def timed[Result](work: Callable[[], Result]) -> tuple[Result, float]:
    start = time.perf_counter()
    return work(), time.perf_counter() - start


def main(data: Data = None) -> None:
    """Times from readings to probabilities: features, calibration and compiling all count."""
    train, test = load_rieth(data) if data else load_braatz()
    model, our_fit = timed(lambda: fit(train))
    scoring = {"just fitted, first call": timed(lambda: model.diagnose_runs(test))[1]}
    with tempfile.TemporaryDirectory() as folder:
        saving = timed(lambda: model.save(folder))[1]
        saved, loading = timed(lambda: load(folder))
    scoring["saved, loading and first call"] = loading + timed(lambda: saved.diagnose_runs(test))[1]
    diagnosis, scoring["saved, later calls"] = timed(lambda: saved.diagnose_runs(test))
    peer, their_fit = timed(lambda: lightgbm()(train, 0))
    logits, theirs = timed(lambda: peer(test))

    for what, ours in {"fit": our_fit, "fit, compile and save": our_fit + saving}.items():
        print(f"{what}: {ours:.1f} s, LightGBM {their_fit:.1f} s, {their_fit / ours:.1f}x")
    rows = len(test.values)
    for call, ours in scoring.items():
        speeds = f"{rows / ours:,.0f} rows/s, LightGBM {rows / theirs:,.0f}"
        print(f"scoring, {call}: {speeds}, {theirs / ours:.1f}x")
    both = (diagnosis, to_diagnosis(logits, train.classes))
    rate, their_rate = (evaluate(test, each).diagnosis_rate for each in both)
    print(f"diagnosis rate at 2%: {rate:.3f}, LightGBM {their_rate:.3f}")


if __name__ == "__main__":
    run_command(main)
