"""Whether a search helps: its model against the defaults', on test data that neither saw."""

import tempfile
from pathlib import Path
from typing import Annotated

import numpy as np
import pandas as pd
import typer

from experiments.papers import load_plant
from experiments.protocol import run_command
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.evaluation import evaluate
from tefd_tf.model import fit
from tefd_tf.reading import read_training
from tefd_tf.settings import Network, Settings
from tefd_tf.tuning import tune

FILES = {"pump": "pump/faults.parquet", "air": "air-handler/simulated.parquet"}
PLANTS = (*FILES, "braatz", "year")


def alternate_recordings(file: Path) -> tuple[Runs, Runs]:
    """Each fault's recordings go to training and to test in turn. One that is alone is left out."""
    runs = read_training(file, ReadOptions(label="label")).runs
    assert runs.labels is not None
    faults = pd.Series(np.maximum.reduceat(runs.labels, runs.bounds[:-1]), runs.names)
    faults = faults.groupby(level=0, sort=False).max()
    faults = faults[faults.duplicated(keep=False)]
    turn = pd.Series(runs.names).map(faults.groupby(faults).cumcount() % 2)
    return runs.select(np.flatnonzero(turn == 0)), runs.select(np.flatnonzero(turn == 1))


def train_and_test(plant: str, data: Path) -> tuple[Runs, Runs]:
    if plant in FILES:
        return alternate_recordings(data / FILES[plant])
    return load_plant("year" if plant == "year" else "braatz", data)


def main(
    data: Annotated[Path, typer.Option(help="The folder that holds the plants' data.")],
    plant: Annotated[list[str] | None, typer.Option(help=f"Any of {PLANTS}.")] = None,
    network: Network = "stream_cnn",
) -> None:
    """Diagnosis rates at 2% false alarms, after the default search of 12 trials and without."""
    if strangers := set(plant or ()) - set(PLANTS):
        raise typer.BadParameter(f"Expected plants among {PLANTS}, received {strangers}.")
    for name in plant or PLANTS:
        train, test = train_and_test(name, data)
        with tempfile.TemporaryDirectory() as folder:
            tuned = tune(train, Path(folder, "search"), Settings(network))
        assert tuned is not None
        plain = fit(train, Settings(network)) if tuned.choice.trial else tuned.model
        before, after = (
            evaluate(test, each.diagnose_runs(test)).diagnosis_rate for each in (plain, tuned.model)
        )
        print(tuned.trials.round(4).to_string(index=False))
        print(
            f"{name}: defaults {before:.3f}, tuned {after:.3f}. {tuned.choice.reason}", flush=True
        )


if __name__ == "__main__":
    run_command(main)
