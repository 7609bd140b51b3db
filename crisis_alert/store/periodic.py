"""Periodic work that only one replica should do."""

from datetime import timedelta

from sqlalchemy import select, update

from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import duties


def take_turn(tx: Transaction, name: str, every: timedelta, *, at_first: bool = True) -> bool:
    """True for one caller, among all replicas, in each period. The first call ever gets `at_first`."""
    due = update(duties).where(duties.c.name == name, duties.c.taken_at <= tx.now - every)
    if tx.execute(due.values(taken_at=tx.now)).rowcount:
        return True
    start = tx.upsert(duties).values(name=name, taken_at=tx.now).on_conflict_do_nothing()
    return tx.scalar(start.returning(duties.c.name)) is not None and at_first


def ever_taken(tx: Transaction, name: str) -> bool:
    return tx.scalar(select(duties.c.name).where(duties.c.name == name)) is not None
