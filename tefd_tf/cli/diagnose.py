"""`tefd diagnose`."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from tefd_tf import progress
from tefd_tf.cli.arguments import (
    Data,
    Model,
    OffDelay,
    OnDelay,
    OutTable,
    RenameDelay,
    Report,
    check_output_files,
)
from tefd_tf.cli.console import note_all, say
from tefd_tf.cli.reading import diagnosis_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays

if TYPE_CHECKING:
    import pandas as pd

    from tefd_tf.inference.diagnosis import Diagnosis
    from tefd_tf.reading import Reading


@diagnosis_options
def diagnose(
    model: Model,
    data: Data,
    out: OutTable,
    reading: ReadOptions,
    report: Report = None,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Write each row's state, likeliest fault, score and class probabilities."""
    delays = Delays(on_delay, off_delay, rename_delay)
    check_output_files([out, report], [model, *data])

    from tefd_tf.model import load
    from tefd_tf.reading import read_with, stream_with

    fitted = load(model)
    if report is None:
        chunks = stream_with(fitted.schema, data, **reading.given())
        first = next(chunks)
        with progress.bar("Diagnosing", len(first.order) + first.rows_to_come) as advance:
            summary = write_diagnosis(out, fitted.diagnose_stream(chain([first], chunks), advance))
        say(summary)
        return

    from tefd_tf.report.page import title_of, write_report

    whole = read_with(fitted.schema, data, **reading.given())
    diagnosis = fitted.diagnose_runs(whole.runs)
    say(write_diagnosis(out, [(whole, diagnosis)]))
    write_report(report, fitted, whole, diagnosis, delays=delays, title=title_of(data))
    say(f"Wrote the report to {report}.")


def write_diagnosis(out: Path, pieces: Iterable[tuple[Reading, Diagnosis]]) -> str:
    """Returns a line that sums up what was written."""
    from tefd_tf.alarms.table import notice_lines
    from tefd_tf.storage.tables import write_table

    states: Counter[str] = Counter()

    def tables() -> Iterator[pd.DataFrame]:
        for reading, diagnosis in pieces:
            note_all(reading.notes + notice_lines(reading, diagnosis))
            table = diagnosis.beside(reading.keys, reading.order)
            states.update(table["state"].value_counts().to_dict())
            yield table

    write_table(out, tables())
    counts = ", ".join(f"{state} ({rows:,})" for state, rows in states.most_common() if rows)
    return f"Wrote {states.total():,} rows to {out}. States: {counts}."
