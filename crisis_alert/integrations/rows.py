"""Turns a row of the EMR's database, a pushed item or a line of a file into messages."""

import json
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, tzinfo
from email.utils import parsedate_to_datetime
from typing import Any

from pydantic import TypeAdapter, ValidationError

from crisis_alert.detection.conversation import sender_role
from crisis_alert.detection.questionnaires.grading import Reply, Response
from crisis_alert.detection.questionnaires.rules import Rules
from crisis_alert.integrations.html import plain_text
from crisis_alert.triage.forms import messages_of
from crisis_alert.triage.incoming import DEFAULT_SYSTEM, Message, in_utc, with_attachment

Row = Mapping[Any, Any]

COLUMNS = ("id", "patient_id", "text", "sent_at")
FORM_COLUMNS = ("id", "patient_id", "instrument", "sent_at")
_DATETIME = TypeAdapter(datetime)
_MOST_MARKED = 10
_NO_ATTACHMENTS = ("", "0", "0.0", "\0", "[]", "{}", "false", "f", "no", "n", "null", "none")


@dataclass(frozen=True, slots=True)
class RowFormat:
    """A column that it does not name is dropped from a message: it may hold patient text."""

    zone: tzinfo
    attributes: Collection[str] = ()
    contact: Collection[str] = ()
    system: str = DEFAULT_SYSTEM


def message_from_row(row: Row, how: RowFormat) -> Message:
    """Never fails: a row that cannot be refused to its sender must still be assessed."""
    body = _text(row.get("text"))
    as_sent = _as_sent(row, body, how, _text(sender_role(row.get("sender"))), _text(row.get("conversation_id")))
    text, media = plain_text(_text(joined_lines(row.get("text"))))
    attached = max(bool(media), _count_attachments(row.get("attachments")))
    if text == body and not attached:
        return as_sent
    for _ in range(min(attached, _MOST_MARKED)):  # One mark each, so that a further attachment is an edit.
        text = with_attachment(text)
    return replace(as_sent, text=text, unreadable=bool(attached), former_digest=as_sent.digest)


def _count_attachments(value: object) -> int:
    if isinstance(value, list):
        return len(value)
    cell = _text(value).strip().lower()
    return int(cell) if cell.isdecimal() and len(cell) < 3 else cell not in _NO_ATTACHMENTS


def _as_sent(row: Row, text: str, how: RowFormat, sender: str = "", conversation_id: str = "") -> Message:
    kept = (name for name in how.attributes if name not in how.contact and row.get(name) is not None)
    return Message(
        id=_text(row.get("id")),
        patient_id=_text(row.get("patient_id")),
        text=text,
        sent_at=time_of(row.get("sent_at"), how.zone),
        edited_at=time_of(row.get("edited_at"), how.zone),
        attributes={name: _text(row[name]) for name in kept},
        sender=sender or None,
        conversation_id=conversation_id,
        system=how.system,
        contact=contact_in(row, how.contact),
    )


def contact_in(row: Row, names: Collection[str]) -> str | None:
    """Such as "phone: 555 0101; city: Salem". `names` are in lower case."""
    given = {str(name).lower(): value for name, value in row.items()} if names else {}
    return "; ".join(f"{name}: {value}" for name in names if (value := _text(given.get(name)).strip())) or None


def form_from_row(row: Row, rules: Rules, how: RowFormat) -> list[Message]:
    """The form, and a message for each free-text answer. It never fails either."""
    response = response_from_row(row, (*how.attributes, *how.contact))
    # The answers make the id of a row that has none.
    return messages_of(rules, response, _as_sent(row, repr(response), how))


def response_from_row(row: Row, not_items: Collection[str] = ()) -> Response:
    """A row has all its `answers` as JSON, or one `item` and its `answer`, or a column for each item."""
    names = list(filter(None, [_text(row.get("instrument")).strip()]))
    if "item" in row and "answer" in row:
        return Response(names, _replies({row["item"]: row["answer"]}, _text(row.get("question"))), whole=False)
    if "answers" not in row:
        return Response(names, _replies({key: row[key] for key in row if key not in (*FORM_COLUMNS, *not_items)}))
    answers = row["answers"]
    if isinstance(answers, str | bytes):
        with suppress(ValueError, RecursionError):
            answers = json.loads(answers)
    # A list does not say which item comes first, so a person reads it.
    return Response(names, _replies(answers) if isinstance(answers, dict) else _replies({"answers": _text(answers)}))


def _replies(answers: Row, question: str = "") -> list[Reply]:
    replies = []
    for name, given in answers.items():
        # A key of several words is the question itself.
        asked = question or (str(name) if " " in str(name).strip() else "")
        for value in given if isinstance(given, list) else [given]:
            words = ("yes" if value else "no") if isinstance(value, bool) else plain_text(_text(value))[0]
            replies.append(Reply([_text(name)], [words], asked, typed=isinstance(value, str)))
    return replies


def joined_lines(text: object) -> object:
    return "\n".join(text) if isinstance(text, list) and all(isinstance(line, str) for line in text) else text


def time_of(value: object, zone: tzinfo) -> datetime | None:
    moment = parse_time(value) if value else None
    return moment and in_utc(moment, zone)


def parse_time(value: object) -> datetime | None:
    """ISO 8601, Unix time or RFC 2822."""
    with suppress(TypeError, ValueError):
        return datetime.fromisoformat(value)  # type: ignore[arg-type]
    try:
        return _DATETIME.validate_python(value)
    except ValidationError:
        return parse_mail_time(value)


def parse_mail_time(value: object) -> datetime | None:
    try:
        # "-0000" is UTC too, but would be read as no zone at all.
        return parsedate_to_datetime(value.replace(" -0000", " +0000")) if isinstance(value, str) else None
    except ValueError, OverflowError:
        return None


def _text(value: object) -> str:
    if isinstance(value, bytes | memoryview):
        return bytes(value).decode(errors="replace")
    return "" if value is None else str(value)
