"""Starts a Dask cluster on this machine, or connects to one."""

import logging
import os
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

from tefd_tf.errors import InputError

LOOPBACK = "127.0.0.1"
PATIENCE_SECONDS = 60  # for a first worker, which a cluster that scales on demand must yet start
# Every task holds its rows on purpose, so that workers need no access to the data.
_CLIENT_SETTINGS = {"distributed.admin.large-graph-warning-threshold": "1 TB"}
_LOCAL_SETTINGS: dict[str, Any] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # Dask's own value makes the allocator give back, and fault in again, every batch's memory.
    "distributed.nanny.pre-spawn-environ.MALLOC_TRIM_THRESHOLD_": None,
    "distributed.worker.profile.enabled": False,
}


@dataclass(frozen=True)
class Cluster:
    """`threads` waits for workers, and says how many tasks they can run at once."""

    executor: Executor
    threads: Callable[[], int]


@contextmanager
def open_cluster(
    workers: int | None = None, scheduler: str | None = None
) -> Iterator[Cluster | None]:
    """So many one-thread workers on this machine, or those of a scheduler. None without either."""
    if workers is None and scheduler is None:
        yield None
        return
    if workers is not None and scheduler is not None:
        raise InputError("Give --workers or --scheduler, not both.")
    if not find_spec("distributed"):
        raise InputError(
            'Scoring on Dask needs the `dask` extra: `pip install ".[dask]"` in a clone.'
        )
    import dask
    import distributed

    with dask.config.set(_CLIENT_SETTINGS), ExitStack() as stack:
        local = stack.enter_context(local_cluster(workers)) if workers else None
        try:
            client = stack.enter_context(
                distributed.Client(local or scheduler, set_as_default=False)
            )
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot reach a Dask scheduler at {scheduler}: {error}") from error
        try:
            yield Cluster(client.get_executor(pure=False), lambda: workers or _threads(client))
        except distributed.KilledWorker as error:
            raise InputError(
                "Several workers died on the same rows. See that each has a gigabyte of memory, "
                "and this version of tefd-tf."
            ) from error
        except CancelledError as error:
            raise InputError("The Dask scheduler went away, or cancelled the work.") from error


@contextmanager
def local_cluster(workers: int) -> Iterator[Any]:
    """A `LocalCluster` on loopback. Its workers start while the caller goes on to read data."""
    import dask
    import distributed

    with dask.config.set(_LOCAL_SETTINGS), _environment_kept():
        cluster = distributed.LocalCluster(
            n_workers=0,
            threads_per_worker=1,
            env={"OMP_NUM_THREADS": "1"},
            host=LOOPBACK,
            # Dask always opens HTTP ports, which `_LOCAL_SETTINGS` leaves without pages.
            dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            memory_limit=0,  # what a worker holds is bounded, and none of it could be spilled
            silence_logs=logging.CRITICAL,
        )
        with cluster:
            cluster.scale(workers)
            yield cluster


@contextmanager
def _environment_kept() -> Iterator[None]:
    """Dask limits its workers' threads by adding to this process's own environment."""
    names = set(os.environ)
    try:
        yield
    finally:
        for name in os.environ.keys() - names:
            del os.environ[name]


def _threads(client: Any) -> int:
    try:
        client.wait_for_workers(1, timeout=PATIENCE_SECONDS)
    except TimeoutError as error:
        raise InputError(f"The Dask scheduler had no worker for {PATIENCE_SECONDS} s.") from error
    return max(sum(client.nthreads().values()), 1)
