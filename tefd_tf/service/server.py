"""Puts the service together, and runs it."""

import logging
import socket
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import uvicorn

from tefd_tf import progress
from tefd_tf.errors import InputError
from tefd_tf.service import models, sources
from tefd_tf.service.addresses import Address
from tefd_tf.service.api import build_app
from tefd_tf.service.engine import Engine
from tefd_tf.service.guard import is_loopback
from tefd_tf.service.health import Health
from tefd_tf.service.links import TIMEOUT_SECONDS
from tefd_tf.service.models import Served
from tefd_tf.service.plant import Plant, Policy
from tefd_tf.service.state.folder import Database, StateFolder, set_setting, setting
from tefd_tf.service.targets import Target, check_target
from tefd_tf.storage.folder import read_metadata

_WAITING_CONNECTIONS = 4_096  # so that every unit may connect at once
_IDLE_SECONDS = 75  # before an idle connection is closed; a row a minute keeps its own
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Wiring:
    """Where the service listens, what it reads, and whom it tells. Port 0 is any free one."""

    host: str = "127.0.0.1"
    port: int = 0
    token: str | None = field(default=None, repr=False)
    sources: Sequence[str] = field(default=(), repr=False)
    notify: Sequence[str] = field(default=(), repr=False)


@dataclass(frozen=True)
class Service:
    url: str
    engine: Engine
    server: uvicorn.Server
    listener: socket.socket

    def run(self) -> None:
        """Answers requests until a signal, or until `server.should_exit`."""
        with progress.shown(False):
            self.server.run([self.listener])


@contextmanager
def open_service(model: Path, state: Path, policy: Policy, wiring: Wiring) -> Iterator[Service]:
    """The service with its state restored and its sources running, ready to `run`."""
    if not (wiring.token or is_loopback(wiring.host)):
        raise InputError(
            f"Listening on {wiring.host} needs a token, in TEFD_TOKEN or --token-file."
        )
    reads, tells = list(map(Address, wiring.sources)), list(map(Address, wiring.notify))
    kinds = list(map(sources.kind_of, reads))
    for address in tells:
        check_target(address)
    folder = StateFolder(state)
    with ExitStack() as stack:
        listener = stack.enter_context(_bound(wiring.host, wiring.port))
        plant = _restored(folder, model, policy, stack)
        engine = stack.enter_context(Engine(plant).running())
        feeding = [kind(address, engine) for kind, address in zip(kinds, reads, strict=True)]
        targets = [Target(address, folder, engine) for address in tells]
        for link in (*targets, *feeding):
            stack.enter_context(link.running())
        config = uvicorn.Config(
            build_app(folder, engine, Health(folder, engine, feeding, targets), wiring.token),
            log_config=None,
            access_log=False,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            backlog=_WAITING_CONNECTIONS,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=TIMEOUT_SECONDS,
        )
        listener.listen(_WAITING_CONNECTIONS)
        host = f"[{wiring.host}]" if ":" in wiring.host else wiring.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        yield Service(url, engine, uvicorn.Server(config), listener)


@contextmanager
def _bound(host: str, port: int) -> Iterator[socket.socket]:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    # asyncio only sends small answers at once if the socket says that it is TCP.
    with socket.socket(family, socket.SOCK_STREAM, socket.IPPROTO_TCP) as listener:
        listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            listener.bind((host, port))
        except OSError as error:
            raise InputError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
        yield listener


def _restored(folder: StateFolder, model: Path, policy: Policy, stack: ExitStack) -> Plant:
    """`model` is taken up if it is not the one that the last start was given.

    So a restart does not undo a change of model that was made while the service ran.
    """
    read_metadata(model)  # so that a mistyped path leaves no folder behind
    db = stack.enter_context(folder.writing())
    given = Served.copied(folder, model)
    last = _last_served(folder, db, given)
    wanted = last if given.id == setting(db, "started with") else given
    models.check_fits(db, wanted.model)
    plant = Plant(db, last, policy)
    if wanted.id != plant.served.id:
        plant.take_up(wanted)
    with db:
        models.note_served(db, wanted.compiled())
        set_setting(db, "started with", given.id)
    folder.drop_models_but(models.lineage(db))
    if wanted.id != given.id:
        _log.warning("Serving the model %s, which was taken up in place of %s.", wanted.id, model)
    return plant


def _last_served(folder: StateFolder, db: Database, given: Served) -> Served:
    """`given` stands in if there is none yet, or if its copy is lost."""
    if (served := models.lineage(db)) and served[-1] != given.id:
        with suppress(InputError):
            return Served.kept(folder, served[-1])
    return given
