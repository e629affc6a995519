"""Sends the log to a webhook or an MQTT topic: in order, and each entry at least once."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import httpx

from tefd_tf.errors import InputError
from tefd_tf.service.addresses import Address
from tefd_tf.service.broker import AT_LEAST_ONCE, PORTS, Broker, topic_of
from tefd_tf.service.engine import Engine
from tefd_tf.service.links import TIMEOUT_SECONDS, Link
from tefd_tf.service.plant import Plant
from tefd_tf.service.state import events
from tefd_tf.service.state.folder import StateFolder, set_setting, setting, to_json

_POLL_SECONDS = 0.2
_AT_ONCE = 100  # entries between two notes of how far it has got; a crash repeats no more
Send = Callable[[str], None]


def check_target(address: Address) -> None:
    if address.scheme in PORTS:
        if set("+#") & set(topic_of(address)):
            raise InputError("Expected a topic without + or # for --notify.")
    elif address.scheme not in ("http", "https") or not address.host:
        raise InputError(f"Expected an http, https or mqtt URL for --notify, not {address.label}.")


class Target(Link):
    """A new one begins with the next entry.

    Attributes:
        sent: the id of the last entry that it has confirmed.
    """

    def __init__(self, address: Address, folder: StateFolder, engine: Engine) -> None:
        super().__init__(address)
        self._folder, self._engine = folder, engine
        # A webhook's path is often its secret.
        self._key = "sent to " + hashlib.sha256(address.url().encode()).hexdigest()
        with folder.reading() as db:
            self.sent: int = setting(db, self._key, events.last_id(db))
        self._note_progress()
        if address.scheme not in PORTS:
            self.trouble = None  # a webhook can only be tried by sending

    def follow(self) -> None:
        with self._topic() if self.address.scheme in PORTS else self._webhook() as send:
            while not self.stopping.is_set():
                with self._folder.reading() as db:
                    entries = events.after(db, self.sent, most=_AT_ONCE)
                for entry in entries:
                    send(to_json(entry))
                    self.sent = entry["id"]
                    self.connected()
                if entries:
                    self._note_progress()
                else:
                    self.stopping.wait(_POLL_SECONDS)

    def _note_progress(self) -> None:
        def note(plant: Plant) -> None:
            set_setting(plant.db, self._key, self.sent)

        self._engine.act(note).result()

    @contextmanager
    def _webhook(self) -> Iterator[Send]:
        address = self.address
        auth = (address.user, address.password or "") if address.user else None
        headers = {"Content-Type": "application/json"}
        with httpx.Client(auth=auth, headers=headers, timeout=TIMEOUT_SECONDS) as client:

            def send(entry: str) -> None:
                answer = client.post(address.url(options=True), content=entry)
                if not answer.is_success:
                    raise ConnectionError(f"The webhook answered {answer.status_code}.")

            yield send

    @contextmanager
    def _topic(self) -> Iterator[Send]:
        with Broker(self.address).connection() as client:
            self.connected()
            publish = partial(client.publish, topic_of(self.address), qos=AT_LEAST_ONCE)

            def send(entry: str) -> None:
                (message := publish(entry)).wait_for_publish(TIMEOUT_SECONDS)
                if not message.is_published():
                    raise ConnectionError("The broker did not confirm a message.")

            yield send
