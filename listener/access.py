"""Who is calling, and whether their role allows it. REST takes bearer tokens alone; pages take sessions."""

from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fastapi import Depends, HTTPException, Request
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.people import audit, tokens
from crisis_alert.people.actor import UNKNOWN_CALLER
from crisis_alert.people.roles import Holder, Role
from crisis_alert.people.tokens import TokenKind
from listener.context import Context, Service, mark_authenticated

read_bearer = HTTPBearer(auto_error=False)
Bearer = Annotated[HTTPAuthorizationCredentials | None, Depends(read_bearer)]


def record_refusal(request: Request, action: str, reason: str) -> None:
    """It names the route's pattern and not the address, which a stranger chose."""
    route = f"{request.method} {getattr(request.scope.get('route'), 'path', '')}"
    actor = getattr(request.state, "actor", UNKNOWN_CALLER)
    # The caller is refused whether or not the database answers.
    with suppress(SQLAlchemyError), request.app.state.context.db.begin(lock=False) as tx:
        audit.record_refusal(tx, actor, action, route, reason=reason, address=request.client and request.client.host)


def require_role(request: Request, holder: Holder, role: Role) -> None:
    request.state.actor = holder.actor
    if not holder.can(role):
        raise HTTPException(403, f"This needs the {role} role.")


def look_up(service: Context, secret: str) -> Holder | None:
    if not secret:
        return None
    with service.db.read() as tx:
        return tokens.holder_of(tx, secret, TokenKind.BEARER)


def token_holder(request: Request, service: Service, credentials: Bearer) -> Holder:
    return require_holder(request, look_up(service, credentials.credentials if credentials else ""))


def require_holder(request: Request, holder: Holder | None) -> Holder:
    if holder is None:
        raise HTTPException(401, "Send a valid token as 'Authorization: Bearer'.", {"WWW-Authenticate": "Bearer"})
    mark_authenticated(request)
    return holder


def with_role(role: Role) -> Callable[..., Holder]:
    def check(request: Request, service: Service, credentials: Bearer) -> Holder:
        holder = token_holder(request, service, credentials)
        require_role(request, holder, role)
        return holder

    return check


Viewer = Annotated[Holder, Depends(with_role(Role.VIEWER))]
Specialist = Annotated[Holder, Depends(with_role(Role.SPECIALIST))]
Admin = Annotated[Holder, Depends(with_role(Role.ADMIN))]
