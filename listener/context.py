"""What every route needs, as FastAPI dependencies."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Annotated

from fastapi import Depends, Request

from crisis_alert.settings import Settings
from crisis_alert.store.database import Database
from listener.refused_pushes import RefusedPushes

AUTHENTICATED = "authenticated"
"""The key in a request's state that frees it from the server's bounds on strangers."""
ARRIVED = "arrived"
"""The key that the server puts there once all of the body has come."""


@dataclass(frozen=True, slots=True)
class Context:
    db: Database
    settings: Settings
    demo: bool = False
    can_assess: Callable[[], bool] | None = None
    """Given when this process runs the alerter too."""
    refused: RefusedPushes = field(default_factory=RefusedPushes)


async def _context(request: Request) -> Context:
    context: Context = request.app.state.context
    return context


def mark_authenticated(request: Request) -> None:
    setattr(request.state, AUTHENTICATED, True)


async def _body(request: Request) -> bytes:
    return await request.body()


Service = Annotated[Context, Depends(_context)]
RawBody = Annotated[bytes, Depends(_body)]
