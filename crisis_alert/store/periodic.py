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
    return _add(tx, name, tx.now) and at_first


def _add(tx: Transaction, name: str, time: datetime) -> bool:
    """False if the name has a time already."""
    add = tx.upsert(duties).values(name=name, taken_at=time).on_conflict_do_nothing()
    return tx.scalar(add.returning(duties.c.name)) is not None


def recall(tx: Transaction, name: str) -> datetime | None:
    return tx.execute(select(duties.c.taken_at).where(duties.c.name == name)).scalar()


def since(tx: Transaction, name: str) -> datetime:
    """When a state began, which is now if it had been forgotten."""
    _add(tx, name, tx.now)
    return recall(tx, name) or tx.now


def keep(tx: Transaction, name: str, time: datetime | None) -> None:
    """For `recall`. None forgets it."""
    tx.execute(delete(duties).where(duties.c.name == name))
    if time:
        _add(tx, name, time)
