"""A connection to an MQTT broker, for a source or a target."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

from paho.mqtt import client as mqtt

from tefd_tf.errors import InputError
from tefd_tf.service.addresses import Address
from tefd_tf.service.links import TIMEOUT_SECONDS

PORTS = {"mqtt": 1883, "mqtts": 8883}
AT_LEAST_ONCE = 1
_KEEP_ALIVE_SECONDS = 20


def topic_of(address: Address) -> str:
    if not (address.host and (topic := unquote(address.path.removeprefix("/")))):
        raise InputError(f"Expected a host and a topic, as in {address.scheme}://host/plant/rows.")
    return topic


class Broker:
    """With a `session` name, the broker keeps the messages that come while it is away."""

    def __init__(self, address: Address, session: str = "") -> None:
        self._address = address
        self.client = client = mqtt.Client(
            mqtt.CallbackAPIVersion.VERSION2,
            session,
            clean_session=not session,
            reconnect_on_failure=False,
            manual_ack=True,
        )
        self._answered = threading.Event()
        self._trouble: str | None = None
        client.on_connect, client.on_disconnect = self._on_connect, self._on_disconnect
        if address.user:
            client.username_pw_set(address.user, address.password)
        if address.scheme == "mqtts":
            client.tls_set(address.options.get("ca_file"))

    @contextmanager
    def connection(self) -> Iterator[mqtt.Client]:
        address = self._address
        self.client.connect(
            address.host, address.port or PORTS[address.scheme], _KEEP_ALIVE_SECONDS
        )
        self.client.loop_start()
        try:
            if not self._answered.wait(TIMEOUT_SECONDS):
                raise ConnectionError("The broker does not answer.")
            self.check()
            yield self.client
        finally:
            self.client.disconnect()
            self.client.loop_stop()

    def check(self) -> None:
        if self._trouble:
            raise ConnectionError(self._trouble)

    def fail(self, trouble: str) -> None:
        self._trouble = self._trouble or trouble

    def _on_connect(self, _client: Any, _data: Any, _flags: Any, reason: Any, _more: Any) -> None:
        if reason.is_failure:
            self.fail(f"The broker refused the connection: {reason}.")
        self._answered.set()

    def _on_disconnect(self, *_: Any) -> None:
        self.fail("The broker closed the connection.")
        self._answered.set()
