"""`Engine`: the one thread that changes the state. Rows that wait for it are scored together."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, NamedTuple

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_WAITING_ROWS
from tefd_tf.service.plant import Plant, Receipt

_TICK_SECONDS = 0.5
_RETRY_SECONDS = 2.0  # after a failure, such as a full disk
_log = logging.getLogger(__name__)


class Busy(Exception):
    """Nothing was taken. The same request can be sent again."""


class _Job(NamedTuple):
    """Either the rows of some requests, or an action."""

    future: Future[Any]
    requests: Sequence[Sequence[Any]] = ()
    action: Callable[[Plant], Any] | None = None

    @property
    def size(self) -> int:
        return sum(map(len, self.requests))


class Engine:
    """Attributes:
    waiting_rows: queued, or being worked on.
    trouble: why nothing can be stored at the moment, if so.
    """

    def __init__(self, plant: Plant) -> None:
        self.plant = plant
        self.waiting_rows = 0
        self.trouble: str | None = None
        self._jobs: deque[_Job] = deque()
        self._news = threading.Condition()
        self._stopping = False

    @contextmanager
    def running(self) -> Iterator[Engine]:
        thread = threading.Thread(target=self._run, name="engine")
        thread.start()
        try:
            yield self
        finally:
            with self._news:
                self._stopping = True
                self._news.notify()
            thread.join()

    def check_room(self) -> None:
        if self.waiting_rows >= MAX_WAITING_ROWS:
            raise Busy(f"{self.waiting_rows:,} rows are waiting already.")

    def take(self, *requests: Sequence[Any]) -> Future[list[Receipt]]:
        """Done once the rows are stored and diagnosed. Raises `Busy`, at once or then."""
        self.check_room()
        return self._submit(_Job(Future(), requests))

    def act[T](self, action: Callable[[Plant], T]) -> Future[T]:
        """Runs `action` in a transaction. It may raise `InputError` before it changes a unit."""
        return self._submit(_Job(Future(), action=action))

    def _submit(self, job: _Job) -> Future[Any]:
        job.future.set_running_or_notify_cancel()  # a sender that hangs up cannot call it off
        with self._news:
            if self._stopping:
                raise Busy("The service is stopping.")
            self._jobs.append(job)
            self.waiting_rows += job.size
            self._news.notify()
        return job.future

    def _run(self) -> None:
        next_tick, stopping = 0.0, False
        while not stopping:
            with self._news:
                self._news.wait_for(lambda: self._jobs or self._stopping, _TICK_SECONDS)
                jobs, stopping = list(self._jobs), self._stopping
                self._jobs.clear()
            began = time.monotonic()
            try:
                if self.trouble:
                    self.plant.restore()
                self._work(jobs)
                now = time.monotonic()
                # After a long turn, rows that wait for the next would pass for silence.
                if now >= next_tick and now - began < self.plant.monitor.silence / 2:
                    self.plant.tick()
                    next_tick = now + _TICK_SECONDS
                if stopping:
                    self.plant.save_all()
                self.trouble = None
            except Exception as error:
                self._fail(jobs, error)
            with self._news:
                self.waiting_rows -= sum(job.size for job in jobs)

    def _work(self, jobs: list[_Job]) -> None:
        if sending := [job for job in jobs if job.action is None]:
            receipts = iter(self.plant.take([rows for job in sending for rows in job.requests]))
            for job in sending:
                job.future.set_result([next(receipts) for _ in job.requests])
        for future, _, action in jobs:
            if action:
                try:
                    with self.plant.db:
                        result = action(self.plant)
                except InputError as error:
                    future.set_exception(error)
                else:
                    future.set_result(result)

    def _fail(self, jobs: list[_Job], error: Exception) -> None:
        if not self.trouble:
            _log.exception("Nothing can be stored. Going back to the last commit.")
        self.trouble = f"The service cannot store its state: {error}."
        for job in jobs:
            if not job.future.done():
                job.future.set_exception(Busy(self.trouble))
        time.sleep(_RETRY_SECONDS)
