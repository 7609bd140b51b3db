"""The append-only trail of who read or changed what."""

from datetime import timedelta

from sqlalchemy import insert, select

from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import audit

_INSERT = Prepared(insert(audit).inline())
_REFUSALS_A_MINUTE = 20


def record(tx: Transaction, actor: Actor, action: str, subject: str, **detail: object) -> None:
    """`subject` names a row, such as `case:7`. Nothing here may be patient text."""
    tx.run(_INSERT, at=tx.now, actor=actor.id, actor_name=actor.name, action=action, subject=subject, detail=detail)


def record_refusal(tx: Transaction, actor: Actor, action: str, subject: str, **detail: object) -> None:
    """As `record`, but a flood from one actor, or from nobody known, cannot fill the disk."""
    theirs = select(audit.c.at, audit.c.action).where(audit.c.actor_name == actor.name)
    latest = tx.execute(theirs.order_by(audit.c.id.desc()).limit(3 * _REFUSALS_A_MINUTE))
    if sum(row.action == action and tx.now - row.at < timedelta(minutes=1) for row in latest) < _REFUSALS_A_MINUTE:
        tx.lock()
        record(tx, actor, action, subject, **detail)
