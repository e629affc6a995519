"""Runs the trials that an oracle hands out, in this process or in one that a chief started."""

import os
import pickle
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from tefd_tf.errors import InputError
from tefd_tf.tuning.hypermodel import FaultHyperModel

# isort: split
from keras_tuner.src.distribute.oracle_client import OracleClient
from keras_tuner.src.engine.trial import TrialStatus


def run_trials(
    oracle: Any,
    hypermodel: FaultHyperModel,
    name: str,
    after_each: Callable[[], None] = lambda: None,
) -> None:
    while (trial := oracle.create_trial(name)).status != TrialStatus.STOPPED:
        if trial.status == TrialStatus.IDLE:
            time.sleep(1)
            continue
        try:
            results = hypermodel.validate(hypermodel.settings_for(trial.hyperparameters))
        except InputError:
            raise
        except Exception as error:  # such as a network too large for the memory: try the next
            trial.status, trial.message = TrialStatus.FAILED, repr(error)
        else:
            oracle.update_trial(trial.trial_id, results)
            trial.status = TrialStatus.COMPLETED
        oracle.end_trial(trial)
        after_each()


def chief() -> OracleClient:
    """The oracle that keras-tuner's environment variables name."""
    return OracleClient(oracle=None)


def serve_parent() -> None:
    """A local worker. Its parent sends the hypermodel down stdin, and holds that open."""
    hypermodel = pickle.load(sys.stdin.buffer)

    def leave_with_parent() -> None:
        # The pipe closes however the parent ends, SIGKILL included. A keras-tuner worker would
        # otherwise wait an hour for it.
        os.read(sys.stdin.fileno(), 1)
        os._exit(1)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    oracle = chief()
    run_trials(oracle, hypermodel, oracle.tuner_id)
