"""The routes. They change the state through the engine, and read it on their own connections."""

from collections.abc import Callable

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from tefd_tf.errors import InputError
from tefd_tf.service.api import alarms, models, units
from tefd_tf.service.api.exchange import Json
from tefd_tf.service.engine import Busy, Engine
from tefd_tf.service.guard import Guard
from tefd_tf.service.health import Health
from tefd_tf.service.messages import Malformed, TooLarge
from tefd_tf.service.page import FILES
from tefd_tf.service.state.alarms import NotFound
from tefd_tf.service.state.folder import StateFolder

_STATUSES = {
    ClientDisconnect: 400,
    Malformed: 400,
    NotFound: 404,
    TooLarge: 413,
    InputError: 422,
    Busy: 503,
}
_RETRY_AFTER = {"Retry-After": "1"}


def build_app(folder: StateFolder, engine: Engine, health: Health, token: str | None) -> FastAPI:
    app = FastAPI(openapi_url=None, redirect_slashes=False)  # its docs would load outside scripts
    app.add_middleware(Guard, token=token)
    for kind in (*_STATUSES, HTTPException):
        app.add_exception_handler(kind, _refusal)
    app.include_router(units.routes(folder, engine, health))
    app.include_router(alarms.routes(folder, engine))
    app.include_router(models.routes(folder, engine))
    for path, (media_type, text) in FILES.items():
        app.get(path)(_constant(text(), media_type))

    @app.get("/health")
    def show_health() -> Json:
        return Json(health.summary(), _STATUSES[Busy] if engine.trouble else 200)

    @app.get("/metrics")
    def show_metrics() -> Response:
        return Response(generate_latest(health.registry), media_type=CONTENT_TYPE_LATEST)

    return app


def _constant(text: str, media_type: str) -> Callable[[], Response]:
    return lambda: Response(text, media_type=media_type)


async def _refusal(_: Request, error: Exception) -> Json:
    if isinstance(error, HTTPException):
        return Json({"error": error.detail}, error.status_code, error.headers)
    status = next(code for kind, code in _STATUSES.items() if isinstance(error, kind))
    return Json({"error": str(error)}, status, _RETRY_AFTER if isinstance(error, Busy) else None)
