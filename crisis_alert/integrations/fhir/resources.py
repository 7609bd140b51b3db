"""What every kind of FHIR resource has: references, an id and times."""

import re
import uuid
from datetime import datetime, timedelta, tzinfo
from typing import Any, NamedTuple
from urllib.parse import unquote

from crisis_alert.integrations.rows import time_of

Resource = dict[str, Any]

ID = r"(?!\.+(?:/|$))[A-Za-z0-9._-]+"
"""A resource's id, which is safe as one segment of a path."""

_REFERENCE = re.compile(rf"(?:^|/)([A-Z][A-Za-z]+)/({ID})(?:/_history/[^/]+)?$")
_BY_IDENTIFIER = re.compile(r"(?:^|/)([A-Z][A-Za-z]+)\?identifier=([^&]+)$")
_WRITTEN = ("sent", "authored", "effectiveDateTime", "effectiveInstant", "issued")


class Party(NamedTuple):
    kind: str = ""
    id: str = ""


def written(resource: Resource) -> str:
    """When it says that it was sent or filled in, if it does."""
    return next((str(resource[name]) for name in _WRITTEN if resource.get(name)), "")


def objects(value: object) -> list[Resource]:
    return [it for it in listed(value) if isinstance(it, dict)]


def changed_before(resource: Resource, moment: datetime, zone: tzinfo) -> bool:
    """Whether the resource shows that it is older than `moment`. One with no time does not."""
    if updated := last_updated(resource, zone):
        return updated < moment
    sent = time_of(written(resource), zone)
    # A date with no time covers a whole day, in a zone that we do not know.
    return sent is not None and sent < (moment if "T" in written(resource) else moment - timedelta(days=2))


def parse_reference(reference: object) -> Party:
    """The type and id in a relative or absolute reference. Its host is of no account."""
    found = _REFERENCE.search(reference[-500:]) if isinstance(reference, str) else None
    return Party(*found.groups()) if found else Party()


def listed(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value] if value else []


def party(reference: object, resource: Resource) -> Party:
    match reference:
        case {"reference": str(link)} if search := _BY_IDENTIFIER.search(link[-500:]):
            identifier = unquote(search[2])
            return Party(search[1], identifier if "|" in identifier else f"|{identifier}")
        case {"reference": str(link)} if (named := parse_reference(link)).id:
            return named
        case {"reference": str(link)} if link.startswith("#"):
            for contained in listed(resource.get("contained")):
                match contained:
                    # Its id means nothing outside this resource, so it must not group patients.
                    case {"id": name, "resourceType": str(kind)} if name == link[1:]:
                        return Party(kind)
        case {"identifier": {"system": str(system), "value": str(name)}, **rest}:
            # A record number must not pass for the id of another patient.
            return Party(str(rest.get("type", "")), f"{system}|{name}")
        case {"identifier": {"value": str(name)}, **rest}:
            return Party(str(rest.get("type", "")), f"|{name}")
        case {"reference": str(name), **rest}:
            return Party(str(rest.get("type", "")), name)
        case {"type": str(kind)}:
            return Party(kind)
    return Party()


def patient_id(subject: Party, sender: Party) -> str:
    """The bare id, as the SQL source and JSON pushes give it. Failing a patient, one writer's messages share a case."""
    if subject.id and subject.kind in ("Patient", ""):
        return subject.id
    if sender.id and sender.kind == "Patient":
        return sender.id
    return f"{sender.kind}/{sender.id}" if sender.id and sender.kind == "RelatedPerson" else ""


def resource_id(resource: Resource, sent_at: datetime | None) -> str:
    match resource:
        case {"id": str(name) | int(name)} if name != "":
            return str(name)
        case {"identifier": [{"value": str(name)}, *_]} if name:
            return name
    # With no time either, the same words next week would pass for a repeat.
    return "" if sent_at else f"unknown-{uuid.uuid4().hex}"


def last_updated(resource: Resource, zone: tzinfo) -> datetime | None:
    meta = resource.get("meta")
    return time_of(meta.get("lastUpdated"), zone) if isinstance(meta, dict) else None
