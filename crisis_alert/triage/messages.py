"""Storing messages and their edits, and queueing each new text."""

import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlalchemy import select

from crisis_alert.errors import ConflictError, NotFoundError
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared, insert_new
from crisis_alert.store.schema import FROM_PATIENT, messages
from crisis_alert.store.values import Kind
from crisis_alert.triage import forms, pending, repeats, unaddressed
from crisis_alert.triage.incoming import UNKNOWN, Message
from crisis_alert.triage.pending import Priority

FRESH_BATCH = 20
"""More messages than this at once are a backlog."""
_FRESH_AGE = timedelta(minutes=2)
_Key = tuple[str, str, str]
_KEY = (messages.c.external_id, messages.c.system, messages.c.patient_id)
_ADD = Prepared(insert_new(messages).returning(messages.c.id, *_KEY))


def store(tx: Transaction, incoming: Sequence[Message], kind: Kind = Kind.LIVE) -> int:
    """Store messages and queue each text not seen before. Returns how many of those are patients'.

    A known id with another text is an edit.
    """
    incoming = [
        _as_staff_turn(it) if it.from_staff else it for it in unaddressed.addressed(tx, incoming) if _worth_storing(it)
    ]
    if kind == Kind.LIVE:
        incoming = repeats.not_merged(tx, incoming)
    incoming = forms.join_parts(tx, repeats.under_first_patient(tx, incoming))
    first: dict[_Key, Message] = {}
    for message in incoming:
        first.setdefault(message.key, message)
    created = _insert(tx, first, kind)
    texts = [(created[key], message) for key, message in first.items() if key in created]
    known = [m for m in incoming if m.key not in created or m is not first[m.key]]
    texts += repeats.to_assess_again(tx, known, kind)
    texts.sort(key=lambda item: item[1].sent_at or tx.now)
    pending.add(tx, [_to_assess(row, m, _priority(tx, m, kind, len(texts))) for row, m in texts])
    return sum(not message.from_staff for _, message in texts)


def _worth_storing(message: Message) -> bool:
    """A staff turn with no words, or with no patient, is context for nothing."""
    return not message.from_staff or bool(message.text.strip() and not message.patient_id.startswith(UNKNOWN))


def _as_staff_turn(message: Message) -> Message:
    # A sender may number staff turns apart. One must never pass for an edit of a patient's message, or the reverse.
    return replace(message, system=f"staff:{message.system}", attributes={}, contact=None, provisional=False)


def _to_assess(message_id: int, message: Message, priority: Priority) -> pending.Text:
    if message.from_staff:
        return pending.Text(message_id, "", priority, from_staff=True)
    return pending.Text(message_id, message.text, priority, message.unreadable, form=message.stored_form)


def _insert(tx: Transaction, batch: dict[_Key, Message], kind: Kind) -> dict[_Key, int]:
    rows = {
        key: {
            "system": m.system,
            "external_id": m.id,
            "patient_id": m.patient_id,
            "conversation_id": m.conversation_id or "",
            "kind": Kind.STAFF if m.from_staff else kind,
            "text": m.text,
            "digest": m.digest,
            "is_form": m.form is not None,
            "form": m.stored_form,
            "contact": m.contact,
            "sender": m.sender,
            "attributes": m.attributes,
            "sent_at": m.sent_at or tx.now,
            "arrival": arrival,
        }
        for arrival, (key, m) in enumerate(batch.items(), time.time_ns())
    }
    # Inserting in one order keeps two overlapping batches from deadlocking.
    inserted = tx.run_each(_ADD, [rows[key] for key in sorted(rows)], received_at=tx.now)
    return {(row.external_id, row.system, row.patient_id): row.id for row in inserted}


def _priority(tx: Transaction, message: Message, kind: Kind, batch_size: int) -> Priority:
    if kind == Kind.BACKFILL:
        return Priority.BACKFILL
    recent = message.sent_at is None or tx.now - message.sent_at < _FRESH_AGE
    return Priority.FRESH if recent and batch_size <= FRESH_BATCH else Priority.BACKLOG


def find(tx: Transaction, external_id: str, patient_id: str | None = None) -> int:
    """Our id for the patient's message that its sender calls `external_id`."""
    query = select(messages.c.id).where(messages.c.external_id == external_id, FROM_PATIENT)
    found = tx.execute(query.where(messages.c.patient_id == patient_id) if patient_id else query).scalars().all()
    if not found:
        raise NotFoundError("No message has that id. Use the id that the EMR gave it.")
    if len(found) > 1:
        raise ConflictError("Several messages have that id. Give the patient's id too.")
    return int(found[0])
