"""Reading a request's body, and writing an answer."""

from typing import Any

from fastapi import Request, Response

from tefd_tf.service.messages import Fields, check_size
from tefd_tf.service.state.folder import to_json


class Json(Response):
    media_type = "application/json"

    def render(self, content: Any) -> bytes:
        return to_json(content).encode()


async def body_of(request: Request) -> bytes:
    """Stops reading as soon as it is known to be too large."""
    check_size(int(request.headers.get("content-length", 0)))
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        check_size(len(body))
    return bytes(body)


async def fields_of(request: Request, main: str = "text") -> Fields:
    return Fields(await body_of(request), request.query_params.items(), main)
