"""How much faster `tefd diagnose` is on two one-thread Dask workers than on one."""

import filecmp
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from benchmarks.scale import Shape, fit_on_sample, through_cli, write_data

_UNITS = 100


def main(
    rows: Annotated[int, typer.Option(help="Of 52 sensors, over 100 units.")] = 5_000_000,
) -> None:
    """Times the whole command, with start-up, reading and writing. Needs two idle cores."""
    shape, seconds = Shape(_UNITS, rows // _UNITS), {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        fit_on_sample(shape, folder)
        write_data(shape, folder)
        for workers in (1, 2):
            measured = through_cli("diagnose", folder, "--workers", str(workers))
            assert measured is not None
            seconds[workers] = measured[0]
            (folder / "diagnosis.parquet").rename(folder / f"{workers}.parquet")
            print(f"--workers {workers}: {measured[0]:.1f} s, {rows / measured[0]:,.0f} rows/s")
        same = filecmp.cmp(folder / "1.parquet", folder / "2.parquet", shallow=False)
    print(f"Two workers are {seconds[1] / seconds[2]:.2f}x as fast as one.")
    print(f"Their outputs are {'the same' if same else 'NOT the same'}, byte for byte.")


if __name__ == "__main__":
    typer.run(main)
