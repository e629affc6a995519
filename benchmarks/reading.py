"""Times reading a clean CSV file beside `pyarrow.csv.read_csv` alone.

python -m benchmarks.reading [--gigabytes 1]
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tefd_tf import read_table

SENSORS = 52
RUN_ROWS = 20_000


def write_csv(path: Path, size: float) -> int:
    """Runs with timestamps, five-digit readings and a label, until the file has `size` bytes."""
    random = np.random.default_rng(0)
    readings = {f"x{i}": random.normal(50, 5, RUN_ROWS).round(3) for i in range(SENSORS)}
    labels = np.where(np.arange(RUN_ROWS) < RUN_ROWS // 2, "normal", "leak")
    runs = 0
    with path.open("wb") as file:
        while file.tell() < size:
            times = (runs * RUN_ROWS + np.arange(RUN_ROWS)) + np.datetime64("2024-01-01", "s")
            keys = {"run": np.full(RUN_ROWS, runs), "time": times}
            options = pyarrow.csv.WriteOptions(include_header=not runs, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(keys | readings | {"label": labels}), file, options)
            runs += 1
    return runs * RUN_ROWS


def seconds(read: Callable[[Path], object], path: Path) -> float:
    start = time.perf_counter()
    read(path)
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "clean.csv"
        rows = write_csv(path, arguments.gigabytes * 1e9)
        pairs = [
            (seconds(pyarrow.csv.read_csv, path), seconds(read_table, path))
            for _ in range(arguments.repeats)
        ]
    peer, ours = np.median(pairs, axis=0)
    print(f"{rows:,} rows of {SENSORS} sensors, median of {arguments.repeats}")
    print(f"pyarrow.csv.read_csv {peer:.2f} s, read_table {ours:.2f} s, ratio {ours / peer:.2f}")


if __name__ == "__main__":
    main()
