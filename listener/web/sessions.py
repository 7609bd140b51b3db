"""A browser's session, its role, and the proof that a form came from one of our pages."""

import hmac
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Annotated

from fastapi import Depends, Form, HTTPException, Request
from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.people import tokens
from crisis_alert.people.roles import Holder, Role
from listener.access import require_role
from listener.context import Context, Service, mark_authenticated

_NOTED_EVERY = timedelta(minutes=1)
_NOTE_PATIENCE = 2


@dataclass(frozen=True, slots=True)
class Visit:
    request: Request
    service: Context
    holder: Holder
    secret: str
    locked: bool
    """It was idle for too long. It still learns that alerts wait, and can do nothing but sign out."""

    @property
    def csrf(self) -> str:
        return hmac.digest(self.secret.encode(), b"csrf", "sha256").hex()


class LockedError(Exception):
    """A locked session asked for a page."""

    def __init__(self, visit: Visit) -> None:
        self.visit = visit


def cookie_name(service: Context) -> str:
    # Ports share cookies, and a demo must not sign anyone out of the real service.
    return "crisis_alert_demo" if service.demo else "crisis_alert_session"


def current_visit(request: Request, service: Context) -> Visit | None:
    """None too if the session is locked."""
    visit = _visit(request, service)
    return None if visit is None or visit.locked else visit


def _visit(request: Request, service: Context) -> Visit | None:
    secret = request.cookies.get(cookie_name(service))
    if not secret:
        return None
    limit = timedelta(minutes=service.settings.session_idle_minutes)
    with service.db.read() as tx:
        if (session := tokens.session_of(tx, secret)) is None:
            return None
        # Someone who had only a one-use link could not sign in again, and so could not read the next alert.
        locked = session.idle_for >= limit and bool(service.settings.oidc or tokens.can_sign_in(tx, session.holder))
    mark_authenticated(request)
    # A page that refreshes by itself is no sign of someone at the screen.
    if "X-Poll" not in request.headers and not locked and session.idle_for >= min(_NOTED_EVERY, limit / 4):
        # Cases can be read while the database takes no writes.
        with suppress(SQLAlchemyError), service.db.begin(patience=_NOTE_PATIENCE) as tx:
            tokens.note_activity(tx, secret)
    return Visit(request, service, session.holder, secret, locked)


def refuse_other_sites(request: Request) -> None:
    if request.headers.get("Sec-Fetch-Site", "same-origin") not in ("same-origin", "none"):
        raise HTTPException(403, "That form came from another site, so nothing was done.")


def _signed_in(request: Request, service: Context, role: Role, *, locked_too: bool = False) -> Visit:
    visit = _visit(request, service)
    if visit and visit.locked and request.method == "GET":
        raise LockedError(visit)
    if visit is None or (visit.locked and not locked_too):
        raise HTTPException(401, "Sign in to go on.")
    require_role(request, visit.holder, role)
    return visit


def _reading(role: Role) -> Callable[..., Visit]:
    def check(request: Request, service: Service) -> Visit:
        return _signed_in(request, service, role)

    return check


def _changing(role: Role, *, locked_too: bool = False) -> Callable[..., Visit]:
    def check(request: Request, service: Service, csrf: Annotated[str, Form()] = "") -> Visit:
        visit = _signed_in(request, service, role, locked_too=locked_too)
        refuse_other_sites(request)
        if not hmac.compare_digest(csrf.encode(errors="replace"), visit.csrf.encode()):
            raise HTTPException(403, "That form is from an earlier session, so nothing was done. Reload the page.")
        return visit

    return check


ViewerPage = Annotated[Visit, Depends(_reading(Role.VIEWER))]
SpecialistPage = Annotated[Visit, Depends(_reading(Role.SPECIALIST))]
AdminPage = Annotated[Visit, Depends(_reading(Role.ADMIN))]
SpecialistForm = Annotated[Visit, Depends(_changing(Role.SPECIALIST))]
AdminForm = Annotated[Visit, Depends(_changing(Role.ADMIN))]
SignOutForm = Annotated[Visit, Depends(_changing(Role.VIEWER, locked_too=True))]
