"""Turns an SMS from Twilio's webhook or message list into a message, and checks the webhook's signature."""

import hmac
import json
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any
from urllib.parse import urlsplit

from crisis_alert.integrations.fhir.hooks import uninterpreted
from crisis_alert.integrations.rows import parse_time
from crisis_alert.settings import TwilioSettings
from crisis_alert.triage.incoming import Message, clean, in_utc, with_attachment

SYSTEM = "sms"
Form = Sequence[tuple[str, str]]

_NEVER_SEEN = ("scheduled", "canceled", "undelivered", "failed")
_OUTBOUND = (*_NEVER_SEEN, "accepted", "queued", "sending", "sent", "delivered")
_NOT_NEW = ("onMessageRemove", "onMessageRemoved")
_REDACTED = "XXXX"


def pseudonym(number: str, settings: TwilioSettings) -> str:
    """A patient id that does not give the number away. There are too few numbers for a hash with no key."""
    key = settings.pseudonym_key.get_secret_value().encode()
    return "sms-" + hmac.digest(key, clean(number).encode(), "sha256").hex()[:20]


def message_from_webhook(form: Form, settings: TwilioSettings) -> Message | None:
    """None for a status callback, which is about a message that the clinic sent."""
    fields = dict(form)
    if fields.get("MessageStatus", fields.get("SmsStatus")) in (*_OUTBOUND, "read"):
        return None
    sid, number = fields.get("MessageSid") or fields.get("SmsSid"), fields.get("From", "")
    if "ConversationSid" in fields and "EventType" in fields:
        return _from_conversation(fields, settings)
    if sid and number and "Body" in fields:
        return _message(sid, number, fields["Body"], fields.get("NumMedia"), None, settings)
    return _kept(fields, number, settings)


def _from_conversation(fields: dict[str, str], settings: TwilioSettings) -> Message | None:
    """Twilio Conversations. None for an event that has no words, such as a receipt or someone joining."""
    author, sid, media = fields.get("Author", ""), fields.get("MessageSid"), fields.get("Media")
    if fields["EventType"] in _NOT_NEW or not (fields.get("Body") or media):
        return None
    if not (sid and author):
        return _kept(fields, author, settings)
    message = _message(sid, author, fields.get("Body", ""), media, _time(fields.get("DateCreated")), settings)
    # An author that is no phone number is a name, which STAFF_SENDERS may list.
    sender = None if "+" in author else author
    return replace(message, sender=sender, conversation_id=fields["ConversationSid"], names_its_writer=True)


def message_from_record(record: Mapping[str, Any], settings: TwilioSettings) -> Message | None:
    """What the clinic sent is a staff turn. None for a number that is not watched, and for what Twilio has redacted."""
    outbound = str(record.get("direction")).startswith("outbound")
    clinic, patient = (record.get(side) for side in (("from", "to") if outbound else ("to", "from")))
    if (settings.numbers and clinic not in settings.numbers) or (outbound and record.get("status") in _NEVER_SEEN):
        return None
    sent_at = _time(record.get("date_sent") or record.get("date_created"))
    match record, patient:
        case {"sid": str(sid), "body": str() | None as body}, str(number) if sid and number:
            message = _message(sid, number, body or "", record.get("num_media"), sent_at, settings)
            # A picture with no words may be what is left of a redacted message, and so is no edit of it.
            return replace(message, from_staff=outbound, provisional=not body) if message.text else None
    return None if outbound else replace(_kept(record, str(patient or ""), settings), sent_at=sent_at)


def _message(
    sid: str, number: str, body: str, media: object, sent_at: datetime | None, settings: TwilioSettings
) -> Message:
    attached = media not in (None, "", "0", 0, "[]")
    text, patient = with_attachment(body) if attached else body, _patient(number, settings)
    return Message(sid, patient, text, sent_at, system=SYSTEM, contact=number, unreadable=attached, unique_id=True)


def _patient(number: str, settings: TwilioSettings) -> str:
    """Ten thousand numbers share a redacted one, so it names nobody."""
    return "" if number.upper().endswith(_REDACTED) else pseudonym(number, settings)


def _kept(fields: Mapping[str, Any], number: str, settings: TwilioSettings) -> Message:
    message = uninterpreted(json.dumps(fields, ensure_ascii=False), SYSTEM)
    return replace(message, patient_id=_patient(number, settings), contact=number) if number else message


def _time(value: object) -> datetime | None:
    moment = parse_time(value)
    return moment and in_utc(moment, UTC)


def is_signed(signature: str, urls: Iterable[str], form: Form, settings: TwilioSettings) -> bool:
    """Whether Twilio signed this form for one of these URLs, with the auth token or the shared key."""
    fields = "".join(name + value for name, value in sorted(set(form)))
    keys = [(settings.auth_token, "sha1"), (settings.shared_key, "sha256"), (settings.shared_key, "sha1")]
    expected = (
        b64encode(hmac.digest(key.get_secret_value().encode(), (spelling + fields).encode(), algorithm))
        for url in urls
        for spelling in _spellings(url)
        for key, algorithm in keys
        if key
    )
    return any(hmac.compare_digest(signature.encode(), one) for one in expected)


def _spellings(url: str) -> set[str]:
    """Twilio signs a URL with its port at some times and without it at others, and never with its fragment."""
    try:
        parts = urlsplit(url)._replace(fragment="")
        port = parts.port or (443 if parts.scheme == "https" else 80)
    except ValueError:
        return set()
    host = parts.netloc.rpartition("@")[2].removesuffix(f":{port}")
    return {parts._replace(netloc=netloc).geturl() for netloc in (host, f"{host}:{port}")}
