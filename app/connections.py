"""Bounds on HTTP connections, so that idle or slow ones use up neither file descriptors nor memory.

A stranger is a connection whose request has not been authenticated. Strangers have deadlines, and when room or
memory runs out, the one that has been silent longest is closed. So a new, real request always gets in.
"""

import asyncio
import logging
import resource
import time
from collections import OrderedDict
from collections.abc import Iterable
from typing import Any

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from listener.context import ARRIVED, AUTHENTICATED

log = logging.getLogger(__name__)

HEADER_SECONDS = 10
BODY_SECONDS = 60
STALL_SECONDS = 300
"""How long an authenticated upload or download may make no progress."""
MAX_CONNECTIONS = 1000
MAX_HEADER_BYTES = 64 * 1024
STRANGERS_BYTES = 64 * 1024 * 1024
"""For all the bodies that can be authenticated only once they have been read."""
_MAX_PIPELINED = 16
_KEPT_DESCRIPTORS = 128


def most_connections() -> int:
    """Descriptors are kept for the database and the alerter, and one for each connection's static file."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return MAX_CONNECTIONS
    return min(MAX_CONNECTIONS, max(8, (limit - _KEPT_DESCRIPTORS) // 2))


class Connections:
    """One server's connections. Call it as uvicorn calls a protocol class."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._longest_silent_first: OrderedDict[Connection, None] = OrderedDict()
        self._body_bytes: dict[Connection, int] = {}
        self._warned_at = -float("inf")

    def __call__(self, **arguments: Any) -> Connection:
        return Connection(self, **arguments)

    def add(self, connection: Connection) -> None:
        self._longest_silent_first[connection] = None
        if len(self._longest_silent_first) > self._most:
            self._close_a_stranger(self._longest_silent_first, "connections")

    def heard(self, connection: Connection) -> None:
        if connection in self._longest_silent_first:
            self._longest_silent_first.move_to_end(connection)

    def hold(self, connection: Connection, size: int) -> None:
        """Count part of a stranger's body against the shared budget."""
        self._body_bytes[connection] = self._body_bytes.pop(connection, 0) + size
        while sum(self._body_bytes.values()) > STRANGERS_BYTES and self._close_a_stranger(self._body_bytes, "memory"):
            pass

    def release(self, connection: Connection) -> None:
        self._body_bytes.pop(connection, None)

    def remove(self, connection: Connection) -> None:
        self._longest_silent_first.pop(connection, None)
        self.release(connection)

    def _close_a_stranger(self, candidates: Iterable[Connection], lacking: str) -> bool:
        idlest = next((each for each in candidates if each.waits_for_client and not each.authenticated), None)
        if idlest:
            idlest.abort()
        if time.monotonic() - self._warned_at > 60:
            self._warned_at = time.monotonic()
            log.warning("http.full lacking=%s", lacking)
        return idlest is not None


class Connection(HttpToolsProtocol):
    def __init__(self, others: Connections, **arguments: Any) -> None:
        super().__init__(**arguments)
        self._others = others
        self._request_due_from = self._progress_at = time.monotonic()
        self._unsent = self._header_bytes = 0

    @property
    def _in_request(self) -> bool:
        return self.cycle is not None and not self.cycle.response_complete

    @property
    def waits_for_client(self) -> bool:
        """To send a request, or to read an answer. Otherwise the service is at work on it."""
        return not self._in_request or self.cycle.more_body or self.transport.get_write_buffer_size() > 0

    @property
    def authenticated(self) -> bool:
        """Until the last of the answer has left."""
        under_way = self._in_request or (self.cycle is not None and self.transport.get_write_buffer_size() > 0)
        return under_way and AUTHENTICATED in self.cycle.scope["state"]

    def abort(self) -> None:
        self._others.remove(self)
        self.transport.abort()

    def _check_deadlines(self) -> None:
        self._timer = self.loop.call_later(1, self._check_deadlines)
        now, unsent = time.monotonic(), self.transport.get_write_buffer_size()
        if unsent != self._unsent or not self.waits_for_client:
            self._progress_at, self._unsent = now, unsent
        if self.authenticated:
            deadline = self._progress_at + STALL_SECONDS
        else:
            deadline = self._request_due_from + (BODY_SECONDS if self._in_request else HEADER_SECONDS)
        if self.waits_for_client and now > deadline:
            self.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._timer = self.loop.call_later(1, self._check_deadlines)
        self._others.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self._others.remove(self)
        super().connection_lost(exc)

    def data_received(self, data: bytes | memoryview) -> None:
        self._progress_at = time.monotonic()
        self._header_bytes += len(data)
        self._others.heard(self)
        super().data_received(data)
        # The parser keeps headers, and the server keeps requests sent ahead, without limit.
        if self._header_bytes > MAX_HEADER_BYTES or len(self.pipeline) > _MAX_PIPELINED:
            self.abort()

    def on_headers_complete(self) -> None:
        self._header_bytes = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._header_bytes = 0
        super().on_body(body)
        if self.authenticated:
            self._others.release(self)
        elif self._in_request and not self.transport.is_closing():
            self._others.hold(self, len(body))

    def on_message_complete(self) -> None:
        super().on_message_complete()
        self.scope["state"][ARRIVED] = True

    def on_response_complete(self) -> None:
        self._request_due_from = time.monotonic()
        self._others.release(self)
        super().on_response_complete()
