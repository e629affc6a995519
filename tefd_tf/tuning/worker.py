"""A worker process: it runs the trials that the chief hands out."""

import os
import pickle
import sys
import threading
import time
from typing import Any

from tefd_tf.tuning.hypermodel import FaultHyperModel

# isort: split
import grpc
from keras_tuner.src import protos
from keras_tuner.src.distribute.oracle_client import OracleClient
from keras_tuner.src.engine.trial import TrialStatus

# TensorFlow never frees what it has compiled, about 50 MB a trial, so workers are short-lived.
_TRIALS_PER_PROCESS = 6
REPLACE_ME = 75  # the exit status that asks for a new process


def run_trials(
    oracle: Any, hypermodel: FaultHyperModel, name: str, most: int = sys.maxsize
) -> bool:
    """True if the search ended, False if `most` trials came first."""
    for _ in range(most):
        while (trial := oracle.create_trial(name)).status == TrialStatus.IDLE:
            time.sleep(1)
        if trial.status == TrialStatus.STOPPED:
            return True
        try:
            results = hypermodel.validate(hypermodel.settings_for(trial.hyperparameters))
        except Exception as error:  # such as a network too large for the memory: try the next
            trial.status = TrialStatus.FAILED
            # Not in the trial's message, which keras-tuner's protocol does not carry.
            print(f"Trial {int(trial.trial_id)} failed: {error!r}", file=sys.stderr)
        else:
            oracle.update_trial(trial.trial_id, results)
            trial.status = TrialStatus.COMPLETED
        oracle.end_trial(trial)
    return False


def chief() -> OracleClient:
    """The oracle that keras-tuner's environment variables name."""
    client = OracleClient(oracle=None)
    # Its own channel would go through `https_proxy`, and wait an hour for a chief beyond it.
    address = "{KERASTUNER_ORACLE_IP}:{KERASTUNER_ORACLE_PORT}".format_map(os.environ)
    channel = grpc.insecure_channel(address, options=[("grpc.enable_http_proxy", 0)])
    client.stub = protos.get_service_grpc().OracleStub(channel)
    return client


def main() -> None:
    """The parent sends the hypermodel down stdin, and holds that open."""
    hypermodel = pickle.load(sys.stdin.buffer)
    # On Windows, loading a library can hang while a thread waits on the standard input itself.
    parent = os.dup(sys.stdin.fileno())
    os.dup2(os.open(os.devnull, os.O_RDONLY), sys.stdin.fileno())

    def leave_with_parent() -> None:
        # The pipe closes however the parent ends, SIGKILL included. A keras-tuner worker would
        # otherwise wait an hour for it.
        os.read(parent, 1)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    oracle = chief()
    ended = run_trials(oracle, hypermodel, oracle.tuner_id, _TRIALS_PER_PROCESS)
    sys.exit(0 if ended else REPLACE_ME)
