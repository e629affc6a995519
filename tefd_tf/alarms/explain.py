"""The sensors behind each alarm of a diagnosis, as tables."""

from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from tefd_tf.alarms.attention import attention_over, require_attention
from tefd_tf.alarms.attribution import Suspect, shares
from tefd_tf.alarms.excerpts import evidence_over, rank_over
from tefd_tf.alarms.log import alarm_log
from tefd_tf.alarms.machine import Alarm
from tefd_tf.alarms.table import describe_alarms, locate
from tefd_tf.data.disk import block_rows
from tefd_tf.data.runs import NORMAL, Runs, ranges
from tefd_tf.delays import DEFAULT_DELAYS, Delays
from tefd_tf.errors import InputError
from tefd_tf.inference.diagnosis import Diagnosis, beside
from tefd_tf.progress import bar
from tefd_tf.reading import Reading

if TYPE_CHECKING:
    from tefd_tf.inference.predictor import Predictor

EXPLAINED_ROWS = 96  # later in an alarm the fault has spread, and its source stands out less


class _MapPart(NamedTuple):
    """`shares` are `[time, sensors]` from row `start` on, in the alarm of this number."""

    alarm: int
    start: int
    shares: np.ndarray


def explained_rows(diagnosis: Diagnosis, alarm: Alarm) -> tuple[int, int]:
    """Start and stop of the alarm's first abnormal rows, or of the first that bear out its verdict.

    An alarm can begin under another name, and the sensors must be those of the one that it has.
    """
    states = diagnosis.state[alarm.onset : alarm.end + 1]
    silent = (NORMAL, diagnosis.no_data_code, diagnosis.stopped_code)
    abnormal = np.flatnonzero(~np.isin(states, silent))
    agrees = states[abnormal] == alarm.verdict
    block = np.arange(len(abnormal)) // EXPLAINED_ROWS
    if skipped := np.argmax(2 * np.bincount(block, agrees) > np.bincount(block)):
        abnormal = abnormal[agrees & (block >= skipped)]
    early = abnormal[abnormal < abnormal[0] + EXPLAINED_ROWS]
    return alarm.onset + int(early[0]), alarm.onset + int(early[-1]) + 1


def explain_alarm(
    model: Predictor, runs: Runs, diagnosis: Diagnosis, alarm: Alarm, top: int
) -> list[Suspect]:
    """Nothing for an alarm that only ever said `no_data`."""
    if alarm.verdict == diagnosis.no_data_code:
        return []
    return rank_over(model, runs, diagnosis, *explained_rows(diagnosis, alarm), top)


def explain_alarms(
    model: Predictor,
    reading: Reading,
    diagnosis: Diagnosis,
    delays: Delays = DEFAULT_DELAYS,
    top: int = 5,
) -> pd.DataFrame:
    """One row per alarm and ranked sensor.

    Returns:
        The columns of `alarm_table`; `rank`, from 1; the fields of `Suspect`; and the sensor's
        `unit` and `description` where known.
    """
    if top < 1:
        raise InputError(f"Expected at least 1 sensor per alarm, received {top}.")
    log = alarm_log(diagnosis, reading.runs.bounds, delays)
    alarms = log.alarms
    explained, records = [], []
    with bar("Explaining alarms", len(alarms)) as advance:
        for place, alarm in enumerate(alarms):
            suspects = explain_alarm(model, reading.runs, diagnosis, alarm, top)
            explained += [place] * len(suspects)
            records += [{"rank": rank, **vars(one)} for rank, one in enumerate(suspects, 1)]
            advance(1)
    table = pd.DataFrame(records, columns=["rank", *(field.name for field in fields(Suspect))])
    for column, known in (("unit", model.units), ("description", model.descriptions)):
        if known:
            table[column] = table["sensor"].map(known)
    described = describe_alarms(reading, diagnosis, log, model)
    return beside(described.iloc[explained].reset_index(drop=True), table)


def contribution_map(
    model: Predictor, reading: Reading, diagnosis: Diagnosis, delays: Delays = DEFAULT_DELAYS
) -> pd.DataFrame:
    """Each sensor's share of the evidence at each row of each alarm, from its first abnormal row.

    Returns:
        The run and time columns; `alarm`, its place in `alarm_table`, from 1; a column per sensor.
    """
    return pd.concat(contribution_tables(model, reading, diagnosis, delays), ignore_index=True)


def attention_map(
    model: Predictor, reading: Reading, diagnosis: Diagnosis, delays: Delays = DEFAULT_DELAYS
) -> pd.DataFrame:
    """As `contribution_map`, with each sensor's share of the attention CNN's attention."""
    return pd.concat(attention_tables(model, reading, diagnosis, delays), ignore_index=True)


def contribution_tables(
    model: Predictor, reading: Reading, diagnosis: Diagnosis, delays: Delays
) -> Iterator[pd.DataFrame]:
    """`contribution_map`, a block of rows at a time."""

    def over(start: int, stop: int) -> Iterator[np.ndarray]:
        chunks = evidence_over(model, reading.runs, diagnosis, start, stop)
        return (shares(chunk).astype(np.float32) for chunk in chunks)

    return _map_of_alarms(reading, diagnosis, delays, over)


def attention_tables(
    model: Predictor, reading: Reading, diagnosis: Diagnosis, delays: Delays
) -> Iterator[pd.DataFrame]:
    """`attention_map`, a block of rows at a time."""
    require_attention(model)
    size = block_rows(reading.runs.values)

    def over(start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start, stop, size):
            yield attention_over(model, reading.runs, diagnosis, first, min(first + size, stop))

    return _map_of_alarms(reading, diagnosis, delays, over)


def _map_of_alarms(
    reading: Reading,
    diagnosis: Diagnosis,
    delays: Delays,
    over: Callable[[int, int], Iterator[np.ndarray]],
) -> Iterator[pd.DataFrame]:
    """`over` gives blocks of `[time, sensors]` for the rows from a start to a stop."""
    runs, size = reading.runs, block_rows(reading.runs.values)
    held: list[_MapPart] = []
    rows = 0
    for number, alarm in enumerate(alarm_log(diagnosis, runs.bounds, delays).alarms, 1):
        start = alarm.onset
        for block in over(alarm.onset, alarm.end + 1):
            if rows >= size:
                yield _map_table(reading, held)
                held, rows = [], 0
            held.append(_MapPart(number, start, block))
            start, rows = start + len(block), rows + len(block)
    yield _map_table(reading, held or [_MapPart(0, 0, runs.values[:0])])


def _map_table(reading: Reading, parts: list[_MapPart]) -> pd.DataFrame:
    starts = np.array([part.start for part in parts])
    lengths = np.array([len(part.shares) for part in parts])
    keys, time = locate(reading, ranges(starts, starts + lengths))
    number = pd.DataFrame({"alarm": np.repeat([part.alarm for part in parts], lengths)})
    values = np.concatenate([part.shares for part in parts])
    table = pd.DataFrame(values, columns=list(reading.runs.sensors))
    return beside(beside(beside(keys, time.to_frame()), number), table)
