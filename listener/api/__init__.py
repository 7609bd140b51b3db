"""The REST API."""

from fastapi import APIRouter

from listener.api import alerts, cases, deliveries, messages, models, records, reports, team
from listener.errors import Problem

router = APIRouter(
    prefix="/v1", responses={status: {"model": Problem} for status in (400, 401, 403, 404, 409, 413, 422, 503)}
)
for part in (alerts, cases, team, messages, records, reports, models, deliveries):
    router.include_router(part.router)
