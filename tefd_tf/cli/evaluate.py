"""`tefd evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tefd_tf.cli.arguments import (
    Data,
    Model,
    OffDelay,
    OnDelay,
    RenameDelay,
    Report,
    Scheduler,
    Workers,
    check_output_files,
    inputs_of,
)
from tefd_tf.cli.console import say, say_table
from tefd_tf.cli.diagnose import read_and_diagnose
from tefd_tf.cli.reading import evaluation_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays
from tefd_tf.storage.files import staged

if TYPE_CHECKING:
    from tefd_tf.evaluation import Evaluation


@evaluation_options
def evaluate(
    model: Model,
    data: Data,
    reading: ReadOptions,
    json: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the figures here.")
    ] = None,
    report: Report = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Score a model on labelled data: diagnosis rates, false alarms and delays."""
    delays = Delays(on_delay, off_delay, rename_delay)
    check_output_files([json, report], [model, *inputs_of(data, reading)])

    from tefd_tf import evaluation
    from tefd_tf.model import load

    fitted = load(model)
    labelled, diagnosis = read_and_diagnose(
        fitted, data, reading, labels=True, workers=workers, scheduler=scheduler
    )
    result = evaluation.evaluate(labelled.runs, diagnosis, delays, fitted.overlap(labelled.runs))
    say_evaluation(result)
    if json:
        with staged(json) as draft:
            draft.write_text(result.to_json() + "\n", encoding="utf-8")
    if report:
        from tefd_tf.report.page import title_of, write_report

        write_report(report, fitted, labelled, diagnosis, result, delays, title_of(data))
        say(f"Wrote the report to {report}.")


def say_evaluation(result: Evaluation) -> None:
    from tefd_tf.report import wording

    if result.faults:
        say_table(wording.fault_rows(result))
        say()
    figures = wording.headline(result)
    width = max(map(len, figures))
    for caption, text in figures.items():
        say(f"{caption:<{width}}  {text}")
    for caveat in wording.caveats(result):
        say(caveat)
