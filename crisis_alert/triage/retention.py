"""Erasing patient text: by age, or all of one patient's. Ids, times, scores and labels stay, for the reports."""

from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import ColumnElement, delete, exists, select, update

from crisis_alert.errors import ConflictError, NotFoundError
from crisis_alert.outbox import cards
from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import assessments, cases, messages, patients, pending, revisions
from crisis_alert.store.values import Kind
from crisis_alert.triage import conversations, forms, unaddressed
from crisis_alert.triage.cases import lock_patients

_BATCH = 500
# Text that a case, an escalation or the model is waiting on is never erased.
_STILL_NEEDED = {
    "has an unresolved case. Resolve it first": exists().where(
        cases.c.patient_id == messages.c.patient_id, cases.c.resolved_at.is_(None)
    ),
    "has an unreadable message on the review list. Label it first": messages.c.escalate_at.is_not(None),
    "has a message that waits to be assessed. Try again shortly": exists().where(pending.c.message_id == messages.c.id),
}


def apply(tx: Transaction, settings: Settings) -> int:
    """Erase a batch of what is past RETENTION_DAYS. Returns how many messages; call again until that is 0."""
    return _expire_text(tx, settings) or _expire_raw_attributes(tx, settings)


def _expire_raw_attributes(tx: Transaction, settings: Settings) -> int:
    """Of an erased message's columns, keep those that the clinic has named. The others may hold its text."""
    erased = select(messages.c.id, messages.c.attributes).where(
        messages.c.raw_attributes, messages.c.erased_at.is_not(None)
    )
    rows = tx.execute(erased.limit(_BATCH).with_for_update(skip_locked=True)).all()
    for row in rows:
        kept = {name: value for name, value in row.attributes.items() if name in settings.named_attributes}
        tx.execute(update(messages).where(messages.c.id == row.id).values(attributes=kept, raw_attributes=False))
    return len(rows)


def _expire_text(tx: Transaction, settings: Settings) -> int:
    if settings.retention_days is None:
        return 0
    cutoff = tx.now - timedelta(days=min(settings.retention_days, 36_500))
    its_edits = (revisions.c.message_id == messages.c.id, revisions.c.received_at >= cutoff)
    free = (messages.c.kind != Kind.CANARY, ~exists().where(*its_edits), *(~need for need in _STILL_NEEDED.values()))
    some = select(messages.c.id, messages.c.patient_id).where(*free).limit(_BATCH)
    rows = tx.execute(some.where(messages.c.erased_at.is_(None), messages.c.received_at < cutoff)).all()
    # An edit that came after its message was erased can leave text in `revisions` alone.
    edited = select(revisions.c.message_id).where(revisions.c.text != "", revisions.c.received_at < cutoff)
    if not (rows := rows or tx.execute(some.where(messages.c.id.in_(edited))).all()):
        return 0
    lock_patients(tx, *(row.patient_id for row in rows))
    erased = len(_erase(tx, messages.c.id.in_([row.id for row in rows]), *free))
    audit.record(tx, SYSTEM, "text.expired", "retention", messages=erased, days=settings.retention_days)
    return erased


def erase_patient(tx: Transaction, patient_id: str, actor: Actor) -> int:
    """Erase the patient's text, contact details, attributes and risk tier. Returns how many messages they had."""
    lock_patients(tx, patient_id)
    unaddressed.adopt_all(tx, patient_id)
    theirs = (messages.c.patient_id == patient_id, messages.c.kind != Kind.CANARY)
    # This comes first for its row locks: after it, nobody else can queue one of these texts again.
    known = tx.execute(update(messages).where(*theirs).values(attributes={}, raw_attributes=False)).rowcount
    for reason, need in _STILL_NEEDED.items():
        if tx.scalar(select(messages.c.id).where(*theirs, need).limit(1)):
            raise ConflictError(f"Nothing was erased: this patient {reason}.")
    if not tx.execute(delete(patients).where(patients.c.patient_id == patient_id)).rowcount and not known:
        raise NotFoundError("No patient has that id.")
    erased = sum(row.kind not in (Kind.STAFF, Kind.NOTE) for row in _erase(tx, *theirs))
    audit.record(tx, actor, "patient.erased", f"patient:{patient_id}", messages=erased)
    return erased


def _erase(tx: Transaction, *which: ColumnElement[bool]) -> Sequence[Record]:
    blank = {"text": "", "form": None, "contact": None, "sender": None, "degraded_at": None, "review_rank": None}
    emptied = update(messages).where(*which).values(**blank, erased_at=tx.now)
    rows = tx.execute(emptied.returning(*messages.c["id", "patient_id", "kind", "is_form"])).all()
    ids = [row.id for row in rows]
    emptied_of_reasons = set(ids)
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        tx.execute(update(revisions).where(revisions.c.message_id.in_(batch)).values(text=""))
        reasons = update(assessments).where(assessments.c.message_id.in_(batch))
        tx.execute(reasons.values(reasons=[], span_start=None, span_end=None))
        # An alert that no one sentence of its own message raised gives the earlier turns as its reasons.
        later = assessments.c.message_id.in_(conversations.messages_after(tx, batch))
        quoting = update(assessments).where(later, assessments.c.span_start.is_(None)).values(reasons=[])
        emptied_of_reasons.update(tx.execute(quoting.returning(assessments.c.message_id)).scalars())
    emptied_of_reasons |= forms.forget_erased_scores(tx, {row.patient_id for row in rows if row.is_form})
    cards.redraw_quoting(tx, {row.patient_id for row in rows}, emptied_of_reasons)
    return rows
