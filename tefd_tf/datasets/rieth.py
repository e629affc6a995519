"""Many runs per fault, in the layout of Rieth et al. (2017), doi:10.7910/DVN/6C3JR1."""

from pathlib import Path

import numpy as np
import pandas as pd

from tefd_tf.data.runs import Runs
from tefd_tf.datasets.plant import SENSORS, TEST_ONSET, plant_runs
from tefd_tf.errors import InputError

TRAINING_ONSET = 20
_KEYS = ["faultNumber", "simulationRun", "sample"]
_SUFFIXES = (".parquet", ".csv", ".csv.gz", ".rdata")  # fastest first


def load_rieth(path: str | Path, runs_per_class: int | None = None) -> tuple[Runs, Runs]:
    """Training and test runs from a folder of files with `train` or `test` in their names.

    The files are RData, CSV or Parquet, such as Rieth's four. A row is labelled with its run's
    fault from sample 21 in training and from sample 161 in testing, and is normal before that.
    Runs of one `simulationRun` share their noise, so they form a group.

    Args:
        path: the folder.
        runs_per_class: keep only this many runs of each class, in both parts.
    """
    if runs_per_class is not None and runs_per_class < 1:
        raise InputError(f"Expected at least 1 run per class, received {runs_per_class}.")
    train, test = (_files(Path(path), part) for part in ("train", "test"))
    return _load(train, TRAINING_ONSET, runs_per_class), _load(test, TEST_ONSET, runs_per_class)


def _files(folder: Path, part: str) -> list[Path]:
    named = [file for file in sorted(folder.glob("*")) if part in file.name.lower()]
    # One format only: a converted copy beside its original would double every run.
    for suffix in _SUFFIXES:
        if files := [file for file in named if file.name.lower().endswith(suffix)]:
            return files
    raise InputError(
        f"Expected a folder with an RData, CSV or Parquet file that has '{part}' in its name, "
        f"received {folder}."
    )


def _load(files: list[Path], onset: int, runs_per_class: int | None) -> Runs:
    table = pd.concat([_read(file, runs_per_class) for file in files]).sort_values(_KEYS)
    if table.duplicated(_KEYS).any():
        raise InputError(f"A run appears twice in {', '.join(map(str, files))}.")
    runs = table.groupby(_KEYS[:2]).size()
    faults, repeats = (runs.index.get_level_values(key).to_numpy() for key in _KEYS[:2])
    values = np.ascontiguousarray(table[list(SENSORS)])
    return plant_runs(values, runs.to_numpy(), faults, table["sample"].to_numpy() > onset, repeats)


def _read(file: Path, runs_per_class: int | None) -> pd.DataFrame:
    types = dict.fromkeys(_KEYS, "int64") | dict.fromkeys(SENSORS, "float32")
    try:
        table = _parse(file)[list(types)].astype(types)
    except (OSError, ValueError, KeyError, NotImplementedError) as error:
        raise InputError(f"Cannot read {file} in Rieth's layout: {error}") from error
    if runs_per_class is None:
        return table
    return table[table.groupby("faultNumber")["simulationRun"].rank("dense") <= runs_per_class]


def _parse(file: Path) -> pd.DataFrame:
    if file.suffix.lower() == ".parquet":
        return pd.read_parquet(file)
    if file.suffix.lower() != ".rdata":
        return pd.read_csv(file, engine="pyarrow")
    try:
        import rdata
    except ImportError:
        raise InputError(
            "RData needs the `rdata` extra: in a clone, pip install '.[rdata]'."
        ) from None
    objects = rdata.read_rda(file, default_encoding="ascii").values()
    # Rieth's files also hold R's random seed.
    return pd.concat([item for item in objects if isinstance(item, pd.DataFrame)]).rename(
        columns=str
    )
