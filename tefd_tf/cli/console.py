"""Terminal output. Nothing printed here is read as markup, since much of it is users' text."""

import typer
from rich import box
from rich.console import Console
from rich.table import Table

_UNLIMITED_WIDTH = 10_000


def say(text: str = "") -> None:
    """A result, on stdout."""
    typer.echo(text)


def note(text: str) -> None:
    """A remark or an error, on stderr."""
    typer.echo(text, err=True)


def note_all(notes: list[str]) -> None:
    for text in notes:
        note(f"Note: {text}")


def say_table(rows: list[dict[str, str]]) -> None:
    """Each row is its cells by column heading. The first column is a name, the rest figures."""
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(rows[0]):
        table.add_column(heading, justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*row.values())
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    console.print(table)
