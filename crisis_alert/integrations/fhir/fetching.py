"""Answers hooks that carried no message: an empty one with a poll, and one that gave an id with a read."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import select, update

from crisis_alert.errors import describe
from crisis_alert.integrations.fhir import fetches
from crisis_alert.integrations.fhir.source import FhirReader
from crisis_alert.integrations.http import SendError
from crisis_alert.settings import Settings
from crisis_alert.store import schema
from crisis_alert.store.database import Database, Record, Transaction
from crisis_alert.triage import cases, messages
from crisis_alert.triage.forms import form_system
from crisis_alert.triage.incoming import DEFAULT_SYSTEM, Message, digest, mark_staff

log = logging.getLogger(__name__)

# A named message that cannot be fetched in so many tries, and so long, is put before a person.
_PATIENCE_IF_MISSING = 3, timedelta(minutes=5)
_PATIENCE = 10, timedelta(hours=1)


@dataclass
class Fetcher:
    db: Database
    settings: Settings
    poll: Callable[[], object]
    source: FhirReader

    def search(self) -> bool:
        if not fetches.any_due(self.db, self.source.name, search=True):
            return False
        with self.db.begin() as tx:
            asked = fetches.take_searches(tx, self.source.name)
        if asked:
            self.poll()
        return asked

    def read(self) -> bool:
        if not fetches.any_due(self.db, self.source.name, search=False):
            return False
        with self.db.begin() as tx:
            fetch = fetches.lease(tx, self.source.name, timedelta(seconds=2 * self.source.timeout_seconds))
        if fetch is None:
            return False
        try:
            found = self.source.read(fetch.reference)
        except Exception as error:
            log.warning("fetch.failed id=%s error=%s", fetch.id, describe(error))
            with self.db.begin() as tx:
                _fail(tx, fetch, error)
        else:
            with self.db.begin() as tx:
                messages.store(tx, mark_staff(found, self.settings.staff_senders))
                _settle(tx, fetch)
        return True


def _fail(tx: Transaction, fetch: Record, error: Exception) -> None:
    """A note stands in for a message that cannot be had, and the tries go on until a person has that note."""
    missing = isinstance(error, SendError) and error.status in (404, 410)
    # In an outage the poll's alarm is the signal, and a note for every message would bury the queue.
    tries, time = _PATIENCE_IF_MISSING if missing else _PATIENCE
    if fetch.attempts >= tries and tx.now - fetch.created_at >= time:
        if _stored(tx, fetch.reference):
            return _settle(tx, fetch)
        if (note := _stored(tx, _note_id(fetch))) is None:
            named = fetches.full_reference(fetch.reference)
            text = f"The EMR announced {named}, which could not be fetched ({describe(error)})."
            messages.store(tx, [Message(_note_id(fetch), "", f"{text} Read it in the EMR.", unreadable=True)])
        elif note.decision and note.escalate_at is None:
            return fetches.finish(tx, fetch.id)
    return fetches.postpone(tx, fetch.id, timedelta(seconds=min(2 ** min(fetch.attempts - 1, 5), 30)))


def _settle(tx: Transaction, fetch: Record) -> None:
    if note := _stored(tx, _note_id(fetch)):
        cases.lock_patients(tx, note.patient_id)
        tx.execute(
            update(schema.messages).where(schema.messages.c.id == note.id).values(review_rank=None, escalate_at=None)
        )
    fetches.finish(tx, fetch.id)


def _note_id(fetch: Record) -> str:
    return f"unfetched-{digest(fetch.reference)}"


def _stored(tx: Transaction, reference: str) -> Record | None:
    kind, _, name = reference.rpartition("/")
    columns, system = schema.messages.c, form_system(DEFAULT_SYSTEM) if kind else DEFAULT_SYSTEM
    return tx.execute(select(schema.messages).where(columns.external_id == name, columns.system == system)).first()
