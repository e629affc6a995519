"""The keras-tuner `HyperModel`: from hyperparameters to a diagnosis rate on validation rows."""

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tefd_tf.backend import keras

# isort: split
import keras_tuner

from tefd_tf.data.runs import NORMAL, Runs
from tefd_tf.errors import InputError
from tefd_tf.settings import Settings
from tefd_tf.training.baselines import follow
from tefd_tf.training.checking import check_and_prepare
from tefd_tf.training.fitting import trainable, with_window
from tefd_tf.training.front import Prepared
from tefd_tf.training.network import train_network
from tefd_tf.tuning.space import Space, choices, with_values
from tefd_tf.tuning.validation import diagnosis_rate, hits, logits_from_onsets

OBJECTIVE = keras_tuner.Objective("diagnosis_rate", "max")
FULL_EPOCHS = 9  # Hyperband counts in epochs, and training in steps: this many make a whole fit
_FULL_STEPS = 1800


class Candidate(keras.Model):
    """What keras-tuner holds for a trial: the `settings` to give `tefd_tf.fit`, and no weights.

    A network is of no use without its front end and calibration, so only the winner is kept,
    refitted.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__()
        self.settings = settings
        self.built = True


class FaultHyperModel(keras_tuner.HyperModel):
    """For any keras-tuner tuner, with `OBJECTIVE`. Call `tuner.search()` with no data.

    It fits the closed-form front end to `runs` once, here. Each trial trains a network on that
    and is scored on the same held-out rows, whatever its window.

    Args:
        runs: labelled training data.
        settings: the network, the false-alarm rate, and whatever is not to be varied.
        space: what to vary, in place of the network's own `choices`.
    """

    def __init__(
        self, runs: Runs, settings: Settings | None = None, space: Space | None = None
    ) -> None:
        super().__init__()
        runs = tunable(runs)
        self.settings = settings or Settings()
        self.choices = space or choices(self.settings, runs)
        self.prepared = check_and_prepare(runs, with_window(self.settings, runs)).prepared

    def settings_for(self, hp: keras_tuner.HyperParameters) -> Settings:
        settings = with_values(self.settings, declare(hp, self.choices))
        if epochs := hp.values.get("tuner/epochs"):
            steps = (settings.steps or _FULL_STEPS) * epochs // FULL_EPOCHS
            return replace(settings, steps=max(steps, 1))
        return settings

    def build(self, hp: keras_tuner.HyperParameters) -> Candidate:
        return Candidate(self.settings_for(hp))

    def fit(
        self,
        hp: keras_tuner.HyperParameters,
        model: Candidate,
        callbacks: Sequence[keras.callbacks.Callback] = (),
        **ignored: Any,
    ) -> dict[str, float]:
        results = self.validate(model.settings)
        # keras-tuner's own callback writes the checkpoint that Hyperband later asks for.
        keras.callbacks.CallbackList(list(callbacks), model=model).on_epoch_end(0, results)
        return results

    def validate(self, settings: Settings) -> dict[str, float]:
        """Trains a network: its `diagnosis_rate` and `accuracy` held out, and the `seconds`."""
        start = time.perf_counter()
        _, labels, logits = self._held_out(settings)
        return {
            OBJECTIVE.name: diagnosis_rate(logits, labels, settings.false_alarm_rate),
            "accuracy": float(np.mean(logits.argmax(axis=1) == labels)),
            "seconds": time.perf_counter() - start,
        }

    def event_rates(self, settings: Settings) -> pd.Series:
        """Trains a network: the share of each held-out event that it names, by fault and event."""
        rows, labels, logits = self._held_out(settings)
        events = np.searchsorted(self.prepared.runs.events()[0], rows, side="right")
        right = pd.Series(hits(logits, labels, settings.false_alarm_rate))
        return right.groupby([labels, events]).mean().drop(NORMAL)

    def _held_out(self, settings: Settings) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Trains a network: the rows that it did not learn from, their labels and its logits."""
        prepared = self._with_memory(settings.memory)
        trained = train_network(prepared, settings)
        samples, chosen = trained.recorded, trained.held_out
        logits = logits_from_onsets(prepared, trained)
        return samples.rows[chosen], samples.labels[chosen], logits[chosen]

    def _with_memory(self, memory: int | None) -> Prepared:
        prepared = self.prepared
        if memory is None or memory == prepared.memory:
            return prepared
        runs = prepared.runs
        quiet = (runs.labels == NORMAL) | np.isnan(runs.values).all(axis=1)
        baselines = follow(runs, prepared.rows.inputs["errors"], quiet, memory)
        return replace(prepared, memory=memory, baselines=baselines)


def tunable(runs: Runs) -> Runs:
    if runs.labels is None:
        raise InputError("Tuning needs labelled faults: give a label column or an event log.")
    return trainable(runs)


def declare(hp: keras_tuner.HyperParameters, space: Space) -> dict[str, Any]:
    """Adds `space` to `hp` where it is new, and returns the values that `hp` holds for it."""
    return {
        name: hp.Choice(name, values, default=default) for name, (default, values) in space.items()
    }
