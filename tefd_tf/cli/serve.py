"""`tefd serve`."""

import gc
import logging
import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from tefd_tf.cli.arguments import Model, OffDelay, OnDelay, RenameDelay
from tefd_tf.cli.console import note, say
from tefd_tf.cli.monitor import Silence
from tefd_tf.cli.reading import diagnosis_options
from tefd_tf.data.options import ReadOptions
from tefd_tf.delays import Delays
from tefd_tf.errors import InputError
from tefd_tf.limits import DEFAULT_KEEP_DAYS

DEFAULT_PORT = 8750
State = Annotated[Path, typer.Option(metavar="DIR", help="The service's own folder.")]
Port = Annotated[int, typer.Option(min=0, max=65_535, help="The port; 0 for any free one.")]


@diagnosis_options
def serve(
    model: Model,
    state: State,
    reading: ReadOptions,
    source: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Also read from an mqtt, opc.tcp or database URL."),
    ] = None,
    notify: Annotated[
        list[str] | None,
        typer.Option(metavar="URL", help="Send alarm changes to a webhook or an MQTT topic."),
    ] = None,
    host: Annotated[str, typer.Option(help="Any other address needs a token.")] = "127.0.0.1",
    port: Port = DEFAULT_PORT,
    token_file: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Holds the token, unless TEFD_TOKEN does.")
    ] = None,
    keep_days: Annotated[
        float, typer.Option(min=0, help="For how long rows are stored.")
    ] = DEFAULT_KEEP_DAYS,
    silence: Silence = None,
    on_delay: OnDelay = Delays.on,
    off_delay: OffDelay = Delays.off,
    rename_delay: RenameDelay = Delays.rename,
) -> None:
    """Watch a plant's units live: take rows, keep alarms, and show them on a page."""
    with serving():
        from tefd_tf.service.addresses import secret_in
        from tefd_tf.service.plant import Policy
        from tefd_tf.service.server import Wiring, open_service

        token = secret_in(token_file) if token_file else os.environ.get("TEFD_TOKEN")
        policy = Policy(reading, Delays(on_delay, off_delay, rename_delay), silence, keep_days)
        wiring = Wiring(host, port, token, source or (), notify or ())
        with open_service(model, state, policy, wiring) as service:
            gc.freeze()  # or each full collection would go through TensorFlow's objects
            say(f"Serving on {service.url}")
            service.run()


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        for line in self.format(record).splitlines():
            note(line)


@contextmanager
def serving() -> Iterator[None]:
    """For a command that runs the service: logs to stderr, and stops in order on SIGTERM."""
    logging.getLogger("tefd_tf").setLevel(logging.INFO)
    for name in ("tefd_tf", "uvicorn"):
        logging.getLogger(name).handlers, logging.getLogger(name).propagate = [_Notes()], False
    logging.getLogger("asyncua").setLevel(logging.CRITICAL)  # its failures are told as a source's
    before = signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f'The service needs {error.name}, from the `serve` extra: `pip install ".[serve]"` in '
            "a clone."
        ) from None
    finally:
        signal.signal(signal.SIGTERM, before)
