"""Turns a QuestionnaireResponse or an Observation into a form. No shape is refused."""

import json
from collections.abc import Iterator, Sequence
from datetime import tzinfo

from crisis_alert.detection.questionnaires.grading import Reply, Response
from crisis_alert.detection.questionnaires.rules import Rules
from crisis_alert.integrations.fhir.resources import (
    Resource,
    last_updated,
    listed,
    objects,
    party,
    patient_id,
    resource_id,
    written,
)
from crisis_alert.integrations.html import plain_text
from crisis_alert.integrations.rows import time_of
from crisis_alert.triage.forms import UNLINKED, messages_of
from crisis_alert.triage.incoming import ATTACHMENT, Message

RESPONSE, OBSERVATION = "QuestionnaireResponse", "Observation"
FORM_KINDS = (RESPONSE, OBSERVATION)
_SCORES = ("ordinalValue", "itemWeight")


def messages_from_form(resource: Resource, rules: Rules, zone: tzinfo) -> list[Message]:
    """Any status is read: a patient who gave up half way, or whose form was withdrawn, did give those answers."""
    sent_at = time_of(written(resource), zone) or last_updated(resource, zone)
    name = resource_id(resource, sent_at)
    if resource.get("resourceType") == RESPONSE:
        whole = resource.get("status") not in ("in-progress", "stopped", "entered-in-error")
        response = Response(_form_names(resource), list(_items(resource.get("item"))) or _narrative(resource), whole)
    else:
        parts = [resource, *objects(resource.get("component"))]
        replies = [reply for part in parts if (reply := _observed(part))] or _narrative(resource)
        replies += _typed("note", [note.get("text") for note in objects(resource.get("note"))])
        derived = bool(resource.get("derivedFrom"))
        response = Response(_concept(resource.get("code")), replies, whole=False, derived=derived)
        name = _form_of(resource) or name
    writer = party(resource.get("source") or resource.get("author"), resource)
    patient = patient_id(party(resource.get("subject"), resource), writer)
    return messages_of(rules, response, Message(name, patient, repr(response), sent_at))


def _form_of(observation: Resource) -> str | None:
    """The id of the form that it is a part of."""
    for reference in listed(observation.get("derivedFrom")):
        if (source := party(reference, observation)).kind == RESPONSE and source.id:
            return source.id
    # A date alone would join the morning's form to the evening's.
    moment = written(observation)
    return f"{UNLINKED}{moment}" if "T" in moment and observation.get("subject") else None


def _form_names(response: Resource) -> list[str]:
    link = response.get("questionnaire")
    extensions = [it for holder in objects(response.get("_questionnaire")) for it in objects(holder.get("extension"))]
    names = [it.get(key) for it in extensions for key in ("valueString", "valueUri")]
    for form in objects(response.get("contained")):
        if form.get("resourceType") == "Questionnaire":
            names += [form.get("title"), form.get("name"), form.get("url"), *_codes(form.get("code"))]
    names += [link.get("display"), link.get("reference")] if isinstance(link, dict) else [link]
    return _strings(names)


def _items(items: object) -> Iterator[Reply]:
    """Items nest, both in groups and under an answer."""
    for item in objects(items):
        definition = str(item.get("definition") or "").rpartition("#")[2]
        names = _strings([*_codes(item.get("code")), item.get("linkId"), definition])
        question = plain_text("".join(_strings([item.get("text")])))[0]
        for answer in listed(item.get("answer")):
            holder = answer if isinstance(answer, dict) else {"valueString": str(answer)}
            if reply := _reply(holder, names, question):
                yield reply
            yield from _items(holder.get("item"))
        yield from _items(item.get("item"))


def _narrative(resource: Resource) -> list[Reply]:
    return _typed("text", [text.get("div") for text in objects(resource.get("text"))])


def _typed(name: str, texts: list[object]) -> list[Reply]:
    return [Reply([name], [plain_text(text)[0]], typed=True) for text in _strings(texts)]


def _observed(part: Resource) -> Reply | None:
    concept = _concept(part.get("code"))
    codes = [code for it in objects(part.get("code")) for code in _codes(it.get("coding"))]
    return _reply(part, codes, next(iter(concept), ""))


def _reply(holder: Resource, names: list[str], question: str) -> Reply | None:
    key = next((key for key in holder if key.startswith("value") and holder[key] is not None), None)
    if key is None:
        return None
    values = _values(holder[key]) if key != "valueAttachment" else [ATTACHMENT]
    return Reply(names, values + _scores(holder), question, typed=key == "valueString")


def _values(value: object) -> list[str]:
    match value:
        case bool():
            return ["yes" if value else "no"]
        case {"value": amount, **rest}:
            return _strings([" ".join(_strings([amount, rest.get("unit")])), amount])
        case dict() if found := _concept(value):
            return found
        case dict() | list():
            return [json.dumps(value, ensure_ascii=False)]
    return [plain_text(str(value))[0]]


def _concept(concept: object) -> list[str]:
    """What a Coding or a CodeableConcept says: its words, then its scores, then its codes."""
    codings = [coding for it in objects(concept) for coding in (it, *objects(it.get("coding")))]
    words = [coding.get(key) for coding in codings for key in ("text", "display")]
    return _strings([*words, *(score for coding in codings for score in _scores(coding)), *_codes(codings)])


def _codes(codings: object) -> list[str]:
    return _strings([coding.get("code") for coding in objects(codings)])


def _scores(holder: Resource) -> list[str]:
    scores = (it for it in objects(holder.get("extension")) if str(it.get("url")).endswith(_SCORES))
    return _strings([it.get("valueDecimal") for it in scores])


def _strings(values: Sequence[object]) -> list[str]:
    return [str(value) for value in values if isinstance(value, str | int | float) and value != ""]
