"""`FaultModel`: a fitted network, and all that using it needs."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tefd_tf import progress, storage, validation
from tefd_tf.alarms import alarm_table
from tefd_tf.backend import keras
from tefd_tf.data.reading import Reading, Source, read_with
from tefd_tf.data.runs import Runs
from tefd_tf.data.schema import Schema
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.diagnosis import Diagnosis
from tefd_tf.errors import InputError
from tefd_tf.explain import contribution_map, explain_alarms
from tefd_tf.networks.front import part_of
from tefd_tf.scoring import Scorer
from tefd_tf.settings import Settings
from tefd_tf.validation import ClassValidation


@dataclass(eq=False, repr=False)
class FaultModel:
    """Made by `fit` or `load`.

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

    def diagnose(self, data: Source | Runs, **options: Any) -> pd.DataFrame:
        """One row per input row: its run and time, `state`, `fault`, `score` and `p_<class>`.

        `options` replace the reading options that the model remembers.
        """
        reading = self.read(data, **options)
        return self.diagnose_runs(reading.runs).beside(reading.keys, reading.order)

    def alarms(
        self, data: Source | Runs, delays: Delays = DEFAULT_DELAYS, **options: Any
    ) -> pd.DataFrame:
        """One row per alarm."""
        reading = self.read(data, **options)
        return alarm_table(reading, self.diagnose_runs(reading.runs), delays)

    def explain(
        self,
        data: Source | Runs,
        top: int = 5,
        by_time: bool = False,
        delays: Delays = DEFAULT_DELAYS,
        **options: Any,
    ) -> pd.DataFrame:
        """One row per alarm and `top` sensor; or, `by_time`, each sensor's share of each row."""
        reading = self.read(data, **options)
        diagnosis = self.diagnose_runs(reading.runs)
        if by_time:
            return contribution_map(self, reading, diagnosis, delays)
        return explain_alarms(self, reading, diagnosis, delays, top)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a model folder. Replaces an earlier model there, and nothing else."""
        metadata = {each.name: getattr(self, each.name) for each in fields(self)[1:]}
        metadata["schema"] = self.schema.to_dict()
        metadata["settings"] = asdict(self.settings)
        metadata["validation"] = [asdict(each) for each in self.validation]
        storage.write(Path(path), metadata, self.network)

    def export(self, path: str | os.PathLike[str], format: str = "savedmodel") -> None:
        """Writes a `savedmodel` folder or an `onnx` file, and checks its outputs against ours."""
        from tefd_tf.export import export

        export(self, Path(path), format)

    def read(self, data: Source | Runs, **options: Any) -> Reading:
        """`data` as this model reads it, without its labels."""
        if isinstance(data, Runs):
            return read_with(Schema.for_runs(data), data.to_frame())
        return read_with(self.schema, data, **options)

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
        return Diagnosis(self.classes, **outputs)

    @property
    def _front(self) -> keras.Model:
        return self.network.get_layer("front")

    @cached_property
    def _scorer(self) -> Scorer:
        return Scorer(self.network, self.history)

    @cached_property
    def _deviations(self) -> Scorer:
        return Scorer(part_of(self._front, "scaled", "own"), self.history)

    def __getstate__(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}  # no compiled code

    def __repr__(self) -> str:
        sizes = f"{len(self.sensors)} sensors, {len(self.classes)} classes"
        return f"<FaultModel: {self.settings.network}, {sizes}, window {self.settings.window}>"


def load(path: str | os.PathLike[str]) -> FaultModel:
    """Opens a folder written by `FaultModel.save`."""
    folder = Path(path)
    metadata = storage.read_metadata(folder)
    network = storage.read_network(folder)
    try:
        saved = {each.name: metadata[each.name] for each in fields(FaultModel)[1:]}
        widths = saved["settings"]["widths"]
        saved["settings"] = Settings(**{**saved["settings"], "widths": widths and tuple(widths)})
        saved["schema"] = Schema.from_dict(saved["schema"])
        saved["validation"] = [ClassValidation(**each) for each in saved["validation"]]
        saved["sensors"], saved["classes"] = tuple(saved["sensors"]), tuple(saved["classes"])
        sizes = network.input.shape[-1], network.output["probabilities"].shape[-1]
    except (KeyError, TypeError, ValueError, AttributeError) as error:
        raise storage.damaged(folder, f"{storage.METADATA} is incomplete ({error!r}).") from error
    if sizes != (len(saved["sensors"]), len(saved["classes"])):
        raise storage.damaged(folder, f"{storage.METADATA} does not describe {storage.NETWORK}.")
    return FaultModel(network, **saved)
