"""The report's content for one unit's stored rows, with the states that they were given."""

import json
from typing import Any

import numpy as np
import pandas as pd

from tefd_tf.data.runs import Runs
from tefd_tf.data.states import OTHER_STATES, state_names
from tefd_tf.delays import Delays
from tefd_tf.inference.baseline import BaselineTrack
from tefd_tf.inference.diagnosis import Diagnosis, Notice, Reference
from tefd_tf.inference.predictor import Predictor
from tefd_tf.reading import Reading
from tefd_tf.reading.time.times import Clock
from tefd_tf.report.content import page_content
from tefd_tf.report.quality import MAX_ENTRIES
from tefd_tf.report.subject import Subject
from tefd_tf.service.state import alarms, checkpoints, events, rows
from tefd_tf.service.state.folder import Database, to_json

SHOWN_ROWS = 2_000  # few enough to be drawn anew while the service is busy


def unit_content(
    db: Database,
    model: Predictor,
    delays: Delays,
    unit: str,
    reference: Reference | None,
    alarm_id: int | None,
) -> dict[str, Any]:
    """Of the latest rows, or of those around an alarm that began before them.

    `reference` is the unit's present baseline and levels, which all the trends are drawn by.
    """
    first = rows.count(db, unit) - SHOWN_ROWS + 1
    if alarm_id is not None:
        first = min(first, alarms.find(db, alarm_id)["first_row"] - SHOWN_ROWS // 4)
    excerpt = rows.Excerpt.of(db, unit, (first, first + SHOWN_ROWS - 1))
    if not excerpt.records:
        raise alarms.NotFound(f"No such rows of {unit!r} are stored.")
    reading = _reading(model, excerpt, checkpoints.outline_of(db, unit))
    diagnosis = _diagnosis(model, excerpt, reference, events.notices_of(db, unit, MAX_ENTRIES))
    content = page_content(Subject(model, reading, diagnosis, None, delays), unit)
    _renumber(content, excerpt, reading, alarms.of_unit(db, unit))
    return content


def _reading(model: Predictor, excerpt: rows.Excerpt, outline: checkpoints.Outline) -> Reading:
    bounds, seconds = excerpt.bounds, excerpt.column("seconds", float)
    runs = Runs(
        excerpt.values,
        model.sensors,
        bounds,
        names=tuple("/".join(json.loads(run)) or "1" for run in excerpt.column("run")[bounds[:-1]]),
        period=model.period,
        plant_units=(excerpt.unit,) * (len(bounds) - 1),
    )
    timed = bool(np.isfinite(seconds).all())
    return Reading(
        runs,
        model.schema,
        keys=pd.DataFrame({"time": seconds}),
        order=np.arange(len(seconds)),
        notes=[],
        seconds=seconds if timed else excerpt.column("number", float),
        clock=Clock(outline.dated, outline.zoned, counted=not timed, timezone=outline.timezone),
        time_column="time",
    )


def _diagnosis(
    model: Predictor,
    excerpt: rows.Excerpt,
    reference: Reference | None,
    notices: list[dict[str, Any]],
) -> Diagnosis:
    states, faults = (excerpt.column(name).tolist() for name in ("state", "fault"))
    # An earlier model may have known other faults.
    classes = (*model.classes, *sorted({*states, *faults} - {*model.classes, *OTHER_STATES}))
    codes = {name: code for code, name in enumerate(state_names(classes))}
    places = {record["time"]: place for place, record in enumerate(excerpt.records)}
    baseline, levels = (
        (BaselineTrack.of({0: each}) for each in reference) if reference else (None, None)
    )
    return Diagnosis(
        classes,
        probabilities=np.zeros((len(states), 0), np.float32),
        score=excerpt.column("score", float),
        state=np.array([codes[name] for name in states]),
        fault=np.array([codes[name] for name in faults]),
        suspect=pd.Categorical(excerpt.column("suspect")),
        notices=[
            Notice(places[to_json(each["time"])], each["state"], each["sensors"][0], each["note"])
            for each in reversed(notices)
            if to_json(each["time"]) in places
        ],
        baselines=baseline,
        levels=levels,
    )


def _renumber(
    content: dict[str, Any], excerpt: rows.Excerpt, reading: Reading, stored: list[Any]
) -> None:
    """The report counts the alarms in its own rows. The operator knows them by their ids."""
    numbers, firsts = excerpt.column("number"), [alarm["first_row"] for alarm in stored]
    ids = {}
    for entry in content["alarms"]:
        start = numbers[np.flatnonzero(reading.seconds == entry["start"])[-1:]]
        place = int(np.searchsorted(firsts, start.max(initial=0), side="right")) - 1
        if place >= 0:
            ids[entry["number"]] = stored[place]["id"]
    if len(set(ids.values())) == len(content["alarms"]):
        for entry in content["alarms"]:
            entry["number"] = ids[entry["number"]]
        for track in content["tracks"]:
            track["alarm"] = ids.get(track.get("alarm"))
