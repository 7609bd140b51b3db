"""Which routes hear of each change to an alert or a case."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta
from enum import StrEnum

from crisis_alert.detection.assessment import Urgency
from crisis_alert.outbox import cards
from crisis_alert.outbox.deliveries import Event, Outgoing, Rank, enqueue, failing_routes
from crisis_alert.outbox.routes import Route
from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Transaction

_SUBSCRIBERS = {
    Event.ALERT_CREATED: (Route.CHAT, Route.WEBHOOK, Route.EMR_TASK),
    Event.ALERT_LABELLED: (Route.WEBHOOK,),
    Event.CASE_CHANGED: (Route.EMR_TASK,),
    Event.CASE_ESCALATED: (Route.WEBHOOK,),
    Event.CASE_RAISED: (Route.WEBHOOK,),
    Event.CASE_RESOLVED: (Route.WEBHOOK, Route.EMR_TASK),
}
FLOOD = 20
_GATHERING = timedelta(seconds=2)
"""A further message waits this long, so that those typed straight after it share its post."""


class Notice(StrEnum):
    """Why people are pinged about a case. A reply in its thread, or an edit to its card, notifies nobody."""

    IMMINENT = "imminent"
    FURTHER = "further"
    EDITED = "edited"
    HANDED_OVER = "handed_over"
    RELEASED = "released"
    CORRECTED = "corrected"
    TAKEN_OVER = "taken_over"
    CLOSED = "closed"
    IDLE = "idle"
    FOLLOW_UP_DUE = "follow_up_due"


def further_rank(urgency: str, earlier: int) -> Rank:
    """For what does not lead its case. After many `earlier` ones it is a flood, and every other case goes first."""
    return Rank.OTHER if earlier >= FLOOD else Rank.FURTHER_IMMINENT if urgency == Urgency.IMMINENT else Rank.FURTHER


def alert_rank(urgency: str, *, fresh: bool = True) -> Rank:
    """For an alert that leads its case on a route: the first there, or the first imminent one."""
    if urgency == Urgency.IMMINENT:
        return Rank.IMMINENT if fresh else Rank.IMMINENT_BACKLOG
    return Rank.ALERT if fresh else Rank.ALERT_BACKLOG


def lane_of(case_id: int) -> str:
    return f"case:{case_id}"


def publish(
    tx: Transaction, event: Event, case_id: int, alert_id: int | None = None, rank: Rank = Rank.OTHER, **payload: object
) -> None:
    lane = lane_of(case_id)
    enqueue(tx, *(Outgoing(route, event, lane, rank, alert_id, case_id, payload) for route in _SUBSCRIBERS[event]))


def post_card(tx: Transaction, route: Route, case_id: int, alert_id: int, rank: Rank) -> None:
    enqueue(tx, Outgoing(route, Event.ALERT_CREATED, lane_of(case_id), rank, alert_id, case_id))


def post_further(tx: Transaction, case_id: int, message_ids: Sequence[int], earlier: int) -> None:
    """Put messages that raised no alert in each of the case's threads."""
    escalated = [Route.CHAT_ESCALATION] if cards.channels_of(tx, case_id, Route.CHAT_ESCALATION) else []
    for route in (Route.CHAT, *escalated):
        added = Outgoing(route, Event.MESSAGE_ADDED, lane_of(case_id), case_id=case_id, due_at=tx.now + _GATHERING)
        numbered = enumerate(message_ids, earlier)
        enqueue(
            tx,
            *(replace(added, rank=further_rank(Urgency.STANDARD, n), payload={"message": row}) for n, row in numbered),
        )


def notify(
    tx: Transaction,
    case_id: int,
    reason: Notice,
    rank: Rank = Rank.ALARM,
    *,
    route: Route | None = None,
    by: Actor | None = None,
    tell: Actor | None = None,
    raised: int | None = None,
) -> None:
    """`by` did it, and `tell` must hear of it. `raised` is an alert that has changed, and may belong elsewhere now."""
    people = {role: [who.id, who.name] for role, who in (("by", by), ("tell", tell)) if who}
    payload = {"reason": reason, "raised": raised, **people}
    heard_on = [route] if route else [Route.CHAT]
    if route is None and cards.channels_of(tx, case_id, Route.CHAT_ESCALATION) and Route.CHAT in failing_routes(tx):
        heard_on.append(Route.CHAT_ESCALATION)
    enqueue(tx, *(Outgoing(it, Event.NOTICE, f"notice:{case_id}", rank, None, case_id, payload) for it in heard_on))
