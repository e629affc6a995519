"""A whole search: from a user's data to a ranked table and the best model."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from tefd_tf import progress
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.errors import InputError
from tefd_tf.model import FaultModel, fit
from tefd_tf.reading import Reading, Source, read_training
from tefd_tf.settings import Settings
from tefd_tf.storage.files import staged
from tefd_tf.storage.folder import check_target
from tefd_tf.training.fitting import with_window
from tefd_tf.tuning.chief import serving
from tefd_tf.tuning.choice import Choice, choose
from tefd_tf.tuning.hypermodel import OBJECTIVE, FaultHyperModel, tunable
from tefd_tf.tuning.oracles import IDENTITY, Durable, identify, make_oracle, stored_space
from tefd_tf.tuning.processes import POLL_SECONDS, run_workers
from tefd_tf.tuning.results import plot_trials, ranked_trials
from tefd_tf.tuning.space import choices
from tefd_tf.tuning.worker import chief

_LOOPBACK = "127.0.0.1"
_NAME, _HOST, _PORT = ("KERASTUNER_TUNER_ID", "KERASTUNER_ORACLE_IP", "KERASTUNER_ORACLE_PORT")


@dataclass(frozen=True, eq=False)
class Tuned:
    """Attributes:
    trials: a row per trial, the best first. Trial 0 is the defaults.
    model: the chosen settings, refitted and calibrated.
    choice: the best trial, or the defaults if it did not clearly beat them.
    """

    trials: pd.DataFrame
    model: FaultModel
    choice: Choice


def tune(
    data: Source | Runs | Reading,
    out: str | Path,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    *,
    strategy: str = "bayesian",
    max_trials: int = 12,
    max_minutes: float | None = None,
    workers: int = 1,
) -> Tuned | None:
    """Searches for the settings that validate best, or resumes the search in `out`.

    Args:
        data: labelled training data, as for `fit`.
        out: the folder for `search.json`, `trials.csv`, `trials.png` and `model`.
        settings: the network, the false-alarm rate, and whatever is not to be varied.
        options: which columns are the label, run and time, and so on.
        strategy: `bayesian`, `random` or `hyperband`.
        max_trials: in all, those of earlier sittings included.
        max_minutes: no trial starts later than this into the sitting.
        workers: processes on this machine that run trials at once.

    Returns:
        The result; None only in a worker of a search across machines, whose chief has it.
    """
    if max_trials < 1 or workers < 1 or not (max_minutes is None or max_minutes > 0):
        raise InputError(
            "Expected a positive number of trials, minutes and workers, "
            f"received {max_trials}, {max_minutes} and {workers}."
        )
    out, settings, role = Path(out), settings or Settings(), _role()
    if not isinstance(data, Runs | Reading):
        data = read_training(data, options or ReadOptions()).warn()
    runs = tunable(data if isinstance(data, Runs) else data.runs)
    space = stored_space(out) or choices(settings, runs)
    identity = identify(runs, settings, strategy, space)
    oracle = make_oracle(space, settings.seed, strategy, max_trials, identity)
    if role == "worker":
        _work_for_chief(
            FaultHyperModel(runs, settings, space), workers, oracle.get_space()[IDENTITY]
        )
        return None
    oracle.open(out, identity, max_minutes)
    check_target(out / "model")
    hypermodel = FaultHyperModel(runs, settings, space)
    _search(oracle, hypermodel, role, min(workers, max_trials))

    trials = ranked_trials(oracle, hypermodel)
    if OBJECTIVE.name not in trials:
        raise InputError("Every trial failed, for the reasons that its worker printed.")
    with staged(out / "trials.csv") as draft:
        trials.to_csv(draft, index=False)
    with staged(out / "trials.png") as draft:
        plot_trials(trials, list(hypermodel.choices)).savefig(draft, dpi=120)
    choice = _choose(oracle, hypermodel, trials)
    del hypermodel  # its rows are as large as those that the refit is about to make
    model = fit(data, choice.settings)
    model.save(out / "model")
    return Tuned(trials, model, choice)


def _choose(oracle: Durable, hypermodel: FaultHyperModel, trials: pd.DataFrame) -> Choice:
    rates = trials.set_index("trial")[OBJECTIVE.name]
    by_number = {int(key): trial for key, trial in oracle.trials.items()}
    number = int(rates.index[0])
    return choose(
        with_window(hypermodel.settings, hypermodel.prepared.runs),
        hypermodel.settings_for(by_number[number].hyperparameters),
        number,
        rates[number] - rates[0],
        hypermodel.event_rates,
    )


def _role() -> str:
    """`alone`, or `chief` or `worker` in a search across machines."""
    if _HOST not in os.environ:
        return "alone"
    if missing := [name for name in (_NAME, _PORT) if name not in os.environ]:
        raise InputError(f"{_HOST} is set, so {' and '.join(missing)} must be too.")
    return "chief" if "chief" in os.environ[_NAME] else "worker"


def _search(oracle: Durable, hypermodel: FaultHyperModel, role: str, workers: int) -> None:
    with progress.bar("Trials", oracle.max_trials) as advance:
        done = 0

        def finished() -> bool:
            nonlocal done
            before, done = done, len(oracle.end_order)
            advance(done - before)
            return done >= max(oracle.max_trials, len(oracle.trials))

        if role == "alone":
            with serving(oracle, _LOOPBACK, "0") as (_, port):
                run_workers(hypermodel, workers, _LOOPBACK, port, finished=finished)
        elif not finished():
            with serving(oracle, os.environ[_HOST], os.environ[_PORT]) as (servicer, _):
                # Until each worker has been told to stop, or it would wait for the chief.
                while not servicer.stop_triggered or oracle.tuner_ids:
                    time.sleep(POLL_SECONDS)
                    finished()


def _work_for_chief(hypermodel: FaultHyperModel, workers: int, identity: str) -> None:
    if chief().get_space()[IDENTITY] != identity:
        raise InputError("The chief's search has other data or settings than this worker's.")
    run_workers(hypermodel, workers, os.environ[_HOST], os.environ[_PORT], os.environ[_NAME])
