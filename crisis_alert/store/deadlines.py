"""Gives up on a PostgreSQL server that has stopped answering.

A frozen server's machine still acknowledges packets, so no TCP timeout ends the wait.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

_CHECK_SECONDS = 0.5


class Deadlines:
    def __init__(self) -> None:
        self._due: dict[int, float] = {}
        self._lock = threading.Lock()
        self._watcher: threading.Thread | None = None

    @contextmanager
    def limit(self, descriptor: int, seconds: float) -> Iterator[None]:
        """Shuts the socket down if the block takes longer. The driver then reports a lost connection."""
        with self._lock:
            self._due[descriptor] = time.monotonic() + seconds
            if not (self._watcher and self._watcher.is_alive()):
                self._watcher = threading.Thread(target=self._watch, name="deadlines", daemon=True)
                self._watcher.start()
        try:
            yield
        finally:
            with self._lock:
                self._due.pop(descriptor, None)

    def _watch(self) -> None:
        while True:
            time.sleep(_CHECK_SECONDS)
            with self._lock:
                for descriptor in [key for key, due in self._due.items() if due < time.monotonic()]:
                    del self._due[descriptor]
                    with suppress(OSError), socket.socket(fileno=os.dup(descriptor)) as copy:
                        copy.shutdown(socket.SHUT_RDWR)
