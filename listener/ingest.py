"""`POST /v1/messages`: messages pushed as JSON."""

import json
from abc import abstractmethod
from dataclasses import replace
from datetime import datetime
from functools import partial
from typing import Annotated, Any, NamedTuple

from fastapi import APIRouter, HTTPException, Request
from pydantic import BaseModel, BeforeValidator, Field, NonNegativeInt, StrictInt, ValidationError, model_validator
from starlette.concurrency import run_in_threadpool

from crisis_alert.detection.conversation import sender_role
from crisis_alert.integrations.rows import (
    RowFormat,
    contact_in,
    joined_lines,
    message_from_row,
    parse_mail_time,
)
from crisis_alert.people.roles import Holder, Role
from crisis_alert.settings import Settings
from crisis_alert.triage import messages
from crisis_alert.triage.incoming import DEFAULT_SYSTEM, MAX_ID, MAX_TEXT, Message, clean, mark_staff
from listener.access import Bearer, look_up, require_holder, require_role, with_role
from listener.context import ARRIVED, Context
from listener.errors import Problem, explain
from listener.groups import Groups

MAX_BATCH = 20_000
MAX_ATTRIBUTES = 50
_SHORT_BODY = 8192
_GROUP_LOCK_SECONDS = 0.1
"""A group that waits this long for a lock breaks up, so that only the push that needs the lock goes on waiting."""

router = APIRouter(tags=["ingest"])

_Cleaned = BeforeValidator(lambda value: clean(value) if isinstance(value, str) else value)
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID), _Cleaned]
_Time = Annotated[datetime | None, BeforeValidator(lambda value: parse_mail_time(value) or value)]


class Pushed(BaseModel):
    id: Name | StrictInt = Field(description="Unique in its system. A known id with other content is an edit.")
    patient_id: Name | StrictInt
    sent_at: _Time = Field(
        None, description="ISO 8601, Unix time or RFC 2822. With no zone, it is read in TIMEZONE. Default: now."
    )
    system: Name = Field(DEFAULT_SYSTEM, description="The system that it was written in.")
    attributes: dict[str, Any] | None = Field(
        None, max_length=MAX_ATTRIBUTES, description="To group reports by, or to reach the patient."
    )

    @staticmethod
    @abstractmethod
    def content(item: dict[str, Any]) -> object:
        """What the patient gave, in an item that may not be valid."""

    @staticmethod
    @abstractmethod
    def messages(item: dict[str, Any], system: str, settings: Settings) -> list[Message]:
        """Whatever can be made of an item, valid or not."""


class PushedMessage(Pushed):
    text: Annotated[str, Field(max_length=MAX_TEXT), _Cleaned, BeforeValidator(joined_lines)] = Field(
        description="Plain text or HTML. A list of lines is joined."
    )
    sender: Annotated[str | None, _Cleaned, BeforeValidator(sender_role)] = Field(
        None, description="Those in STAFF_SENDERS are context, never assessed. Of an object, its role or type."
    )
    conversation_id: Name | StrictInt | None = Field(None, description="Default: one conversation for each patient.")
    edited_at: _Time = Field(None, description="With it, an edit back to earlier words is not taken for a replay.")
    attachments: NonNegativeInt | list[Any] | None = Field(
        None, description="A count or a list. A message that has any goes to a person."
    )

    @model_validator(mode="before")
    @classmethod
    def _attachments_need_no_text(cls, item: Any) -> Any:
        bare = isinstance(item, dict) and item.get("attachments") and item.get("text") is None
        return item | {"text": ""} if bare else item

    @staticmethod
    def content(item: dict[str, Any]) -> object:
        return item.get("text") or item.get("attachments")

    @staticmethod
    def messages(item: dict[str, Any], system: str, settings: Settings) -> list[Message]:
        return [message_from_row(item, RowFormat(settings.timezone, system=system))]


class Rejection(BaseModel):
    index: int
    error: str
    kept: bool = Field(description="It had content or a patient, so its usable fields were assessed.")


class Receipt(BaseModel):
    accepted: int
    rejected: list[Rejection]


def accept(service: Context, incoming: list[Message], *, grouped: bool = False) -> None:
    """Store messages. Once this returns they are committed, and may be acknowledged."""
    if kept := mark_staff(incoming, service.settings.staff_senders):
        with service.db.begin() as tx:
            if grouped:
                tx.limit_lock_waits(_GROUP_LOCK_SECONDS)
            messages.store(tx, kept)


def documented(shape: type[Pushed]) -> dict[str, Any]:
    """The options of a route that takes one such item or a list."""
    one = shape.model_json_schema()
    schema = {"anyOf": [one, {"type": "array", "items": one, "maxItems": MAX_BATCH}]}
    return {
        "status_code": 202,
        "responses": {status: {"model": Problem} for status in (400, 401, 403, 413, 422, 503)},
        "openapi_extra": {"requestBody": {"required": True, "content": {"application/json": {"schema": schema}}}},
    }


@router.post("/v1/messages", **documented(PushedMessage))
async def push_messages(request: Request, credentials: Bearer) -> Receipt:
    """Store one message or a list. The answer is 202 once they are committed; sending again is safe."""
    return await receive(request, credentials, PushedMessage)


class _Push(NamedTuple):
    request: Request
    secret: str
    body: bytes
    shape: type[Pushed]


_Answer = Receipt | HTTPException


def push_groups(service: Context) -> Groups[_Push, _Answer]:
    return Groups(partial(_store, service), messages.FRESH_BATCH)


async def receive(request: Request, credentials: Bearer, shape: type[Pushed]) -> Receipt:
    state = request.app.state
    if not hasattr(request.state, ARRIVED):
        # The body is still on its way, and a stranger's is not worth waiting for.
        await run_in_threadpool(with_role(Role.INGEST), request, state.context, credentials)
    push = _Push(request, credentials.credentials if credentials else "", await request.body(), shape)
    # Only one short message joins a group: a list or a form would slow the others, and make them a backlog.
    single = shape is PushedMessage and len(push.body) <= _SHORT_BODY and push.body.startswith(b"{")
    answer: _Answer = await (state.pushes.together(push) if single else state.pushes.alone(push))
    if isinstance(answer, HTTPException):
        raise answer
    return answer


def _store(service: Context, pushes: list[_Push]) -> list[_Answer]:
    """Each token is looked up after its push has come, so one that was revoked before then stores nothing."""
    holders = {secret: look_up(service, secret) for secret in {push.secret for push in pushes}}
    read = [_read_or_refuse(push, holders[push.secret], service.settings) for push in pushes]
    accept(service, [message for found, _ in read for message in found], grouped=len(pushes) > 1)
    return [answer for _, answer in read]


def _read_or_refuse(push: _Push, holder: Holder | None, settings: Settings) -> tuple[list[Message], _Answer]:
    try:
        require_role(push.request, require_holder(push.request, holder), Role.INGEST)
        return _read(push.body, push.shape, settings)
    except HTTPException as refusal:
        return [], refusal


def _read(body: bytes, shape: type[Pushed], settings: Settings) -> tuple[list[Message], _Answer]:
    """A sender may take a 202 for the whole list, or never resend after a 422. A patient must not depend on either."""
    items = _items(body)
    kept, rejected, whole = [], [], []
    usable = not items
    for index, item in enumerate(items):
        try:
            shape.model_validate(item)
        except ValidationError as error:
            fields = item if isinstance(item, dict) else {}
            keep = bool(shape.content(fields) or fields.get("patient_id"))
            rejected.append(Rejection(index=index, error=explain(error.errors()), kept=keep))
            kept += [item] if keep else []
            # With both its ids, a corrected resend is the same message.
            whole += [item] if shape.content(fields) and fields.get("id") and fields.get("patient_id") else []
            usable |= bool(fields) and not any(_is_required(shape, fault["loc"]) for fault in error.errors())
        else:
            kept.append(item)
            usable = True
    found = [it for item in (kept if usable else whole) for it in _messages(item, shape, settings)]
    if not usable:
        return found, HTTPException(422, rejected[0].error + (". What could be read was assessed." if whole else ""))
    return found, Receipt(accepted=len(items) - len(rejected), rejected=rejected)


def _is_required(shape: type[Pushed], place: tuple[int | str, ...]) -> bool:
    return not place or shape.model_fields[str(place[0])].is_required()


def _messages(item: dict[str, Any], shape: type[Pushed], settings: Settings) -> list[Message]:
    system, given = item.get("system"), item.get("attributes")
    found = shape.messages(item, str(system) if isinstance(system, str | int) else DEFAULT_SYSTEM, settings)
    if not (given and isinstance(given, dict)):
        return found
    named = {
        name: str(it) for name, it in given.items() if it is not None and name.lower() not in settings.contact_fields
    }
    attributes, contact = named if len(given) <= MAX_ATTRIBUTES else {}, contact_in(given, settings.contact_fields)
    return [replace(message, attributes=attributes, contact=contact) for message in found]


def _items(body: bytes) -> list[Any]:
    try:
        parsed = json.loads(body, strict=False)
    except ValueError, RecursionError:
        raise HTTPException(400, "The body is not JSON in UTF-8.") from None
    items = parsed if isinstance(parsed, list) else [parsed]
    if len(items) > MAX_BATCH:
        raise HTTPException(413, f"A list holds at most {MAX_BATCH:,} items.")
    return items
