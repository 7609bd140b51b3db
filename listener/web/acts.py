"""What the buttons do. Each form says what its page showed, so that an act on a stale view is refused."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Form, HTTPException, Response

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.people.colleagues import colleague
from crisis_alert.store.values import Contact, Label, Outcome
from crisis_alert.triage import acts, case_record
from crisis_alert.triage.checks import Act
from crisis_alert.triage.incoming import in_utc
from listener.queries import Name, RowId, Time
from listener.web.problems import PageRoute
from listener.web.rendering import go_to, render
from listener.web.sessions import SpecialistForm, SpecialistPage

router = APIRouter(route_class=PageRoute)
Text = Annotated[str, Form()]
ChosenLabel = Annotated[Label, Form()]


@dataclass(frozen=True)
class _Press:
    visit: SpecialistForm
    seen: Text = ""
    shown: Annotated[str | None, Form(pattern=r"^\d{1,18}( \d{1,18})*$")] = None
    """The alerts on the card, if it left any out."""
    back: Text = "/"

    def perform(self, act: Callable[..., str | None], *arguments: Any) -> Response:
        actor = self.visit.holder.actor
        shown = frozenset(map(int, self.shown.split())) if self.shown else None
        with acts.acting(self.visit.service.db, actor) as tx:
            remark = act(tx, Act(actor, self.seen, shown=shown), *arguments)
        if remark:
            # Shown as a refusal is, since it did less than its maker expects.
            raise HTTPException(409, remark)
        return go_to(self.back)


Press = Annotated[_Press, Depends()]


@router.post("/alerts/{alert_id}/label")
def label_alert(press: Press, alert_id: RowId, label: ChosenLabel) -> Response:
    return press.perform(acts.label_alert, alert_id, label)


@router.post("/messages/{message_row}/label")
def label_message(press: Press, message_row: RowId, label: ChosenLabel) -> Response:
    return press.perform(acts.label_message, message_row, label)


@router.post("/alerts/{alert_id}/claim")
def claim(press: Press, alert_id: RowId) -> Response:
    return press.perform(acts.claim, alert_id)


@router.post("/alerts/{alert_id}/acknowledge")
def acknowledge(press: Press, alert_id: RowId) -> Response:
    return press.perform(acts.acknowledge, alert_id)


@router.post("/cases/{case_id}/resolve")
def resolve(press: Press, case_id: RowId, outcome: Annotated[Outcome, Form()]) -> Response:
    return press.perform(acts.resolve, case_id, outcome)


@router.post("/cases/{case_id}/hand-over")
def hand_over(press: Press, case_id: RowId, to: Text) -> Response:
    return press.perform(lambda tx, act: acts.hand_over(tx, act, case_id, colleague(tx, to)))


@router.post("/cases/{case_id}/release")
def release(press: Press, case_id: RowId) -> Response:
    return press.perform(acts.release, case_id)


@router.post("/cases/{case_id}/reopen")
def reopen(press: Press, case_id: RowId) -> Response:
    return press.perform(acts.reopen, case_id)


def _as_typed(text: str) -> str:
    """A browser counts a line break as one character, and sends it as two."""
    return text.replace("\r\n", "\n")


@router.get("/open-a-case")
def new_case(visit: SpecialistPage) -> Response:
    return render(visit, "open_a_case.html")


@router.post("/open-a-case")
def open_case(
    visit: SpecialistForm,
    patient_id: Annotated[Name, Form()],
    urgency: Annotated[Urgency, Form()],
    category: Annotated[Category | None, Form()] = None,
    text: Text = "",
) -> Response:
    with visit.service.db.begin() as tx:
        case_id = case_record.open_by_hand(tx, visit.holder.actor, patient_id, urgency, _as_typed(text), category)
    return go_to(f"/cases/{case_id}")


@router.post("/cases/{case_id}/notes")
def add_note(press: Press, case_id: RowId, text: Text = "") -> Response:
    return press.perform(case_record.add_note, case_id, _as_typed(text))


@router.post("/cases/{case_id}/contact-attempts")
def log_contact(press: Press, case_id: RowId, result: Annotated[Contact, Form()]) -> Response:
    return press.perform(case_record.log_contact, case_id, result)


@router.post("/cases/{case_id}/category")
def correct_category(press: Press, case_id: RowId, category: Annotated[Category, Form()]) -> Response:
    return press.perform(case_record.correct_category, case_id, category)


@router.post("/cases/{case_id}/follow-up")
def set_follow_up(press: Press, case_id: RowId, at: Annotated[Time, Form()]) -> Response:
    return press.perform(case_record.set_follow_up, case_id, in_utc(at, press.visit.service.settings.timezone))


@router.post("/cases/{case_id}/cancel-follow-up")
def cancel_follow_up(press: Press, case_id: RowId) -> Response:
    return press.perform(case_record.set_follow_up, case_id, None)
