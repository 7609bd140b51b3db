"""Receives a FHIR Subscription's hooks."""

import hmac
import json
import re
from collections.abc import Collection
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.responses import JSONResponse
from fastapi.security import APIKeyHeader
from pydantic import BaseModel
from starlette.concurrency import run_in_threadpool

from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.integrations.fhir import fetches
from crisis_alert.integrations.fhir.hooks import KINDS, Hook, read_hook, uninterpreted
from crisis_alert.integrations.fhir.resources import Resource, listed
from crisis_alert.people.roles import Role
from listener.access import Bearer, with_role
from listener.bodies import MAX_BODY, expect_signed_body
from listener.context import Context, RawBody, Service
from listener.ingest import accept

BASE = "/v1/fhir"

_FHIR_JSON = "application/fhir+json"
_ISSUES = {401: "login", 403: "forbidden", 404: "not-found", 405: "not-supported", 413: "too-long", 503: "transient"}
_ingest = with_role(Role.INGEST)
_Signature = Annotated[str | None, Depends(APIKeyHeader(name="X-Signature", scheme_name="Medplum", auto_error=False))]


class FhirResponse(JSONResponse):
    media_type = _FHIR_JSON


class Answer(BaseModel):
    """An OperationOutcome, or in answer to a transaction, a Bundle."""

    resourceType: Literal["OperationOutcome", "Bundle"]


def error_outcome(_request: Request, status: int, detail: str) -> Response:
    return _outcome("error", _ISSUES.get(status, "exception" if status >= 500 else "invalid"), detail, status)


def _outcome(severity: str, code: str, detail: str, status: int = 200) -> Response:
    issue = {"severity": severity, "code": code, "diagnostics": detail}
    return FhirResponse({"resourceType": "OperationOutcome", "issue": [issue]}, status)


async def _authenticate(request: Request, service: Service, credentials: Bearer, signature: _Signature) -> None:
    """A body is read only after a valid token, or where a signature could be valid."""
    secret = service.settings.fhir and service.settings.fhir.hook_secret
    if credentials or not (secret and signature):
        await run_in_threadpool(_ingest, request, service, credentials)
        return
    if re.fullmatch("[0-9a-fA-F]{64}", signature):
        expect_signed_body(request, MAX_BODY)
        expected = await run_in_threadpool(
            hmac.digest, secret.get_secret_value().encode(), await request.body(), "sha256"
        )
        if hmac.compare_digest(bytes.fromhex(signature), expected):
            return
    raise HTTPException(401, "X-Signature does not match FHIR__HOOK_SECRET.", {"WWW-Authenticate": "Bearer"})


router = APIRouter(
    prefix=BASE,
    tags=["ingest"],
    dependencies=[Depends(_authenticate)],
    default_response_class=FhirResponse,
    responses={status: {"model": Answer} for status in (200, 400, 401, 403, 404, 413, 422, 503)},
)
_RESOURCE = {"type": "object", "properties": {"resourceType": {"enum": [*KINDS, "Bundle"]}}}
_BODY = {"requestBody": {"content": {_FHIR_JSON: {"schema": _RESOURCE | {"required": ["resourceType"]}}}}}


@router.post("", openapi_extra=_BODY)
# Servers differ in whether they add a slash or a type to the endpoint, and few follow a redirect.
@router.post("/", include_in_schema=False)
@router.post("/Communication", include_in_schema=False)
@router.post("/QuestionnaireResponse", include_in_schema=False)
@router.post("/Observation", include_in_schema=False)
def receive_hook(service: Service, body: RawBody) -> Response:
    """Take a message, a questionnaire or a Bundle. With no body, or only ids, they are fetched from the server."""
    payload = _parse(service, body)
    if not payload:
        # An empty body says that there is something new. `{}` is how Medplum announces a deletion.
        return _act(service, Hook(search=True, event=payload is None))
    answer = _act(service, _read(service, payload))
    if payload.get("resourceType") == "Bundle" and payload.get("type") in ("transaction", "batch"):
        entries = [{"response": {"status": "200 OK"}} for _ in listed(payload.get("entry"))]
        return FhirResponse({"resourceType": "Bundle", "type": f"{payload['type']}-response", "entry": entries})
    return answer


@router.put("/Communication/{id}", openapi_extra=_BODY)
@router.put("/QuestionnaireResponse/{id}", openapi_extra=_BODY)
@router.put("/Observation/{id}", openapi_extra=_BODY)
def receive_resource(
    service: Service, request: Request, id: Annotated[str, Path(min_length=1)], body: RawBody
) -> Response:
    """Take a resource as an R4 rest-hook sends it. Sending it again is safe."""
    payload = _parse(service, body)
    if not payload:
        payload = {"resourceType": "Bundle", "entry": [{"fullUrl": request.scope["path"]}]}
    return _act(service, _read(service, {"id": id} | payload))


def _read(service: Context, payload: Resource) -> Hook:
    return read_hook(payload, service.settings.timezone, load_rules(service.settings.questionnaires_file))


def _parse(service: Context, body: bytes) -> Resource | None:
    text = body.decode("utf-8-sig", "replace")
    if not text.strip():
        return None
    try:
        payload: Any = json.loads(text, strict=False)
    except ValueError, RecursionError:
        payload = None
    if isinstance(payload, dict) and (not payload or isinstance(payload.get("resourceType"), str)):
        return payload
    # The sender may never try again, and this may be a patient's message.
    accept(service, [uninterpreted(text)])
    raise HTTPException(400, "The body is not a FHIR resource in JSON. It was kept for a person to read.")


def _act(service: Context, hook: Hook) -> Response:
    requests = _requests(service, hook)
    hook.messages += [uninterpreted(note) for note in _out_of_reach(service, hook, requests)]
    accept(service, hook.messages)
    if any(requests.values()):
        with service.db.begin() as tx:
            for source, references in requests.items():
                fetches.request(tx, source, references)
    if any(it.unreadable or (it.form and it.form.doubts) for it in hook.messages):
        return _outcome("warning", "incomplete", "Some of this could not be read. It was kept for a person.")
    return _outcome("information", "informational", "Received.")


def _requests(service: Context, hook: Hook) -> dict[str, list[str | None]]:
    """What each of the polled sources is to fetch. None asks for a search."""
    fhir = service.settings.fhir
    if not (fhir and fhir.poll):
        return {}
    sources = [fetches.FHIR] if fhir.questionnaires is False else [fetches.FHIR, fetches.FHIR_FORMS]
    requests: dict[str, list[str | None]] = {source: [None] if hook.search else [] for source in sources}
    for reference in (*hook.to_fetch, *sorted(hook.incomplete)):
        requests.get(fetches.source_of(reference), []).append(reference.removeprefix("Communication/"))
    return requests


def _out_of_reach(service: Context, hook: Hook, sources: Collection[str]) -> list[str]:
    named = [reference for reference in hook.to_fetch if fetches.source_of(reference) not in sources]
    if hook.blank_event and not sources:
        # Such pings are all alike, so they make one message an hour.
        named.append(f"new messages in the hour from {service.db.clock():%Y-%m-%d %H}:00 UTC")
    return [f"The EMR announced {it}, but FHIR__BASE_URL is not set or not polled. Look in the EMR." for it in named]
