"""What the running system knows of itself: its processes, its alarms and what waits."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import delete, exists, func, insert, select, update

from crisis_alert.detection.assessment import Pipeline
from crisis_alert.outbox.deliveries import Event, Outgoing, Rank, enqueue
from crisis_alert.outbox.routes import TO_PEOPLE
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import alarms, deliveries, messages, pending, processes, routes
from crisis_alert.store.values import Kind
from crisis_alert.triage.forms import form_system
from crisis_alert.triage.pending import Priority

ALERTER_STALE = "No alerter is running (see WATCHDOG__STALE_SECONDS). Messages are stored, but none is assessed."
PROBE_SECONDS = 5
"""How long a health route waits for the database."""
_STRENGTH = {Pipeline.TERMS: 1, Pipeline.PAPER: 2, Pipeline.LASSO: 2, Pipeline.FULL: 3}
_CHAT_IN_USE = timedelta(days=30)
"""For how long after its last message."""


class Half(StrEnum):
    ALERTER = "alerter"
    LISTENER = "listener"


def check_in(tx: Transaction, name: str, half: Half, settings: Settings, **state: object) -> None:
    values = {"seen_at": tx.now, **state}
    add = tx.upsert(processes).values(name=name, half=half, **values)
    tx.execute(add.on_conflict_do_update(index_elements=["name"], set_=values))
    # Only a half's own processes clear its old rows, so the last row of a dead half stays as evidence.
    stale = tx.now - timedelta(seconds=settings.watchdog.stale_seconds)
    tx.execute(delete(processes).where(processes.c.half == half, processes.c.seen_at < stale))


def active_alarms(tx: Transaction) -> Sequence[Record]:
    return tx.execute(select(alarms).where(alarms.c.cleared_at.is_(None)).order_by(alarms.c.id)).all()


def alarm(tx: Transaction, alarm_id: int) -> Record:
    return tx.execute(select(alarms).where(alarms.c.id == alarm_id)).one()


def set_alarms(tx: Transaction, faults: Mapping[str, str]) -> None:
    """Make the active alarms match these faults, and announce each that starts or ends, or is now another fault."""
    tx.lock("alarms")
    active = {row.name: row for row in active_alarms(tx)}
    for name, detail in faults.items():
        if name in active:
            if detail != active[name].detail:
                tx.execute(update(alarms).where(alarms.c.id == active[name].id).values(detail=detail))
            if name == "model_degraded" and _what_alerts(detail) != _what_alerts(active[name].detail):
                _announce(tx, Event.ALARM_RAISED, active[name].id)
        else:
            raised = insert(alarms).values(name=name, detail=detail, raised_at=tx.now)
            _announce(tx, Event.ALARM_RAISED, tx.scalar(raised.returning(alarms.c.id)))
    for name in active.keys() - faults.keys():
        tx.execute(update(alarms).where(alarms.c.id == active[name].id).values(cleared_at=tx.now))
        _announce(tx, Event.ALARM_CLEARED, active[name].id)


def _what_alerts(degraded: str) -> str:
    """Less the cause, whose words may differ at each attempt to load."""
    return degraded.partition(":")[0]


def _announce(tx: Transaction, event: Event, alarm_id: int) -> None:
    lane = f"alarm:{alarm_id}"
    enqueue(tx, *(Outgoing(route, event, lane, Rank.ALARM, payload={"alarm": alarm_id}) for route in TO_PEOPLE))


@dataclass(frozen=True, slots=True)
class Waiting:
    count: int
    seconds: float
    """How long the oldest has waited."""


def _waiting(tx: Transaction, count: int, oldest: datetime | None) -> Waiting:
    return Waiting(count, max(0.0, (tx.now - oldest).total_seconds()) if oldest else 0.0)


def last_message_at(tx: Transaction) -> datetime | None:
    """Questionnaires and their free text would hide a silent chat feed, so they count only where none is in use."""
    latest = select(func.max(messages.c.received_at)).where(messages.c.kind == Kind.LIVE)
    lately = messages.c.received_at > tx.now - _CHAT_IN_USE
    chat = latest.where(lately, ~messages.c.system.startswith(form_system("")))
    found: datetime | None = tx.scalar(chat) or tx.scalar(latest)
    return found


def listener_has_stopped(tx: Transaction, now: Status) -> bool:
    """One has run, and none is running."""
    return not now.running[Half.LISTENER] and bool(tx.scalar(select(exists().where(processes.c.half == Half.LISTENER))))


def retire_listeners(tx: Transaction, settings: Settings, actor: Actor) -> bool:
    """Expect no listener any more, if the last has stopped. Returns whether it had."""
    if not listener_has_stopped(tx, status(tx, settings)):
        return False
    tx.execute(delete(processes).where(processes.c.half == Half.LISTENER))
    audit.record(tx, actor, "listener.retired", "listener")
    return True


def backlog(tx: Transaction) -> Waiting:
    """Live messages that have no assessment yet."""
    live = (pending.c.long.in_([True, False]), pending.c.priority < int(Priority.REASSESS))
    return _waiting(tx, *tx.execute(select(func.count(), func.min(pending.c.queued_at)).where(*live)).one())


def undelivered(tx: Transaction) -> dict[str, Waiting]:
    """Alerts that each route in use has yet to deliver."""
    unsent = (deliveries.c.route == routes.c.name) & deliveries.c.sent_at.is_(None)
    query = select(routes.c.name, func.count(deliveries.c.id), func.min(deliveries.c.created_at)).outerjoin(
        deliveries, unsent & (deliveries.c.event == Event.ALERT_CREATED)
    )
    return {name: _waiting(tx, count, oldest) for name, count, oldest in tx.execute(query.group_by(routes.c.name))}


@dataclass(frozen=True, slots=True)
class Status:
    pipeline: str | None
    """In use by the running alerters; a fallback if any of them has fallen back."""
    model_version: str | None
    alarms: dict[str, str]
    running: dict[str, int]
    """How many processes of each half are alive."""
    loading: bool
    """`model_degraded` is among the alarms only because the model has yet to load."""
    failing_steps: list[str]
    """Of escalation, in any running alerter."""
    refusing: dict[str, str]
    """The ways in at which a running listener keeps refusing pushes, each with its HTTP status."""


def _health(alerter: Record) -> tuple[object, ...]:
    """Orders degraded alerters, the worst first, whichever checked in last. One that is loading has no fault yet."""
    return bool(alerter.loading), _STRENGTH.get(alerter.pipeline, 0), alerter.degraded


def status(tx: Transaction, settings: Settings) -> Status:
    """Also true when no alerter runs to keep the alarms current."""
    alive = processes.c.seen_at > tx.now - timedelta(seconds=settings.watchdog.stale_seconds)
    rows = tx.execute(select(processes).where(alive).order_by(processes.c.seen_at.desc())).all()
    # A killed alerter's row lingers, so only those heard from lately speak for the model.
    lately = timedelta(seconds=2 * settings.watchdog.interval_seconds)
    alerters = [row for row in rows if row.half == Half.ALERTER]
    current = [row for row in alerters if alerters[0].seen_at - row.seen_at <= lately]
    faults = {row.name: row.detail for row in active_alarms(tx)}
    worst = min((row for row in current if row.degraded), key=_health, default=current[0] if current else None)
    if worst is None:
        faults["alerter_stale"] = ALERTER_STALE
    elif worst.degraded:
        faults["model_degraded"] = worst.degraded
    else:
        faults.pop("model_degraded", None)
    running = {half.value: sum(row.half == half for row in rows) for half in Half}
    loading = bool(worst and worst.degraded and all(row.loading for row in current if row.degraded))
    failing = sorted({step for row in current for step in (row.failing or "").split()})
    refusing = dict(it.split(":") for row in rows if row.half == Half.LISTENER for it in (row.failing or "").split())
    pipeline, version = (worst.pipeline, worst.model_version) if worst else (None, None)
    return Status(pipeline, version, faults, running, loading, failing, refusing)
