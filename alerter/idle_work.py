"""When the alerter's scorer may do work that is not alerting."""

import threading
import time
from collections.abc import Callable

from crisis_alert.retraining import shadow
from crisis_alert.store.database import Database

_REST_PER_SECOND = 4


class IdleWork:
    def __init__(self, db: Database, stopping: threading.Event) -> None:
        self._db = db
        self._stopping = stopping

    def is_free(self) -> bool:
        with self._db.read() as tx:
            return not self._stopping.is_set() and not shadow.live_work_waits(tx)

    def spend[T](self, work: Callable[..., T], *arguments: object) -> T:
        """Does the work, then pauses four times as long. It cannot be interrupted, so it runs seldom."""
        started = time.monotonic()
        result = work(*arguments)
        self._stopping.wait(_REST_PER_SECOND * (time.monotonic() - started))
        return result
