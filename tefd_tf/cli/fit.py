"""`tefd fit`."""

from pathlib import Path
from tempfile import TemporaryFile
from typing import TYPE_CHECKING, Annotated

import typer

from tefd_tf.cli.arguments import Data, inputs_of
from tefd_tf.cli.console import note_all, say, say_table
from tefd_tf.cli.reading import training_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.settings import Network, Settings
from tefd_tf.storage.files import refuse_overwriting

if TYPE_CHECKING:
    from tefd_tf.model import FaultModel


@training_options
def fit(
    data: Data,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to save the model in.")],
    reading: ReadOptions,
    network: Annotated[Network, typer.Option(help="The network to fit.")] = Settings.network,
    window: Annotated[
        int | None, typer.Option(help="Rows of history; by default the network's own.")
    ] = None,
    false_alarm_rate: Annotated[
        float, typer.Option(help="The share of normal rows that may be called abnormal.")
    ] = Settings.false_alarm_rate,
    steps: Annotated[
        int | None, typer.Option(help="Training batches; by default what the data calls for.")
    ] = None,
    memory: Annotated[
        int | None,
        typer.Option(help="Rows over which a baseline follows drift; by default the plant's pace."),
    ] = None,
    seed: Annotated[
        int, typer.Option(help="The same seed and data give the same model, but for rounding.")
    ] = Settings.seed,
    compiled: Annotated[
        bool,
        typer.Option(
            "--compile/--no-compile", help="Keep graphs that let the model score without delay."
        ),
    ] = True,
) -> None:
    """Fit a model and save it. Without labels, all of the data is taken as normal."""
    from tefd_tf.backend import describe_device
    from tefd_tf.model import fit as fit_model
    from tefd_tf.reading import read_training
    from tefd_tf.storage.folder import check_target

    settings = Settings(network, window, false_alarm_rate, seed, steps=steps, memory=memory)
    refuse_overwriting(out, inputs_of(data, reading))
    check_target(out)
    target = out.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    TemporaryFile(dir=target.parent).close()  # a folder that cannot be written must fail now
    say(f"Fitting {network} on {describe_device()}.")
    training = read_training(data, reading)
    note_all(training.notes)
    model = fit_model(training, settings, checkpoint=target.with_name(f"{target.name}.checkpoint"))
    model.save(out, compiled=False)  # first, so that Ctrl-C while it compiles loses no model
    if compiled:
        model.save(out)
    say(f"Saved the model in {out}.")
    say_findings(model, out)


def say_findings(model: FaultModel, folder: Path) -> None:
    from tefd_tf.storage.folder import UNLOGGED

    say("About the smallest lasting shift of one tag that raises an alarm:")
    say_table(
        [
            {
                "tag": tag,
                "shift": "none" if size is None else f"{size:g}",
                "unit": model.units.get(tag, ""),
            }
            for tag, size in model.findings.smallest_shift.items()
        ]
    )
    if model.memory:
        say(f"Each unit's baseline follows drift over {model.memory:,} rows.")
    say_validation(model)
    for remark in model.findings.remarks:
        say(remark)
    if model.findings.unlogged:
        say(f"Check {folder / UNLOGGED}, and add those that were faults to your log.")


def say_validation(model: FaultModel) -> None:
    from tefd_tf.report.wording import rate

    faults = [entry for entry in model.validation if entry.name != model.classes[0]]
    if not faults:
        say("The data had no faults, so the model calls whatever is abnormal `unknown`.")
        return
    say("On rows held out from training:")
    say_table(
        [
            {
                "fault": fault.name,
                "events": f"{fault.events:,}",
                "rows": f"{fault.rows:,}",
                "diagnosis rate": rate(fault.rate),
            }
            for fault in faults
        ]
    )
    remarks = {
        "Validated within one event, so a new event may fare worse": [
            f for f in faults if f.same_event
        ],
        "Too little data to validate": [f for f in faults if f.rate is None],
    }
    for remark, those in remarks.items():
        if those:
            say(f"{remark}: {', '.join(fault.name for fault in those)}.")
