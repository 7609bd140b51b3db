"""The routes in use. One stays in use until an operator retires it, so that losing its settings cannot go unseen."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from enum import StrEnum

from sqlalchemy import delete, select, update

from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import channels, deliveries, routes


class Route(StrEnum):
    """Each route by its role. The value is the name that operators see, in alarms and in the list of deliveries."""

    CHAT = "slack"
    CHAT_UPDATE = "slack_update"  # Posts and edits have separate rate limits, so edits must not pause posts.
    CHAT_ESCALATION = "slack_escalation"
    PAGER = "pager"
    WEBHOOK = "webhook"
    EMR_TASK = "fhir"


CHANNELS = (Route.CHAT, Route.CHAT_ESCALATION)
TO_PEOPLE = (*CHANNELS, Route.PAGER)
"""In the order that escalation tries them."""

IN_USE = select(routes.c.name)
_IN_USE = Prepared(IN_USE)


def register(tx: Transaction, served: Mapping[Route, Sequence[str]]) -> None:
    """Say which routes this alerter serves, each with its channels if it has any."""
    for route in sorted(served):
        add = tx.upsert(routes).values(name=route, seen_at=tx.now)
        tx.execute(add.on_conflict_do_update(index_elements=["name"], set_={"seen_at": tx.now}))
        tx.execute(delete(channels).where(channels.c.route == route, channels.c.name.not_in(served[route])))
        for name in served[route]:
            tx.execute(tx.upsert(channels).values(route=route, name=name).on_conflict_do_nothing())


def note_channel(tx: Transaction, name: str, error: str | None) -> bool:
    """What does not work in a channel, or None. Returns whether that is new."""
    changed = update(channels).where(channels.c.name == name, channels.c.error.is_distinct_from(error))
    return bool(tx.execute(changed.values(error=error)).rowcount)


def broken_channels(tx: Transaction) -> dict[str, str]:
    return {row.name: row.error for row in tx.execute(select(channels).where(channels.c.error.is_not(None)))}


def in_use(tx: Transaction) -> set[str]:
    return {route.name for route in tx.run(_IN_USE)}


def ladder(tx: Transaction) -> list[Route]:
    """The routes in use that reach a person, in the order that escalation tries them."""
    active = in_use(tx)
    return [route for route in TO_PEOPLE if route in active]


def pause(tx: Transaction, route: str, delay: timedelta) -> None:
    tx.execute(update(routes).where(routes.c.name == route).values(paused_until=tx.now + delay))


def unserved(tx: Transaction, settings: Settings) -> list[str]:
    """The routes in use that no alerter has served lately."""
    stale = routes.c.seen_at < tx.now - timedelta(seconds=settings.watchdog.stale_seconds)
    return list(tx.execute(IN_USE.where(stale).order_by(routes.c.name)).scalars())


def retire_unserved(tx: Transaction, settings: Settings, actor: Actor) -> list[str]:
    """Stop using the routes that no alerter serves, and give up what waits on them. Returns their names."""
    names = unserved(tx, settings)
    tx.execute(delete(routes).where(routes.c.name.in_(names)))
    tx.execute(delete(channels).where(channels.c.route.in_(names)))
    waiting = update(deliveries).where(deliveries.c.route.in_(names), deliveries.c.sent_at.is_(None))
    tx.execute(waiting.values(sent_at=tx.now, error="discarded", started_at=None, stuck_at=None))
    for name in names:
        audit.record(tx, actor, "route.retired", f"route:{name}")
    return names
