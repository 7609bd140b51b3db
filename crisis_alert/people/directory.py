"""People: one record for a member of staff, whether they come by Slack, single sign-on or a token."""

import re
import unicodedata
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, select, update

from crisis_alert.errors import ConflictError, CrisisAlertError, NotFoundError
from crisis_alert.people.actor import Actor, person_actor
from crisis_alert.people.roles import Holder, Role
from crisis_alert.store.database import Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import people

_EMAIL = re.compile(r"[^@\s]{1,64}@[^@\s]{1,190}")
_IN_ORDER = select(people).order_by(func.lower(people.c.name))
_EVERYONE = Prepared(_IN_ORDER)


@dataclass(frozen=True, slots=True)
class Person:
    name: str
    role: str
    email: str | None
    chat_id: str | None
    sign_on_id: str | None
    added_at: datetime
    removed_at: datetime | None

    @property
    def actor(self) -> Actor:
        return person_actor(self.name)

    @property
    def works_cases(self) -> bool:
        return self.removed_at is None and Holder(self.name, Role(self.role)).can(Role.SPECIALIST)


def _people(tx: Transaction, *which: ColumnElement[bool]) -> list[Person]:
    return [Person(*row) for row in tx.execute(_IN_ORDER.where(*which))]


def everyone(tx: Transaction, *, removed_too: bool = False) -> list[Person]:
    return [Person(*row) for row in tx.run(_EVERYONE) if removed_too or not row.removed_at]


def find(tx: Transaction, **known: str) -> Person | None:
    """By `name`, `email`, `chat_id` or `sign_on_id`. A person who was removed is found too."""
    which = (people.c[name] == (value.lower() if name == "email" else value) for name, value in known.items())
    return next(iter(_people(tx, *which)), None)


def tidy(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).split())


def alike(among: list[Person], name: str) -> list[Person]:
    """Those with this name but for spacing and letter case. Tokens from 0.1.0 may have made several."""
    wanted = tidy(name).casefold()
    return [person for person in among if tidy(person.name).casefold() == wanted]


def stored_name(tx: Transaction, typed: str) -> str:
    """The name of the person who is meant, whatever its spacing and letter case, or else a tidy new one."""
    found = alike(everyone(tx, removed_too=True), typed)
    for name in (typed, tidy(typed)):
        if any(person.name == name for person in found):
            return name
    present = [person.name for person in found if not person.removed_at]
    if len(present) > 1:
        raise ConflictError(f"That name could be {' or '.join(map(repr, present))}. Type it exactly.")
    return next(iter(present), found[0].name if found else tidy(typed))


def named(tx: Transaction, name: str) -> Person:
    if (person := find(tx, name=stored_name(tx, name))) is None or person.removed_at:
        raise NotFoundError("Nobody has that name.")
    return person


def awaiting_chat_account(tx: Transaction) -> list[Person]:
    return _people(tx, people.c.email.is_not(None), people.c.chat_id.is_(None))


def ensure(tx: Transaction, holder: Holder) -> Holder:
    """A token belongs to the person of its name, who is made, or raised to its role, if need be."""
    holder = Holder(stored_name(tx, holder.name), holder.role)
    person = find(tx, name=holder.name)
    if person and person.removed_at:
        raise ConflictError(f"{person.name} was removed. Add them again with `people add` first.")
    if person is None or list(Role).index(holder.role) > list(Role).index(Role(person.role)):
        save(tx, holder)
    return holder


def save(tx: Transaction, holder: Holder, email: str | None = None) -> None:
    """Add a person, or change or restore one. With no `email`, they keep the one that they have."""
    name = holder.name
    if not (name.strip() and name.isprintable() and len(name) <= 80):
        raise CrisisAlertError("A name must be 1 to 80 printable characters.")
    tx.lock("people")
    values: dict[str, object] = {"role": holder.role, "removed_at": None}
    if email and not (_EMAIL.fullmatch(email) and email.isprintable()):
        raise CrisisAlertError("That is not an email address.")
    if email and (other := find(tx, email=email)) is None:
        # The accounts that the old address led to may be someone else's.
        values |= {"email": email.lower(), "chat_id": None, "sign_on_id": None}
    elif email and other and other.name != name:
        raise ConflictError(f"{other.name} has that email address.")
    elif email and other and other.removed_at:
        # Someone who returns may have new accounts.
        values |= {"chat_id": None, "sign_on_id": None}
    add = tx.upsert(people).values(name=name, added_at=tx.now, **values)
    tx.execute(add.on_conflict_do_update(index_elements=["name"], set_=values))


def change(tx: Transaction, name: str, **values: object) -> None:
    tx.execute(update(people).where(people.c.name == name).values(**values))
