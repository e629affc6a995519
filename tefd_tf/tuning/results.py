"""The ranked table of a search, and its plot."""

from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tefd_tf.tuning.hypermodel import OBJECTIVE, FaultHyperModel


def ranked_trials(oracle: Any, hypermodel: FaultHyperModel) -> pd.DataFrame:
    """A row per finished trial, best first and failed last. Trial 0 is the defaults."""
    rows = []
    for trial in (oracle.trials[key] for key in oracle.end_order):
        hp = trial.hyperparameters
        results = {name: trial.metrics.get_last_value(name) for name in trial.metrics.metrics}
        rows.append(
            {"trial": int(trial.trial_id), OBJECTIVE.name: trial.score}
            | {name: hp[name] for name in hypermodel.choices}
            | {"steps": hypermodel.settings_for(hp).steps}
            | {name: results.get(name) for name in ("accuracy", "seconds")}
        )
    table = pd.DataFrame(rows).sort_values([OBJECTIVE.name, "trial"], ascending=[False, True])
    return table.dropna(axis=1, how="all").reset_index(drop=True)


def plot_trials(trials: pd.DataFrame, names: list[str]) -> Figure:
    """The objective against the trial's number and against each hyperparameter in `names`."""
    panels = ["trial", *names]
    figure = Figure((2.4 * len(panels) + 1, 3.4), layout="constrained")
    row = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    marked = {"trials": trials, "defaults": trials[trials["trial"] == 0], "best": trials[:1]}
    for axes, name in zip(row, panels, strict=True):
        for (label, some), marker in zip(marked.items(), "os*", strict=True):
            axes.scatter(some[name], some[OBJECTIVE.name], marker=marker, label=label)
        axes.set_xlabel(name)
        if pd.api.types.is_numeric_dtype(trials[name]):
            axes.locator_params("x", nbins=5, integer=trials[name].dtype.kind == "i")
    row[0].set_ylabel("diagnosis rate on validation rows")
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    return figure
