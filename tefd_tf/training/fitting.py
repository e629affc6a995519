"""From a user's data to a calibrated `Predictor`."""

import hashlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from tefd_tf.data.fingerprint import fingerprint
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.runs import NORMAL, UNLABELLED, Runs
from tefd_tf.data.schema import Schema
from tefd_tf.data.windows import require_fit
from tefd_tf.errors import InputError
from tefd_tf.inference.definition import Definition
from tefd_tf.inference.predictor import Predictor
from tefd_tf.limits import MAX_SENSORS_TIMES_CLASSES, MIN_NORMAL_ROWS
from tefd_tf.networks.assembly import assemble
from tefd_tf.networks.stages import history_of
from tefd_tf.reading import Reading, Source, read_runs, read_training
from tefd_tf.settings import DEFAULTS, Settings
from tefd_tf.statistics.repeats import longest_repeats
from tefd_tf.storage.folder import FORMAT_VERSION
from tefd_tf.training.baselines import NEW_UNIT_ROWS, drift_limits
from tefd_tf.training.calibration import calibrate, summarise
from tefd_tf.training.checking import check_and_prepare
from tefd_tf.training.checkpoints import resuming
from tefd_tf.training.cleaning import restart_rows, running
from tefd_tf.training.findings import findings
from tefd_tf.training.network import train_network
from tefd_tf.training.profiles import profiles_of_dynamics


def train(
    data: Source | Runs | Reading,
    settings: Settings | None = None,
    options: ReadOptions | None = None,
    checkpoint: Path | None = None,
) -> Predictor:
    """The work of `tefd_tf.fit`, which describes the arguments."""
    if isinstance(data, Runs):
        reading = read_runs(Schema.for_runs(data), data)
        runs, schema = data, reading.schema
    else:
        reading = (
            data if isinstance(data, Reading) else read_training(data, options or ReadOptions())
        )
        runs, schema = reading.runs, reading.schema
    if schema.options.label and runs.labels is not None and not runs.labels.any():
        raise _one_class(runs.classes)
    runs = trainable(runs)
    settings = with_window(settings or Settings(), runs)
    if problem := too_few_normal_rows(runs):
        raise InputError(problem)
    return train_runs(runs, schema, settings, checkpoint, reading)


def train_runs(
    runs: Runs,
    schema: Schema,
    settings: Settings,
    checkpoint: Path | None = None,
    reading: Reading | None = None,
) -> Predictor:
    """As `train`, for data that is read already, however little of it there is.

    `reading` has the times of the rows, by which to list events that the log lacks.
    """
    runs = trainable(runs)
    settings = with_window(settings, runs)
    checked = check_and_prepare(runs, settings)
    prepared = checked.prepared
    identity = hashlib.sha256(repr((settings, runs.sensors, FORMAT_VERSION)).encode())
    for array in (
        prepared.runs.values,
        prepared.runs.bounds,
        prepared.rows.labels,
        prepared.folds.of_row,
    ):
        identity.update(np.ascontiguousarray(array).data)
    with resuming(checkpoint, identity.hexdigest()), ThreadPoolExecutor(1) as beside:
        profiles = beside.submit(profiles_of_dynamics, prepared, settings)  # on a core left idle
        trained = train_network(prepared, settings)
    calibration = calibrate(prepared, trained, profiles.result(), settings.false_alarm_rate)
    labels = trained.recorded.labels[trained.held_out]
    validation = summarise(runs, prepared.folds.in_blocks, labels, calibration.passed_as)
    return Predictor(
        definition=Definition(assemble(trained.stages, calibration.judges)),
        schema=schema,
        settings=settings,
        sensors=runs.sensors,
        classes=runs.classes,
        history=history_of(trained.stages),
        period=runs.period,
        descriptions=runs.descriptions,
        units=runs.units,
        validation=validation,
        fingerprint=fingerprint(runs),
        longest_repeats=longest_repeats(prepared.runs),
        memory=prepared.memory,
        drift_limits=drift_limits(prepared.baselines, prepared.memory),
        plant_units=sorted(set(runs.plant_units)),
        warm_up=NEW_UNIT_ROWS,
        settling=restart_rows(runs),
        findings=findings(checked, calibration.judges.limits, validation, reading),
    )


def trainable(runs: Runs) -> Runs:
    """With labels, and only the classes that have rows. Raises if no model could come of it."""
    if runs.labels is None:
        runs = replace(runs, labels=np.zeros(len(runs.values), np.int32), classes=runs.classes[:1])
    runs = running(runs)
    assert runs.labels is not None
    if len(runs.classes) == 1:  # no fault was named, and the labels only leave some rows out
        return runs
    counts = np.bincount(runs.labels[runs.labels != UNLABELLED], minlength=len(runs.classes))
    present = [name for name, count in zip(runs.classes, counts, strict=True) if count]
    if len(present) < 2:
        raise _one_class(present)
    if not counts[NORMAL]:
        raise InputError(
            f"No row has the normal class {runs.classes[NORMAL]!r}; the labels are {present}. "
            "Name the normal one with --normal."
        )
    if len(runs.sensors) * len(present) > MAX_SENSORS_TIMES_CLASSES:
        raise InputError(
            f"Expected sensors times classes to be at most {MAX_SENSORS_TIMES_CLASSES:,}, "
            f"received {len(runs.sensors)} sensors and {len(present)} classes."
        )
    codes = np.append(np.cumsum(counts > 0) - 1, UNLABELLED).astype(np.int32)
    return replace(runs, labels=codes[runs.labels], classes=tuple(present))


def _one_class(names: Sequence[str]) -> InputError:
    return InputError(
        f"Expected two classes or more, but the labels hold one class only: {list(names)}. "
        "To fit a detector to normal data alone, give no labels."
    )


def too_few_normal_rows(runs: Runs) -> str | None:
    """The complaint, if there are too few rows to say what normal is."""
    assert runs.labels is not None
    rows = np.count_nonzero((runs.labels == NORMAL) & ~np.isnan(runs.values).all(axis=1))
    if rows >= MIN_NORMAL_ROWS:
        return None
    return (
        f"Expected at least {MIN_NORMAL_ROWS} rows of normal operation "
        f"(class {runs.classes[NORMAL]!r}), received {rows}."
    )


def with_window(settings: Settings, runs: Runs) -> Settings:
    """Refuses a chosen window that no run can fill, and shortens the default one to fit."""
    window = settings.window or min(DEFAULTS[settings.network].window, int(runs.lengths.max()))
    require_fit(runs.bounds, window)
    if settings.network == "stream_cnn" and window < 2:
        raise InputError("stream_cnn needs a window, and runs, of at least 2 rows.")
    return replace(settings, window=window)
