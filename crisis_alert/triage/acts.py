"""What people do to cases. Slack, the pages and REST all come through here.

A case goes quiet only because a person who had seen its present state said so. So each act says what its maker saw,
and one made on a view that has since changed is refused.
"""

from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import ColumnElement, false

from crisis_alert.detection.assessment import Urgency
from crisis_alert.outbox import events
from crisis_alert.outbox.events import Notice
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Database, Transaction
from crisis_alert.store.schema import alerts, messages
from crisis_alert.store.values import NO_CRISIS, CaseState, Label, Outcome, WaitingFor
from crisis_alert.triage import case_record, cases, labels
from crisis_alert.triage.cases import only
from crisis_alert.triage.checks import (
    Act,
    LookedAt,
    RefusedError,
    look_at_case,
    look_at_message,
    refusal,
    require_unresolved,
)
from crisis_alert.triage.views import CaseView, alert_view, case_view


@contextmanager
def acting(db: Database, actor: Actor) -> Iterator[Transaction]:
    """The transaction for a person's acts. A refusal undoes them all, and goes on the audit trail."""
    try:
        with db.begin() as tx:
            yield tx
    except RefusedError as refused:
        with db.begin() as tx:
            audit.record_refusal(tx, actor, "act.refused", refused.subject, reason=str(refused))
        raise


def label_message(tx: Transaction, act: Act, message_row: int, label: Label) -> str | None:
    """From a list of messages. Its maker may not be on duty, so it never takes a case.

    Returns what they should know, if the act did not do all that it usually does.
    """
    return _label(tx, look_at_message(tx, act, message_row), label, takes=False)


def label_alert(tx: Transaction, act: Act, alert_id: int, label: Label) -> str | None:
    """As `label_message`, but `crisis` also takes a case that has no owner."""
    return _label(tx, _look_at_alert(tx, act, alert_id), label, takes=True)


def _look_at_alert(tx: Transaction, act: Act, alert_id: int) -> LookedAt:
    return look_at_message(tx, act, alert_view(tx, alert_id).message_row)


def _label(tx: Transaction, view: LookedAt, label: Label, *, takes: bool) -> str | None:
    message = view.message
    if label == Label.NOT_CRISIS and (message.label != label or message.waiting_for):
        view.refuse_to_overrule(tx)
        view.require_current()
    if message.alert_id is None or message.case_id is None:
        if message.label != label:
            labels.label_unflagged(tx, message, label, view.actor)
    elif label == Label.NOT_CRISIS:
        _dismiss(tx, view, message.alert_id, case_view(tx, message.case_id))
    elif message.label != label:
        return _confirm(tx, view, message.alert_id, takes=takes)
    elif takes and view.act.seen:
        # This press meant to take the case too, so its maker must hear if a colleague was quicker.
        if claimed := _claimed_by_another(view):
            return claimed
        _acknowledge(tx, view, message.alert_id)
    return None


def _confirm(tx: Transaction, view: LookedAt, alert_id: int, *, takes: bool) -> str | None:
    """A `crisis` label quietens nothing by itself, so it is stored whatever its maker saw."""
    actor = view.actor
    case = case_view(tx, cases.revive(tx, alert_id, actor))
    labels.label_alert(tx, view.message, case.id, Label.CRISIS, actor)
    cases.follow_urgency(tx, case.id)
    obstacle = view.what_changed() or view.handed_to_another()
    if case.id != view.message.case_id:
        owner = f"which {case.owner_name} owns" if case.owner else "which is unclaimed"
        obstacle = f"The alert moved to the patient's newer case {case.id}, {owner}."
    answers = takes and not obstacle
    if view.message.label == Label.NOT_CRISIS and not (answers and case.owner in (None, actor.id)):
        # Everyone else took this alert for dismissed.
        cases.ask_for_new_reading(tx, case.id, alert_id)
        events.notify(tx, case.id, Notice.CORRECTED, events.alert_rank(view.message.urgency or ""), by=actor)
    elif answers and _answer(tx, case, only(alert_id), actor):
        _record_progress(tx, view, case, alert_id)
    if not (takes and obstacle):
        return None
    waits = cases.alert_ids(tx, case.id, only(alert_id), cases.WAITING)
    return f"Your label is stored{', but the alert still escalates' if waits else ''}. {obstacle}"


def _dismiss(tx: Transaction, view: LookedAt, alert_id: int, case: CaseView) -> None:
    actor, repeated = view.actor, view.message.label == Label.NOT_CRISIS
    if not repeated:
        labels.label_alert(tx, view.message, case.id, Label.NOT_CRISIS, actor)
    if case.resolved_at or (repeated and not view.message.waiting_for):
        return
    if view.handed_to_another():
        pass  # The label stands, but only the new owner can stop the escalation.
    elif not cases.alert_ids(tx, case.id, messages.c.label.is_distinct_from(Label.NOT_CRISIS)):
        view.require_may_close()
        cases.close(tx, case, NO_CRISIS, actor)
    elif case.handed_over:
        cases.take(tx, case.id, only(alert_id), actor)
    elif cases.acknowledge(tx, case, only(alert_id), actor):
        _record_progress(tx, view, case, alert_id)
    cases.follow_urgency(tx, case.id)


def _record_progress(tx: Transaction, view: LookedAt, case: CaseView, alert_id: int) -> None:
    """A label answers a follow-up only on the alert that waited for it, so the label's own entry cannot show that."""
    if view.message.waiting_for == WaitingFor.PROGRESS:
        audit.record(tx, view.actor, "alert.acknowledged", f"case:{case.id}", alert=alert_id)


def claim(tx: Transaction, act: Act, alert_id: int) -> None:
    """Take the case from one of its alerts. That alert and earlier ones are acknowledged, never a later one."""
    view = _look_at_alert(tx, act, alert_id)
    if claimed := _claimed_by_another(view):
        raise view.refusal(claimed)
    _acknowledge(tx, view, alert_id)


def _claimed_by_another(view: LookedAt) -> str | None:
    message = view.message
    if message.case_state == CaseState.CLAIMED and message.owner != view.actor.id and not message.handed_over:
        return f"{message.owner_name} has already claimed case {message.case_id}."
    return None


def acknowledge(tx: Transaction, act: Act, alert_id: int) -> None:
    """As `claim`, but a case that has an owner keeps them."""
    _acknowledge(tx, _look_at_alert(tx, act, alert_id), alert_id)


def _acknowledge(tx: Transaction, view: LookedAt, alert_id: int) -> None:
    case = require_unresolved(case_view(tx, view.message.case_id or 0))
    view.require_current()
    if obstacle := view.handed_to_another():
        raise view.refusal(obstacle)
    earlier = (alerts.c.id < alert_id) & (alerts.c.waiting_for == WaitingFor.FIRST_READING)
    if view.act.shown is not None:
        earlier &= alerts.c.id.in_(view.act.shown)
    if _answer(tx, case, only(alert_id) | earlier | cases.READ_ALREADY, view.actor):
        audit.record(tx, view.actor, "alert.acknowledged", f"case:{case.id}", alert=alert_id)


def _answer(tx: Transaction, case: CaseView, read: ColumnElement[bool], actor: Actor) -> bool:
    """Take the case if it waits for the actor or for anyone. Otherwise returns whether any of `read` was waiting."""
    if case.owner is None or case.handed_over:
        cases.take(tx, case.id, read, actor)
        return False
    return bool(cases.acknowledge(tx, case, read, actor))


def hand_over(tx: Transaction, act: Act, case_id: int, owner: Actor) -> None:
    """To a colleague, or to oneself, which takes the case over."""
    case = require_unresolved(look_at_case(tx, act, case_id))
    if owner.id == act.actor.id and (case.owner != owner.id or case.handed_over):
        cases.take(tx, case_id, false(), act.actor)
    elif case.owner != owner.id:
        cases.hand_over(tx, case_id, owner, act.actor)
    else:
        return
    cases.tell_owner(tx, case, Notice.TAKEN_OVER, act.actor)


def release(tx: Transaction, act: Act, case_id: int) -> None:
    if (case := require_unresolved(look_at_case(tx, act, case_id))).owner:
        cases.release(tx, case_id, act.actor)
        cases.tell_owner(tx, case, Notice.TAKEN_OVER, act.actor)


def resolve(tx: Transaction, act: Act, case_id: int, outcome: Outcome) -> str | None:
    """Returns what its maker should know, if the case stays open."""
    case = look_at_case(tx, act, case_id, even_if_changed=lambda case: case.outcome == outcome)
    if case.outcome == outcome:
        return None
    require_unresolved(case)
    if outcome == Outcome.COULD_NOT_REACH and case.urgency == Urgency.IMMINENT:
        return case_record.try_again_later(tx, case, act.actor)
    if unlabelled := len(cases.alert_ids(tx, case_id, messages.c.label.is_(None))):
        raise refusal(case, f"Case {case_id} has {unlabelled} unlabelled alert(s). Label each before resolving.")
    if case.owner and cases.alert_ids(tx, case_id, ~cases.READ_ALREADY):
        raise refusal(case, f"Case {case_id} has an alert that nobody has acknowledged. Read it before resolving.")
    if outcome == Outcome.FOLLOW_UP_ARRANGED and case.follow_up_at:
        raise refusal(
            case, f"Resolving case {case_id} would cancel its follow-up. Leave it open, or cancel that first."
        )
    cases.close(tx, case, outcome, act.actor)
    return None


def reopen(tx: Transaction, act: Act, case_id: int) -> None:
    """With the actor as its owner."""
    case = look_at_case(tx, act, case_id)
    if case.resolved_at is None:
        raise refusal(case, f"Case {case_id} is not resolved.")
    if newer := cases.unresolved(tx, case.patient_id).get(case.patient_id):
        raise refusal(case, f"This patient already has an unresolved case, number {newer.id}.")
    if not (alert_ids := cases.alert_ids(tx, case_id)):
        raise refusal(case, f"The alerts of case {case_id} moved to a later case. Reopen that one.")
    cases.revive(tx, alert_ids[-1], act.actor)
    cases.take(tx, case_id, false(), act.actor)
    cases.follow_urgency(tx, case_id)
