"""Polls one source so that downtime, late rows, future dates and a wrong time zone lose nothing.

The cursor is the start of the last successful poll, never a row's own time.
"""

import logging
import threading
from datetime import datetime, timedelta

from crisis_alert.errors import describe
from crisis_alert.integrations.source import Source, pages
from crisis_alert.integrations.sql import SqlSource
from crisis_alert.settings import Settings
from crisis_alert.store import periodic
from crisis_alert.store.database import Database, Record
from crisis_alert.triage import messages, sources
from crisis_alert.triage.incoming import Message, mark_staff
from crisis_alert.triage.sources import LEAST_ZONE_ERROR, SWEEP_EVERY

log = logging.getLogger(__name__)

SWEEP_BACK = timedelta(hours=72)
_ZONE_SPREAD = timedelta(hours=27)
"""No two time zones are further apart."""
_POLLS_PER_ZONE_CHECK = 6


class Poller:
    def __init__(self, db: Database, settings: Settings, source: Source, stop: threading.Event) -> None:
        self.source = source
        self._db = db
        self._settings = settings
        self._stop = stop
        self._lookback = timedelta(minutes=settings.lookback_minutes)
        self._zone_checked = False
        self._shift = f"newest:{source.name}:{settings.sql_source and settings.sql_source.timezone}"
        """Read in another zone, the newest row can seem older than `newest_at`. Its time is kept under this name."""

    def poll(self) -> bool:
        """Returns whether the poll succeeded. A failure is stored for the watchdog."""
        state, started = self.state(), self._db.clock()
        try:
            self._store_since(max(state.floor, min(state.cursor, started) - self._lookback))
            if isinstance(self.source, SqlSource):
                self._check_zone(state, started)
        except Exception as error:
            log.error("poll.failed source=%s error=%s", self.source.name, describe(error))
            self._set(error=describe(error), tried_at=self._db.clock())
            return False
        self._set(cursor=started, polled_at=started, error=None, tried_at=self._db.clock())
        return True

    def sweep(self) -> None:
        """Once an hour, reread three days, for rows that surfaced later than any poll looked back."""
        state, started = self.state(), self._db.clock()
        if started - state.swept_at >= SWEEP_EVERY:
            self._store_since(max(state.floor, state.swept_at + SWEEP_EVERY - SWEEP_BACK))
            self._set(swept_at=started)

    def state(self) -> Record:
        """Asking for it also notes that an alerter has this source, for the Health page."""
        with self._db.begin() as tx:
            state = sources.state(tx, self.source.name, self._lookback)
            sources.set_state(tx, self.source.name, tried_at=tx.now)
            return state

    def _set(self, **values: object) -> None:
        with self._db.begin() as tx:
            sources.set_state(tx, self.source.name, **values)

    def _store_since(self, since: datetime) -> None:
        for page in pages(self.source, since, self._stop):
            self._store(page)

    def _store(self, page: list[Message]) -> None:
        if page:
            with self._db.begin() as tx:
                found = mark_staff(page, self._settings.staff_senders)
                sources.file_history(tx, found, sources.states(tx, [self.source.name])[0].floor)
                messages.store(tx, found)
                sources.set_state(tx, self.source.name, tried_at=tx.now)

    def _check_zone(self, state: Record, now: datetime) -> None:
        """Read in the wrong zone, new rows seem hours old and no poll sees them.

        So every few polls this reads a day further back, for rows newer than any at the last check. They are
        stored whatever their time says, and if that time is far from ours, the watchdog raises an alarm.
        """
        every = timedelta(seconds=self._settings.poll_seconds * _POLLS_PER_ZONE_CHECK)
        with self._db.begin() as tx:
            due = periodic.take_turn(tx, f"zone:{self.source.name}", every)
            known = periodic.recall(tx, self._shift) or state.newest_at
        last_poll = min(state.cursor, now)
        if self._zone_checked and not (due or state.lagging_rows or known is None):
            return
        newest = known or last_poll - _ZONE_SPREAD
        unseen = min(state.floor, newest - self._lookback if state.lagging_rows else newest)
        fresh, furthest = 0, now
        # The first check goes by the rows alone, since the stored time may be from another zone.
        candidates = [newest] if self._zone_checked else []
        for page in pages(self.source, last_poll - _ZONE_SPREAD, self._stop):
            dated = [(message.sent_at, message) for message in page if message.sent_at]
            times = [time for time, _ in dated if time <= self._db.clock()]
            candidates += [max(times)] if times else []
            furthest = max([furthest, *(time for time, _ in dated)])
            fresh += sum(time > known for time in times) if known else 0
            self._store([message for time, message in dated if known and time > unseen])
        newest = max(candidates, default=newest)
        stored = max(newest, state.newest_at or newest)
        with self._db.begin() as tx:
            sources.set_state(tx, self.source.name, newest_at=stored)
            periodic.keep(tx, self._shift, newest if stored - newest > LEAST_ZONE_ERROR else None)
        self._zone_checked = True
        if fresh and (lag := last_poll - every - newest) > LEAST_ZONE_ERROR:
            self._set(lagging_rows=state.lagging_rows + fresh, lag_seconds=lag.total_seconds())
        elif fresh or not state.lagging_rows:
            self._set(lagging_rows=0, lag_seconds=(now - furthest).total_seconds())
