"""Recovers from a clock that was set back. The times stored before then lie ahead, and what counts from them stalls."""

from datetime import timedelta
from typing import Any

from sqlalchemy import Column, ColumnElement, exists, select, true, update

from crisis_alert.settings import Settings
from crisis_alert.store import schema
from crisis_alert.store.database import Transaction

_SKEW = timedelta(seconds=5)
"""Replicas' clocks may differ by this much."""
_NONE = timedelta(0)


def pull_back_times(tx: Transaction, settings: Settings) -> None:
    """If a process was last seen in the future, restart from now each wait that lies ahead."""
    if not tx.scalar(select(exists().where(schema.processes.c.seen_at > tx.now + _SKEW))):
        return
    deliveries, cases, sources, pending = schema.deliveries.c, schema.cases.c, schema.sources.c, schema.pending.c
    for column in (
        *(schema.alerts.c.waiting_since, schema.duties.c.taken_at, schema.fetches.c.due_at, schema.processes.c.seen_at),
        *(schema.routes.c.seen_at, schema.routes.c.paused_until, pending.queued_at, pending.due_at),
        *(sources.cursor, sources.swept_at, deliveries.stuck_at, schema.messages.c.degraded_at),
    ):
        _pull_back(tx, column)
    for column in (deliveries.due_at, deliveries.created_at):
        _pull_back(tx, column, deliveries.sent_at.is_(None))
    for column in (cases.claimed_at, cases.notified_at):
        _pull_back(tx, column, cases.resolved_at.is_(None))
    _pull_back(tx, schema.messages.c.escalate_at, to=timedelta(minutes=settings.escalation.unreadable_minutes))
    _pull_back(tx, sources.floor, to=-timedelta(minutes=settings.lookback_minutes))


def _pull_back(
    tx: Transaction,
    column: Column[Any],
    among: ColumnElement[bool] | None = None,
    *,
    to: timedelta = _NONE,
) -> None:
    (key,) = column.table.primary_key
    ahead = select(key).where(true() if among is None else among, column > tx.now + max(to, _NONE))
    # A row that another transaction holds is left for the next time, so this cannot deadlock.
    tx.execute(
        update(column.table).where(key.in_(ahead.with_for_update(skip_locked=True))).values({column: tx.now + to})
    )
