"""A stand-in for a model, whose states are written into its data. It needs no fitting."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from tefd_tf.alarms import excerpts, unit
from tefd_tf.alarms.attribution import Suspect
from tefd_tf.data.options import ReadOptions
from tefd_tf.data.schema import Schema, Tag
from tefd_tf.data.states import state_names
from tefd_tf.inference.diagnosis import Diagnosis, Notice
from tefd_tf.reading import read_with
from tefd_tf.settings import Settings

SENSORS = ("flow", "pressure", "level, top", "pump", "script")
CLASSES = ("normal", "leak", "clog")
DRIFTING = 0.5  # added to `script`, it gives that row a notice


@dataclass
class ScriptedModel:
    """The last sensor holds each row's state code, and `bad_sensor` suspects the third.

    Every sensor is expected to read 0, give or take 1, but for the fourth: a switch that is on.
    """

    sensors: tuple = SENSORS
    classes: tuple = CLASSES
    units: dict = field(default_factory=dict)
    descriptions: dict = field(default_factory=dict)
    history: int = 1
    period: float = 60.0
    settings: Settings = field(default_factory=Settings)

    def __post_init__(self):
        tags = tuple(Tag(name, switch=place == 3) for place, name in enumerate(self.sensors))
        options = ReadOptions(time="time", label="label", normal=self.classes[0])
        self.schema = Schema(tags, options, self.classes, 60.0, 300.0, stamps="exact")
        self.normal = (np.arange(len(tags)) == 3).astype(float)

    def table(self, *spells, start=None, **columns):
        """A spell is a state, its rows, and perhaps the readings that are not as expected."""
        parts = []
        for state, rows, *readings in spells:
            row = dict(zip(self.sensors, self.normal, strict=True))
            row[self.sensors[-1]] = float(state_names(self.classes).index(state))
            parts.append(pd.DataFrame(row | dict(*readings), index=range(rows)))
        table = pd.concat(parts, ignore_index=True)
        table.insert(0, "time", 60 * table.index)
        if start:
            table["time"] = pd.Timestamp(start) + pd.to_timedelta(table["time"], unit="s")
        return table.assign(**columns)

    def read(self, table, **options):
        reading = read_with(self.schema, table, **options)
        return reading, self.diagnose_runs(reading.runs)

    def diagnose_runs(self, runs):
        return self.diagnose_values(runs.values)

    def diagnose_values(self, values):
        names, script = state_names(self.classes), values[:, -1]
        state = np.nan_to_num(script, nan=names.index("no_data")).astype(int)
        suspect = np.where(state == names.index("bad_sensor"), self.sensors[2], "")
        text = f"{self.sensors[0]} has drifted."
        drifting = np.flatnonzero(script - state == DRIFTING)
        notices = [Notice(row, "drift", self.sensors[0], text) for row in drifting.tolist()]
        chances = np.zeros((len(state), len(self.classes)))
        fault = state.clip(1, len(self.classes) - 1)
        score = (state > 0).astype(float)
        return Diagnosis(
            self.classes, chances, score, state, fault, pd.Categorical(suspect), notices
        )

    def expected(self, runs, diagnosis, start, stop):
        return np.tile(self.normal, (stop - start, 1)), np.ones(len(self.sensors))

    def overlap(self, runs):
        return 0.0


class ScriptedScorer:
    def __init__(self, model, unit):
        self.model = model

    def diagnose(self, values, starts_run, stopped=False):
        return self.model.diagnose_values(values[None])


def evidence(model, rows, lead, *_):
    squares = np.nan_to_num(rows[lead:] - model.normal) ** 2
    squares[:, -1] = 0
    return squares


def rank_sensors(model, rows, lead, top, *_):
    totals = evidence(model, rows, lead).sum(axis=0)
    ranked = []
    for i in [i for i in np.argsort(-totals)[:top] if totals[i]]:
        value, normal = float(np.nanmean(rows[lead:, i])), float(model.normal[i])
        direction = "high" if value > normal else "low"
        ranked.append(Suspect(model.sensors[i], totals[i] / totals.sum(), direction, value, normal))
    return ranked


def install(monkeypatch):
    """Puts these in the place of all that would call a network."""
    monkeypatch.setattr(unit, "LiveScorer", ScriptedScorer)
    for module in (unit, excerpts):
        monkeypatch.setattr(module, "evidence", evidence)
        monkeypatch.setattr(module, "rank_sensors", rank_sensors)
