"""`tefd diagnose`."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tefd_tf.cli.arguments import (
    Data,
    Model,
    OffDelay,
    OnDelay,
    OutTable,
    RenameDelay,
    Report,
    Scheduler,
    Workers,
    check_output_files,
)
from tefd_tf.cli.console import note_all, say
from tefd_tf.cli.reading import diagnosis_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays
from tefd_tf.errors import InputError

if TYPE_CHECKING:
    from tefd_tf.inference.diagnosis import Diagnosis
    from tefd_tf.inference.predictor import Predictor
    from tefd_tf.reading import Reading


@diagnosis_options
def diagnose(
    model: Model,
    data: Data,
    out: OutTable,
    reading: ReadOptions,
    parts: Annotated[
        bool, typer.Option("--parts", help="Write --out as a folder of Parquet files.")
    ] = False,
    report: Report = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Write each row's state, likeliest fault, score and class probabilities."""
    delays = Delays(on_delay, off_delay, rename_delay)
    check_output_files([out, report], [model, *data], folder=out if parts else None)
    if parts and out.suffix.lower() != ".parquet":
        raise InputError(f"With --parts, expected a name ending in .parquet, received {out}.")

    from tefd_tf.model import load
    from tefd_tf.storage.tables import check_parts_folder

    if parts:
        check_parts_folder(out)
    fitted = load(model)
    rows, diagnosis = read_and_diagnose(fitted, data, reading, workers=workers, scheduler=scheduler)
    say(write_diagnosis(out, rows, diagnosis, parts))
    if report:
        from tefd_tf.report.page import title_of, write_report

        write_report(report, fitted, rows, diagnosis, delays=delays, title=title_of(data))
        say(f"Wrote the report to {report}.")


def read_and_diagnose(
    model: Predictor,
    data: list[Path],
    options: ReadOptions,
    labels: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> tuple[Reading, Diagnosis]:
    """In bounded memory. Prints the notes on the data, and the model's notices."""
    from tefd_tf.alarms.table import notice_lines
    from tefd_tf.fleet import diagnose_in_pieces, open_cluster
    from tefd_tf.reading import read_large

    with open_cluster(workers, scheduler) as cluster:
        reading = read_large(model.schema, data, labels, **options.given())
        note_all(reading.notes)
        diagnosis = diagnose_in_pieces(model, reading.runs, cluster)
    note_all(notice_lines(reading, diagnosis))
    return reading, diagnosis


def write_diagnosis(out: Path, reading: Reading, diagnosis: Diagnosis, parts: bool = False) -> str:
    """Returns a line that sums up what was written."""
    import numpy as np

    from tefd_tf.data.states import state_names
    from tefd_tf.storage.tables import write_parts, write_table

    (write_parts if parts else write_table)(out, diagnosis.tables(reading.keys, reading.order))
    rows = np.bincount(diagnosis.state[reading.order]).tolist()
    states = Counter(dict(zip(state_names(diagnosis.classes), rows, strict=False)))
    counts = ", ".join(f"{state} ({count:,})" for state, count in states.most_common() if count)
    return f"Wrote {states.total():,} rows to {out}. States: {counts}."
