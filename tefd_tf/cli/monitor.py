"""`tefd monitor`."""

import io
import json
import sys
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from tefd_tf.cli.arguments import Model, OffDelay, OnDelay, RenameDelay, Top
from tefd_tf.cli.console import note, note_all, say
from tefd_tf.cli.reading import live_options
from tefd_tf.cli.waiting import checking
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays
from tefd_tf.errors import InputError

if TYPE_CHECKING:
    from tefd_tf.alarms.messages import AlarmChange
    from tefd_tf.alarms.monitor import Monitor

Silence = Annotated[
    float | None,
    typer.Option(
        metavar="SECONDS",
        help="Raise no_data after this long without a usable row. The default is --max-gap.",
    ),
]


@live_options
def monitor(
    model: Model,
    reading: ReadOptions,
    states: Annotated[bool, typer.Option("--states", help="Also print each row's state.")] = False,
    silence: Silence = None,
    top: Top = 3,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Read CSV rows on stdin, header first, and print a JSON line for each alarm change."""
    from tefd_tf.alarms.monitor import Monitor
    from tefd_tf.alarms.remarks import on_notice
    from tefd_tf.model import load

    delays = Delays(on_delay, off_delay, rename_delay)
    live = Monitor(load(model), delays, top, silence=silence, **reading.given())
    note(f"Monitoring. After a restart, send the header and the last {live.restart_rows} rows.")
    encoding = reading.encoding or live.model.schema.options.encoding or "utf-8-sig"
    lines = io.TextIOWrapper(sys.stdin.buffer, encoding, errors="replace")
    with checking(lambda: _say_changes(live.check()), lines) as watched:
        for changes in _follow(live, watched):
            note_all([on_notice(each.text, each.run, each.time) for each in live.notices])
            for row in live.states if states else []:
                say(json.dumps({"event": "row", **asdict(row)}, default=str))
            _say_changes(changes)


def _say_changes(changes: list[AlarmChange]) -> None:
    for change in changes:
        say(json.dumps(asdict(change), default=str))


def _follow(live: Monitor, lines: Iterator[str]) -> Iterator[list[AlarmChange]]:
    """Feeds the monitor each line as it comes. A malformed one is reported and skipped."""
    from tefd_tf.reading import WrongPeriod
    from tefd_tf.reading.lines import rows_of

    def skip(number: int, error: Exception) -> None:
        note(f"Skipped line {number}. {error}")

    for number, row in rows_of(lines, live.reader, skip):
        try:
            yield live.update(row)
        except WrongPeriod:
            raise
        except InputError as error:
            skip(number, error)
    yield live.flush()
