"""Starts, replaces and stops the worker processes of this machine."""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from tefd_tf.backend import gpu_names
from tefd_tf.tuning.hypermodel import FaultHyperModel
from tefd_tf.tuning.worker import REPLACE_ME

WORKER_PROGRAM = "from tefd_tf.tuning.worker import main; main()"
POLL_SECONDS = 0.2


def run_workers(
    hypermodel: FaultHyperModel,
    count: int,
    host: str,
    port: str,
    prefix: str = "worker",
    finished: Callable[[], bool] = lambda: False,
) -> None:
    """Keeps `count` workers at the chief's trials until it has none left, or `finished` is true."""
    workers: dict[int, subprocess.Popen[bytes]] = {}
    to_start = list(range(count))
    try:
        while not finished() and (workers or to_start):
            for index in to_start:
                workers[index] = _start(index, count, host, port, prefix)
            for index in to_start:
                _send(hypermodel, workers[index])
            time.sleep(POLL_SECONDS)
            ended = {index: each for index, each in workers.items() if each.poll() is not None}
            to_start = [index for index, each in ended.items() if each.returncode == REPLACE_ME]
            for index, worker in ended.items():
                workers.pop(index).communicate()
                if worker.returncode not in (0, REPLACE_ME):
                    raise ChildProcessError(
                        f"A worker ended with status {worker.returncode}. The finished trials "
                        "are kept: run the same search again to resume."
                    )
    finally:
        for worker in workers.values():
            worker.kill()
            worker.communicate()


def _send(hypermodel: FaultHyperModel, worker: subprocess.Popen[bytes]) -> None:
    assert worker.stdin is not None
    # The pipe of a worker that has died gives EPIPE, or EINVAL on Windows. Its status tells why.
    with suppress(OSError):
        pickle.dump(hypermodel, worker.stdin)
        worker.stdin.flush()


def _start(index: int, count: int, host: str, port: str, prefix: str) -> subprocess.Popen[bytes]:
    environment = {
        **os.environ,
        "KERASTUNER_TUNER_ID": f"{prefix}-{index}",
        "KERASTUNER_ORACLE_IP": host,
        "KERASTUNER_ORACLE_PORT": port,
        "PYTHONPATH": os.pathsep.join(sys.path),
    }
    if count > 1:
        for name in ("OMP_NUM_THREADS", "TF_NUM_INTRAOP_THREADS"):
            environment.setdefault(name, str(max((os.cpu_count() or 1) // count, 1)))
    if gpus := len(gpu_names()):
        visible, place = os.environ.get("CUDA_VISIBLE_DEVICES"), index % gpus
        environment["CUDA_VISIBLE_DEVICES"] = visible.split(",")[place] if visible else str(place)
    return subprocess.Popen(
        [sys.executable, "-P", "-c", WORKER_PROGRAM],
        stdin=subprocess.PIPE,
        env=environment,
        **_apart_from_ctrl_c(),
    )


def _apart_from_ctrl_c() -> dict[str, Any]:
    """Arguments of `Popen` by which Ctrl-C reaches the parent alone, which then stops the child."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}
