"""Stores and assesses a source's history. None of it opens a case, and live messages always go first."""

import threading
import time
from collections.abc import Iterator
from datetime import datetime

from alerter.assessing import assess
from alerter.scoring import Scoring
from alerter.workers import POLL_SECONDS
from crisis_alert.integrations.source import Source, pages
from crisis_alert.monitoring import health
from crisis_alert.monitoring.health import Half
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database
from crisis_alert.store.values import Kind
from crisis_alert.triage import assessments, messages, pending
from crisis_alert.triage.incoming import mark_staff
from crisis_alert.triage.sources import floor_of

_BATCH = 200
_SLOW_TO_COUNT = 10_000
_STALLED_SECONDS = 3 * POLL_SECONDS


def store_history(db: Database, settings: Settings, source: Source, since: datetime) -> Iterator[int]:
    """Queue what was sent from `since` up to the source's first poll. Yields how many of each batch were new."""
    until = floor_of(db, source.name) or db.clock()
    for page in pages(source, since, threading.Event()):
        history = [m for m in mark_staff(page, settings.staff_senders) if since <= (m.sent_at or since) < until]
        for start in range(0, len(history), _BATCH):
            with db.begin() as tx:
                started = time.monotonic()
                new = messages.store(tx, history[start : start + _BATCH], Kind.BACKFILL)
            if not db.postgres:
                # SQLite has one writer and no queue for it, so live messages get through only in a gap.
                time.sleep(2 * (time.monotonic() - started))
            yield new


def waiting(db: Database) -> int:
    with db.read() as tx:
        return pending.count_history(tx)


def leave_to_alerter(db: Database, settings: Settings) -> Iterator[int]:
    """Yields how many wait, for as long as an alerter is at work. A second model would take its processor.

    An alerter that has just exited, as after `--once`, still looks alive, so only progress, a lease or live work
    counts.
    """
    last, moved_at = None, time.monotonic()
    while left := waiting(db):
        with db.read() as tx:
            if not health.status(tx, settings).running[Half.ALERTER]:
                return
            if left != last or pending.any_leased(tx) or health.backlog(tx).count:
                last, moved_at = left, time.monotonic()
        if time.monotonic() - moved_at > _STALLED_SECONDS:
            return
        yield left
        time.sleep(POLL_SECONDS if left < _SLOW_TO_COUNT else 1)


def assess_history(db: Database, settings: Settings, scoring: Scoring) -> Iterator[int]:
    """For when no alerter runs. Yields the size of each batch.

    It leaves live messages alone: it has no routes to send their alerts on.
    """
    while True:
        with db.read() as tx:
            taken = pending.next_history(tx, _BATCH)
        if not taken:
            return
        batch = assess(db, scoring, taken)
        with db.begin() as tx:
            still = pending.still_history(tx, [row.id for row in taken])
            assessments.record(tx, [row for row in taken if row.id in still], batch, settings)
        yield len(taken)
