"""The outbox. A delivery is written with the change that causes it and marked only after the far side accepts."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime, timedelta
from enum import IntEnum, StrEnum
from typing import Any

from sqlalchemy import ColumnElement, bindparam, exists, func, or_, select, update

from crisis_alert.outbox.routes import IN_USE, Route, in_use
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared, insert_new, one_of
from crisis_alert.store.schema import deliveries, routes

LEASE = timedelta(seconds=8)
"""A sender renews this while it works. If it dies, another takes over this soon."""
PATIENCE = timedelta(seconds=1)
"""A route sends one delivery at a time, which keeps their order and honours a 429, unless one takes this long."""


class Event(StrEnum):
    ALERT_CREATED = "alert.created"
    ALERT_LABELLED = "alert.labelled"
    ALERT_ACKNOWLEDGED = "alert.acknowledged"
    CASE_CHANGED = "case.changed"
    CASE_ESCALATED = "case.escalated"
    CASE_RAISED = "case.raised"
    CASE_RESOLVED = "case.resolved"
    MESSAGE_ADDED = "message.added"
    CARD_CHANGED = "card.changed"
    NOTICE = "notice"
    REMINDER = "reminder"
    OUTCOME_REMINDER = "outcome_reminder"
    DIGEST = "digest"
    ALARM_RAISED = "alarm.raised"
    ALARM_CLEARED = "alarm.cleared"
    CANARY = "canary"


class Rank(IntEnum):
    """The order of sending on a route. A case's first alert, or first imminent one, goes before all further ones."""

    IMMINENT = 0
    IMMINENT_BACKLOG = 1
    ALERT = 2
    ALERT_BACKLOG = 3
    ALARM = 4
    REMINDER = 5
    FURTHER_IMMINENT = 6
    FURTHER = 7
    OTHER = 8
    ERASURE = 9


@dataclass(frozen=True, slots=True)
class Outgoing:
    route: Route
    event: Event
    lane: str
    rank: Rank = Rank.OTHER
    alert_id: int | None = None
    case_id: int | None = None
    payload: Mapping[str, Any] = field(default_factory=dict)
    """Never patient text: a route reads that when it sends."""
    once: str | None = None
    """If given, the route gets this event for this name once, however often it is queued."""
    due_at: datetime | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    id: int
    key: str
    route: str
    event: str
    lane: str
    alert_id: int | None
    case_id: int | None
    payload: dict[str, Any]
    priority: int
    created_at: datetime
    attempts: int
    in_doubt: bool


DELIVERIES = select(*(deliveries.c[column.name] for column in fields(Delivery)))
_ADD = Prepared(insert_new(deliveries).inline())


def enqueue(tx: Transaction, *outgoing: Outgoing) -> None:
    """Write those of the deliveries whose route is in use."""
    active = in_use(tx) if outgoing else set()
    rows = [
        {
            "key": f"{item.route}:{item.event}:{item.once}" if item.once else uuid.uuid4().hex,
            "route": item.route,
            "event": item.event,
            "lane": item.lane,
            "alert_id": item.alert_id,
            "case_id": item.case_id,
            "payload": item.payload,
            "priority": int(item.rank),
            "due_at": item.due_at or tx.now,
        }
        for item in outgoing
        if item.route in active
    ]
    tx.run_each(_ADD, rows, created_at=tx.now, attempts=0, in_doubt=False)
    for row in rows:
        tx.wake(str(row["route"]))


def _claim_statement() -> Any:
    route, now = bindparam("name", type_=routes.c.name.type), bindparam("now", type_=deliveries.c.due_at.type)
    ready, sending = deliveries.alias("ready"), deliveries.alias("sending")
    in_flight = (sending.c.route == route, sending.c.started_at.is_not(None), sending.c.due_at > now)
    best = select(ready.c.id).where(
        ready.c.route == route,
        ready.c.sent_at.is_(None),
        ready.c.due_at <= now,
        ready.c.lane.not_in(select(sending.c.lane).where(*in_flight)),
        ~exists().where(*in_flight, sending.c.started_at > bindparam("recently")),
        ~exists().where(routes.c.name == route, routes.c.paused_until > now),
    )
    return (
        update(deliveries)
        .where(deliveries.c.id == best.order_by(ready.c.priority, ready.c.id).limit(1).scalar_subquery())
        .values(
            # A lease that ran out means that its sender died, perhaps after sending.
            in_doubt=or_(deliveries.c.in_doubt, deliveries.c.started_at.is_not(None)),
            started_at=now,
            due_at=bindparam("lease_end"),
            attempts=deliveries.c.attempts + 1,
        )
        .returning(*DELIVERIES.selected_columns)
    )


_CLAIM = Prepared(_claim_statement())


def claim(tx: Transaction, route: str) -> Delivery | None:
    """Lease the route's next delivery."""
    tx.lock(f"route:{route}")
    claimed = tx.run(_CLAIM, name=route, now=tx.now, recently=tx.now - PATIENCE, lease_end=tx.now + LEASE)
    return Delivery(*claimed[0]) if claimed else None


def renew(tx: Transaction, ids: Sequence[int]) -> None:
    leased = update(deliveries).where(deliveries.c.id.in_(ids), deliveries.c.started_at.is_not(None))
    tx.execute(leased.values(due_at=tx.now + LEASE))


def companions(tx: Transaction, delivery: Delivery, limit: int | None) -> list[Delivery]:
    """The unsent deliveries of this event that wait in the same lane. Its lease keeps other senders off them."""
    waiting = DELIVERIES.where(*_unsent_in(delivery.route, delivery.lane), deliveries.c.event == delivery.event)
    waiting = waiting.where(deliveries.c.id != delivery.id, ~deliveries.c.in_doubt)
    return [Delivery(*row) for row in tx.execute(waiting.order_by(deliveries.c.priority, deliveries.c.id).limit(limit))]


def _unsent_in(route: str, lane: str) -> tuple[ColumnElement[bool], ...]:
    return deliveries.c.lane == lane, deliveries.c.route == route, deliveries.c.sent_at.is_(None)


def any_waiting(tx: Transaction, route: str, lane: str, *, after: int = 0) -> bool:
    """Whether a delivery waits in the lane, with an id above `after`."""
    return bool(tx.scalar(select(exists().where(*_unsent_in(route, lane), deliveries.c.id > after))))


_MARK = Prepared(update(deliveries).where(one_of(deliveries.c.id, "ids")))


def mark_sent(tx: Transaction, *ids: int) -> None:
    tx.run(_MARK, ids=list(ids), sent_at=tx.now, started_at=None, error=None, stuck_at=None)


def retry(
    tx: Transaction,
    delivery: Delivery,
    delay: timedelta,
    *,
    error: str,
    in_doubt: bool = False,
    patience: timedelta | None = None,
) -> None:
    """If it is still unsent after `patience`, the delivery counts as stuck, and its route as failing."""
    # If the lease ran out and another sender has the delivery, it is that sender's to reschedule.
    ours = update(deliveries).where(deliveries.c.id == delivery.id, deliveries.c.attempts == delivery.attempts)
    ours = ours.where(deliveries.c.sent_at.is_(None))
    doubt = delivery.in_doubt or in_doubt
    tx.execute(ours.values(started_at=None, due_at=tx.now + delay, error=error, in_doubt=doubt))
    if patience is not None:
        sooner = or_(deliveries.c.stuck_at.is_(None), deliveries.c.stuck_at > tx.now + patience)
        tx.execute(ours.where(sooner).values(stuck_at=tx.now + patience))


def failing_routes(tx: Transaction) -> dict[str, tuple[datetime, str]]:
    """Each route in use that has a stuck delivery: since when, and with what error."""
    stuck = select(deliveries.c.route, func.min(deliveries.c.stuck_at), func.min(deliveries.c.error))
    stuck = stuck.where(deliveries.c.stuck_at <= tx.now, deliveries.c.route.in_(IN_USE))
    return {route: (since, error) for route, since, error in tx.execute(stuck.group_by(deliveries.c.route))}


def last_failures(tx: Transaction) -> dict[str, tuple[datetime, str]]:
    """Each route's oldest unsent delivery that has failed: since when it waits, and its error.

    Unlike `failing_routes` this counts a rate limit and a first failure, so it never decides where to send.
    """
    failed = select(func.min(deliveries.c.id)).where(deliveries.c.sent_at.is_(None), deliveries.c.error.is_not(None))
    oldest = deliveries.c.id.in_(failed.group_by(deliveries.c.route).correlate(None))
    query = select(*deliveries.c["route", "created_at", "error"]).where(oldest)
    return {route: (since, error) for route, since, error in tx.execute(query)}


def stalled_routes(tx: Transaction, patience: timedelta) -> dict[str, str]:
    """Each route that has been refused, as by a rate limit, and has sent nothing for this long, with the error."""
    since = tx.now - patience
    sent = exists().where(deliveries.c.sent_at > since, deliveries.c.event != Event.CANARY)
    return {
        route: error
        for route, (waiting_since, error) in last_failures(tx).items()
        if waiting_since < since and not tx.scalar(select(sent.where(deliveries.c.route == route)))
    }
