"""A case's record: notes, contact attempts, a corrected category and a follow-up. These are acts too."""

import time
import uuid
from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import bindparam, insert, select

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.errors import CrisisAlertError
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import audit as trail
from crisis_alert.store.schema import messages
from crisis_alert.store.values import Contact, Kind, Label, Origin
from crisis_alert.triage import cases, conversations, labels
from crisis_alert.triage.checks import Act, look_at_case, require_unresolved
from crisis_alert.triage.incoming import MAX_ID, clean
from crisis_alert.triage.views import CaseView, alert_view

MAX_NOTE = 10_000
LATEST_FOLLOW_UP = timedelta(days=30)
TRY_AGAIN_AFTER = timedelta(minutes=15)
"""For an imminent case whose patient could not be reached."""

_theirs = messages.c.patient_id == bindparam("patient")
_NOTES = Prepared(
    select(*messages.c["id", "text", "sender", "sent_at"])
    .where(_theirs, messages.c.conversation_id == bindparam("notebook"))
    .where(messages.c.kind == Kind.NOTE, messages.c.erased_at.is_(None))
    .order_by(*conversations.ORDER)
)
_ATTEMPTS = Prepared(
    select(*trail.c["detail", "actor_name", "at"])
    .where(trail.c.subject == bindparam("subject"), trail.c.action == "case.contact_attempted")
    .order_by(trail.c.id)
)
_CONTACT = Prepared(
    select(*messages.c["id", "contact"])
    .where(_theirs, messages.c.contact != "")
    .order_by(messages.c.sent_at.desc())
    .limit(1)
)


@dataclass(frozen=True, slots=True)
class Note:
    """`text` is patient text."""

    message_row: int
    text: str
    author: str | None
    at: datetime


@dataclass(frozen=True, slots=True)
class ContactAttempt:
    result: str
    by: str
    at: datetime


def _store(tx: Transaction, kind: Kind, patient_id: str, conversation: str, text: str, author: Actor) -> int:
    """As a message, so that it is protected, audited and erased as the patient's own words are."""
    if not 0 < len(text := clean(text).strip()) <= MAX_NOTE:
        raise CrisisAlertError(f"A note holds 1 to {MAX_NOTE:,} characters.")
    identity = {
        "system": kind,
        "external_id": f"{kind}-{uuid.uuid4().hex[:12]}",
        "patient_id": patient_id,
        "kind": kind,
    }
    times = {"sent_at": tx.now, "received_at": tx.now, "arrival": time.time_ns()}
    row = {"conversation_id": conversation, "text": text, "digest": "", "sender": author.name, "attributes": {}}
    return int(tx.scalar(insert(messages).values(**identity, **times, **row).returning(messages.c.id)))


def _notebook(case_id: int) -> str:
    return f"notes of case {case_id}"


def notes(tx: Transaction, case_id: int, patient_id: str) -> list[Note]:
    """Oldest first. Erased ones are left out."""
    return [Note(*row) for row in tx.run(_NOTES, patient=patient_id, notebook=_notebook(case_id))]


def contact_attempts(tx: Transaction, case_id: int) -> list[ContactAttempt]:
    """Oldest first."""
    attempts = tx.run(_ATTEMPTS, subject=f"case:{case_id}")
    return [ContactAttempt(row.detail["result"], row.actor_name, row.at) for row in attempts]


def contact_details(tx: Transaction, patient_id: str) -> tuple[int, str] | None:
    """The latest that any of the patient's messages gave, with that message's row. They are patient text."""
    return next(((row.id, row.contact) for row in tx.run(_CONTACT, patient=patient_id)), None)


def _same_case(tx: Transaction, act: Act, case_id: int) -> CaseView:
    """What happened is worth recording, whatever else has changed in the case."""
    return look_at_case(tx, act, case_id, even_if_changed=lambda _: True)


def add_note(tx: Transaction, act: Act, case_id: int, text: str) -> None:
    case = _same_case(tx, act, case_id)
    row = _store(tx, Kind.NOTE, case.patient_id, _notebook(case_id), text, act.actor)
    audit.record(tx, act.actor, "case.noted", f"case:{case_id}", note=row)
    cases.note_progress(tx, case, act.actor)


def log_contact(tx: Transaction, act: Act, case_id: int, result: Contact) -> None:
    case = _same_case(tx, act, case_id)
    audit.record(tx, act.actor, "case.contact_attempted", f"case:{case_id}", result=result)
    cases.note_progress(tx, case, act.actor)


def correct_category(tx: Transaction, act: Act, case_id: int, category: Category) -> None:
    _same_case(tx, act, case_id)
    audit.record(tx, act.actor, "case.categorised", f"case:{case_id}", category=category)
    cases.change(tx, case_id, category=category)


def set_follow_up(tx: Transaction, act: Act, case_id: int, at: datetime | None) -> None:
    """At that time its owner is reminded, and the case escalates until someone answers. None cancels it."""
    case = require_unresolved(look_at_case(tx, act, case_id))
    if at and not tx.now < at <= tx.now + LATEST_FOLLOW_UP:
        raise CrisisAlertError(f"A follow-up must lie in the next {LATEST_FOLLOW_UP.days} days.")
    _follow_up(tx, case, at, act.actor)


def _follow_up(tx: Transaction, case: CaseView, at: datetime | None, actor: Actor) -> None:
    audit.record(tx, actor, "case.follow_up_set", f"case:{case.id}", due=at and at.isoformat())
    cases.note_progress(tx, case, actor, follow_up_at=at)


def try_again_later(tx: Transaction, case: CaseView, actor: Actor) -> str:
    """An imminent case does not close because nobody answered the phone. Returns what to tell the actor."""
    audit.record(tx, actor, "case.contact_attempted", f"case:{case.id}", result=Contact.NO_ANSWER)
    _follow_up(tx, case, tx.now + TRY_AGAIN_AFTER, actor)
    minutes = TRY_AGAIN_AFTER // timedelta(minutes=1)
    return (
        f"Case {case.id} is imminent, so it stays open, with a follow-up in {minutes} minutes. "
        "To close it, choose another outcome."
    )


def open_by_hand(
    tx: Transaction, actor: Actor, patient_id: str, urgency: Urgency, text: str = "", category: Category | None = None
) -> int:
    """For a crisis that came by no message. It joins the patient's unresolved case, if they have one. Returns the case.

    The actor takes the case, unless a colleague has it: that colleague must then read the new alert.
    """
    if not 0 < len(patient_id := clean(patient_id).strip()) <= MAX_ID:
        raise CrisisAlertError(f"A patient's id has 1 to {MAX_ID} characters.")
    cases.lock_patients(tx, patient_id)
    row = _store(tx, Kind.BY_HAND, patient_id, f"by hand {uuid.uuid4().hex}", text.strip() or "Opened by hand.", actor)
    alert = alert_view(tx, cases.raise_alert(tx, row, patient_id, Origin.BY_HAND, urgency))
    labels.label_alert(tx, alert, alert.case_id, Label.CRISIS, actor)
    if alert.owner is None or alert.owner == actor.id:
        cases.take(tx, alert.case_id, cases.only(alert.id), actor)
    if category:
        correct_category(tx, Act(actor), alert.case_id, category)
    return alert.case_id
