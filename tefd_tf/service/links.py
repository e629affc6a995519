"""`Link`: a connection to another system, which a thread of its own keeps up."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager

from tefd_tf.service.addresses import Address

TIMEOUT_SECONDS = 10  # for the other system to answer
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10.0  # seconds between attempts, doubling
_log = logging.getLogger(__name__)


class Link(ABC):
    """Attributes:
    name: safe to show.
    trouble: why it is not connected; None while it is.
    """

    def __init__(self, address: Address) -> None:
        self.address, self.name = address, address.label
        self.trouble: str | None = "Not connected yet."
        self.stopping = threading.Event()
        self._pause = _FIRST_PAUSE

    @abstractmethod
    def follow(self) -> None:
        """Connects, calls `connected`, and works until `stopping`. Any error starts it anew."""

    def connected(self) -> None:
        if self.trouble:
            _log.info("Connected to %s.", self.name)
        self.trouble, self._pause = None, _FIRST_PAUSE

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._keep_up, name=self.name, daemon=True)
        thread.start()
        try:
            yield
        finally:
            self.stopping.set()
            thread.join(TIMEOUT_SECONDS)

    def _keep_up(self) -> None:
        while not self.stopping.is_set():
            try:
                self.follow()
            except Exception as error:  # each library has its own kinds
                trouble = self.address.describe(error)
                if trouble != self.trouble and not self.stopping.is_set():
                    _log.warning("Lost %s, and will keep trying: %s", self.name, trouble)
                self.trouble = trouble
            self.stopping.wait(self._pause)
            self._pause = min(2 * self._pause, _LONGEST_PAUSE)
