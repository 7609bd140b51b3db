"""A staff turn that names its conversation but no patient belongs to the patient who writes there."""

from collections.abc import Sequence
from dataclasses import replace

from sqlalchemy import select, update

from crisis_alert.detection.conversation import MAX_AGE
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import FROM_PATIENT, messages
from crisis_alert.triage.incoming import Message, digest

_PROGRAM = "system"
"""The author of what a program posts with no name. It is assessed, but is nobody's patient."""


def addressed(tx: Transaction, incoming: Sequence[Message]) -> list[Message]:
    """Such a turn waits under a stand-in patient until the conversation has a real one."""
    if shared := {it.conversation_id for it in incoming if it.names_its_writer and it.conversation_id}:
        tx.lock(*map(_stand_in, shared))  # A question and its answer may arrive at once.
    return [_addressed(tx, it) if it.names_its_writer else it for it in incoming]


def _addressed(tx: Transaction, message: Message) -> Message:
    if not (conversation := message.conversation_id):
        return message
    if not message.from_staff:
        if message.sender != _PROGRAM:
            _adopt(tx, message.patient_id, conversation)
        return message
    there = (messages.c.conversation_id == conversation, messages.c.system == message.system, FROM_PATIENT)
    recent = select(messages.c.patient_id).where(
        *there, messages.c.sent_at > tx.now - MAX_AGE, messages.c.sender.is_distinct_from(_PROGRAM)
    )
    # A writer with a name may be staff whom no setting lists. One with only a phone number has none.
    patient_id = tx.scalar(recent.order_by(messages.c.sender.is_not(None), messages.c.sent_at.desc()).limit(1))
    return replace(message, patient_id=patient_id or _stand_in(conversation))


def adopt_all(tx: Transaction, patient_id: str) -> None:
    """Give the patient the turns that still wait in any of their conversations."""
    theirs = select(messages.c.conversation_id).where(messages.c.patient_id == patient_id).distinct()
    for conversation in filter(None, tx.execute(theirs).scalars().all()):
        _adopt(tx, patient_id, conversation)


def _adopt(tx: Transaction, patient_id: str, conversation: str) -> None:
    tx.execute(update(messages).where(messages.c.patient_id == _stand_in(conversation)).values(patient_id=patient_id))


def _stand_in(conversation: str) -> str:
    return f"conversation-{digest(conversation)}"
