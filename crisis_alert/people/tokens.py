"""Bearer tokens, one-use sign-in links and browser sessions. Only a hash of each secret is stored."""

import hashlib
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import bindparam, insert, or_, select, update

from crisis_alert.errors import NotFoundError
from crisis_alert.people import audit, directory
from crisis_alert.people.actor import Actor
from crisis_alert.people.roles import Holder, Role
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import audit as trail
from crisis_alert.store.schema import tokens


class TokenKind(StrEnum):
    BEARER = "bearer"
    LINK = "link"
    FIRST_LINK = "first_link"
    """The link that a start prints, so that a new installation's admin can get in."""
    SESSION = "session"


_LIFETIME = {
    TokenKind.LINK: timedelta(hours=1),
    TokenKind.FIRST_LINK: timedelta(hours=1),
    TokenKind.SESSION: timedelta(hours=14),
}
_valid = tokens.c.revoked_at.is_(None) & or_(tokens.c.expires_at.is_(None), tokens.c.expires_at > bindparam("now"))
_presented = (tokens.c.digest == bindparam("presented"), tokens.c.kind == bindparam("presented_as"), _valid)
_FIND = Prepared(select(*tokens.c["name", "role", "created_at", "expires_at", "active_at"]).where(*_presented))


@dataclass(frozen=True, slots=True)
class Session:
    holder: Holder
    idle_for: timedelta


def _digest(secret: str) -> str:
    # The secret has 256 random bits, so a fast hash is enough.
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def _presenting(tx: Transaction, secret: str, kind: TokenKind) -> dict[str, object]:
    return {"presented": _digest(secret), "presented_as": kind, "now": tx.now}


def _find(tx: Transaction, secret: str, kind: TokenKind) -> Record | None:
    return next(iter(tx.run(_FIND, **_presenting(tx, secret, kind))), None)


def create(tx: Transaction, holder: Holder, kind: TokenKind, actor: Actor, ends_by: datetime | None = None) -> str:
    if kind != TokenKind.FIRST_LINK:
        holder = directory.ensure(tx, holder)
    if kind == TokenKind.SESSION or holder.role == Role.ADMIN:
        # It stands in a log, so it ends once there is a newer one or another way in.
        first_links = update(tokens).where(tokens.c.kind == TokenKind.FIRST_LINK, tokens.c.revoked_at.is_(None))
        tx.execute(first_links.values(revoked_at=tx.now))
    secret = f"ca_{secrets.token_urlsafe(32)}"
    expires_at = min(filter(None, (ends_by, tx.now + _LIFETIME[kind] if kind in _LIFETIME else None)), default=None)
    row = {"name": holder.name, "role": holder.role, "kind": kind, "digest": _digest(secret)}
    tx.execute(insert(tokens).values(created_at=tx.now, expires_at=expires_at, **row))
    audit.record(tx, actor, f"{kind}.created", f"user:{holder.name}", role=holder.role)
    return secret


def holder_of(tx: Transaction, secret: str, kind: TokenKind) -> Holder | None:
    row = _find(tx, secret, kind)
    return Holder(row.name, Role(row.role)) if row else None


def exchange(tx: Transaction, secret: str, kind: TokenKind) -> str | None:
    """A session, for a link or a token that may open the pages. It does not outlast the token."""
    if kind == TokenKind.LINK:
        holder, ends_by = use_up(tx, secret, kind), None
    elif row := _find(tx, secret, kind):
        holder, ends_by = Holder(row.name, Role(row.role)), row.expires_at
    else:
        return None
    if holder is None or not holder.can(Role.VIEWER):
        return None
    return create(tx, holder, TokenKind.SESSION, holder.actor, ends_by)


def session_of(tx: Transaction, secret: str) -> Session | None:
    row = _find(tx, secret, TokenKind.SESSION)
    return Session(Holder(row.name, Role(row.role)), tx.now - (row.active_at or row.created_at)) if row else None


def can_sign_in(tx: Transaction, holder: Holder) -> bool:
    """Whether they have a token that gives this role again."""
    return any(row.name == holder.name and Holder(row.name, Role(row.role)).can(holder.role) for row in in_use(tx))


def note_activity(tx: Transaction, secret: str) -> None:
    tx.execute(update(tokens).where(tokens.c.digest == _digest(secret)).values(active_at=tx.now))


def use_up(tx: Transaction, secret: str, kind: TokenKind) -> Holder | None:
    """End a link or a session. Of two uses at once, one gets the holder."""
    ended = update(tokens).where(*_presented).values(revoked_at=tx.now).returning(tokens.c.name, tokens.c.role)
    row = tx.execute(ended, _presenting(tx, secret, kind)).first()
    if row is None and kind == TokenKind.LINK:
        return use_up(tx, secret, TokenKind.FIRST_LINK)
    return Holder(row.name, Role(row.role)) if row else None


def revoke(tx: Transaction, name: str, actor: Actor) -> None:
    """End every token, link and session of this name."""
    named = update(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_(None))
    if not tx.execute(named.values(revoked_at=tx.now)).rowcount:
        raise NotFoundError("No token in use has that name.")
    audit.record(tx, actor, "token.revoked", f"user:{name}")


def revoke_beyond(tx: Transaction, name: str, role: Role | None) -> int:
    """End, and count, the tokens, links and sessions of this name that may do more than `role`: with None, all."""
    allowed = [other for other in Role if role and Holder(name, role).can(other)]
    beyond = update(tokens).where(tokens.c.name == name, tokens.c.revoked_at.is_(None), tokens.c.role.not_in(allowed))
    return tx.execute(beyond.values(revoked_at=tx.now)).rowcount


def in_use(tx: Transaction, kind: TokenKind = TokenKind.BEARER) -> Sequence[Record]:
    listed = select(tokens.c.name, tokens.c.role, tokens.c.created_at, tokens.c.expires_at)
    return tx.execute(listed.where(tokens.c.kind == kind, _valid).order_by(tokens.c.id), {"now": tx.now}).all()


def names_ever_used(tx: Transaction) -> set[str]:
    """Some have no person: those whose tokens had all been revoked before people were recorded."""
    return set(tx.execute(select(tokens.c.name).distinct()).scalars())


def first_link(tx: Transaction, actor: Actor, *, always: bool = False) -> str | None:
    """An admin's sign-in link, unless an admin has a token or has ever signed in."""
    tx.lock("first_link")
    holding = select(tokens.c.id).where(tokens.c.role == Role.ADMIN, tokens.c.kind != TokenKind.FIRST_LINK, _valid)
    # Old sessions are pruned, and the audit trail is not.
    signed_in = select(trail.c.id).where(
        trail.c.action == f"{TokenKind.SESSION}.created", trail.c.detail["role"].as_string() == Role.ADMIN.value
    )
    if not always and (tx.scalar(holding.limit(1), {"now": tx.now}) or tx.scalar(signed_in.limit(1))):
        return None
    return create(tx, Holder("admin", Role.ADMIN), TokenKind.FIRST_LINK, actor)
