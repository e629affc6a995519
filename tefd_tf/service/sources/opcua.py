"""Subscribes to the model's tags on an OPC UA server."""

import asyncio
import time
from collections import defaultdict
from datetime import UTC, datetime
from typing import Any

from asyncua import Client, Node, ua
from asyncua.crypto.uacrypto import load_certificate
from cryptography import x509

from tefd_tf.errors import InputError
from tefd_tf.reading.columns.names import listing, match
from tefd_tf.service.addresses import Address
from tefd_tf.service.engine import Engine
from tefd_tf.service.links import TIMEOUT_SECONDS
from tefd_tf.service.sources.sampling import Sampler
from tefd_tf.service.sources.source import Source, as_cell

_PUBLISHING_MS = 100
_QUEUED_CHANGES = 1_000  # for each tag, on the server, between two publications
_POLL_SECONDS = 0.1
_MOST_BROWSED = 100_000  # objects; a larger server needs ?node=
_SEVERITY_BITS = 30  # a status code's top two bits are 0 for good
_UNUSABLE = "Bad"  # as a cell, a reading that is neither trusted nor held
_SECURITY_FIELDS = 5


async def _uri_in(certificate: str) -> str:
    """Servers refuse a client that calls itself other than its certificate does."""
    extensions = (await load_certificate(certificate)).extensions
    names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    return names.get_values_for_type(x509.UniformResourceIdentifier)[0]


class OpcUaSource(Source):
    """Each object that holds variables named like the model's tags is a unit.

    Without a unit column, all the objects together are one plant.
    """

    def __init__(self, address: Address, engine: Engine) -> None:
        super().__init__(address, engine)
        self.name = address.url()
        if not self.schema.period:
            raise InputError("OPC UA needs a model that was fitted on rows with times.")
        self._period, self._security = self.schema.period, address.options.get("security", "")
        # Without the server's own certificate, asyncua would trust any that it is shown.
        if self._security and len(self._security.split(",")) != _SECURITY_FIELDS:
            raise InputError("Expected security=POLICY,MODE,CERTIFICATE,KEY,SERVER_CERTIFICATE.")
        self._places: dict[ua.NodeId, tuple[str, str]] = {}  # each variable's unit and tag
        self._samplers: dict[str, Sampler] = {}
        self._lost: str | None = None

    def follow(self) -> None:
        asyncio.run(self._follow())

    def datachange_notification(self, node: Node, value: Any, change: Any) -> None:
        reading, (unit, tag) = change.monitored_item.Value, self._places[node.nodeid]
        stamp = reading.SourceTimestamp or reading.ServerTimestamp or datetime.now(UTC)
        good = value is not None and reading.StatusCode.value >> _SEVERITY_BITS == 0
        seconds = stamp.replace(tzinfo=stamp.tzinfo or UTC).timestamp()
        cell = as_cell(value) if good else _UNUSABLE
        self._samplers[unit].add(tag, cell, seconds, time.monotonic())

    def status_change_notification(self, status: Any) -> None:
        self._lost = f"The subscription ended: {status.Status.name}."

    async def _follow(self) -> None:
        address = self.address
        client = Client(address.url(), TIMEOUT_SECONDS, watchdog_intervall=TIMEOUT_SECONDS / 2)
        if address.user:
            client.set_user(address.user)
            client.set_password(address.password or "")
        if self._security:
            client.application_uri = await _uri_in(self._security.split(",")[2])
            await client.set_security_string(self._security)
        async with client:
            await self._subscribe(client)
            self.connected()
            while not self.stopping.is_set():
                await asyncio.sleep(_POLL_SECONDS)
                await asyncio.to_thread(self.hand_over, self._rows())
                await client.check_connection()
                if self._lost:
                    raise ConnectionError(self._lost)

    async def _subscribe(self, client: Client) -> None:
        root = self.address.options.get("node")
        top = client.get_node_from_string(root) if root else client.nodes.objects
        units = await self._units(client, top)
        if not units:
            tags = listing([tag.name for tag in self.schema.tags])
            raise InputError(f"The server has no variables named like the model's tags: {tags}.")
        self._lost = None
        self._samplers = {unit: Sampler(own, self._period) for unit, own in units.items()}
        self._places = {node: (u, tag) for u, own in units.items() for tag, node in own.items()}
        subscription = await client.create_subscription(_PUBLISHING_MS, self)
        nodes = [client.get_node(node) for node in self._places]
        results = await subscription.subscribe_data_change_many(nodes, queuesize=_QUEUED_CHANGES)
        for node, result in zip(nodes, results, strict=True):
            if isinstance(result, ua.UaStatusCodeError):  # refused, so that tag reads as lost
                unit, tag = self._places[node.nodeid]
                self._samplers[unit].add(tag, _UNUSABLE, 0, time.monotonic())

    async def _units(self, client: Client, root: Node) -> dict[str, dict[str, ua.NodeId]]:
        """Each unit's variables by tag, from the objects below `root`."""
        units: defaultdict[str, dict[str, ua.NodeId]] = defaultdict(dict)
        tags = [tag.name for tag in self.schema.tags]
        waiting, seen = [(root, (await root.read_browse_name()).Name)], {client.nodes.server.nodeid}
        while waiting:
            node, name = waiting.pop()
            children = [x for x in await node.get_children_descriptions() if x.NodeId not in seen]
            seen.update(x.NodeId for x in children if x.NodeClass == ua.NodeClass.Object)
            variables = {
                x.BrowseName.Name: x.NodeId
                for x in children
                if x.NodeClass == ua.NodeClass.Variable
            }
            for tag, spelling in match(tags, variables).items():
                own = units[name if self.options.unit else ""]
                if own.setdefault(tag, variables[spelling]) != variables[spelling]:
                    raise InputError(f"Two variables are named {tag!r}. Pass --unit, or ?node=.")
            objects = (x for x in children if x.NodeClass == ua.NodeClass.Object)
            waiting += [(client.get_node(x.NodeId), x.BrowseName.Name) for x in objects]
            if len(seen) > _MOST_BROWSED:
                raise InputError(f"The server has over {_MOST_BROWSED:,} objects. Pass ?node=.")
        return units

    def _rows(self) -> list[dict[str, Any]]:
        now, options = time.monotonic(), self.options
        column = options.time[0] if len(options.time) == 1 else "time"
        return [
            ({options.unit: unit} if options.unit else {})
            | {column: datetime.fromtimestamp(seconds, UTC).isoformat(), **readings}
            for unit, sampler in self._samplers.items()
            for seconds, readings in sampler.rows(now)
        ]
