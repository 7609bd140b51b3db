"""The REST API."""

from fastapi import APIRouter, Depends, Request

from crisis_alert.errors import CrisisAlertError
from listener.access import Bearer, token_holder
from listener.api import alerts, cases, deliveries, messages, models, records, reports, team
from listener.context import Service
from listener.errors import Problem

_MAY_BE_BLANK = ("cursor", "limit", "format")


def _refuse_blanks(request: Request, service: Service, credentials: Bearer) -> None:
    """A script's empty variable must not pass for a list with no filter, as a form's empty field does on a page."""
    if any(not value and name not in _MAY_BE_BLANK for name, value in request.query_params.multi_items()):
        token_holder(request, service, credentials)  # A stranger is refused first, and on record.
        raise CrisisAlertError("A parameter is blank. Give it a value, or leave it out.")


router = APIRouter(
    prefix="/v1",
    dependencies=[Depends(_refuse_blanks)],
    responses={status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 503)},
)
for part in (alerts, cases, team, messages, records, reports, models, deliveries):
    router.include_router(part.router)
