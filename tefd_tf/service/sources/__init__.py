"""Where rows come from, besides `POST /api/rows`. A source only ever reads."""

from tefd_tf.errors import InputError
from tefd_tf.service.addresses import Address
from tefd_tf.service.broker import PORTS
from tefd_tf.service.sources.source import Source


def kind_of(address: Address) -> type[Source]:
    """Each kind's library is imported only if it is used."""
    if address.scheme in PORTS:
        from tefd_tf.service.sources.mqtt import MqttSource

        return MqttSource
    if address.scheme == "opc.tcp":
        from tefd_tf.service.sources.opcua import OpcUaSource

        return OpcUaSource
    if address.scheme in ("http", "https"):
        raise InputError("Rows over HTTP need no --source: send them to POST /api/rows.")
    from tefd_tf.service.sources.sql import SqlSource

    return SqlSource
