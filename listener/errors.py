"""Error answers. Each names its cause and none repeats what was sent, which may be patient text."""

import logging
import traceback
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel
from sqlalchemy.exc import DatabaseError, InterfaceError, TimeoutError
from starlette.exceptions import HTTPException as StarletteHTTPException
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crisis_alert.errors import ConflictError, CrisisAlertError, NotFoundError, describe
from crisis_alert.store.database import is_unusable
from listener.access import record_refusal
from listener.bodies import limited

log = logging.getLogger(__name__)

Renderer = Callable[[Request, int, str], Response]


class Problem(BaseModel):
    detail: str


def as_json(_request: Request, status: int, detail: str) -> Response:
    return JSONResponse({"detail": detail}, status)


def explain(faults: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's errors as one line, without the input."""
    lines: dict[str, str] = {}
    for fault in faults:
        place = [str(part) for part in fault["loc"] if part not in ("body", "query", "path")]
        lines.setdefault(place[0] if place else "body", fault["msg"])
    return "; ".join(f"{name}: {message}" for name, message in lines.items())


def status_and_detail(error: Exception) -> tuple[int, str]:
    match error:
        case StarletteHTTPException():
            return error.status_code, error.detail
        case RequestValidationError():
            return 422, explain(error.errors())
        case NotFoundError():
            return 404, str(error)
        case ConflictError():
            return 409, str(error)
        case CrisisAlertError():
            return 422, str(error)
        case ClientDisconnect():
            return 400, "The request was cut off."
    if isinstance(error, InterfaceError | TimeoutError) or (isinstance(error, DatabaseError) and is_unusable(error)):
        log.error("request.no_database error=%s", describe(error))
        return 503, "The database is not answering. Send the request again."
    frame = traceback.extract_tb(error.__traceback__)[-1]
    log.error("request.failed error=%s at=%s:%s", describe(error), frame.filename, frame.lineno)
    return 500, "The request failed. Send it again."


def install(app: FastAPI, renderers: Mapping[str, Renderer]) -> None:
    """`renderers` maps path prefixes to the form that errors take there. The first match counts."""

    def answer(request: Request, error: Exception) -> Response:
        render = next((form for prefix, form in renderers.items() if request.url.path.startswith(prefix)), as_json)
        response = render(request, *status_and_detail(error))
        response.headers.update(getattr(error, "headers", None) or {})
        return response

    def record_and_answer(request: Request, error: Exception) -> Response:
        response = answer(request, error)
        # A visitor with no session is sent on to the sign-in page, which is no refusal.
        if response.status_code in (401, 403):
            record_refusal(request, "access.refused", status_and_detail(error)[1])
        return response

    app.add_exception_handler(StarletteHTTPException, record_and_answer)
    app.add_exception_handler(RequestValidationError, answer)
    app.add_middleware(_Guard, answer=answer)


class _Guard:
    """Limits the body's size, and answers every failure, so that no server log gets an exception's text."""

    def __init__(self, app: ASGIApp, answer: Callable[[Request, Exception], Response]) -> None:
        self._app = app
        self._answer = answer

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        answered = False

        async def noted(message: Message) -> None:
            nonlocal answered
            answered = True
            await send(message)

        try:
            await self._app(scope, limited(Request(scope), receive), noted)
        except Exception as error:
            response = self._answer(Request(scope), error)
            if not answered:
                await response(scope, receive, send)
        return None
