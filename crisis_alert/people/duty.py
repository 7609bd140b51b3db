"""Who is on duty. Cards and reminders mention them before the channel."""

from collections.abc import Mapping
from datetime import timedelta

from sqlalchemy import bindparam, delete, select, update

from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.settings import Settings
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import shifts

LONGEST_SHIFT = timedelta(hours=16)
"""Someone who forgets to go off duty must not be the one mentioned for ever."""
_SCHEDULE_LEASE = timedelta(minutes=10)
"""A schedule that cannot be read keeps nobody on duty for longer."""
_UNUSED_AFTER = timedelta(days=7)
_ON_DUTY_SINCE = Prepared(
    select(*shifts.c["actor", "actor_name"]).where(shifts.c.ends_at > bindparam("since")).order_by(shifts.c.actor_name)
)


def on_duty(tx: Transaction) -> list[Actor]:
    return [Actor(*row) for row in tx.run(_ON_DUTY_SINCE, since=tx.now)]


def in_use(tx: Transaction, settings: Settings) -> bool:
    """Whether the clinic follows a schedule, or anyone has been on duty in the last week."""
    if settings.pagerduty and settings.pagerduty.schedules:
        return True
    return bool(tx.run(_ON_DUTY_SINCE, since=tx.now - _UNUSED_AFTER))


def is_scheduled(tx: Transaction, person: Actor) -> bool:
    """Then their duty ends with their shift, however it began."""
    return bool(tx.scalar(select(shifts.c.scheduled_as).where(shifts.c.actor == person.id)))


def go_on(tx: Transaction, person: Actor) -> None:
    _start(tx, person, LONGEST_SHIFT)
    audit.record(tx, person, "duty.started", person.id)


def _start(tx: Transaction, person: Actor, span: timedelta, **more: object) -> None:
    values = {"actor_name": person.name, "ends_at": tx.now + span, "left_early": False, **more}
    add = tx.upsert(shifts).values(actor=person.id, **values)
    tx.execute(add.on_conflict_do_update(index_elements=["actor"], set_=values))


def go_off(tx: Transaction, person: Actor, actor: Actor) -> None:
    current = update(shifts).where(shifts.c.actor == person.id, shifts.c.ends_at > tx.now)
    if tx.execute(current.values(ends_at=tx.now, left_early=True)).rowcount:
        audit.record(tx, actor, "duty.ended", person.id)


def move_shift(tx: Transaction, old: Actor, new: Actor) -> None:
    """The two have turned out to be one person."""
    ends_at = tx.scalar(delete(shifts).where(shifts.c.actor == old.id).returning(shifts.c.ends_at))
    if ends_at and ends_at > tx.now:
        _start(tx, new, ends_at - tx.now)


def follow_schedule(tx: Transaction, on_call: Mapping[Actor, str]) -> None:
    """`on_call` names each person's present shift. Whoever goes off duty during one stays off until their next."""
    tx.lock("duty")
    known = {Actor(row.actor, row.actor_name): row for row in tx.execute(select(shifts))}
    for person, shift in on_call.items():
        row = known.get(person)
        if row is None or row.scheduled_as != shift:
            _start(tx, person, _SCHEDULE_LEASE, scheduled_as=shift)
            audit.record(tx, SYSTEM, "duty.started", person.id)
        elif not row.left_early:
            _start(tx, person, _SCHEDULE_LEASE)
    for person in (person for person, row in known.items() if row.scheduled_as and person not in on_call):
        go_off(tx, person, SYSTEM)
        tx.execute(update(shifts).where(shifts.c.actor == person.id).values(scheduled_as=None))
