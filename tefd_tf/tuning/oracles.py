"""keras-tuner's oracles, made to start from the defaults, keep a deadline and survive a kill."""

import hashlib
import json
import math
import sys
import time
import warnings
from dataclasses import asdict
from pathlib import Path
from typing import Any

import keras_tuner
import numpy as np
from keras_tuner.src.engine.trial import Trial, TrialStatus
from sklearn.exceptions import ConvergenceWarning

from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.settings import Settings
from tefd_tf.storage.files import staged
from tefd_tf.tuning.hypermodel import FULL_EPOCHS, OBJECTIVE, declare
from tefd_tf.tuning.space import Space

STATE = "search.json"
IDENTITY = "identity"  # a fixed hyperparameter, by which a worker knows that it has the same search
_FIRST_THRESHOLD = 0.07


class Durable(keras_tuner.Oracle):
    """Keeps its whole state in one file, which it replaces atomically.

    keras-tuner writes many files in place, which a kill can tear, and resumes whatever it finds.
    """

    def open(self, folder: Path, identity: dict[str, str], minutes: float | None) -> None:
        """Resumes the search in `folder`, if there is one. Refuses any other content."""
        self.file, self.identity, self.verbose = folder / STATE, identity, 0
        self.deadline = time.monotonic() + 60 * (math.inf if minutes is None else minutes)
        if self.file.is_file():
            self.reload()
        elif folder.is_file() or any(each.suffix != ".partial" for each in folder.glob("*")):
            raise InputError(f"{folder} exists and holds no search. Choose another folder.")

    def save(self) -> None:
        trials = [trial.get_state() for trial in self.trials.values()]
        with staged(self.file) as draft:
            state = {IDENTITY: self.identity, "trials": trials, "oracle": self.get_state()}
            draft.write_text(json.dumps(state), encoding="utf-8")

    def _save_trial(self, trial: Trial) -> None:
        """`save` has the trials too."""

    def reload(self) -> None:
        try:
            state = json.loads(self.file.read_bytes())
            changed = [key for key, mine in self.identity.items() if state[IDENTITY][key] != mine]
            if not changed:
                self.trials = {each["trial_id"]: Trial.from_state(each) for each in state["trials"]}
                self.set_state(state["oracle"])
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self.file} is not a search, or is damaged: {error!r}.") from error
        if changed:
            raise InputError(
                f"{self.file.parent} holds a search with other {' and '.join(changed)}. "
                "Choose another folder."
            )
        self.ongoing_trials.clear()
        self._retry_queue = [key for key in self.trials if key not in self.end_order]

    def populate_space(self, trial_id: str) -> dict[str, Any]:
        if not self.trials:
            defaults = {each.name: each.default for each in self.hyperparameters.space}
            return {"status": TrialStatus.RUNNING, "values": defaults}
        if time.monotonic() > self.deadline:
            return {"status": TrialStatus.STOPPED}
        # The Gaussian process warns whenever a few trials leave its length scale open.
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            proposal = super().populate_space(trial_id)
        values = proposal.get("values")
        # Bayesian search may propose a point again; only Hyperband has a reason to.
        if values and "tuner/epochs" not in values and self._duplicate(values):
            values = self._random_values()
            return {
                "status": TrialStatus.RUNNING if values else TrialStatus.STOPPED,
                "values": values,
            }
        return proposal


class _Random(Durable, keras_tuner.oracles.RandomSearchOracle):
    pass


class _Bayesian(Durable, keras_tuner.oracles.BayesianOptimizationOracle):
    pass


class _Hyperband(Durable, keras_tuner.oracles.HyperbandOracle):
    pass


_STRATEGIES: dict[str, tuple[type[Durable], dict[str, Any]]] = {
    "random": (_Random, {}),
    "bayesian": (_Bayesian, {"num_initial_points": 5}),
    "hyperband": (_Hyperband, {"max_epochs": FULL_EPOCHS, "hyperband_iterations": sys.maxsize}),
}


def identify(runs: Runs, settings: Settings, strategy: str, space: Space) -> dict[str, str]:
    """Digests of all that two sittings of one search must share."""
    data = hashlib.sha256(repr((runs.sensors, runs.classes)).encode())
    for array in (runs.values, runs.labels, runs.bounds, runs.group_codes()):
        data.update(np.ascontiguousarray(array).data)
    chosen = asdict(settings)
    # Defaults are written as the first release had them, so that its searches keep their digest.
    if settings.memory is None:
        del chosen["memory"]
    if settings.prior_threshold == Settings.prior_threshold:
        chosen["prior_threshold"] = _FIRST_THRESHOLD
    searched = repr((chosen, space, strategy))
    return {"data": data.hexdigest(), "settings": hashlib.sha256(searched.encode()).hexdigest()}


def stored_space(folder: Path) -> Space | None:
    """What the search in `folder` varies. It keeps to that, whatever a new search would vary."""
    try:
        state = json.loads((folder / STATE).read_bytes())["oracle"]["hyperparameters"]
        configs = [each["config"] for each in state["space"] if each["class_name"] == "Choice"]
        return {each["name"]: (each["default"], each["values"]) for each in configs}
    except OSError, ValueError, KeyError, TypeError:
        return None  # there is none, or `Durable.open` will say what is wrong with it


def make_oracle(
    space: Space, seed: int, strategy: str, max_trials: int, identity: dict[str, str]
) -> Durable:
    if strategy not in _STRATEGIES:
        raise InputError(f"Expected a strategy in {list(_STRATEGIES)}, received {strategy!r}.")
    hp = keras_tuner.HyperParameters()
    declare(hp, space)
    hp.Fixed(IDENTITY, "".join(identity.values()))
    kind, options = _STRATEGIES[strategy]
    oracle = kind(
        OBJECTIVE,
        hyperparameters=hp,
        seed=seed + 1,  # keras-tuner takes 0 to mean "any"
        max_consecutive_failed_trials=sys.maxsize,
        **options,
    )
    oracle.max_trials = max_trials
    return oracle
