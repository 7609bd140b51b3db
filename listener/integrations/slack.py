"""`POST /slack/events`: interactions that Slack sends over HTTP, signed."""

import json
from urllib.parse import parse_qsl

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import JSONResponse
from slack_sdk.signature import SignatureVerifier
from starlette.background import BackgroundTask

from crisis_alert.integrations.slack.interactions import Interactions
from listener.context import RawBody, Service
from listener.errors import Problem

router = APIRouter(tags=["slack"])


@router.post("/slack/events", responses={status: {"model": Problem} for status in (400, 401, 413, 503)})
def slack_events(service: Service, request: Request, body: RawBody) -> Response:
    """Every Slack interaction. The request must carry Slack's signature."""
    slack = service.settings.slack
    if not (slack and slack.signing_secret and _signed(slack.signing_secret.get_secret_value(), request, body)):
        raise HTTPException(401, "The request is not signed with SLACK__SIGNING_SECRET, or is over five minutes old.")
    interactions: Interactions = request.app.state.interactions
    try:
        form = json.loads(body) if body.startswith(b"{") else dict(parse_qsl(body.decode()))
        reply = interactions.handle(json.loads(form["payload"]) if "payload" in form else form)
    except LookupError, TypeError, ValueError, AttributeError:
        raise HTTPException(400, "This is not a Slack interaction.") from None
    afterwards = BackgroundTask(reply.afterwards) if reply.afterwards else None
    if reply.body is None:
        return Response(status_code=200 if reply.stored else 503, background=afterwards)
    return JSONResponse(reply.body, background=afterwards)


def _signed(secret: str, request: Request, body: bytes) -> bool:
    try:
        return SignatureVerifier(secret).is_valid_request(body, dict(request.headers))
    except ValueError, TypeError, OverflowError:
        return False
