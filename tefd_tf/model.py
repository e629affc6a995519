"""`FaultModel`, `fit` and `load`: the face that users call."""

import os
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tefd_tf.alarms.explain import attention_map, contribution_map, explain_alarms
from tefd_tf.alarms.table import alarm_table
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import Runs
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Reading, Source, read_runs, read_training, read_with
from tefd_tf.settings import Settings
from tefd_tf.storage import predictors


class FaultModel(Predictor):
    """Made by `fit` or `load`: a `Predictor` that reads data, raises alarms and can be saved."""

    def diagnose(self, data: Source | Runs, **options: Any) -> pd.DataFrame:
        """One row per input row: its run and time, `state`, `fault`, `score` and `p_<class>`.

        `options` replace the reading options that the model remembers. Here and in the other
        tables, `attrs["notes"]` lists what was assumed or noticed; guesses are also warned of.
        """
        reading = self.read(data, **options).warn()
        diagnosis = self.diagnose_runs(reading.runs)
        return _noted(diagnosis.beside(reading.keys, reading.order), reading, diagnosis)

    def alarms(
        self, data: Source | Runs, delays: Delays = DEFAULT_DELAYS, **options: Any
    ) -> pd.DataFrame:
        """One row per alarm."""
        reading = self.read(data, **options).warn()
        diagnosis = self.diagnose_runs(reading.runs)
        return _noted(alarm_table(reading, diagnosis, self, delays), reading, diagnosis)

    def explain(
        self,
        data: Source | Runs,
        top: int = 5,
        by_time: bool = False,
        delays: Delays = DEFAULT_DELAYS,
        **options: Any,
    ) -> pd.DataFrame:
        """One row per alarm and `top` sensor; or, `by_time`, each sensor's share of each row."""
        reading = self.read(data, **options).warn()
        diagnosis = self.diagnose_runs(reading.runs)
        if by_time:
            return _noted(contribution_map(self, reading, diagnosis, delays), reading, diagnosis)
        return _noted(explain_alarms(self, reading, diagnosis, delays, top), reading, diagnosis)

    def attention(
        self, data: Source | Runs, delays: Delays = DEFAULT_DELAYS, **options: Any
    ) -> pd.DataFrame:
        """Each sensor's share of `attn_cnn`'s attention, at each row of each alarm."""
        reading = self.read(data, **options).warn()
        diagnosis = self.diagnose_runs(reading.runs)
        return _noted(attention_map(self, reading, diagnosis, delays), reading, diagnosis)

    def baseline(self, data: Source | Runs, **options: Any) -> np.ndarray:
        """`[rows, 2, 3 * sensors]`: the baseline that each row was judged by, for an export."""
        reading = self.read(data, **options).warn()
        baselines = self.diagnose_runs(reading.runs).baselines
        assert baselines is not None
        return baselines.at(reading.order)

    @property
    def unlogged_events(self) -> pd.DataFrame:
        """Stretches of the training data that were labelled normal and look like a fault."""
        return pd.DataFrame(self.findings.unlogged or {"start": [], "end": [], "fault": []})

    def save(self, path: str | os.PathLike[str], compiled: bool = True) -> None:
        """Writes a model folder. Replaces an earlier model there, and nothing else.

        Compiling takes some seconds, once, and lets the saved model score without TensorFlow.
        """
        predictors.save(self, Path(path), compiled)

    def export(self, path: str | os.PathLike[str], format: str = "savedmodel") -> None:
        """Writes a `savedmodel` folder or an `onnx` file, and checks its outputs against ours."""
        from tefd_tf.storage.export import export

        export(self, Path(path), format)

    def read(self, data: Source | Runs, **options: Any) -> Reading:
        """`data` as this model reads it, without its labels."""
        if isinstance(data, Runs):
            return read_runs(self.schema, data, **options)
        return read_with(self.schema, data, **options)


def _noted(table: pd.DataFrame, reading: Reading, diagnosis: Diagnosis) -> pd.DataFrame:
    return reading.noted(table, (notice.text for notice in diagnosis.notices))


def fit(
    data: Source | Runs | Reading,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    checkpoint: Path | None = None,
) -> FaultModel:
    """Trains and calibrates a model. Data without labels is taken to be all normal.

    Args:
        data: files, a folder, a URL or a DataFrame, read with `options`; or data already read.
        settings: the network and its false-alarm rate.
        options: which columns are the label, run and time, and so on.
        checkpoint: a folder in which training saves its progress, and resumes from. It is removed
            at the end.
    """
    from tefd_tf.training.fitting import train  # here, since it imports Keras

    if not isinstance(data, Runs | Reading):
        data = read_training(data, options).warn()
    return FaultModel(**train(data, settings, options, checkpoint).parts())


def load(path: str | os.PathLike[str]) -> FaultModel:
    """Opens a folder written by `FaultModel.save`."""
    return FaultModel(**predictors.load(Path(path)).parts())
