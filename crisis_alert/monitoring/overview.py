"""The system's health in one value, for the health page and REST."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from sqlalchemy import select

from crisis_alert.monitoring import health
from crisis_alert.monitoring.health import Half, Status, Waiting
from crisis_alert.outbox import routes
from crisis_alert.outbox.deliveries import last_failures
from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import alarms
from crisis_alert.triage import sources


class State(StrEnum):
    WORKING = "working"
    FAILING = "failing"
    STARTING = "starting"  # A source whose first poll has not finished.
    BEHIND = "behind"  # Nothing has failed, but a poll or an alert is taking too long.
    NOT_SERVED = "not_served"  # Alerters run, and none has it in its settings.
    NO_ALERTER = "no_alerter"


@dataclass(frozen=True, slots=True)
class SourceHealth:
    name: str
    state: State
    polled_at: datetime | None
    """The start of the last successful poll, if there has been one."""
    error: str | None


@dataclass(frozen=True, slots=True)
class RouteHealth:
    name: str
    state: State
    undelivered: Waiting
    failing_since: datetime | None
    error: str | None


@dataclass(frozen=True, slots=True)
class PastAlarm:
    name: str
    detail: str
    raised_at: datetime
    cleared_at: datetime | None


@dataclass(frozen=True, slots=True)
class Overview:
    status: Status
    last_message_at: datetime | None
    backlog: Waiting
    sources: list[SourceHealth]
    routes: list[RouteHealth]
    recent_alarms: list[PastAlarm]


def overview(tx: Transaction, settings: Settings) -> Overview:
    status = health.status(tx, settings)
    stopped = None if status.running[Half.ALERTER] else State.NO_ALERTER
    past = select(*alarms.c["name", "detail", "raised_at", "cleared_at"]).order_by(alarms.c.id.desc()).limit(20)
    return Overview(
        status,
        health.last_message_at(tx),
        health.backlog(tx),
        [
            SourceHealth(row.name, stopped or _source_state(tx, settings, row), row.polled_at, row.error)
            for row in sources.states(tx)
        ],
        list(_routes(tx, settings, stopped)),
        [PastAlarm(*row) for row in tx.execute(past)],
    )


def _source_state(tx: Transaction, settings: Settings, source: Record) -> State:
    lately = tx.now - sources.stale_after(settings)
    if source.name in sources.unserved(tx, settings):
        return State.NOT_SERVED
    if source.error:
        return State.FAILING
    if source.polled_at is None:
        return State.STARTING
    return State.BEHIND if source.polled_at < lately else State.WORKING


def _routes(tx: Transaction, settings: Settings, stopped: State | None) -> Iterator[RouteHealth]:
    failures, unserved = last_failures(tx), routes.unserved(tx, settings)
    for name, waiting in sorted(health.undelivered(tx).items()):
        if name in unserved:
            state = State.NOT_SERVED
        elif name in failures:
            state = State.FAILING
        else:
            state = State.BEHIND if waiting.seconds > settings.escalation.fall_over_seconds else State.WORKING
        yield RouteHealth(name, stopped or state, waiting, *failures.get(name, (None, None)))
