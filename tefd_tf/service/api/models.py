"""Which model is served: taking up another, and going back."""

import json
from asyncio import to_thread, wrap_future
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Request

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_TEXT_LENGTH
from tefd_tf.service import models
from tefd_tf.service.api.exchange import Json, fields_of
from tefd_tf.service.engine import Engine
from tefd_tf.service.models import Served
from tefd_tf.service.plant import Plant
from tefd_tf.service.state import alarms
from tefd_tf.service.state.folder import StateFolder


def routes(folder: StateFolder, engine: Engine) -> APIRouter:
    router = APIRouter(prefix="/api/model")

    def proposal() -> dict[str, Any] | None:
        return json.loads(folder.proposal.read_bytes()) if folder.proposal.exists() else None

    def described() -> dict[str, Any]:
        served, proposed = engine.plant.served, proposal()
        with folder.reading() as db:
            earlier, named = models.lineage(db)[:-1], alarms.labels(db)
        return {
            "id": served.id,
            "classes": served.model.classes,
            "new_names": [name for name in named if name not in served.model.classes],
            "earlier": earlier,
            "refit": proposed if proposed and proposed["id"] != served.id else None,
        }

    async def take_up(served: Served, operator: str, back: bool) -> Json:
        def act(plant: Plant) -> None:
            if served.id != plant.served.id:
                models.check_fits(plant.db, served.model)
                plant.take_up(served, operator, back)
                folder.drop_models_but(models.lineage(plant.db))

        await to_thread(served.compiled)
        await wrap_future(engine.act(act))
        return Json(described())

    @router.get("")
    def show() -> Json:
        return Json(described())

    @router.post("")
    async def change(request: Request) -> Json:
        fields, proposed = await fields_of(request, "path"), proposal()
        path = fields.text("path", "model", longest=MAX_TEXT_LENGTH)
        if not (path := path or (proposed or {}).get("path", "")):
            raise InputError('Expected {"path": "MODEL"}, or run `tefd refit` first.')
        try:
            served = await to_thread(Served.copied, folder, Path(path))
        except OSError as error:
            raise InputError(f"Cannot take up {path}: {error.strerror}.") from None
        return await take_up(served, fields.operator, back=False)

    @router.post("/rollback")
    async def go_back(request: Request) -> Json:
        operator = (await fields_of(request)).operator
        if not (earlier := described()["earlier"]):
            raise InputError("There is no earlier model to go back to.")
        return await take_up(await to_thread(Served.kept, folder, earlier[-1]), operator, back=True)

    return router
