"""The alarms, what operators do about them, and the log."""

import time
from asyncio import wrap_future
from collections.abc import Callable
from pathlib import Path
from sqlite3 import Row
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from fastapi import APIRouter, Request, Response

from tefd_tf.errors import InputError
from tefd_tf.service.api.exchange import Json, fields_of
from tefd_tf.service.engine import Engine
from tefd_tf.service.messages import Fields
from tefd_tf.service.plant import Plant
from tefd_tf.service.state import alarms, events
from tefd_tf.service.state.folder import StateFolder
from tefd_tf.storage.tables import write_table

_LISTED = 10_000  # of the latest alarms, or of the log's entries, in one answer
_LOG_COLUMNS = [
    *("id", "at", "event", "alarm", "unit", "time"),
    *("state", "sensors", "shelved", "note", "operator"),
]


def _acknowledge(plant: Plant, alarm: Row, fields: Fields) -> None:
    alarms.acknowledge(plant.db, alarm, fields.operator)


def _shelve(plant: Plant, alarm: Row, fields: Fields) -> None:
    alarms.shelve(plant.db, alarm, fields.shelf_seconds(), fields.operator)


def _judge(plant: Plant, alarm: Row, fields: Fields) -> None:
    classes = [*plant.served.model.classes, *alarms.labels(plant.db)]
    alarms.judge(plant.db, alarm, *fields.verdict(alarm["state"], classes), fields.operator)


def _comment(_plant: Plant, _alarm: Row, fields: Fields) -> None:
    if not fields.comment:
        raise InputError('Expected a comment, as in {"text": "Valve checked."}.')


# By route: what it does, and the field that a lone JSON value stands for. Each may carry a comment.
_ACTIONS: dict[str, tuple[Callable[[Plant, Row, Fields], None], str]] = {
    "acknowledge": (_acknowledge, "text"),
    "shelve": (_shelve, "seconds"),
    "verdict": (_judge, "verdict"),
    "comment": (_comment, "text"),
}


def routes(folder: StateFolder, engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/api")

    @router.get("/alarms")
    def list_alarms(unit: str | None = None, latest: int = _LISTED) -> Json:
        with folder.reading() as db:
            return Json(alarms.listed(db, unit, min(max(latest, 0), _LISTED)))

    @router.get("/alarms/{alarm_id:int}")
    def show_alarm(alarm_id: int) -> Json:
        with folder.reading() as db:
            return Json(alarms.entry(db, alarms.find(db, alarm_id)))

    @router.post("/alarms/{alarm_id:int}/{name}")
    async def act_on(alarm_id: int, name: str, request: Request) -> Json:
        if name not in _ACTIONS:
            raise alarms.NotFound(f"Expected one of {', '.join(_ACTIONS)}, received {name!r}.")
        action, main = _ACTIONS[name]
        fields = await fields_of(request, main)

        def act(plant: Plant) -> dict[str, Any]:
            action(plant, alarm := alarms.find(plant.db, alarm_id), fields)
            if fields.comment:
                alarms.comment(plant.db, alarm, fields.comment, fields.operator)
            return alarms.entry(plant.db, alarms.find(plant.db, alarm_id))

        return Json(await wrap_future(engine.act(act)))

    @router.get("/log")
    def list_log(after: int = 0) -> Json:
        with folder.reading() as db:
            return Json(events.after(db, min(max(after, 0), events.last_id(db)), most=_LISTED))

    @router.get("/log.csv")
    def download_log(hours: float | None = None) -> Response:
        with folder.reading() as db:
            entries = events.after(db, 0, since=time.time() - 3_600 * hours if hours else 0)
        cells = [[_cell(entry[column]) for column in _LOG_COLUMNS] for entry in entries]
        with TemporaryDirectory() as place:
            table = pd.DataFrame(cells, columns=_LOG_COLUMNS, dtype="str")
            write_table(file := Path(place, "alarm-log.csv"), [table])
            saving = {"Content-Disposition": f'attachment; filename="{file.name}"'}
            return Response(file.read_bytes(), media_type="text/csv", headers=saving)

    return router


def _cell(value: Any) -> str:
    return ", ".join(value) if isinstance(value, list) else "" if value is None else str(value)
