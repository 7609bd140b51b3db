"""What a page says when a request cannot be met: plain words, under the menu, and beside the form if there is one."""

from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlencode

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.routing import APIRoute
from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.errors import CrisisAlertError
from crisis_alert.store.values import spoken
from listener.errors import status_and_detail
from listener.web.rendering import address, go_to, page, render, sign_in_page
from listener.web.sessions import current_visit

_Handler = Callable[[Request], Coroutine[Any, Any, Response]]
_NO_SUCH_PAGE = "There is no such page."
_FILTERED_PAGES = {
    "/alerts": "alerts.html",
    "/audit": "audit.html",
    "/messages": "messages.html",
    "/reports": "performance.html",
    "/reports/director": "director.html",
    "/reports/misses": "misses.html",
    "/reports/staffing": "staffing.html",
    "/reports/drift": "drift.html",
}
_FIELDS = {
    "since": "From",
    "until": "Before",
    "first": "First day",
    "last": "Last day",
    "actor": "Who",
    "by": "Group by",
    "cursor": "The place in the list",
    "to": "New owner",
    "at": "The follow-up",
}
# By how the validator's name for the fault begins.
_FAULTS = {
    "extra_forbidden": "The address has a filter that this page does not know.",
    "missing": "{field} is needed.",
    "string_too_short": "{field} is needed.",
    "string_too_long": "{field} is too long: it takes {max_length:,} characters.",
    "date": "{field} must be a date, such as 2027-01-31.",
    "int": "{field} must be a whole number.",
    "float": "{field} must be a number.",
    "greater_than_equal": "{field} must be {ge:g} or more.",
    "less_than": "{field} is too large.",
    "enum": "{field} must be one of the choices offered.",
    "literal": "{field} must be one of the choices offered.",
    "value_error": "{field} cannot be used: {error}.",
}


class PageRoute(APIRoute):
    """Explains a bad request to a person, where REST explains it to a programmer."""

    def get_route_handler(self) -> _Handler:
        handle = super().get_route_handler()

        async def in_plain_words(request: Request) -> Response:
            try:
                return await handle(request)
            except (RequestValidationError, CrisisAlertError) as error:
                if request.method == "POST":
                    # With no script, a refused note would be lost, so the error page gives it back to its writer.
                    request.state.typed = (await request.form()).get("text")
                # An HTTPException is answered in a thread, where the menu can wait for the database.
                if isinstance(error, CrisisAlertError):
                    raise HTTPException(*status_and_detail(error)) from None
                if any(fault["loc"][0] == "path" for fault in error.errors()):
                    raise HTTPException(404, _NO_SUCH_PAGE) from None
                raise HTTPException(422, " ".join(dict.fromkeys(map(_sentence, error.errors())))) from None

        return in_plain_words


def _sentence(fault: Mapping[str, Any]) -> str:
    name = next((part for part in fault["loc"][1:] if isinstance(part, str)), "the_form")
    words = next(
        (words for start, words in _FAULTS.items() if fault["type"].startswith(start)), "{field} is not valid."
    )
    return words.format(field=_FIELDS.get(name, spoken(name)), **fault.get("ctx", {}))


def error_page(request: Request, status: int, detail: str) -> Response:
    if status == 401 and request.method == "GET":
        return go_to("/sign-in" + ("" if address(request) == "/" else f"?{urlencode({'back': address(request)})}"))
    if status == 401:
        return sign_in_page(request, status, "/", "Your session has ended, so nothing was done.")
    if status == 404 and "route" not in request.scope:
        detail = _NO_SUCH_PAGE
    if status in (403, 404, 409, 422):
        with suppress(SQLAlchemyError):
            if visit := current_visit(request, request.app.state.context):
                filtered = _FILTERED_PAGES.get(request.url.path) if status == 422 else None
                typed = getattr(request.state, "typed", None)
                return render(
                    visit, filtered or "error.html", status, code=status, problem=detail, found=None, typed=typed
                )
    # This one needs no database, which may be what failed.
    return page(request, "error.html", status, code=status, problem=detail)
