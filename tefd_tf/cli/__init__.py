"""The `tefd` command. Commands import heavy modules in their bodies, so `--help` is quick."""

import functools
import io
import sys
from collections.abc import Callable
from typing import Any

import typer

from tefd_tf import progress
from tefd_tf.cli.console import note
from tefd_tf.cli.demo import demo
from tefd_tf.cli.diagnose import diagnose
from tefd_tf.cli.evaluate import evaluate
from tefd_tf.cli.explain import explain
from tefd_tf.cli.export import export
from tefd_tf.cli.fit import fit
from tefd_tf.cli.inspect import inspect
from tefd_tf.cli.monitor import monitor
from tefd_tf.cli.refit import refit
from tefd_tf.cli.serve import serve
from tefd_tf.cli.tune import tune
from tefd_tf.errors import InputError, on_command_line

app = typer.Typer(
    help="Fault diagnosis for process plants. Start with `tefd demo`.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _register(command: Callable[..., None]) -> None:
    """Adds a command that shows progress, and exits 2 with one message on bad input."""

    @functools.wraps(command)
    @on_command_line()
    def guarded(**options: Any) -> None:
        if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack a tag's letters
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            with progress.shown():
                command(**options)
        except BrokenPipeError:
            raise  # the reader has gone, as in `tefd monitor | head`; typer exits quietly
        except (InputError, OSError) as error:
            note(f"Error: {error}")
            raise typer.Exit(2) from None
        except MemoryError:
            note("Error: The data does not fit in memory. Use fewer rows, or a longer --period.")
            raise typer.Exit(2) from None

    # `wraps` does not copy annotations that were assigned, as `reading` does.
    guarded.__annotations__ = command.__annotations__
    app.command()(guarded)


for _command in (
    demo,
    inspect,
    fit,
    diagnose,
    evaluate,
    explain,
    monitor,
    serve,
    refit,
    tune,
    export,
):
    _register(_command)


def main() -> None:
    app(prog_name="tefd")
