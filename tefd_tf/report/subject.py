"""`Subject`: what a report is about, with what several of its parts work out from that."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from tefd_tf.alarms.excerpts import rank_over
from tefd_tf.alarms.log import AlarmLog, alarm_log
from tefd_tf.alarms.spread import find_joins
from tefd_tf.data.states import state_names
from tefd_tf.delays import Delays
from tefd_tf.evaluation.results import Evaluation
from tefd_tf.inference.diagnosis import Diagnosis
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Reading
from tefd_tf.report import findings
from tefd_tf.report.tracks import Layout, lay_out

TOP_SENSORS = 3  # as many as can be named in a line and plotted on a screen
_BYSTANDER = 0.1  # with less than this of the first one's share, a sensor shows only its noise


@dataclass(frozen=True, eq=False)
class Subject:
    model: Predictor
    reading: Reading
    diagnosis: Diagnosis
    evaluation: Evaluation | None
    delays: Delays

    @cached_property
    def layout(self) -> Layout:
        return lay_out(self.reading)

    @cached_property
    def log(self) -> AlarmLog:
        return alarm_log(self.diagnosis, self.reading.runs.bounds, self.delays)

    @cached_property
    def joins(self) -> dict[int, dict[str, int]]:
        return find_joins(self.model, self.reading.runs, self.diagnosis, self.log)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return state_names(self.diagnosis.classes)

    @cached_property
    def sensors(self) -> list[dict[str, Any]]:
        """What the data says of a sensor goes before what the model remembers."""
        runs, model = self.reading.runs, self.model
        units, descriptions = model.units | runs.units, model.descriptions | runs.descriptions
        return [
            {
                "name": name,
                "unit": units.get(name, ""),
                "description": descriptions.get(name, descriptions.get(tag.name, "")),
                "switch": tag.switch or bool(tag.states),
            }
            for tag in self.reading.schema.tags
            for name in tag.sensors
        ]

    def evidence(self, start: int, stop: int, last: int) -> dict[str, Any]:
        """The sensors behind these rows of one run, each with its share and what it did.

        A switch is timed until it moves again, up to row `last`.
        """
        runs = self.reading.runs
        expected, spread = self.model.expected(runs, self.diagnosis, start, stop)
        period = None if self.layout.clock == "rows" else runs.period
        ranked = []
        suspects = rank_over(self.model, runs, self.diagnosis, start, stop, TOP_SENSORS)
        for suspect in (each for each in suspects if each.share >= _BYSTANDER * suspects[0].share):
            i = runs.sensors.index(suspect.sensor)
            rows, sensor = (runs.values[start:stop, i], expected[:, i]), self.sensors[i]
            if sensor["switch"]:
                held = int(np.cumprod(runs.values[stop : last + 1, i] == rows[0][-1]).sum())
                readings, normal = (np.pad(each, (0, held), "edge") for each in rows)
                text = findings.on_switch(readings, normal, period)
            else:
                text = findings.on_measurement(*rows, spread[i], sensor["unit"], suspect.direction)
            ranked.append({"sensor": i, "share": float(np.round(suspect.share, 3)), "text": text})
        return {"from": self.layout.time(start), "to": self.layout.time(stop - 1), "ranked": ranked}
