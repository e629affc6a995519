"""Rows as JSON on an MQTT topic. A message is acknowledged only once its rows are stored."""

import hashlib
import queue
from contextlib import suppress
from typing import Any

from paho.mqtt.client import MQTTMessage

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_WAITING_ROWS
from tefd_tf.reading.columns.names import match
from tefd_tf.service.addresses import Address
from tefd_tf.service.broker import AT_LEAST_ONCE, Broker, topic_of
from tefd_tf.service.engine import Engine
from tefd_tf.service.messages import rows_in
from tefd_tf.service.sources.source import Source
from tefd_tf.service.state.folder import setting

_WAITING_MESSAGES = 1_000  # beyond these the socket is not read, and the broker holds the rest
_POLL_SECONDS = 0.2
_SESSION_DIGITS = 18  # with its prefix, as long as every broker must allow


class MqttSource(Source):
    def __init__(self, address: Address, engine: Engine) -> None:
        super().__init__(address, engine)
        self._topic = topic_of(address)
        self.name = f"{address.label}/{self._topic}"
        identity = engine.act(lambda plant: setting(plant.db, "identity")).result()
        digest = hashlib.sha256(f"{identity} {self._topic}".encode()).hexdigest()
        self._session = f"tefd-{digest[:_SESSION_DIGITS]}"

    def follow(self) -> None:
        inbox: queue.Queue[MQTTMessage] = queue.Queue(_WAITING_MESSAGES)
        broker, reading = Broker(self.address, self._session), True

        def on_message(_client: Any, _data: Any, message: MQTTMessage) -> None:
            while reading:
                with suppress(queue.Full):
                    return inbox.put(message, timeout=_POLL_SECONDS)

        def on_subscribe(_client: Any, _data: Any, _id: int, reasons: Any, _more: Any) -> None:
            if reasons[0].is_failure:
                broker.fail(f"The broker refused the topic: {reasons[0]}.")
            else:
                self.connected()

        broker.client.on_message, broker.client.on_subscribe = on_message, on_subscribe
        with broker.connection() as client:
            try:
                client.subscribe(self._topic, AT_LEAST_ONCE)
                while not self.stopping.is_set():
                    messages = self._take(inbox)
                    for message in messages:
                        client.ack(message.mid, message.qos)
                    if not messages:
                        broker.check()
            finally:
                reading = False

    def _take(self, inbox: queue.Queue[MQTTMessage]) -> list[MQTTMessage]:
        """Hands over what has come, and returns those messages."""
        messages: list[MQTTMessage] = []
        requests: list[list[Any]] = []
        rows = 0
        with suppress(queue.Empty):
            while rows < MAX_WAITING_ROWS and len(messages) < _WAITING_MESSAGES:
                messages.append(inbox.get(block=not messages, timeout=_POLL_SECONDS))
                requests.append(self._rows_in(messages[-1]))
                rows += len(requests[-1])
        self.hand_over(*requests)
        return messages

    def _rows_in(self, message: MQTTMessage) -> list[Any]:
        """A row without a unit is of the one that the topic names in place of the first `+`."""
        try:
            rows = rows_in(bytes(message.payload))
        except InputError as error:
            self.tally.refuse(str(error))
            self.log_refusal()
            return []
        levels, column = self._topic.split("/"), self.options.unit
        if not (column and "+" in levels):
            return rows
        unit = {column: message.topic.split("/")[levels.index("+")]}
        return [
            unit | row if isinstance(row, dict) and not match([column], row) else row
            for row in rows
        ]
