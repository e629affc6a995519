"""The default network beside gradient boosting on two real plants, cross-validated."""

from collections import defaultdict
from pathlib import Path

import numpy as np
from sklearn.metrics import f1_score
from sklearn.model_selection import StratifiedGroupKFold

from experiments.peers import boosting, tuned
from experiments.protocol import run_command
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.states import state_names
from tefd_tf.model import fit
from tefd_tf.reading import read_training
from tefd_tf.settings import Settings


def read_plants(lathe: Path | None, wells: Path | None) -> dict[str, Runs]:
    sources = {}
    if lathe:
        sources["lathe"] = lathe / "signals.csv.gz", ReadOptions(events=str(lathe / "events.csv"))
    if wells:
        # The transient that leads to a fault counts as that fault.
        options = ReadOptions(
            label="class", run=("recording",), group="well", relabel=("102=2", "106=6")
        )
        sources["wells"] = wells / "wells.csv.gz", options
    return {name: read_training(*source).runs for name, source in sources.items()}


def cross_validate(runs: Runs, folds: int, seed: int, peer: bool = True) -> dict[str, np.ndarray]:
    """Each row's class by name, from each method when fitted without the row's group or run."""
    assert runs.labels is not None
    groups = np.arange(len(runs)) if runs.groups is None else runs.groups
    main_class = np.maximum.reduceat(runs.labels, runs.bounds[:-1])
    splitter = StratifiedGroupKFold(folds, shuffle=True, random_state=seed)
    named: dict[str, np.ndarray] = defaultdict(lambda: np.empty(len(runs.values), object))
    for learned, held_out in splitter.split(groups, main_class, groups):
        train, test = runs.select(learned), runs.select(held_out)
        rows = runs.per_row(np.isin(np.arange(len(runs)), held_out))
        found = {"stream_cnn": fit(train, Settings(seed=seed)).diagnose_runs(test)}
        if peer:
            found["gradient boosting"] = tuned([boosting()], train, seed, spans=(1,))(test)
        for method, diagnosis in found.items():
            names = np.array(state_names(diagnosis.classes))
            named[f"{method}, likeliest class"][rows] = names[
                diagnosis.probabilities.argmax(axis=1)
            ]
            named[f"{method}, state at 2%"][rows] = names[diagnosis.state]
    return named


def f1_per_class(runs: Runs, states: np.ndarray) -> np.ndarray:
    assert runs.labels is not None
    known = runs.labels != UNLABELLED
    truth = np.array(runs.classes)[runs.labels[known]]
    return f1_score(truth, states[known].astype(str), labels=runs.classes, average=None)


def main(
    lathe: Path | None = None,
    wells: Path | None = None,
    folds: int = 5,
    seeds: int = 3,
    peers: bool = True,
) -> None:
    """Macro F1 of each row's class, by run on the lathe and by well on the wells."""
    for plant, runs in read_plants(lathe, wells).items():
        results = [cross_validate(runs, folds, seed, peers) for seed in range(seeds)]
        for method in results[0]:
            scores = [f1_per_class(runs, states[method]).mean() for states in results]
            alarms = np.mean(
                [each[method][runs.labels == NORMAL] != runs.classes[NORMAL] for each in results]
            )
            print(f"{plant}, {method}: macro F1 {np.mean(scores):.3f}, false alarms {alarms:.3f}")


if __name__ == "__main__":
    run_command(main)
