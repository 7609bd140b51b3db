"""How alerts and their cases change. `acts` decides whether a person may make each change.

Every change to a patient's messages, alerts or cases is made under that patient's lock. An unresolved case always
has an alert that escalates, or an owner who has accepted it.
"""

from collections.abc import Collection

from sqlalchemy import ColumnElement, Select, bindparam, exists, func, insert, select, tuple_, update

from crisis_alert.detection.assessment import Urgency
from crisis_alert.outbox import cards, events, incidents
from crisis_alert.outbox.deliveries import Event
from crisis_alert.outbox.events import Notice
from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared, one_of
from crisis_alert.store.schema import FROM_PATIENT, alerts, cases, messages
from crisis_alert.store.values import CaseState, Label, Origin, WaitingFor
from crisis_alert.triage.conversations import ORDER
from crisis_alert.triage.views import CaseView, alert_view, case_view

WAITING = alerts.c.waiting_since.is_not(None)
STANDING_IMMINENT = (alerts.c.urgency == Urgency.IMMINENT) & messages.c.label.is_distinct_from(Label.NOT_CRISIS)
READ_ALREADY = (alerts.c.waiting_for == WaitingFor.OWNER) | (alerts.c.waiting_for == WaitingFor.PROGRESS)
_UNRESOLVED = Prepared(select(cases).where(one_of(cases.c.patient_id, "patients"), cases.c.resolved_at.is_(None)))
_CHANGE = update(cases).where(cases.c.id == bindparam("case")).values(version=cases.c.version + 1)
_ADD_CASE = Prepared(insert(cases).returning(cases.c.id))
_ADD_ALERT = Prepared(insert(alerts).returning(alerts.c.id))
_UNOWNED = {"state": CaseState.OPEN, "owner": None, "owner_name": None, "claimed_at": None, "handed_over": False}
_MOST_CAUGHT_UP = 20
_MOST_REDRAWN = 1000


def lock_patients(tx: Transaction, *patient_ids: str) -> None:
    tx.lock(*(f"patient:{patient_id}" for patient_id in patient_ids))


def unresolved(tx: Transaction, *patient_ids: str) -> dict[str, Record]:
    return {case.patient_id: case for case in tx.run(_UNRESOLVED, patients=list(patient_ids))}


def alert_ids(tx: Transaction, case_id: int, *which: ColumnElement[bool]) -> list[int]:
    """`which` may also be about the alerts' messages."""
    query = select(alerts.c.id).join(messages).where(alerts.c.case_id == case_id, *which)
    return list(tx.execute(query.order_by(alerts.c.id)).scalars())


def only(alert_id: int) -> ColumnElement[bool]:
    return alerts.c.id == alert_id


def change(tx: Transaction, case_id: int, *stale_alerts: int, **values: object) -> None:
    """Set values on a case, and redraw its first card and these alerts' cards."""
    tx.execute(_CHANGE, {"case": case_id, **values})
    if "state" in values:
        cards.redraw_every_card(tx, case_id)  # Each shows the case's state and owner.
    else:
        cards.redraw(tx, case_id, stale_alerts[-_MOST_REDRAWN:])
    if values.get("state") == CaseState.RESOLVED:
        events.publish(tx, Event.CASE_RESOLVED, case_id, outcome=values["outcome"])
    elif values.keys() & {"state", "urgency"}:
        events.publish(tx, Event.CASE_CHANGED, case_id)


def raise_alert(
    tx: Transaction, message_id: int, patient_id: str, origin: Origin, urgency: str, *, fresh: bool = True
) -> int:
    """Put a message before specialists, in the patient's unresolved case or a new one."""
    case = unresolved(tx, patient_id).get(patient_id)
    leads = case is None or (urgency == Urgency.IMMINENT and case.urgency != Urgency.IMMINENT)
    if case is None:
        opened = {"patient_id": patient_id, "urgency": urgency, "version": 1, "opened_at": tx.now}
        case_id = tx.run(_ADD_CASE, **opened, **_UNOWNED)[0].id
    else:
        case_id = case.id
        change(tx, case_id, **({"urgency": urgency} if leads else {}))
    alert = {"message_id": message_id, "case_id": case_id, "origin": origin, "urgency": urgency}
    waiting = {"created_at": tx.now, "waiting_since": tx.now, "waiting_for": WaitingFor.FIRST_READING, "escalations": 0}
    alert_id: int = tx.run(_ADD_ALERT, **alert, **waiting)[0].id
    audit.record(tx, SYSTEM, "alert.created", f"case:{case_id}", alert=alert_id, origin=origin)
    rank = (
        events.alert_rank(urgency, fresh=fresh)
        if leads
        else events.further_rank(urgency, _count_alerts(tx, case_id) - 1)
    )
    events.publish(tx, Event.ALERT_CREATED, case_id, alert_id, rank)
    if case is None:
        add_further(tx, case_id, [row.id for row in tx.run(_OVERTAKEN, patient=patient_id, first=message_id)])
    return alert_id


def _count_alerts(tx: Transaction, case_id: int) -> int:
    """Only as far as makes a flood."""
    return len(tx.execute(select(alerts.c.id).where(alerts.c.case_id == case_id).limit(events.FLOOD + 1)).all())


def _overtaken() -> Select[int]:
    """A patient's later messages that were assessed before the one that opens their case."""
    first = messages.alias("first")
    later = tuple_(*ORDER) > tuple_(*first.c["sent_at", "arrival", "id"])
    quiet = (FROM_PATIENT, messages.c.decision.is_not(None), ~exists().where(alerts.c.message_id == messages.c.id))
    query = select(messages.c.id).join(first, later).where(first.c.id == bindparam("first"), *quiet)
    latest_first = (column.desc() for column in ORDER)
    return query.where(messages.c.patient_id == bindparam("patient")).order_by(*latest_first).limit(_MOST_CAUGHT_UP)


_OVERTAKEN = Prepared(_overtaken())


def add_further(tx: Transaction, case_id: int, message_ids: Collection[int]) -> None:
    """Show messages, or edits, that raised no alert to the people on the case."""
    if message_ids:
        tx.execute(update(messages).where(messages.c.id.in_(message_ids)).values(further_to=case_id))
        counted = cases.c.further_messages + len(message_ids)
        total = tx.scalar(
            update(cases)
            .where(cases.c.id == case_id)
            .values(further_messages=counted)
            .returning(cases.c.further_messages)
        )
        # The last unlabelled card is where a dismissal is likely to close the case, so it must say this too.
        change(tx, case_id, *alert_ids(tx, case_id, messages.c.label.is_(None))[-1:])
        events.post_further(tx, case_id, sorted(message_ids), total - len(message_ids))


def follow_urgency(tx: Transaction, case_id: int) -> None:
    """An unresolved case is imminent while it has an imminent alert that nobody has dismissed."""
    urgency = Urgency.IMMINENT if alert_ids(tx, case_id, STANDING_IMMINENT) else Urgency.STANDARD
    if (case := case_view(tx, case_id)).resolved_at is None and case.urgency != urgency:
        change(tx, case_id, urgency=urgency)
        if urgency == Urgency.IMMINENT:
            events.publish(tx, Event.CASE_RAISED, case_id)


def revive(tx: Transaction, alert_id: int, actor: Actor) -> int:
    """See that an alert is in an unresolved case: its own, reopened, or the patient's newer one. Returns that case."""
    alert = alert_view(tx, alert_id)
    if alert.case_state != CaseState.RESOLVED:
        return alert.case_id
    newer = unresolved(tx, alert.patient_id).get(alert.patient_id)
    if newer is None:
        _wait(tx, alert_id, WaitingFor.OWNER)
        change(tx, alert.case_id, **_UNOWNED, resolved_at=None, outcome=None)
        audit.record(tx, actor, "case.reopened", f"case:{alert.case_id}")
        events.publish(tx, Event.CASE_RAISED, alert.case_id)
        return alert.case_id
    tx.execute(update(alerts).where(alerts.c.id == alert_id).values(case_id=newer.id))
    _wait(tx, alert_id, WaitingFor.NEW_READING)
    change(tx, newer.id, alert_id)
    audit.record(tx, actor, "alert.moved", f"case:{newer.id}", alert=alert_id, old_case=alert.case_id)
    return int(newer.id)


def alert_again(tx: Transaction, alert_id: int, urgency: str) -> None:
    """An alert has new words, or has become more serious. It escalates until it is acknowledged anew."""
    case_id = revive(tx, alert_id, SYSTEM)
    was = tx.scalar(select(alerts.c.urgency).where(alerts.c.id == alert_id))
    tx.execute(update(alerts).where(alerts.c.id == alert_id).values(urgency=urgency))
    _wait(tx, alert_id, WaitingFor.NEW_READING)
    change(tx, case_id, alert_id)
    follow_urgency(tx, case_id)
    audit.record(tx, SYSTEM, "alert.raised", f"case:{case_id}", alert=alert_id, urgency=urgency, was=was)
    notice = Notice.IMMINENT if urgency == Urgency.IMMINENT else Notice.EDITED
    events.notify(tx, case_id, notice, events.alert_rank(urgency), raised=alert_id)


def ask_for_new_reading(tx: Transaction, case_id: int, alert_id: int) -> None:
    """The alert has changed, so it escalates until it is itself acknowledged."""
    _wait(tx, alert_id, WaitingFor.NEW_READING)
    change(tx, case_id, alert_id)


def _wait(tx: Transaction, alert_id: int, waiting_for: WaitingFor) -> None:
    """An alert that waits already keeps its place on the ladder."""
    this = update(alerts).where(alerts.c.id == alert_id)
    tx.execute(this.where(~WAITING).values(waiting_since=tx.now, escalations=0, waiting_for=waiting_for))
    if waiting_for == WaitingFor.NEW_READING:
        tx.execute(this.values(waiting_for=waiting_for))


def _pace_setter(tx: Transaction, case_id: int) -> int:
    """The alert that waits when the case as a whole does: an imminent one escalates faster."""
    standard = alerts.c.urgency != Urgency.IMMINENT
    return (alert_ids(tx, case_id, STANDING_IMMINENT) or alert_ids(tx, case_id, standard) or alert_ids(tx, case_id))[-1]


def _wait_for_owner(tx: Transaction, case_id: int) -> None:
    as_fast = [STANDING_IMMINENT] if alert_ids(tx, case_id, STANDING_IMMINENT) else []
    if not alert_ids(tx, case_id, WAITING, *as_fast):
        _wait(tx, _pace_setter(tx, case_id), WaitingFor.OWNER)


def _acknowledge(tx: Transaction, case_id: int, which: ColumnElement[bool], actor: Actor) -> list[int]:
    first_time = func.coalesce(alerts.c.acknowledged_at, bindparam("now", tx.now, alerts.c.acknowledged_at.type))
    done = {"waiting_since": None, "waiting_for": None, "acknowledged_at": first_time, "acknowledged_by": actor.name}
    waiting = update(alerts).where(alerts.c.case_id == case_id, which, WAITING)
    acknowledged = list(tx.execute(waiting.values(done).returning(alerts.c.id)).scalars())
    incidents.resolve_answered(tx, case_id)
    return acknowledged


def acknowledge(tx: Transaction, case: CaseView, read: ColumnElement[bool], actor: Actor) -> list[int]:
    """The actor has read these alerts, and leaves the case where it is. Returns those that had been waiting."""
    unread = read & (alerts.c.waiting_for != WaitingFor.OWNER)
    if acknowledged := _acknowledge(tx, case.id, unread, actor):
        if case.owner is None or case.handed_over:
            _wait_for_owner(tx, case.id)
        change(tx, case.id, *acknowledged)
    return acknowledged


def take(tx: Transaction, case_id: int, read: ColumnElement[bool], actor: Actor) -> None:
    """The actor has read these alerts, and accepts the case as its owner."""
    _acknowledge(tx, case_id, read | READ_ALREADY, actor)
    _give(tx, case_id, actor, handed_over=False)
    audit.record(tx, actor, "case.claimed", f"case:{case_id}", owner=actor.name)


def _give(tx: Transaction, case_id: int, owner: Actor, *, handed_over: bool) -> None:
    owned = {"state": CaseState.CLAIMED, "owner": owner.id, "owner_name": owner.name, "claimed_at": tx.now}
    change(tx, case_id, **owned, handed_over=handed_over)


def rename_owner(tx: Transaction, case_id: int, owner: Actor) -> None:
    """The same person, now known by their record."""
    change(tx, case_id, state=CaseState.CLAIMED, owner=owner.id, owner_name=owner.name)


def ask_for_progress(tx: Transaction, case_id: int, why: Notice) -> None:
    """Ping a claimed case's owner. It escalates again until someone answers."""
    if alert_ids(tx, case_id, only(alert_id := _pace_setter(tx, case_id)), WAITING, ~READ_ALREADY):
        return  # It escalates already. To read that alert is no progress, so this is asked afterwards.
    _wait(tx, alert_id, WaitingFor.PROGRESS)
    change(tx, case_id, alert_id, **({"follow_up_at": None} if why == Notice.FOLLOW_UP_DUE else {}))
    audit.record(tx, SYSTEM, f"case.{why}", f"case:{case_id}")
    events.notify(tx, case_id, why)


def note_progress(tx: Transaction, case: CaseView, actor: Actor, **values: object) -> None:
    """Someone has added to the case's record."""
    if not acknowledge(tx, case, READ_ALREADY, actor) or values:
        change(tx, case.id, **values)


def hand_over(tx: Transaction, case_id: int, owner: Actor, actor: Actor) -> None:
    """It escalates until the new owner answers: they may be away."""
    _wait_for_owner(tx, case_id)
    _give(tx, case_id, owner, handed_over=True)
    audit.record(tx, actor, "case.handed_over", f"case:{case_id}", owner=owner.name)
    events.notify(tx, case_id, Notice.HANDED_OVER)


def release(tx: Transaction, case_id: int, actor: Actor) -> None:
    _wait_for_owner(tx, case_id)
    change(tx, case_id, **_UNOWNED)
    audit.record(tx, actor, "case.released", f"case:{case_id}")
    events.notify(tx, case_id, Notice.RELEASED)


def close(tx: Transaction, case: CaseView, outcome: str, actor: Actor) -> None:
    _acknowledge(tx, case.id, WAITING, actor)
    change(
        tx, case.id, state=CaseState.RESOLVED, resolved_at=tx.now, outcome=outcome, handed_over=False, follow_up_at=None
    )
    audit.record(tx, actor, "case.resolved", f"case:{case.id}", outcome=outcome)
    tell_owner(tx, case, Notice.CLOSED, actor)


def tell_owner(tx: Transaction, case: CaseView, notice: Notice, actor: Actor) -> None:
    """Of what a colleague has done to their case."""
    if case.owner not in (None, actor.id):
        events.notify(tx, case.id, notice, by=actor, tell=Actor(case.owner or "", case.owner_name or ""))


def note_notified(tx: Transaction, case_ids: Collection[int]) -> None:
    # Skipping a case that is being changed costs at most one early ping, and cannot deadlock.
    free = select(cases.c.id).where(cases.c.id.in_(case_ids)).with_for_update(skip_locked=True, key_share=True)
    tx.execute(update(cases).where(cases.c.id.in_(free)).values(notified_at=tx.now))
