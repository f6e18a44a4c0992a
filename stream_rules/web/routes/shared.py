"""The parameters and replies that the framework's routes have in common."""

from typing import Annotated, Any

from fastapi import Depends, Query, Request
from fastapi.responses import JSONResponse

from stream_rules.engine.generation import Generation
from stream_rules.service.runtime import Service
from stream_rules.web.waiting import current_generation
from stream_rules.web.wire import to_json

MAX_PAGE = 10_000


class Json(JSONResponse):
    """Takes structs and dataclasses too. Infinite and undefined numbers become null."""

    def render(self, content: Any) -> bytes:
        return to_json(content)


async def _service(request: Request) -> Service:
    service: Service = request.app.state.service
    return service


TheService = Annotated[Service, Depends(_service)]


async def _generation(service: TheService) -> Generation:
    return await current_generation(service)


TheGeneration = Annotated[Generation, Depends(_generation)]
Limit = Annotated[int, Query(ge=0, le=MAX_PAGE)]
Offset = Annotated[int, Query(ge=0, lt=2**53)]
