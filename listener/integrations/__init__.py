"""The routes that Slack, an EMR and Twilio use."""

from fastapi import APIRouter

from listener.errors import Renderer
from listener.integrations import fhir, slack, twilio

router = APIRouter()
for part in (slack, fhir, twilio):
    router.include_router(part.router)
error_forms: dict[str, Renderer] = {fhir.BASE: fhir.error_outcome}
