"""Changes to people and their duty, with what follows for the cases that they own."""

from collections import Counter

from sqlalchemy import select

from crisis_alert.errors import ConflictError
from crisis_alert.people import audit, directory, duty, tokens
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.people.directory import Person
from crisis_alert.people.roles import Holder
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import cases as case_table
from crisis_alert.triage import cases

_UNRESOLVED = case_table.c.resolved_at.is_(None)


def save_person(tx: Transaction, holder: Holder, email: str | None, actor: Actor) -> Person:
    """Add a person, or give one another role or email address. What their role no longer allows ends at once."""
    tx.lock("people")
    holder = Holder(directory.stored_name(tx, holder.name), holder.role)
    directory.save(tx, holder, email)
    tokens.revoke_beyond(tx, holder.name, holder.role)
    audit.record(tx, actor, "person.saved", holder.actor.id, role=holder.role)
    if not (person := directory.named(tx, holder.name)).works_cases:
        _stand_down(tx, person.actor, actor)
    return person


def remove_person(tx: Transaction, name: str, actor: Actor) -> int:
    """End their sessions, tokens and clicks. Returns how many of their cases went back to the queue.

    The record stays, so that their accounts are still known and refused.
    """
    tx.lock("people")
    person = directory.named(tx, name)
    directory.change(tx, person.name, removed_at=tx.now)
    tokens.revoke_beyond(tx, person.name, None)
    audit.record(tx, actor, "person.removed", person.actor.id)
    return _stand_down(tx, person.actor, actor)


def revoke_tokens(tx: Transaction, name: str, actor: Actor) -> int:
    """Someone who is left with no way in cannot work their cases. Returns how many went back to the queue."""
    if name not in tokens.names_ever_used(tx):
        name = directory.stored_name(tx, name)
    tokens.revoke(tx, name, actor)
    person = directory.find(tx, name=name)
    return _stand_down(tx, person.actor, actor) if person and not person.email else 0


def _stand_down(tx: Transaction, person: Actor, actor: Actor) -> int:
    duty.go_off(tx, person, actor)
    for case_id in (owned := _lock_cases_of(tx, person)):
        cases.release(tx, case_id, actor)
    return len(owned)


def _lock_cases_of(tx: Transaction, person: Actor) -> list[int]:
    theirs = select(case_table.c.id).where(_UNRESOLVED, case_table.c.owner == person.id).order_by(case_table.c.id)
    patients = tx.execute(theirs.with_only_columns(case_table.c.patient_id)).scalars().all()
    cases.lock_patients(tx, *patients)
    return list(tx.execute(theirs.where(case_table.c.patient_id.in_(patients))).scalars())


def join_chat_account(tx: Transaction, email: str, chat_id: str, account: Actor) -> Person | None:
    """Join an account to the person who has its email address. What it owned, and its shift, become theirs."""
    tx.lock("people")
    person = directory.find(tx, email=email)
    if person is None or person.chat_id or directory.find(tx, chat_id=chat_id):
        return person
    directory.change(tx, person.name, chat_id=chat_id)
    audit.record(tx, SYSTEM, "person.joined", person.actor.id, account=account.id)
    if not person.works_cases:
        _stand_down(tx, account, SYSTEM)
        return person
    duty.move_shift(tx, account, person.actor)
    for case_id in _lock_cases_of(tx, account):
        cases.rename_owner(tx, case_id, person.actor)
    return person


def go_off_duty(tx: Transaction, person: Actor, to: Actor | None = None) -> dict[int, Actor | None]:
    """Hand their cases to `to`, or else to whoever on duty has fewest, or else back to the queue.

    Returns who has each case now.
    """
    if to and to.id == person.id:
        raise ConflictError("Choose a colleague to hand your cases to.")
    duty.go_off(tx, person, person)
    takers = [to] if to else duty.on_duty(tx)
    load = Counter(tx.execute(select(case_table.c.owner).where(_UNRESOLVED)).scalars())
    given: dict[int, Actor | None] = {}
    for case_id in _lock_cases_of(tx, person):
        given[case_id] = taker = min(takers, key=lambda one: load[one.id], default=None)
        if taker:
            load[taker.id] += 1
            cases.hand_over(tx, case_id, taker, person)
        else:
            cases.release(tx, case_id, person)
    return given
