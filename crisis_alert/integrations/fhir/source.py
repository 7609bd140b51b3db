"""Reads Communications and questionnaires from the FHIR server."""

import logging
import time
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta
from functools import lru_cache
from urllib.parse import parse_qsl

import httpx

from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.integrations.fhir.communications import binaries_named, message_from_communication
from crisis_alert.integrations.fhir.fetches import FHIR, FHIR_FORMS, full_reference
from crisis_alert.integrations.fhir.questionnaires import OBSERVATION, RESPONSE, messages_from_form
from crisis_alert.integrations.fhir.resources import Resource, changed_before
from crisis_alert.integrations.fhir.searches import Search
from crisis_alert.integrations.fhir.server import FhirServer
from crisis_alert.integrations.http import Failure, SendError
from crisis_alert.integrations.source import Source
from crisis_alert.settings import FhirSettings, Settings
from crisis_alert.store.database import Database
from crisis_alert.store.periodic import recall, take_turn
from crisis_alert.triage.incoming import Message
from crisis_alert.triage.sources import floor_of

log = logging.getLogger(__name__)

_ASK_AGAIN_SECONDS = 600


class FhirReader(Source):
    def __init__(self, fhir: FhirSettings, settings: Settings, db: Database | None) -> None:
        self.timeout_seconds = fhir.timeout_seconds
        self._server = FhirServer(fhir)
        self._zone = settings.timezone
        self._rules = load_rules(settings.questionnaires_file)
        self._db = db

    def read(self, name: str) -> list[Message]:
        """One resource that a hook named."""
        kind, _, name = full_reference(name).partition("/")
        return self._messages(self._server.read(kind, name))

    @abstractmethod
    def _messages(self, resource: Resource) -> list[Message]: ...

    def _recent(self, search: Search, since: datetime) -> Iterator[list[Resource]]:
        # A server with no `_lastUpdated` returns everything. There `sent` is the only time, and a message can
        # surface long after it, so all but history is kept at every poll.
        floor = floor_of(self._db, self.name) if self._db else None
        behind = self._server.behind
        start = since - behind
        oldest = min(start, floor or start).replace(microsecond=0)
        for page in search.changed_since(start):
            yield [resource for resource in page if not changed_before(resource, oldest, self._zone)]
        if self._server.behind and not behind:  # This search has shown that its clock is slow.
            yield from self._recent(search, since)


class FhirSource(FhirReader):
    name = FHIR

    def __init__(self, fhir: FhirSettings, settings: Settings, db: Database | None) -> None:
        super().__init__(fhir, settings, db)
        # `received` comes last: Cerner needs it, but elsewhere it is when staff read the message.
        query = parse_qsl(fhir.search.removeprefix("?"))
        self._search = Search(self._server, "Communication", query, last_resort="received")
        # Polls overlap, so each would fetch the same bodies again.
        self._binary = lru_cache(256)(self._fetch_binary)

    def fetch(self, since: datetime) -> Iterator[list[Message]]:
        for page in self._recent(self._search, since):
            found = []
            for resource in page:
                found += self._messages(resource)
                if binaries_named(resource):
                    # Each took a request, and a page of them could pass for a server that hangs.
                    yield found
                    found = []
            yield found

    def _messages(self, resource: Resource) -> list[Message]:
        bodies = {}
        for name in binaries_named(resource):
            try:
                bodies[name] = binary = self._binary(name)
                if "resourceType" not in binary and "html" in binary["contentType"]:
                    self._binary.cache_clear()  # It may be a proxy's error page, so the next poll asks again.
            except SendError as error:
                # The message goes to a person, unless a later poll gets its words first.
                log.warning("binary.failed error=%s", error)
        message = message_from_communication(resource, self._zone, bodies)
        return [message] if message else []

    def _fetch_binary(self, name: str) -> Resource:
        """Only text is kept: a picture cannot be read, and would fill the cache."""
        binary = self._server.read_binary(name)
        return binary if str(binary.get("contentType")).lower().startswith("text/") else binary | {"data": None}


class FhirFormsSource(FhirReader):
    """A source of its own: it has its own first poll, and cannot hold up the messages."""

    name = FHIR_FORMS

    def __init__(self, fhir: FhirSettings, settings: Settings, db: Database | None) -> None:
        super().__init__(fhir, settings, db)
        codes = ",".join(f"http://loinc.org|{code}" for code in self._rules.codes)
        self._searches = [
            Search(self._server, RESPONSE, [], by_date="authored"),
            Search(self._server, OBSERVATION, [("code", codes)], by_date="date"),
        ]
        self._address = httpx.URL(fhir.base_url).copy_with(userinfo=b"")  # It is stored, so without a password.
        self._needed = {RESPONSE, OBSERVATION} if fhir.questionnaires else set()
        self.refused: dict[str, float] = {}
        """The kinds that the server does not let us search, each with when it last said so."""

    def fetch(self, since: datetime) -> Iterator[list[Message]]:
        failure = None
        for search in self._searches:
            if time.monotonic() - self.refused.get(search.kind, -_ASK_AGAIN_SECONDS) < _ASK_AGAIN_SECONDS:
                continue
            try:
                for page in self._recent(search, since):
                    yield [message for resource in page for message in self._polled(resource)]
            except SendError as error:
                if not _is_refusal(error) or self._is_needed(search.kind):
                    failure = failure or error
                else:
                    log.warning("questionnaires.refused kind=%s error=%s", search.kind, error)
                    self.refused[search.kind] = time.monotonic()
            else:
                self._need(search.kind)
                self.refused.pop(search.kind, None)
        if failure:
            raise failure

    def _need(self, kind: str) -> None:
        """Once a search has worked, a refusal is a fault, also after a restart."""
        if self._db and kind not in self._needed:
            with self._db.begin() as tx:
                take_turn(tx, f"search:{self._address}/{kind}", timedelta())
        self._needed.add(kind)

    def _is_needed(self, kind: str) -> bool:
        if kind in self._needed or not self._db:
            return kind in self._needed
        with self._db.read() as tx:
            return recall(tx, f"search:{self._address}/{kind}") is not None

    def _messages(self, resource: Resource) -> list[Message]:
        return messages_from_form(resource, self._rules, self._zone)

    def _polled(self, resource: Resource) -> list[Message]:
        found = self._messages(resource)
        if resource["resourceType"] == OBSERVATION:
            # A server may ignore the codes, and return every blood pressure.
            return found if any(it.form and it.form.instruments for it in found) else []
        return [_unasked(message) for message in found]


def _is_refusal(error: SendError) -> bool:
    return error.status is not None and (error.failure in (Failure.DEAD, Failure.REFUSED) or error.status == 501)


def _unasked(message: Message) -> Message:
    if message.form and not message.form.instruments:
        return replace(message, form=message.form.model_copy(update={"unasked": True}))
    return message
