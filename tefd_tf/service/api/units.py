"""Rows in, and how each unit stands."""

from asyncio import wrap_future

from fastapi import APIRouter, Request

from tefd_tf.errors import InputError
from tefd_tf.limits import MAX_REQUEST_ROWS
from tefd_tf.service.api.exchange import Json, body_of, fields_of
from tefd_tf.service.engine import Busy, Engine
from tefd_tf.service.health import Health
from tefd_tf.service.messages import rows_in
from tefd_tf.service.state import rows
from tefd_tf.service.state.folder import StateFolder
from tefd_tf.service.unit_report import unit_content

_LISTED_REFUSALS = 100


def routes(folder: StateFolder, engine: Engine, health: Health) -> APIRouter:
    router, plant = APIRouter(prefix="/api"), engine.plant

    @router.post("/rows")
    async def take_rows(request: Request) -> Json:
        try:
            body = await body_of(request)
            engine.check_room()  # parsing what cannot be taken would only slow the rest
            sent = rows_in(body)
            with health.delay.time():
                (receipt,) = await wrap_future(engine.take(sent))
        except Busy:
            health.http.counts["pushed_back"] += 1
            raise
        except InputError as error:
            health.http.refuse(str(error))
            raise
        health.http.add(receipt)
        refused = [{"row": row, "error": why} for row, why in receipt.refused[:_LISTED_REFUSALS]]
        counts = {"accepted": receipt.accepted, "duplicates": receipt.duplicates}
        answer = {**counts, "refused": refused, "states": receipt.states}
        if not refused:
            return Json(answer)
        first, why = receipt.refused[0]
        error_text = f"Refused {len(receipt.refused):,} of {len(sent):,} rows. Row {first}: {why}"
        return Json({"error": error_text, **answer}, 422)

    @router.get("/rows")
    def list_rows(unit: str, after: int | None = None) -> Json:
        with folder.reading() as db:
            count = rows.count(db, unit)
            last = count - MAX_REQUEST_ROWS if after is None else min(max(after, 0), count)
            return Json(rows.Excerpt.of(db, unit, (last + 1, last + MAX_REQUEST_ROWS)).states())

    @router.get("/units")
    async def list_units() -> Json:
        return Json(sorted(plant.units.copy().values(), key=lambda status: status["unit"]))

    @router.delete("/units/{unit:path}")
    async def retire(unit: str, request: Request) -> Json:
        operator = (await fields_of(request)).operator
        await wrap_future(engine.act(lambda plant: plant.retire(unit, operator)))
        return Json({"unit": unit})

    @router.get("/report")
    def report(unit: str, alarm: int | None = None) -> Json:
        model, reference = engine.act(lambda p: (p.served.model, p.reference(unit))).result()
        with folder.reading() as db:
            return Json(unit_content(db, model, plant.policy.delays, unit, reference, alarm))

    return router
