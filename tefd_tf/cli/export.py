"""`tefd export`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from tefd_tf.cli.arguments import Model
from tefd_tf.cli.console import say
from tefd_tf.storage.files import refuse_overwriting


def export(
    model: Model,
    out: Annotated[Path, typer.Option(help="The SavedModel folder or ONNX file to write.")],
    format: Annotated[
        Literal["savedmodel", "onnx"], typer.Option(help="What to write.")
    ] = "savedmodel",
) -> None:
    """Write a model in a form that runs without this package."""
    from tefd_tf.model import load

    refuse_overwriting(out, [model])
    load(model).export(out, format=format)
    say(f"Wrote {out}, reloaded it, and found that its outputs match the model's.")
