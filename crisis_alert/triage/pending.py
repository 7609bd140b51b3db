"""The queue of texts that wait to be assessed."""

from collections.abc import Sequence
from datetime import timedelta
from enum import IntEnum
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import bindparam, delete, exists, func, insert, select, update

from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared, one_of
from crisis_alert.store.schema import messages, pending
from crisis_alert.store.values import Kind

LONG_TEXT = 4_000
"""Longer texts have a worker of their own, so that one of them delays no ordinary message."""
LEASE = timedelta(seconds=8)
"""Another alerter takes a text over after this. If the first was merely slow, only one result is recorded."""


class Priority(IntEnum):
    FRESH = 0
    BACKLOG = 1
    REASSESS = 2
    BACKFILL = 3


class Text(NamedTuple):
    message_id: int
    text: str
    priority: Priority
    unreadable: bool = False
    from_staff: bool = False
    again: bool = False
    form: dict[str, Any] | None = None


_ADD = Prepared(insert(pending).inline())


def topic(*, long: bool) -> str:
    return "pending_long" if long else "pending"


def add(tx: Transaction, texts: Sequence[Text]) -> None:
    rows = [it._asdict() | {"priority": int(it.priority), "long": len(it.text) > LONG_TEXT} for it in texts]
    tx.run_each(_ADD, rows, queued_at=tx.now, due_at=tx.now)
    for long in {bool(row["long"]) for row in rows}:
        tx.wake(topic(long=long))


_ready = (pending.c.long == bindparam("long"), pending.c.due_at <= bindparam("now"))
_best = select(func.min(pending.c.priority)).where(*_ready).correlate(None).scalar_subquery()
_named = one_of(pending.c.id, "ids")
_DEFER = Prepared(update(pending).where(_named))
_FINISH = Prepared(delete(pending).where(_named).returning(pending.c.id))
_is_history = exists().where(messages.c.id == pending.c.message_id, messages.c.kind != Kind.LIVE)
_HISTORY = select(pending).where(pending.c.priority == int(Priority.BACKFILL), _is_history)


@cache
def _next(newest_first: bool, limit: int) -> Prepared:
    # Given `==`, PostgreSQL expects a handful of rows, since the queue is mostly empty, and sorts a whole backlog.
    best = select(pending).where(*_ready, pending.c.priority <= _best).with_for_update(skip_locked=True)
    order = (column.desc() if newest_first else column for column in pending.c["priority", "id"])
    return Prepared(best.order_by(*order).limit(limit))


def lease(tx: Transaction, *, long: bool, newest_first: bool, limit: int) -> list[Record]:
    """Take texts of the best waiting priority, at most one of each message, in the order that they were queued."""
    taken = _one_of_each(tx.run(_next(newest_first, limit), long=long, now=tx.now))
    if taken:
        tx.lock()
        defer(tx, [row.id for row in taken], LEASE)
    return taken


def _one_of_each(rows: Sequence[Record]) -> list[Record]:
    earliest: dict[int, Record] = {}
    for row in sorted(rows, key=lambda row: row.id):
        earliest.setdefault(row.message_id, row)
    return list(earliest.values())


def defer(tx: Transaction, ids: Sequence[int], delay: timedelta) -> None:
    tx.run(_DEFER, ids=ids, due_at=tx.now + delay)


def finish(tx: Transaction, ids: list[int]) -> set[int]:
    """Remove texts from the queue. Returns those that no other worker had finished first."""
    return {row.id for row in tx.run(_FINISH, ids=ids)}


def withdraw(tx: Transaction, message_id: int, *, only_unreadable: bool = False) -> bool:
    """Take a message's texts off the queue, for one that supersedes them. Returns whether any was a new one."""
    its = delete(pending).where(pending.c.message_id == message_id).returning(pending.c.again)
    return not all(tx.execute(its.where(pending.c.unreadable) if only_unreadable else its).scalars().all())


def any_leased(tx: Transaction) -> bool:
    return bool(tx.scalar(select(exists().where(pending.c.due_at > tx.now))))


def count_history(tx: Transaction) -> int:
    return int(tx.scalar(select(func.count()).select_from(_HISTORY.subquery())))


def next_history(tx: Transaction, limit: int) -> list[Record]:
    return _one_of_each(tx.execute(_HISTORY.order_by(pending.c.id).limit(limit)).all())


def still_history(tx: Transaction, ids: list[int]) -> set[int]:
    """Those of the texts whose message no poll has made live since."""
    return set(tx.execute(_HISTORY.where(pending.c.id.in_(ids))).scalars())
