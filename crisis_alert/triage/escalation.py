"""What happens when nobody answers, or when a route does not deliver. Every deadline is read from a row."""

from collections import Counter
from collections.abc import Callable, Collection
from datetime import datetime, timedelta
from functools import partial

from sqlalchemy import ColumnElement, Text, cast, exists, func, or_, select, true, update

from crisis_alert.detection.assessment import Urgency
from crisis_alert.outbox import cards, deliveries, events, incidents, routes
from crisis_alert.outbox.deliveries import Event, Outgoing, Rank, enqueue
from crisis_alert.outbox.events import Notice
from crisis_alert.outbox.routes import Route
from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM
from crisis_alert.settings import EscalationSettings
from crisis_alert.store import schema
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.periodic import take_turn
from crisis_alert.store.schema import alerts, messages
from crisis_alert.store.values import Kind, Origin
from crisis_alert.triage import cases
from crisis_alert.triage.cases import WAITING
from crisis_alert.triage.views import unresolved_cases

_BATCH = 200
_case = schema.cases.c
_IN_ITS_TRAIL = schema.audit.c.subject == "case:" + cast(_case.id, Text)
_ALERTS = select(*alerts.c["id", "case_id", "urgency"], _case.patient_id).join(schema.cases)


def alert_on_unread(tx: Transaction, _settings: EscalationSettings) -> None:
    """Turn unreadable messages that nobody labelled in time into alerts."""
    due = select(messages.c.id, messages.c.patient_id).where(messages.c.escalate_at <= tx.now)
    rows = tx.execute(due.order_by(messages.c.escalate_at).limit(_BATCH)).all()
    cases.lock_patients(tx, *(row.patient_id for row in rows))
    for row in rows:
        still_due = update(messages).where(messages.c.id == row.id, messages.c.escalate_at.is_not(None))
        if tx.execute(still_due.values(escalate_at=None, review_rank=None)).rowcount:
            cases.raise_alert(tx, row.id, row.patient_id, Origin.UNREADABLE, Urgency.STANDARD, fresh=False)


def _interval(settings: EscalationSettings, urgency: str) -> timedelta:
    return timedelta(seconds=settings.imminent_seconds if urgency == Urgency.IMMINENT else settings.after_seconds)


def chase_claimed(tx: Transaction, settings: EscalationSettings) -> None:
    """Ask for progress on each case whose follow-up is due, and on each imminent one that has stood idle."""
    trail, idle_from = schema.audit.c, tx.now - timedelta(minutes=settings.imminent_idle_minutes)
    by_a_person = (
        _IN_ITS_TRAIL,
        trail.actor != SYSTEM.id,
        trail.action != "act.refused",
    )
    active = exists().where(*by_a_person, trail.at > idle_from, trail.at <= tx.now + timedelta(minutes=1))
    climbs_fast = exists().where(alerts.c.case_id == _case.id, WAITING, alerts.c.urgency == Urgency.IMMINENT)
    idle = (_case.urgency == Urgency.IMMINENT) & ~_has_a_plan() & ~climbs_fast & ~active
    due = select(*_case["id", "patient_id", "follow_up_at"]).where(
        _case.resolved_at.is_(None), idle | (_case.follow_up_at <= tx.now)
    )
    if patients := {case.patient_id for case in tx.execute(due.limit(_BATCH))}:
        cases.lock_patients(tx, *patients)
        for case in tx.execute(due.where(_case.patient_id.in_(patients))).all():
            fell_due = case.follow_up_at and case.follow_up_at <= tx.now
            cases.ask_for_progress(tx, case.id, Notice.FOLLOW_UP_DUE if fell_due else Notice.IDLE)


def _has_a_plan() -> ColumnElement[bool]:
    """A follow-up, unless an imminent alert has come, or an alert has changed, since it was set."""
    trail = schema.audit.c
    latest = select(trail.action, trail.at).where(
        _IN_ITS_TRAIL,
        trail.action.in_(["case.follow_up_set", "alert.raised", "alert.moved"]),
    )
    latest = latest.order_by(trail.id.desc()).limit(1).correlate(schema.cases)
    last_action, set_at = (latest.with_only_columns(column).scalar_subquery() for column in (trail.action, trail.at))
    standing = (alerts.c.case_id == _case.id, alerts.c.message_id == messages.c.id, cases.STANDING_IMMINENT)
    overtaken = exists().where(*standing, alerts.c.created_at > set_at)
    return _case.follow_up_at.is_not(None) & (last_action == "case.follow_up_set") & ~overtaken


def climb(tx: Transaction, settings: EscalationSettings) -> None:
    """Take each unacknowledged alert one step up the ladder per interval."""
    overdue = or_(
        *(
            (alerts.c.urgency == urgency) & (alerts.c.waiting_since <= tx.now - _interval(settings, urgency))
            for urgency in Urgency
        )
    )
    if not (rows := tx.execute(_ALERTS.where(overdue).order_by(alerts.c.waiting_since).limit(_BATCH)).all()):
        return
    cases.lock_patients(tx, *(row.patient_id for row in rows))
    highest = select(alerts.c.case_id, func.max(alerts.c.escalations)).where(WAITING).group_by(alerts.c.case_id)
    reached = {row[0]: row[1] for row in tx.execute(highest.where(alerts.c.case_id.in_({row.case_id for row in rows})))}
    stepped = update(alerts).where(alerts.c.id.in_([row.id for row in rows]), overdue)
    stepped = stepped.values(waiting_since=tx.now, escalations=alerts.c.escalations + 1)
    top = max(1, len(routes.ladder(tx)))
    for alert in tx.execute(stepped.returning(alerts)).all():
        if reached.get(alert.case_id, 0) < alert.escalations <= top:
            reached[alert.case_id] = alert.escalations
            audit.record(tx, SYSTEM, "case.escalated", f"case:{alert.case_id}", step=alert.escalations)
            events.publish(tx, Event.CASE_ESCALATED, alert.case_id, alert.id, step=alert.escalations)
            cards.redraw(tx, alert.case_id)  # Only an update shows that a card has been deleted.


def reach(route: Route, tx: Transaction, settings: EscalationSettings) -> None:
    """Put on a route each alert that belongs there and is missing."""
    if route not in (ladder := routes.ladder(tx)):
        return
    missing = _ALERTS.where(_belongs(tx, route, ladder, settings), ~_is_on(route))
    if route != Route.PAGER:
        missing = missing.where(~cards.reposted_lately(tx, route))
    missing = missing.order_by(alerts.c.urgency != Urgency.IMMINENT, alerts.c.id)
    if not (patients := {row.patient_id for row in tx.execute(missing.limit(_BATCH))}):
        return
    cases.lock_patients(tx, *patients)
    rows = tx.execute(missing.where(_case.patient_id.in_(patients)).limit(_BATCH)).all()
    there = select(alerts.c.case_id, alerts.c.urgency).where(alerts.c.case_id.in_({row.case_id for row in rows}))
    shown = Counter(map(tuple, tx.execute(there.where(_is_on(route)))))
    for alert in rows:
        imminent, standard = (shown[alert.case_id, urgency] for urgency in (Urgency.IMMINENT, Urgency.STANDARD))
        leads = not imminent and (alert.urgency == Urgency.IMMINENT or not standard)
        shown[alert.case_id, alert.urgency] += 1
        if route == Route.PAGER:
            incidents.page(tx, alert)
        else:
            rank = (
                events.alert_rank(alert.urgency) if leads else events.further_rank(alert.urgency, imminent + standard)
            )
            events.post_card(tx, route, alert.case_id, alert.id, rank)


def _is_on(route: Route) -> ColumnElement[bool]:
    return incidents.IS_PAGED if route == Route.PAGER else cards.has_card(route)


def _belongs(tx: Transaction, route: Route, ladder: list[Route], settings: EscalationSettings) -> ColumnElement[bool]:
    """The first route has every alert. A later one has those that have climbed to it, or are stuck below it."""
    if (step := ladder.index(route)) == 0:
        return WAITING if route == Route.PAGER else _case.resolved_at.is_(None)
    below, sending = ladder[step - 1], schema.deliveries.c
    late = tx.now - timedelta(seconds=settings.fall_over_seconds)
    # One failed attempt is enough for an alert that is late already, or whose route is known to fail.
    urgent = true() if below in deliveries.failing_routes(tx) else alerts.c.created_at <= late
    stuck = exists().where(
        *cards.unsent_card(below), (sending.stuck_at.is_not(None) & urgent) | (sending.created_at <= late)
    )
    return WAITING & ((alerts.c.escalations > step) | stuck)


def _has_climbed(steps: int) -> ColumnElement[bool]:
    return exists().where(alerts.c.case_id == _case.id, WAITING, alerts.c.escalations >= steps)


def cases_to_remind(tx: Transaction, route: Route) -> list[Record]:
    """A channel gets one reminder per interval, so that also lists the cases that fall due before the next."""
    return unresolved_cases(tx, _has_climbed(routes.CHANNELS.index(route)))


def were_reminded_of(tx: Transaction, case_ids: Collection[int]) -> bool:
    """Whether any of these cases has let a first reminder pass."""
    return bool(unresolved_cases(tx, _case.id.in_(case_ids), _has_climbed(2)))


def cases_without_outcome(tx: Transaction, settings: EscalationSettings) -> list[Record]:
    """Those claimed long ago, whose owners have not been pinged about them since."""
    due = tx.now - timedelta(minutes=settings.outcome_minutes)
    unnotified = _case.notified_at.is_(None) | (_case.notified_at <= due)
    return unresolved_cases(tx, _case.claimed_at <= due, unnotified, _case.follow_up_at.is_(None), ~_has_climbed(1))


def queue_reminders(tx: Transaction, settings: EscalationSettings) -> None:
    for step, route in enumerate(routes.CHANNELS, 1):
        if overdue := unresolved_cases(tx, _has_climbed(step)):
            _queue_once_an_interval(
                tx, route, Event.REMINDER, min(_interval(settings, case.urgency) for case in overdue)
            )
    if cases_without_outcome(tx, settings):
        _queue_once_an_interval(tx, Route.CHAT, Event.OUTCOME_REMINDER, _interval(settings, Urgency.STANDARD))


def _queue_once_an_interval(tx: Transaction, route: Route, event: Event, interval: timedelta) -> None:
    lane = f"{event}:{route}"
    if not deliveries.any_waiting(tx, route, lane) and take_turn(tx, lane, interval):
        enqueue(tx, Outgoing(route, event, lane, Rank.REMINDER))


def review_counts(tx: Transaction) -> tuple[int, int, datetime | None]:
    """How many messages wait for review, how many of those could not be read, and when the oldest live one came."""
    oldest = func.min(messages.c.received_at).filter(messages.c.kind == Kind.LIVE)
    counts = select(func.count(), func.count(messages.c.escalate_at), oldest).where(messages.c.review_rank.is_not(None))
    waiting, unreadable, since = tx.execute(counts).one()
    return waiting, unreadable, since


def queue_digest(tx: Transaction, settings: EscalationSettings) -> None:
    if take_turn(tx, "digest", timedelta(minutes=settings.digest_minutes), at_first=False) and review_counts(tx)[0]:
        enqueue(tx, Outgoing(Route.CHAT, Event.DIGEST, "digest"))


STEPS: dict[str, Callable[[Transaction, EscalationSettings], None]] = {
    "unread": alert_on_unread,
    "chase": chase_claimed,
    "climb": climb,
    **{f"reach:{route}": partial(reach, route) for route in routes.TO_PEOPLE},
    "reminders": queue_reminders,
    "digest": queue_digest,
}
"""Each runs in a transaction of its own, whether or not those before it failed."""
