"""From what a single sign-on provider says of an account, to a role and a person."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from typing import Any

from crisis_alert.errors import CrisisAlertError
from crisis_alert.people import directory, tokens
from crisis_alert.people.actor import SYSTEM, UNKNOWN_CALLER
from crisis_alert.people.directory import Person
from crisis_alert.people.roles import Role
from crisis_alert.settings import OidcSettings
from crisis_alert.store.database import Transaction

# The first link signs in as "admin", and the audit trail uses the others.
_RESERVED_NAMES = ("admin", "command line", SYSTEM.name, UNKNOWN_CALLER.name)
_LONGEST_NAME = 70


@dataclass(frozen=True, slots=True)
class Account:
    token: Mapping[str, Any]
    """The claims of an ID token that has been verified."""
    userinfo: Mapping[str, Any]

    @property
    def id(self) -> str:
        return f"{self.token['iss']} {self.token['sub']}"

    @property
    def claimed_email(self) -> str | None:
        # Some letters outside ASCII become ASCII in lower case, and would match someone else's address.
        return next((email for email in self._values("email") if "@" in email and email.isascii()), None)

    @property
    def email(self) -> str | None:
        """Unless the provider doubts it. Entra sends no `email_verified`, and `xms_edov` only when asked."""
        answers = [*self._values("email_verified"), *self._values("xms_edov")]
        return self.claimed_email if all(answer.lower() in ("true", "1") for answer in answers) else None

    @property
    def name(self) -> str:
        given = (name for claim in ("name", "preferred_username", "email", "sub") for name in self._values(claim))
        return next(filter(None, map(directory.tidy, given)), "someone")[:_LONGEST_NAME].strip()

    def role(self, settings: OidcSettings) -> Role | None:
        """The highest that the claim gives."""
        if settings.hosted_domain and settings.hosted_domain.lower() not in map(str.lower, self._values("hd")):
            return None
        named = {Role.ADMIN: settings.admins, Role.SPECIALIST: settings.specialists, Role.VIEWER: settings.viewers}
        if not any(named.values()):
            named = {role: (role.value,) for role in named}
        if settings.role_claim == "email":
            email = (self.email or "").lower()
            return next((role for role, values in named.items() if email in map(str.lower, values)), None)
        held = set(self._values(settings.role_claim))
        return next((role for role, values in named.items() if held.intersection(values)), None)

    def _values(self, claim: str) -> Iterator[str]:
        for claims in (self.token, self.userinfo):
            found = _look_up(claims, claim)
            for value in found if isinstance(found, list) else [found]:
                if isinstance(value, str | int) and str(value).isprintable():
                    yield str(value)


def _look_up(claims: object, name: str) -> object:
    """A dot leads into a nested claim, unless it is part of the name, as in a URL."""
    if not isinstance(claims, Mapping):
        return None
    outer, _, inner = name.partition(".")
    return claims[name] if name in claims else _look_up(claims.get(outer), inner)


def recognise(tx: Transaction, account: Account) -> Person | None:
    """Whose account it is, or None if it is someone new. Raises if they may not come in."""
    person = directory.find(tx, sign_on_id=account.id)
    if person is None and account.claimed_email:
        person = directory.find(tx, email=account.claimed_email)
        # An address in doubt is enough to keep someone out, and never to let them in as someone else.
        if person and not (account.email or person.removed_at):
            return None
    if person is None:
        return None
    if person.removed_at:
        raise CrisisAlertError("You were removed from this service. Ask an admin to add you again.")
    joined = person.sign_on_id or ""
    if joined != account.id and joined.startswith(f"{account.token['iss']} "):
        raise CrisisAlertError("Your email address belongs to someone with another account. Ask an admin.")
    return person


def free_name(tx: Transaction, wanted: str) -> str:
    """Labels, cases and tokens go by name, so a newcomer gets one that nobody has had."""
    people = (person.name for person in directory.everyone(tx, removed_too=True))
    taken = {directory.tidy(name).casefold() for name in (*_RESERVED_NAMES, *people, *tokens.names_ever_used(tx))}
    names = (wanted if number == 1 else f"{wanted} {number}" for number in count(1))
    return next(name for name in names if name.casefold() not in taken)
