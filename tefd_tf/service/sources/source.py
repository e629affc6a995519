"""What all sources share: handing rows over, and counting what became of them."""

import logging
import time
from collections import Counter
from dataclasses import dataclass, field
from datetime import date
from datetime import time as time_of_day
from decimal import Decimal
from typing import Any

from tefd_tf.data.options import ReadOptions
from tefd_tf.service.addresses import Address
from tefd_tf.service.engine import Busy, Engine
from tefd_tf.service.links import Link
from tefd_tf.service.plant import Receipt

OUTCOMES = ("accepted", "duplicate", "refused", "pushed_back")
_BUSY_PAUSE_SECONDS = 0.2
_QUIET_SECONDS = 60  # between two log lines on refused rows
_log = logging.getLogger(__name__)


@dataclass
class Tally:
    """Of one source, since the service started.

    Attributes:
        counts: rows by `OUTCOMES`. A request or message that was not read counts as one row.
        heard: when it last gave a new row, or else when the service started.
        newest: the latest time of its rows, if they are in a known zone.
    """

    counts: Counter[str] = field(default_factory=Counter)
    heard: float = field(default_factory=time.time)
    newest: float | None = None
    last_refusal: str | None = None

    def add(self, receipt: Receipt) -> None:
        self.counts.update(accepted=receipt.accepted, duplicate=receipt.duplicates)
        if receipt.refused:
            self.refuse(receipt.refused[0][1], len(receipt.refused))
        if receipt.accepted:
            self.heard, self.newest = time.time(), receipt.newest

    def refuse(self, reason: str, rows: int = 1) -> None:
        self.counts["refused"] += rows
        self.last_refusal = reason


class Source(Link):
    """Its constructor raises `InputError` for options that can never work."""

    def __init__(self, address: Address, engine: Engine) -> None:
        super().__init__(address)
        self.engine, self.tally = engine, Tally()
        self.schema = engine.plant.served.model.schema
        self.options: ReadOptions = self.schema.options.overridden_by(engine.plant.policy.reading)
        self._logged_at = -float(_QUIET_SECONDS)

    def hand_over(self, *requests: list[Any]) -> list[Receipt]:
        """Returns once their rows are stored. While the service is busy, the source waits."""
        while any(requests):
            try:
                receipts = self.engine.take(*requests).result()
            except Busy:
                if self.stopping.wait(_BUSY_PAUSE_SECONDS):
                    raise
                continue
            for receipt in receipts:
                self.tally.add(receipt)
            if any(receipt.refused for receipt in receipts):
                self.log_refusal()
            return receipts
        return []

    def log_refusal(self) -> None:
        if time.monotonic() - self._logged_at >= _QUIET_SECONDS:
            self._logged_at = time.monotonic()
            _log.warning("Refused a row from %s. %s", self.name, self.tally.last_refusal)


def as_cell(value: Any) -> Any:
    """A driver's value as JSON would hold it."""
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, date | time_of_day):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal | int | float) else str(value)
