"""The attention CNN paper's Figures 6 and 7, with a label-free mask and on validation rows."""

from dataclasses import replace
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from tefd_tf.data.runs import Runs
from tefd_tf.settings import Settings
from tefd_tf.tuning import FaultHyperModel

SWEEPS: dict[str, tuple[str, tuple[Any, ...]]] = {
    "d": ("window", (2, 12, 32, 72, 128)),
    "r": ("prior_threshold", (0.1, 0.3, 0.5, 0.8, 1.0)),
}


def run_sweep(runs: Runs, settings: Settings, symbol: str) -> pd.DataFrame:
    name, values = SWEEPS[symbol]
    hypermodel = FaultHyperModel(runs, settings)
    return pd.DataFrame(
        {symbol: value} | hypermodel.validate(replace(settings, **{name: value}))
        for value in values
    )


def plot_sweep(table: pd.DataFrame, symbol: str) -> Figure:
    figure = Figure((6, 4), layout="constrained")
    axes = figure.subplots()
    curves = {
        "diagnosis rate at 2% false alarms": table["diagnosis_rate"],
        "accuracy (the paper's average FDR)": table["accuracy"],
        "1 - accuracy (its average FPR)": 1 - table["accuracy"],
    }
    for label, curve in curves.items():
        axes.plot(table[symbol], curve, marker="o", label=label)
    axes.set(xlabel=symbol, ylabel="on validation rows", xticks=table[symbol], ylim=(0, 1))
    axes.legend()
    return figure
