"""Terminal output. Nothing printed here is read as markup, since much of it is users' text."""

import re

import typer
from rich import box
from rich.console import Console
from rich.table import Table

_UNLIMITED_WIDTH = 10_000
# Controls, which drive a terminal, and the marks that break a line or reverse its direction.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def _printable(text: str) -> str:
    """Spells out what a terminal would obey, as Python would write it."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def say(text: str = "") -> None:
    """A result, on stdout."""
    typer.echo("\n".join(map(_printable, text.split("\n"))))


def note(text: str) -> None:
    """A remark or an error, as one line on stderr."""
    typer.echo(_printable(text), err=True)


def note_all(notes: list[str]) -> None:
    for text in notes:
        note(f"Note: {text}")


def say_table(rows: list[dict[str, str]]) -> None:
    """Each row is its cells by column heading. The first column is a name, the rest figures."""
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for place, heading in enumerate(rows[0]):
        table.add_column(_printable(heading), justify="right" if place else "left", overflow="fold")
    for row in rows:
        table.add_row(*map(_printable, row.values()))
    console = Console(markup=False, emoji=False, highlight=False)
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH
    console.print(table)
