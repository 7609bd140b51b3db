"""Times that all replicas share: of periodic work that only one should do, and of states that outlast a process."""

from datetime import datetime, timedelta

from sqlalchemy import delete, select, update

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


def since(tx: Transaction, name: str) -> datetime:
    """When a state began, which is now if it had ended."""
    tx.execute(tx.upsert(duties).values(name=name, taken_at=tx.now).on_conflict_do_nothing())
    began: datetime = tx.scalar(select(duties.c.taken_at).where(duties.c.name == name))
    return began


def end(tx: Transaction, name: str) -> None:
    tx.execute(delete(duties).where(duties.c.name == name))
