"""`tefd refit`."""

from pathlib import Path
from typing import Annotated

import typer

from tefd_tf.cli.arguments import inputs_of
from tefd_tf.cli.console import note_all, say, say_table
from tefd_tf.cli.reading import evaluation_options
from tefd_tf.cli.serve import State
from tefd_tf.data.options import ReadOptions
from tefd_tf.storage.files import refuse_overwriting


@evaluation_options
def refit(
    data: Annotated[
        list[Path],
        typer.Argument(
            metavar="DATA",
            help="The original training data.",
            default_factory=list,
            show_default=False,
        ),
    ],
    state: State,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The folder to save the model in.")],
    reading: ReadOptions,
) -> None:
    """Fit again with the service's rows and verdicts, and compare the old model with the new."""
    from tefd_tf.service.refit import refit as refit_model
    from tefd_tf.service.state.folder import StateFolder
    from tefd_tf.storage.folder import check_target

    folder = StateFolder(state)
    refuse_overwriting(out, [folder.models, *inputs_of(data, reading)])
    check_target(out)
    result = refit_model(folder, data, reading)
    note_all(result.notes)
    result.model.save(out)
    result.propose(folder, out)
    say("The share of held-out rows that each model names rightly:")
    say_table(result.comparison)
    for remark in result.remarks:
        say(remark)
    say(f"Saved the model in {out}. Take it up on the service's page, or by POST /api/model.")
