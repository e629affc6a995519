"""Serves an oracle to workers over keras-tuner's protocol, and starts and stops local ones."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import grpc
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_chief import OracleServicer

from tefd_tf.backend import gpu_names
from tefd_tf.errors import InputError
from tefd_tf.tuning.hypermodel import FaultHyperModel
from tefd_tf.tuning.oracles import Durable

_LOOPBACK = "127.0.0.1"
_POLL_SECONDS = 0.2


def lead_local_workers(
    oracle: Durable, hypermodel: FaultHyperModel, count: int, on_poll: Callable[[], None]
) -> None:
    with _serving(oracle, f"{_LOOPBACK}:0") as (_, port), ExitStack() as stack:
        workers = [stack.enter_context(_worker(index, count, port)) for index in range(count)]
        payload = pickle.dumps(hypermodel)
        for worker in workers:
            assert worker.stdin is not None
            with suppress(BrokenPipeError):  # it has died, which its exit status reports below
                worker.stdin.write(payload)
                worker.stdin.flush()
        while (statuses := {worker.poll() for worker in workers}) != {0}:
            if failed := statuses - {0, None}:
                raise ChildProcessError(
                    f"A worker ended with status {failed.pop()}. The finished trials are kept: "
                    "run the same search again to resume."
                )
            on_poll()
            time.sleep(_POLL_SECONDS)


def lead_remote_workers(oracle: Durable, on_poll: Callable[[], None]) -> None:
    """Listens where keras-tuner's variables say, until each worker has been told to stop."""
    address = f"{os.environ['KERASTUNER_ORACLE_IP']}:{os.environ['KERASTUNER_ORACLE_PORT']}"
    with _serving(oracle, address) as (servicer, _):
        while not servicer.stop_triggered or oracle.tuner_ids:
            on_poll()
            time.sleep(_POLL_SECONDS)


@contextmanager
def _serving(oracle: Durable, address: str) -> Iterator[tuple[OracleServicer, int]]:
    """keras-tuner's `start_server`, but on a port that the system may choose, and stoppable."""
    server = grpc.server(ThreadPoolExecutor(max_workers=1), options=[("grpc.so_reuseport", 0)])
    servicer = OracleServicer(oracle)
    protos.get_service_grpc().add_OracleServicer_to_server(servicer, server)
    try:
        port = server.add_insecure_port(address)
    except RuntimeError as error:
        raise InputError(f"The chief cannot listen on {address}.") from error
    server.start()
    try:
        yield servicer, port
    finally:
        server.stop(grace=2).wait()


@contextmanager
def _worker(index: int, count: int, port: int) -> Iterator[subprocess.Popen[bytes]]:
    threads = str(max((os.cpu_count() or 1) // count, 1))
    environment = {
        "OMP_NUM_THREADS": threads,
        "TF_NUM_INTRAOP_THREADS": threads,
        **os.environ,
        "KERASTUNER_TUNER_ID": f"worker{index}",
        "KERASTUNER_ORACLE_IP": _LOOPBACK,
        "KERASTUNER_ORACLE_PORT": str(port),
        "no_grpc_proxy": _LOOPBACK,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    if gpus := len(gpu_names()):
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        place = index % gpus
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[place] if visible else str(place)
    program = "from tefd_tf.tuning.worker import serve_parent; serve_parent()"
    # In its own session, so that Ctrl-C reaches the chief alone, which then stops it.
    worker = subprocess.Popen(
        [sys.executable, "-P", "-c", program],
        stdin=subprocess.PIPE,
        env=environment,
        start_new_session=True,
    )
    try:
        yield worker
    finally:
        worker.kill()
        worker.communicate()
