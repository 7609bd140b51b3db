"""Notices a way in whose pushes are all refused, as after a changed secret. Other feeds would hide its silence."""

from collections.abc import Callable
from datetime import datetime, timedelta
from typing import NamedTuple

from starlette.types import ASGIApp, Message, Receive, Scope, Send

_WAYS_IN = {f"/v1/{name}": name for name in ("messages", "questionnaires", "twilio")}
_CREDENTIALS = (b"authorization", b"x-twilio-signature", b"x-signature")
# A mistyped token or a passing scanner must not page anyone, so the refusals have to repeat and to last.
_LEAST_REFUSALS = 3
_LEAST_SPAN = timedelta(minutes=5)
_FORGET_AFTER = timedelta(days=1)


class _Run(NamedTuple):
    """Refusals with no accepted push between them."""

    length: int
    first: datetime
    last: datetime
    status: int


class RefusedPushes:
    """One listener's own, in memory: an accepted push costs no write, and a restart with new settings starts afresh."""

    def __init__(self) -> None:
        self._runs: dict[str, _Run] = {}

    def note(self, way_in: str, status: int, now: datetime) -> None:
        if status < 300:
            self._runs.pop(way_in, None)
        elif status < 500:  # A redirect counts, since few senders follow one. A 5xx has alarms of its own.
            run = self._runs.get(way_in)
            if run and now - run.last < _FORGET_AFTER:
                self._runs[way_in] = _Run(run.length + 1, run.first, now, status)
            else:
                self._runs[way_in] = _Run(1, now, now, status)

    def lasting(self, now: datetime) -> dict[str, int]:
        """Each way in that deserves an alarm, with its latest status."""
        return {
            way_in: run.status
            for way_in, run in self._runs.copy().items()
            if run.length >= _LEAST_REFUSALS and run.last - run.first >= _LEAST_SPAN and now - run.last < _FORGET_AFTER
        }


class NoteAnswers:
    """Middleware that tells `refused` how each push was answered."""

    def __init__(self, app: ASGIApp, refused: RefusedPushes, clock: Callable[[], datetime]) -> None:
        self._app = app
        self._refused = refused
        self._clock = clock

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not (way_in := _way_in(scope)):
            return await self._app(scope, receive, send)

        async def noted(message: Message) -> None:
            if message["type"] == "http.response.start":
                self._refused.note(way_in, message["status"], self._clock())
            await send(message)

        return await self._app(scope, receive, noted)


def _way_in(scope: Scope) -> str | None:
    """None unless this is a push that carries a token or a signature, right or wrong."""
    if scope.get("method") not in ("POST", "PUT") or not any(name in _CREDENTIALS for name, _ in scope["headers"]):
        return None
    path = scope["path"].rstrip("/")
    return "fhir" if f"{path}/".startswith("/v1/fhir/") else _WAYS_IN.get(path)
