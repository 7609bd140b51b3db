"""The one gate that patient text passes on its way to a page or a REST answer."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from sqlalchemy import func, insert, select

from crisis_alert.people.roles import Holder, Role
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import audit, revisions
from crisis_alert.triage import case_record, conversations
from crisis_alert.triage.case_record import ContactAttempt, Note
from crisis_alert.triage.conversations import StoredTurn
from crisis_alert.triage.views import CaseView, MessageView

TEXT_READ = "text.read"
SAME_READING = timedelta(hours=1)
"""The live queue shows the same messages every few seconds. Within this time, that is recorded once."""


def disclose[View: MessageView](tx: Transaction, reader: Holder | None, views: list[View]) -> list[View]:
    """The views with their text, and the reading on record; or without it, for a viewer or no reader."""
    if reader is None or not reader.can(Role.SPECIALIST):
        return [view.without_text() for view in views]
    record_reading(tx, reader, (view.message_row for view in views if view.text or view.contact))
    return views


def disclose_turns(tx: Transaction, reader: Holder, turns: list[StoredTurn]) -> list[StoredTurn]:
    if not reader.can(Role.SPECIALIST):
        return []
    record_reading(tx, reader, (turn.message_row for turn in turns))
    return turns


@dataclass(frozen=True, slots=True)
class Surroundings:
    """What is shown around messages, by their rows."""

    before: dict[int, list[StoredTurn]] = field(default_factory=dict)
    other_texts: dict[int, list[tuple[datetime, str]]] = field(default_factory=dict)
    """Those that an edited message has had, each with the time that it came."""


def surroundings(tx: Transaction, reader: Holder, shown: Sequence[MessageView]) -> Surroundings:
    if not reader.can(Role.SPECIALIST):
        return Surroundings()
    texts = {view.message_row: view.text for view in shown if not view.erased_at}
    before = {row: earlier.in_context() for row, earlier in conversations.turns_to_show(tx, list(texts)).items()}
    record_reading(tx, reader, (turn.message_row for turns in before.values() for turn in turns))
    other_texts = defaultdict(list)
    edits = select(revisions).where(revisions.c.message_id.in_([view.message_row for view in shown if view.edited]))
    for edit in tx.execute(edits.order_by(revisions.c.number, revisions.c.received_at)):
        if edit.text not in ("", texts.get(edit.message_id, edit.text)):
            other_texts[edit.message_id].append((edit.received_at, edit.text))
    return Surroundings(before, other_texts)


@dataclass(frozen=True, slots=True)
class CaseRecord:
    """A viewer gets no notes and no contact details."""

    notes: list[Note]
    contact_attempts: list[ContactAttempt]
    contact: str | None


def read_record(tx: Transaction, reader: Holder, case: CaseView) -> CaseRecord:
    attempts = case_record.contact_attempts(tx, case.id)
    if not reader.can(Role.SPECIALIST):
        return CaseRecord([], attempts, None)
    notes, contact = case_record.notes(tx, case.id, case.patient_id), case_record.contact_details(tx, case.patient_id)
    record_reading(tx, reader, [*(note.message_row for note in notes), *(contact[:1] if contact else ())])
    return CaseRecord(notes, attempts, contact[1] if contact else None)


def record_reading(tx: Transaction, reader: Holder, message_rows: Iterable[int]) -> None:
    if not (subjects := {f"message:{row}" for row in message_rows}):
        return
    reading = {"actor": reader.actor.id, "actor_name": reader.name, "action": TEXT_READ}
    # The time is tested last, or the planner may scan the hour's rows, and an export can make those a million.
    lately = (
        select(audit.c.subject)
        .where(audit.c.subject.in_(subjects), audit.c.actor == reader.actor.id, audit.c.action == TEXT_READ)
        .group_by(audit.c.subject)
        .having(func.max(audit.c.at) > tx.now - SAME_READING)
    )
    if new := subjects - set(tx.execute(lately).scalars()):
        tx.lock()
        tx.execute(insert(audit), [{"at": tx.now, "subject": name, "detail": {}, **reading} for name in sorted(new)])
