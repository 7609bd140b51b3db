"""Cases: the queue, a case's timeline, and the acts on a case."""

from dataclasses import asdict
from typing import Annotated, Any, Self

from fastapi import APIRouter, Query
from pydantic import AwareDatetime, Field, StrictInt, model_validator

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.people.colleagues import colleague
from crisis_alert.store.values import Contact, Outcome
from crisis_alert.triage import acts, case_record
from crisis_alert.triage.case_record import MAX_NOTE, ContactAttempt, Note
from crisis_alert.triage.views import case_view
from crisis_alert.worklists import audit_trail, listing
from crisis_alert.worklists.audit_trail import AuditEntry
from crisis_alert.worklists.disclosure import read_record
from listener.access import Specialist, Viewer
from listener.api.acting import Body, Caller, Seen
from listener.context import Service
from listener.queries import OR_CSV, CaseQuery, Name, RowId
from listener.shapes import Alert, Case, Listing, PatientText, Shape, Turn

router = APIRouter(tags=["cases"])


class QueuedCase(Shape):
    case: Case
    alerts: list[Alert]
    more: int = Field(description="How many of the case's alerts are left out.")


class Queue(Shape):
    unresolved: int
    items: list[QueuedCase]


class WholeCase(Shape):
    case: Case
    alerts: list[Alert]
    timeline: list[AuditEntry]
    notes: list[Note] = Field(description="Empty for a viewer.")
    contact_attempts: list[ContactAttempt]
    contact: PatientText
    conversation: list[Turn] = Field(description="The patient's latest messages and the staff's. Empty for a viewer.")


class SeenCase(Seen):
    @model_validator(mode="after")
    def _says_what_was_seen(self) -> Self:
        if self.seen is None and self.version is None:
            raise ValueError("send the case's `seen`, or its `version`")
        return self


class Resolution(SeenCase):
    outcome: Outcome


class HandOver(SeenCase):
    to: Name = Field(description="A specialist's or an admin's name.")


class NewCase(Body):
    patient_id: Name | StrictInt
    urgency: Urgency = Urgency.STANDARD
    category: Category | None = None
    text: str = Field("", max_length=MAX_NOTE, description="What happened. It is patient text.")


class NewNote(Seen):
    text: str = Field(max_length=MAX_NOTE)


class NewAttempt(Seen):
    result: Contact


class NewCategory(Seen):
    category: Category


class FollowUp(Seen):
    at: AwareDatetime | None = Field(description="Null cancels it.")


@router.get("/queue", response_model=Queue)
def get_queue(service: Service, holder: Viewer, limit: Annotated[int, Query(ge=1, le=1000)] = 50) -> Any:
    """Unresolved cases: imminent first, then unclaimed, then by risk tier, then oldest."""
    with service.db.begin(lock=False) as tx:
        return {"unresolved": listing.workload(tx).unresolved, "items": listing.queue(tx, holder, limit)}


@router.get("/cases", response_model=Listing[Case], responses=OR_CSV)
def list_cases(service: Service, _holder: Viewer, query: Annotated[CaseQuery, Query()]) -> Any:
    """Newest first. `since` and `until` apply to the time that the case opened."""
    return query.answer(service, listing.list_cases, Case, "cases")


@router.get("/cases/{case_id}", response_model=WholeCase)
def get_case(service: Service, holder: Viewer, case_id: RowId) -> Any:
    with service.db.begin(lock=False) as tx:
        card = listing.read_case(tx, holder, case_id)
        timeline, turns = audit_trail.timeline(tx, case_id), listing.conversation(tx, holder, card.case.patient_id)
        record = asdict(read_record(tx, holder, card.case))
        return {"case": card.case, "alerts": card.alerts, "timeline": timeline, "conversation": turns, **record}


@router.post("/cases/{case_id}/resolve", response_model=Case)
def resolve(caller: Caller, case_id: RowId, body: Resolution) -> Any:
    """409 while any of its alerts has no label, or in a claimed case, no acknowledgement.

    `could_not_reach` leaves an imminent case open, with a follow-up.
    """
    return caller.on_case(acts.resolve, body, case_id, body.outcome)


@router.post("/cases/{case_id}/hand-over", response_model=Case)
def hand_over(service: Service, holder: Specialist, case_id: RowId, body: HandOver) -> Any:
    """Unless you take it yourself, it escalates until the new owner answers."""
    with acts.acting(service.db, holder.actor) as tx:
        acts.hand_over(tx, body.act(holder), case_id, colleague(tx, body.to))
        return case_view(tx, case_id)


@router.post("/cases/{case_id}/release", response_model=Case)
def release(caller: Caller, case_id: RowId, body: SeenCase) -> Any:
    return caller.on_case(acts.release, body, case_id)


@router.post("/cases/{case_id}/reopen", response_model=Case)
def reopen(caller: Caller, case_id: RowId, body: SeenCase) -> Any:
    return caller.on_case(acts.reopen, body, case_id)


@router.post("/cases", response_model=Case)
def open_case(service: Service, holder: Specialist, body: NewCase) -> Any:
    """For a crisis that came by no message. You own the case, unless the patient has one with a colleague."""
    with service.db.begin() as tx:
        opened = case_record.open_by_hand(
            tx, holder.actor, str(body.patient_id), body.urgency, body.text, body.category
        )
        return case_view(tx, opened)


@router.post("/cases/{case_id}/notes", response_model=Case)
def add_note(caller: Caller, case_id: RowId, body: NewNote) -> Any:
    """A note is patient text."""
    return caller.on_case(case_record.add_note, body, case_id, body.text)


@router.post("/cases/{case_id}/contact-attempts", response_model=Case)
def log_contact(caller: Caller, case_id: RowId, body: NewAttempt) -> Any:
    return caller.on_case(case_record.log_contact, body, case_id, body.result)


@router.post("/cases/{case_id}/category", response_model=Case)
def correct_category(caller: Caller, case_id: RowId, body: NewCategory) -> Any:
    return caller.on_case(case_record.correct_category, body, case_id, body.category)


@router.post("/cases/{case_id}/follow-up", response_model=Case)
def set_follow_up(caller: Caller, case_id: RowId, body: FollowUp) -> Any:
    """At that time the owner is reminded, and the case escalates until someone answers."""
    return caller.on_case(case_record.set_follow_up, body, case_id, body.at)
