"""A message as it enters, whatever format it came in."""

import hashlib
import re
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from typing import Any

from crisis_alert.detection.conversation import is_staff
from crisis_alert.detection.questionnaires.form import Form

MAX_TEXT = 100_000
MAX_ID = 255
DEFAULT_SYSTEM = "emr"
"""The SQL source, JSON pushes and FHIR are three transports from one EMR, so their ids share one system."""

Attributes = dict[str, str]

UNKNOWN = "unknown-"
"""Starts the id that is made up for a message, or a patient, that came with none."""

ATTACHMENT = "[attachment]"

_MAX_CONTACT = 1000
_MAX_KEY_BYTES = 2600
"""PostgreSQL indexes a message's three ids together, and refuses an entry of over 2,704 bytes."""
_ENCODED = re.compile(r"(?<![\w+/=\\-])(?:[\w+/=\\-]{40,}+\s*+)++", re.ASCII)
_LEAST_BINARY = 1000
_BINARY_NOTE = "[binary data left out]"
_SURROGATE = re.compile("[\ud800-\udfff]")


def clean(text: str) -> str:
    """Drop what PostgreSQL cannot store: NUL and lone surrogates."""
    text = text.replace("\0", "")
    return text if text.isascii() else _SURROGATE.sub("\ufffd", text)


def digest(text: str) -> str:
    return hashlib.sha256(clean(text).encode()).hexdigest()[:32]


@dataclass(slots=True)
class Message:
    """Construction mends whatever could not be stored, so that no message is lost to an odd field."""

    id: str
    patient_id: str
    text: str
    sent_at: datetime | None = None
    sender: str | None = None
    attributes: Attributes = field(default_factory=dict)
    system: str = DEFAULT_SYSTEM
    contact: str | None = None
    """How to reach the patient, such as a phone number. It is treated as patient text."""
    unreadable: bool = False
    """Some of it could not be read, such as an attachment with no text. A person must look."""
    conversation_id: str | None = None
    """None for the patient's default conversation."""
    from_staff: bool = False
    form: Form | None = None
    """If it is a questionnaire."""
    unique_id: bool = False
    """Its vendor never gives this id to another message, so the id alone says which it is."""
    names_its_writer: bool = False
    """Its `patient_id` stands for whoever wrote it, so a staff turn's is not the patient's."""
    provisional: bool = False
    """Its words have yet to be fetched. It stands in for them, and changes no message that is known."""
    former_digest: str | None = None
    """Of the same content as it may have been stored before: with its HTML, or without its fetched words."""
    edited_at: datetime | None = None
    """When its sender last changed it. This, or a later `sent_at`, tells a return to earlier words from a replay."""

    def __post_init__(self) -> None:
        self.text = clean(self.text)
        if len(self.text) >= _LEAST_BINARY and (words := _without_binary(self.text)) != self.text:
            self.text, self.unreadable = words, True
        self.id = _short(self.id) or f"{UNKNOWN}{digest(f'{self.patient_id} {self.sent_at} {self.text}')}"
        # Messages with no patient must not share one, or they would share a case.
        self.patient_id = _short(self.patient_id) or f"{UNKNOWN}{digest(self.id)}"
        self.system = _short(self.system) or DEFAULT_SYSTEM
        if len(f"{self.id}{self.patient_id}{self.system}".encode()) > _MAX_KEY_BYTES:
            self.system = f"{self.system[:40]}-{digest(self.system)}"
        conversation = _short(self.conversation_id or "")
        self.conversation_id = None if conversation in ("", self.patient_id) else conversation
        self.sender = self.sender and _short(self.sender)
        self.contact = self.contact and clean(self.contact).strip()[:_MAX_CONTACT]
        self.attributes = {_short(name): _short(value) for name, value in self.attributes.items()}
        if len(self.text) > MAX_TEXT:
            keep = MAX_TEXT // 2 - 3
            self.text, self.unreadable = f"{self.text[:keep]}\n[…]\n{self.text[-keep:]}", True

    @property
    def key(self) -> tuple[str, str, str]:
        return self.id, self.system, self.patient_id

    @property
    def digest(self) -> str:
        # An attachment added to a message is an edit, though the text is the same.
        return digest(f"{self.unreadable:d}{self.text}")

    @property
    def stored_form(self) -> dict[str, Any] | None:
        return self.form.model_dump(mode="json", exclude_defaults=True) if self.form else None


def with_attachment(text: str) -> str:
    return f"{text}\n{ATTACHMENT}".lstrip()


def _short(value: str) -> str:
    value = clean(value).strip()
    return value if len(value) <= MAX_ID else f"{value[: MAX_ID - 33]}-{digest(value)}"


def _without_binary(text: str) -> str:
    """Base64, hex and undecodable bytes hold no words, and would keep a scorer busy for minutes."""
    if text.count("\ufffd") > len(text) / 5:
        return f"{text[:200]} {_BINARY_NOTE}"
    return _ENCODED.sub(lambda run: run[0] if len(run[0]) < _LEAST_BINARY else f"{run[0][:39]} {_BINARY_NOTE} ", text)


def mark_staff(messages: Iterable[Message], staff_senders: Collection[str]) -> list[Message]:
    """An unknown or missing sender may be a patient, and is left as one."""
    return [replace(it, from_staff=True) if is_staff(it.sender, staff_senders) else it for it in messages]


def in_utc(moment: datetime, zone: tzinfo) -> datetime | None:
    """Read a time with no zone in `zone`. A placeholder such as year 1 or 9999 is no time at all."""
    if not 1970 < moment.year < 3000:
        return None
    return (moment if moment.tzinfo else moment.replace(tzinfo=zone)).astimezone(UTC)
