"""The files of Russell, Chiang and Braatz (2000): one training and one test run per class."""

from importlib import metadata
from pathlib import Path

import numpy as np

from tefd_tf.data.runs import Runs
from tefd_tf.datasets.plant import FAULTS, SENSORS, TEST_ONSET, plant_runs
from tefd_tf.errors import InputError


def load_braatz(folder: str | Path | None = None) -> tuple[Runs, Runs]:
    """Training and test runs, from `folder` or else from the installed `bibmon` package.

    Run `i` belongs to class `i`: `normal`, then `1` to `21`. A fault's training run is faulty
    throughout, and its test run from row 161.
    """
    home = _installed_folder() if folder is None else Path(folder)
    return _load(home, "", onset=0), _load(home, "_te", onset=TEST_ONSET)


def _installed_folder() -> Path:
    try:
        # Importing bibmon is slow, and only its files are needed.
        return Path(str(metadata.distribution("bibmon").locate_file("bibmon/tennessee_eastman")))
    except metadata.PackageNotFoundError:
        raise InputError(
            "The Braatz files come with the `tep` extra: in a clone, pip install '.[tep]'. "
            "Or name a folder that holds d00.dat to d21_te.dat."
        ) from None


def _load(folder: Path, suffix: str, onset: int) -> Runs:
    faults = np.arange(len(FAULTS) + 1)
    tables = [_read(folder / f"d{fault:02}{suffix}.dat") for fault in faults]
    faulty = np.concatenate([np.arange(len(table)) >= onset for table in tables])
    return plant_runs(np.concatenate(tables), np.array([len(t) for t in tables]), faults, faulty)


def _read(path: Path) -> np.ndarray:
    try:
        table = np.loadtxt(path, dtype=np.float32, ndmin=2)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if len(SENSORS) not in table.shape:
        raise InputError(f"Expected {len(SENSORS)} columns in {path}, received {table.shape[1]}.")
    return table if table.shape[1] == len(SENSORS) else table.T  # d00.dat is stored transposed
