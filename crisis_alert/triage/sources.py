"""How far each polled source has been read, and what divides its history from its live messages."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta

from sqlalchemy import delete, func, select, update

from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.settings import Settings
from crisis_alert.store import schema
from crisis_alert.store.database import Database, Record, Transaction
from crisis_alert.store.schema import sources
from crisis_alert.store.values import Kind
from crisis_alert.triage import messages, repeats
from crisis_alert.triage.incoming import Message

SWEEP_EVERY = timedelta(hours=1)
PLAINLY_HISTORY = timedelta(days=7)
"""Before a source's first poll."""
LEAST_ZONE_ERROR = timedelta(minutes=20)


def state(tx: Transaction, name: str, lookback: timedelta) -> Record:
    """The source's row, made on first use."""
    times = {"floor": tx.now - lookback, "cursor": tx.now, "swept_at": tx.now, "lagging_rows": 0}
    tx.execute(tx.upsert(sources).values(name=name, **times).on_conflict_do_nothing())
    return states(tx, [name])[0]


def states(tx: Transaction, names: Collection[str] | None = None) -> Sequence[Record]:
    every = select(sources).order_by(sources.c.name)
    return tx.execute(every if names is None else every.where(sources.c.name.in_(names))).all()


def set_state(tx: Transaction, name: str, **values: object) -> None:
    tx.execute(update(sources).where(sources.c.name == name).values(**values))


def stale_after(settings: Settings) -> timedelta:
    return timedelta(seconds=max(settings.watchdog.stale_seconds, 3 * settings.poll_seconds))


def unserved(tx: Transaction, settings: Settings) -> list[str]:
    """The sources that no alerter has tried to poll lately."""
    stale = func.coalesce(sources.c.tried_at, sources.c.cursor) < tx.now - stale_after(settings)
    return list(tx.execute(select(sources.c.name).where(stale).order_by(sources.c.name)).scalars())


def retire(tx: Transaction, names: Collection[str], actor: Actor) -> None:
    """One that is configured again later starts as a new source does."""
    tx.execute(delete(sources).where(sources.c.name.in_(names)))
    for name in names:
        audit.record(tx, actor, "source.retired", f"source:{name}")


def floor_of(db: Database, name: str) -> datetime | None:
    """Where the source's live messages begin, once it has been polled."""
    with db.read() as tx:
        return next((source.floor for source in states(tx, [name])), None)


def file_history(tx: Transaction, found: Sequence[Message], floor: datetime) -> None:
    """Marking an old message as read, or migrating it, makes a poll find it. That must page nobody.

    So those that are new to us are stored as history. A known one is left to the live path, where an edit can alert.
    """
    if old := [message for message in found if message.sent_at and message.sent_at < floor - PLAINLY_HISTORY]:
        key = schema.messages.c["external_id", "system", "patient_id"]
        known = set(map(tuple, tx.execute(select(*key).where(key[0].in_([message.id for message in old])))))
        named = {each[:2] for each in known}

        def is_known(message: Message) -> bool:
            return message.key[:2] in named if message.unique_id else message.key in known

        # A further part of an old form is no edit.
        unknown = [message for message in old if message.form or not is_known(message)]
        messages.store(tx, repeats.not_merged(tx, unknown), Kind.BACKFILL)
