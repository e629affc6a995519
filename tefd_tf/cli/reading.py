"""The options that say how to read data, written once for every command that reads it."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from tefd_tf.data.locations import located
from tefd_tf.data.options import SECONDS_PER, ReadOptions, flag

Command = Callable[..., None]

# By field of ReadOptions: type, placeholder, help.
_Table = dict[str, tuple[Any, str | None, str]]
_LABELS: _Table = {
    "label": (str, "COL", "The column of classes."),
    "events": (Path, "FILE", "An event log: start, end, fault, and optionally run."),
    "event_columns": (list[str], "START,END,FAULT", "The event log's columns, if not obvious."),
    "normal": (str, "LABEL", "The label of normal operation, if it is not obvious."),
    "exclude": (list[str], "LABEL", "A label, such as a shutdown, whose rows are not to count."),
    "relabel": (list[str], "OLD=NEW", "Rename a class, or merge it with another."),
    "recovery": (float, "SECONDS", "Do not take rows this soon after a fault as normal."),
}
_SOURCE: _Table = {"query": (str, "SQL", "What to read, where DATA is a database's URL.")}
_ROWS: _Table = {
    "run": (list[str], "COL", "A column that names the run. Repeat it if several do."),
    "unit": (str, "COL", "The column that names one of several like units."),
    "stopped": (str, "CONDITION", "When the plant is off, such as 'Current < 0.1'."),
    "time": (list[str], "COL", "The column of timestamps or seconds. Repeat it if several add up."),
    "ignore": (list[str], "COL", "A column or tag to leave out."),
    "join": (bool, None, "The files are parts of one history, not a run each."),
    "tag": (list[str], "COL", "Long layout: a column that names the tag, or `file`."),
    "value": (list[str], "COL", "Long layout: the column of readings."),
    "quality": (list[str], "COL", "A column that says whether readings are good."),
    "good": (list[str], "VALUE", "A quality that means good, besides Good, OK and OPC's codes."),
    "period": (float, "SECONDS", "The time between rows. Timed data is resampled to it."),
    "max_gap": (float, "SECONDS", "A longer time without a row ends the run."),
    "time_unit": (str, "|".join(SECONDS_PER), "The unit of a numeric time column."),
    "timezone": (str, "ZONE", "The zone of timestamps without one, such as Europe/Berlin."),
    "day_first": (bool, None, "The order in dates such as 01/02/2024."),
    "decimal": (str, ".|,", "The decimal mark in numbers such as 1,234."),
    "encoding": (str, "NAME", "The encoding of text files, such as cp1250."),
}
_LEARNING: _Table = {
    "group": (str, "COL", "A column, such as a well or a day, that validation splits by."),
    "keep": (list[str], "COL", "A column that is a sensor although it looks like an id."),
    "hold": (float, "SECONDS", "How long the reading of a slow or on-change tag stands."),
}


def _parameter(name: str, kind: Any, placeholder: str | None, text: str) -> inspect.Parameter:
    flags = "--day-first/--month-first" if name == "day_first" else flag(name)
    option = typer.Option(flags, metavar=placeholder, help=text, show_default=False)
    annotation = Annotated[kind | None, option]
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation
    )


def _as_typed(parameter: inspect.Parameter) -> inspect.Parameter:
    """Has typer leave DATA as text, since a path would not keep a URL's slashes."""
    if parameter.name != "data":
        return parameter
    return parameter.replace(annotation=Annotated[list[str], *parameter.annotation.__metadata__])


def _with(table: _Table) -> Callable[[Command], Command]:
    """A decorator that shows a command's `reading: ReadOptions` to typer as these options."""

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def wrapper(**arguments: Any) -> None:
            reading = ReadOptions(**{name: arguments.pop(name) for name in table})
            if "data" in arguments:
                arguments["data"] = list(map(located, arguments["data"]))
            command(**arguments, reading=reading)

        signature = inspect.signature(command, eval_str=True)
        parameters = [_as_typed(p) for p in signature.parameters.values() if p.name != "reading"]
        parameters += [_parameter(name, *entry) for name, entry in table.items()]
        wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate


training_options = _with(_SOURCE | _LABELS | _ROWS | _LEARNING)
evaluation_options = _with(_SOURCE | _LABELS | _ROWS)
diagnosis_options = _with(_SOURCE | _ROWS)
live_options = _with(_ROWS)
