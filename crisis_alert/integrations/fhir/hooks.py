"""What a Subscription's hook holds: messages, ids to fetch, or only word that there is something to search for."""

import json
import re
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Any

from crisis_alert.detection.questionnaires.rules import Rules, load_rules
from crisis_alert.integrations.fhir.communications import message_from_communication
from crisis_alert.integrations.fhir.questionnaires import FORM_KINDS, RESPONSE, messages_from_form
from crisis_alert.integrations.fhir.resources import ID, Resource, listed, objects, parse_reference
from crisis_alert.triage.incoming import DEFAULT_SYSTEM, Message, digest

KINDS = ("Communication", *FORM_KINDS)
_LINKS = ("subject", "sender", "recipient", "source", "author", "derivedFrom", "partOf", "inResponseTo")
_NO_EVENT = ("handshake", "heartbeat", "query-status")


@dataclass(slots=True)
class Hook:
    zone: tzinfo = UTC
    rules: Rules = field(default_factory=load_rules)
    messages: list[Message] = field(default_factory=list)
    wanted: set[str] = field(default_factory=set)
    """The messages and forms that it names, as `Type/id`."""
    sent: set[str] = field(default_factory=set)
    """Those that it holds whole, drafts too."""
    incomplete: set[str] = field(default_factory=set)
    """Those that it holds without their words."""
    search: bool = False
    understood: bool = False
    event: bool = False
    """It says that something happened, whether or not it says what."""
    foreign: bool = False
    """It holds or names something other than a message or a form."""

    @property
    def to_fetch(self) -> list[str]:
        return sorted(self.wanted - self.sent - self.incomplete)

    @property
    def blank_event(self) -> bool:
        return self.event and not (self.understood or self.foreign)


def uninterpreted(sent: str, system: str = DEFAULT_SYSTEM) -> Message:
    """Keeps what was sent, for the model and then a person to read. A retry of it is the same message."""
    # Filed under the one patient whom it names, it is erased with their other messages.
    named = set(re.findall(rf"\bPatient\\?/({ID})", sent)) if system == DEFAULT_SYSTEM else set()
    patient_id = named.pop() if len(named) == 1 else ""
    return Message(f"uninterpreted-{digest(sent)}", patient_id, sent, system=system, unreadable=True)


def read_hook(payload: Resource, zone: tzinfo, rules: Rules | None = None) -> Hook:
    hook = Hook(zone, rules or load_rules())
    _read(payload, hook)
    if hook.understood:
        hook.search = False
    elif hook.foreign:
        hook.messages.append(_kept(payload))
    return hook


def _kept(value: object) -> Message:
    return uninterpreted(json.dumps(value, ensure_ascii=False))


def _read(resource: Any, hook: Hook) -> None:
    match resource:
        case {"resourceType": "Communication"}:
            hook.understood = True
            message = message_from_communication(resource, hook.zone)
            hook.messages += [message] if message else []
            name = f"Communication/{resource.get('id')}"
            (hook.incomplete if message and message.provisional and parse_reference(name).id else hook.sent).add(name)
        case {"resourceType": str(kind)} if kind in FORM_KINDS and resource.keys() & {"code", "item", "questionnaire"}:
            hook.understood = True
            hook.sent.add(f"{kind}/{resource.get('id')}")
            hook.messages += messages_from_form(resource, hook.rules, hook.zone)
        case {"resourceType": "Bundle"}:
            for entry in _with_links_resolved(listed(resource.get("entry"))):
                _read_entry(entry, hook)
        case {"resourceType": "SubscriptionStatus"}:
            events = [event for event in listed(resource.get("notificationEvent")) if isinstance(event, dict)]
            _read_status(resource.get("type"), [event.get("focus") for event in events], hook)
        case {"resourceType": "Parameters"} if types := _values(resource.get("parameter"), "type", "valueCode"):
            events = _values(resource["parameter"], "notification-event", "part")
            _read_status(types[0], [it for parts in events for it in _values(parts, "focus", "valueReference")], hook)
        case {"resourceType": str()}:
            hook.foreign = True
        case _:
            hook.messages.append(_kept(resource))


def _with_links_resolved(entries: list[Any]) -> list[Any]:
    """In a transaction, a resource names a person or a QuestionnaireResponse by a temporary `fullUrl`."""
    targets: dict[str, Resource] = {}
    for entry in entries:
        match entry:
            case {"resource": {"resourceType": str(kind)} as resource, "fullUrl": str(link)}:
                if kind == RESPONSE:
                    resource.setdefault("id", parse_reference(link).id or digest(link))
                targets[link] = _reference_to(resource, link)
    for resource in (it for entry in objects(entries) for it in objects(entry.get("resource"))):
        for reference in (it for name in _LINKS for it in objects(resource.get(name))):
            for name, value in targets.get(str(reference.get("reference")), {}).items():
                if name == "reference" or name not in reference:
                    reference[name] = value
    return entries


def _reference_to(resource: Resource, link: str) -> Resource:
    kind = resource["resourceType"]
    if name := resource.get("id") or parse_reference(link).id:
        return {"reference": f"{kind}/{name}"}
    identifiers = objects(resource.get("identifier"))
    return {"type": kind} | ({"identifier": identifiers[0]} if identifiers else {})


def _read_entry(entry: object, hook: Hook) -> None:
    match entry:
        case {"resource": {"resourceType": kind} as resource, "fullUrl": link} if (
            kind in KINDS and "id" not in resource
        ):
            _read({**resource, "id": parse_reference(link).id}, hook)
        case {"resource": resource}:
            _read(resource, hook)
        case {"request": {"method": "DELETE", "url": link}}:
            hook.understood = True
            hook.sent.add("/".join(parse_reference(link)))
        case {"request": {"url": link}} if parse_reference(link).id:
            _name(link, hook)
        case {"fullUrl": link}:
            _name(link, hook)
        case _:
            hook.messages.append(_kept(entry))


def _read_status(kind: object, focuses: list[Any], hook: Hook) -> None:
    # Event numbers are not tracked: a heartbeat's search, or the scheduled poll, closes any gap in them.
    hook.search = True
    hook.event |= kind not in _NO_EVENT
    for focus in filter(None, focuses):
        _name(focus.get("reference") if isinstance(focus, dict) else focus, hook)


def _name(link: object, hook: Hook) -> None:
    named = parse_reference(link)
    if named.kind in KINDS:
        hook.understood = True
        hook.wanted.add("/".join(named))
    else:
        hook.foreign = True


def _values(parameters: object, name: str, key: str) -> list[Any]:
    return [it[key] for it in listed(parameters) if isinstance(it, dict) and it.get("name") == name and key in it]
