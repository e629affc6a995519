"""Arguments that several commands take, and the checks on them."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from tefd_tf.data.options import ReadOptions
from tefd_tf.errors import InputError
from tefd_tf.storage.files import refuse_overwriting


def table_path(path: Path | None) -> Path | None:
    if path and path.suffix.lower() not in (".csv", ".parquet"):
        raise typer.BadParameter(f"Expected a name ending in .csv or .parquet, received {path}.")
    return path


Model = Annotated[Path, typer.Argument(metavar="MODEL", help="A folder that `tefd fit` wrote.")]
Data = Annotated[
    list[Path], typer.Argument(metavar="DATA", help="Tables, folders of them, or a database's URL.")
]
OutTable = Annotated[
    Path,
    typer.Option(metavar="FILE", callback=table_path, help="The .csv or .parquet file to write."),
]
Report = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Also write an HTML report here.")
]
OnDelay = Annotated[int, typer.Option(help="Consecutive abnormal rows that raise an alarm.")]
OffDelay = Annotated[int, typer.Option(help="Consecutive normal rows that clear an alarm.")]
RenameDelay = Annotated[
    int, typer.Option(help="Consecutive rows of a new name that rename an alarm.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=1, metavar="N", help="Score on N Dask workers, started on this machine."),
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask scheduler's workers.")
]
Top = Annotated[int, typer.Option(min=1, help="Sensors to rank for each alarm.")]


def inputs_of(data: list[Path], reading: ReadOptions) -> list[Path]:
    return [*data, reading.events] if isinstance(reading.events, Path) else data


def check_output_files(
    outputs: Iterable[Path | None], inputs: list[Path], folder: Path | None = None
) -> None:
    """Refuses, before any work, outputs that would replace an input, a folder or each other.

    `folder` is the one of `outputs` that is to be a folder.
    """
    written: list[Path] = []
    for target in filter(None, outputs):
        refuse_overwriting(target, inputs)
        if target is not folder and target.exists() and not target.is_file():
            raise InputError(f"Expected a file to write, but {target} is a folder or a device.")
        if any(map(target.resolve().is_relative_to, written)):
            raise InputError(f"Two outputs would be written to {target}. Give each its own path.")
        written.append(target.resolve())
