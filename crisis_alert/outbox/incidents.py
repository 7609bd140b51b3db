"""The pager's incidents. A case has one at a time, however many of its alerts wait.

The caller holds the patient's lock.
"""

import uuid

from sqlalchemy import ColumnElement, delete, exists, insert, select, update

from crisis_alert.detection.assessment import Urgency
from crisis_alert.outbox.deliveries import Event, Outgoing, Rank, enqueue
from crisis_alert.outbox.events import alert_rank, lane_of
from crisis_alert.outbox.routes import Route
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import alerts, incidents

IS_PAGED = exists().where(
    incidents.c.case_id == alerts.c.case_id,
    incidents.c.last_alert_id >= alerts.c.id,
    (incidents.c.urgency == Urgency.IMMINENT) | (alerts.c.urgency != Urgency.IMMINENT),
)


def page(tx: Transaction, alert: Record) -> None:
    """Open an incident for the alert's case, or count the alert in the one that is open."""
    of_case = incidents.c.case_id == alert.case_id
    found = tx.execute(select(incidents).where(of_case).order_by(incidents.c.last_alert_id.desc())).first()
    last = max(alert.id, found.last_alert_id if found else 0)
    if found and (found.urgency == Urgency.IMMINENT or alert.urgency != Urgency.IMMINENT):
        tx.execute(update(incidents).where(incidents.c.key == found.key).values(last_alert_id=last))
        return
    # An incident that someone has acknowledged at the pager wakes nobody again, so a rise in urgency replaces it.
    _resolve(tx, alert.case_id, of_case)
    key = f"case:{alert.case_id}:{uuid.uuid4().hex[:12]}"
    tx.execute(insert(incidents).values(key=key, case_id=alert.case_id, urgency=alert.urgency, last_alert_id=last))
    _queue(tx, Event.ALERT_CREATED, alert_rank(alert.urgency), alert.id, alert.case_id, key)


def resolve_answered(tx: Transaction, case_id: int) -> None:
    covered = (alerts.c.case_id == case_id, alerts.c.id <= incidents.c.last_alert_id)
    waits = exists().where(*covered, alerts.c.waiting_since.is_not(None))
    _resolve(tx, case_id, ~waits)
    # One that stays open for a standard alert must not absorb the next imminent one.
    calmer = update(incidents).where(incidents.c.case_id == case_id, ~waits.where(alerts.c.urgency == Urgency.IMMINENT))
    tx.execute(calmer.values(urgency=Urgency.STANDARD))


def _resolve(tx: Transaction, case_id: int, which: ColumnElement[bool]) -> None:
    for ended in tx.execute(delete(incidents).where(incidents.c.case_id == case_id, which).returning(incidents)).all():
        _queue(tx, Event.ALERT_ACKNOWLEDGED, Rank.OTHER, ended.last_alert_id, case_id, ended.key)


def _queue(tx: Transaction, event: Event, rank: Rank, alert_id: int, case_id: int, key: str) -> None:
    enqueue(tx, Outgoing(Route.PAGER, event, lane_of(case_id), rank, alert_id, case_id, {"incident": key}))


def find_open(tx: Transaction, key: str) -> Record | None:
    return tx.execute(select(incidents).where(incidents.c.key == key)).first()
