"""`Predictor`: what training gives, and all that scoring rows needs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf import progress
from tefd_tf.backend import keras
from tefd_tf.data import validation
from tefd_tf.data.runs import Runs
from tefd_tf.data.schema import Schema
from tefd_tf.data.validation import ClassValidation
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.scoring import Scorer
from tefd_tf.networks.front import part_of
from tefd_tf.reading import Reading
from tefd_tf.settings import Settings


@dataclass(eq=False, repr=False)
class Predictor:
    """A fitted network and what is known about it.

    Attributes:
        network: from `rows` `[batch, time, sensors]` in plant units to `probabilities`, `score`,
            `state` and `fault` for each row.
        schema: how the training data was read, and so how new data is.
        settings: what it was fitted with.
        sensors: the network's columns, in order.
        classes: normal first.
        history: a row's diagnosis depends on at most this many rows, itself included.
        period: seconds between rows, if known.
        descriptions: what a sensor measures, by name, where known.
        units: a sensor's unit, by name, where known.
        validation: per class, what training saw and how well it did on held-out rows.
        fingerprint: hashes of some training rows, for `overlap`.
        longest_repeats: per sensor, how long its reading stayed the same in normal operation.
    """

    network: keras.Model
    schema: Schema
    settings: Settings
    sensors: tuple[str, ...]
    classes: tuple[str, ...]
    history: int
    period: float | None
    descriptions: dict[str, str]
    units: dict[str, str]
    validation: list[ClassValidation]
    fingerprint: list[int]
    longest_repeats: list[int]

    def diagnose_runs(self, runs: Runs) -> Diagnosis:
        if runs.sensors != self.sensors:
            raise InputError(f"Expected the sensors {self.sensors}, received {runs.sensors}.")
        if runs.period and self.period and not np.isclose(runs.period, self.period, rtol=0.01):
            raise InputError(f"Expected a row every {self.period} s, received {runs.period} s.")
        with progress.bar("Diagnosing", len(runs.values)) as advance:
            return self._diagnose(runs.values, runs.bounds, 0, advance)

    def diagnose_stream(
        self, readings: Iterable[Reading], advance: progress.Advance = lambda rows: None
    ) -> Iterator[tuple[Reading, Diagnosis]]:
        """Diagnoses chunk after chunk, with the same result as in one piece."""
        earlier = np.empty((0, len(self.sensors)), np.float32)
        for reading in readings:
            earlier = earlier if reading.continues else earlier[:0]
            values = np.concatenate([earlier, reading.runs.values])
            bounds = np.r_[0, reading.runs.bounds[1:] + len(earlier)]
            yield reading, self._diagnose(values, bounds, len(earlier), advance)
            earlier = values[bounds[-2] :][-self.history :].copy()

    def deviations(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """`scaled`, each reading, and `own`, its error given earlier rows and the other sensors.

        Both are like `rows`, `[time, sensors]` of one run, in standard deviations of normal.
        """
        return self._deviations.over(rows.astype(np.float32).__getitem__, np.array([0, len(rows)]))

    def expected(
        self, runs: Runs, diagnosis: Diagnosis, start: int, stop: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """What each sensor should have read in the rows from `start` to `stop`, in plant units.

        Returns `[rows, sensors]`, and `[sensors]`, the standard deviation of normal about that.
        """
        return np.tile(self.normal_value, (stop - start, 1)), self.normal_spread

    def overlap(self, runs: Runs) -> float:
        """An estimate of the share of these rows that the model was trained on."""
        return validation.overlap(self.fingerprint, runs)

    @property
    def threshold(self) -> float:
        """A row is abnormal if its `score` is above this."""
        return float(self.network.get_layer("decision").threshold.numpy())

    @cached_property
    def normal_value(self) -> np.ndarray:
        """`[sensors]`: the mean in normal operation, in plant units."""
        return self._front.get_layer("standardize").center.numpy()

    @cached_property
    def normal_spread(self) -> np.ndarray:
        """`[sensors]`: the standard deviation in normal operation, in plant units."""
        gain = self._front.get_layer("standardize").gain.numpy()
        return 1 / np.where(gain > 0, gain, 1)

    def _diagnose(
        self, values: np.ndarray, bounds: np.ndarray, skip: int, advance: progress.Advance
    ) -> Diagnosis:
        keep = np.arange(skip, len(values))
        outputs = self._scorer.over(values.__getitem__, bounds, keep, advance=advance)
        names = ("probabilities", "score", "state", "fault")
        probabilities, score, state, fault = (outputs[name] for name in names)
        return Diagnosis(self.classes, probabilities, score, state, fault)

    @property
    def _front(self) -> keras.Model:
        return self.network.get_layer("front")

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.network, self.history)

    @cached_property
    def _deviations(self) -> Scorer:
        return Scorer(part_of(self._front, "scaled", "own"), self.history)

    def parts(self) -> dict[str, Any]:
        """The attributes by name, without the compiled code that is cached beside them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    def __getstate__(self) -> dict[str, Any]:
        return self.parts()

    def __repr__(self) -> str:
        sizes = f"{len(self.sensors)} sensors, {len(self.classes)} classes"
        network, window = self.settings.network, self.settings.window
        return f"<{type(self).__name__}: {network}, {sizes}, window {window}>"
