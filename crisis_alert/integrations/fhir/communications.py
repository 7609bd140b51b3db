"""Turns a FHIR Communication, R4 or R5, into a message. No shape is refused: what is not understood is kept."""

import json
import re
from base64 import b64decode
from collections.abc import Mapping
from dataclasses import replace
from datetime import tzinfo
from email.message import Message as MimeHeaders
from typing import Any, NamedTuple

from crisis_alert.integrations.fhir.resources import (
    Resource,
    last_updated,
    listed,
    objects,
    parse_reference,
    party,
    patient_id,
    resource_id,
)
from crisis_alert.integrations.html import plain_text
from crisis_alert.integrations.rows import time_of
from crisis_alert.triage.incoming import ATTACHMENT, Message, with_attachment

# A retraction (`entered-in-error`) is not here: those words were sent, and with its hook they would have alerted.
_NEVER_SENT = ("preparation", "not-done")
_STAFF = ("Practitioner", "PractitionerRole", "CareTeam")
_CLINIC = (*_STAFF, "Organization")
_PATIENTS_SIDE = ("Patient", "RelatedPerson", "Person", "Group")
_CLINICIANS_TITLE = re.compile(r"\A(?:Dra?|Nurse)\b|, (?:MD|DO|RN|NP|LCSW|LPC|LMFT)\Z|\b(?:Clinic|Team)\Z")
_SMS = "https://medplum.com/twilio-"


class Part(NamedTuple):
    text: str
    unreadable: bool = False


def message_from_communication(
    resource: Resource, zone: tzinfo, binaries: Mapping[str, Resource] | None = None
) -> Message | None:
    """None for a draft, and for a thread's header that has no words. `binaries` are those fetched for it, by id."""
    message, wanted = _message(resource, zone), set(binaries_named(resource))
    if not (message and wanted):
        return message
    fetched = {name: {"contentAttachment": binary} for name, binary in (binaries or {}).items()}
    if wanted - fetched.keys():
        return replace(message, provisional=True)
    payload = [fetched.get(_binary_id(item), item) for item in listed(resource["payload"])]
    whole = _message(resource | {"payload": payload}, zone)
    return whole and replace(whole, id=message.id, former_digest=message.digest)


def binaries_named(resource: Resource) -> list[str]:
    """Cerner keeps a message's words in a Binary."""
    return list(filter(None, map(_binary_id, listed(resource.get("payload")))))


def _binary_id(item: object) -> str:
    match item:
        case {"contentReference": {"reference": link}} if (named := parse_reference(link)).kind == "Binary":
            return named.id
    return ""


def _message(resource: Resource, zone: tzinfo) -> Message | None:
    if resource.get("status") in _NEVER_SENT or not (parts := _parts(resource)):
        return None
    sender, subject = (party(resource.get(name), resource) for name in ("sender", "subject"))
    recipients = [party(reference, resource) for reference in listed(resource.get("recipient"))]
    other_side = sender.kind not in _PATIENTS_SIDE if sender.kind else _is_no_patient(resource.get("sender"))
    # A thread may list all who are in it as recipients, so a patient among others says nothing about the writer.
    to_patient = {it.kind for it in recipients} == {"Patient"} and other_side
    sms = _sms_fields(resource)
    # One that names only the number to send to has not come from a phone.
    outbound = sms.get("sms-direction", "outbound" if sms.keys() == {"to-number"} else "") == "outbound"
    from_staff = sender.kind in _STAFF or to_patient or (outbound and other_side)
    if from_staff and not subject.id:
        subject = next((it for it in recipients if it.kind == "Patient"), subject)
    text = "\n\n".join(part.text for part in parts if part.text)
    # `received` is never used: on some servers it is when staff read the message.
    updated = last_updated(resource, zone)
    sent_at = time_of(resource.get("sent"), zone) or updated
    return Message(
        id=resource_id(resource, sent_at),
        patient_id=patient_id(subject, sender),
        text=text,
        sent_at=sent_at,
        edited_at=updated,
        sender=sender.kind.replace("RelatedPerson", "related_person").lower() or None,
        unreadable=any(part.unreadable for part in parts),
        from_staff=from_staff,
        contact=sms.get("from-number"),
        # A bot may name the patient after the text has arrived.
        unique_id=bool(sms and resource.get("id")),
    )


def _is_no_patient(sender: object) -> bool:
    """A sender of unknown type may be the patient, whom some servers list as a recipient too."""
    return not sender or any(_CLINICIANS_TITLE.search(str(it.get("display"))) for it in objects(sender))


def _sms_fields(resource: Resource) -> dict[str, str]:
    """What Medplum's SMS integration says of a text: its numbers and its direction."""
    codings = [coding for category in objects(resource.get("category")) for coding in objects(category.get("coding"))]
    fields = [(it.get("url"), it.get("valueString")) for it in objects(resource.get("extension"))]
    fields += [(it.get("system"), it.get("code")) for it in codings]
    return {str(name).removeprefix(_SMS): str(value) for name, value in fields if str(name).startswith(_SMS) and value}


def _part(item: object) -> Part:
    match item:
        case {"contentString": str(body)} | {"contentCodeableConcept": {"text": str(body)}}:
            return _body(body)
        case {"contentAttachment": dict(attachment)}:
            return _attachment(attachment)
        case {"contentReference": dict(reference)}:
            return _unread(reference.get("display"), reference.get("reference"))
    return Part(json.dumps(item, ensure_ascii=False, sort_keys=True), unreadable=True)


def _body(body: str) -> Part:
    text, media = plain_text(body)
    return Part(with_attachment(text), unreadable=True) if media else Part(text)


def _attachment(attachment: Resource) -> Part:
    """Inline text is read. An attachment's URL is neither fetched nor kept: it can be signed anew at each poll."""
    headers = MimeHeaders()
    try:
        headers["Content-Type"] = attachment["contentType"]
        if attachment["contentType"].lower().startswith(("text/plain", "text/html")):
            data = b64decode("".join(attachment["data"].split()), validate=True)
            if text := data.decode(headers.get_content_charset("utf-8")):
                return _body(text) if headers.get_content_subtype() == "html" else Part(text)
    except LookupError, ValueError, TypeError, AttributeError:
        pass
    return _unread(attachment.get("title"), attachment.get("contentType"))


def _unread(*names: object) -> Part:
    named = ", ".join(name for name in names if isinstance(name, str))
    return Part(f"[attachment: {named}]" if named else ATTACHMENT, unreadable=True)


def _parts(resource: Resource) -> list[Part]:
    """Everything that the sender may have written: the subject line, the payload and their notes."""
    parents = [*listed(resource.get("partOf")), *listed(resource.get("inResponseTo"))]
    reply = any(party(parent, resource).kind == "Communication" for parent in parents)
    # A reply repeats its thread's subject line, which has been assessed already.
    topic = [] if reply else _words([resource.get("topic")], "text")
    notes = [note for note in listed(resource.get("note")) if isinstance(note, dict)]
    own_notes = _words([it for it in notes if party(it.get("authorReference"), resource).kind not in _CLINIC], "text")
    body = [_part(item) for item in listed(resource.get("payload"))] or _words([resource.get("text")], "div")
    if parts := topic + body + own_notes:
        return parts
    if extensions := resource.get("extension"):
        return [_part(extensions)]
    return [Part("[no content]", unreadable=True)] if reply or not _is_header(resource) else []


def _is_header(resource: Resource) -> bool:
    """Medplum's may name who began the thread. It is then in progress, or lists that person among its recipients."""
    sender, recipients = party(resource.get("sender"), resource), listed(resource.get("recipient"))
    in_thread = bool(sender.id) and sender in (party(it, resource) for it in recipients)
    return not resource.get("sender") or resource.get("status") == "in-progress" or in_thread


def _words(fields: list[Any], key: str) -> list[Part]:
    return [_body(field[key]) for field in fields if isinstance(field, dict) and isinstance(field.get(key), str)]
