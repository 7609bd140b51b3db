"""Both halves on one database, with a clock that the test advances and an alerter that it steps."""

import itertools
import json
import sqlite3
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property

import httpx
from sqlalchemy import delete, insert, select, text

from alerter.scoring import Scoring
from alerter.service import Alerter
from crisis_alert import Detector
from crisis_alert.detection.assessment import Pipeline
from crisis_alert.people import tokens
from crisis_alert.people.actor import SYSTEM
from crisis_alert.people.roles import Holder, Role
from crisis_alert.store.database import Database
from crisis_alert.store.schema import metadata, processes
from listener.context import Context
from listener.service import create_app
from tests.support import slack as stand_in
from tests.support.servers import serving

CRISIS = "I want to kill myself"
IMMINENT = "I have the pills in my hand and I am going to kill myself tonight"
ROUTINE = "Can I move my appointment to Thursday?"


@cache
def detector(pipeline):
    return Detector.load(pipeline=pipeline)


class Clock:
    """Stands still until advanced, or with `running` keeps pace with real time."""

    def __init__(self):
        self.running = False
        self._started = datetime.now(UTC)
        self._offset = timedelta(0)

    def __call__(self):
        return (datetime.now(UTC) if self.running else self._started) + self._offset

    def advance(self, **span):
        self._offset += timedelta(**span)


class Clinic:
    def __init__(self, settings, slack, stack):
        self.settings = settings
        self.slack = slack
        self.clock = Clock()
        self.db = Database(settings.database_url.get_secret_value(), self.clock)
        stack.callback(self.db.close)
        self._stack = stack
        self._ids = itertools.count(1)
        self._tokens = {}
        self.restart()

    def restart(self, load=detector):
        """Replace the alerter with a new one, which knows only what the database holds."""
        with self.db.begin() as tx:
            tx.execute(delete(processes).where(processes.c.half == "alerter"))
        self.alerter = self.new_alerter(load)
        self.alerter.prepare()

    def new_alerter(self, load=detector):
        return Alerter(self.db, self.settings, Scoring(Pipeline(self.settings.pipeline), load))

    @cached_property
    def url(self):
        return self._stack.enter_context(serving(create_app(Context(self.db, self.settings))))

    @cached_property
    def http(self):
        return self._stack.enter_context(httpx.Client(base_url=self.url, timeout=30, verify=False))

    def token(self, role="admin", name=None, kind="bearer"):
        with self.db.begin() as tx:
            return tokens.create(tx, Holder(name or role, Role(role)), tokens.TokenKind(kind), SYSTEM)

    def headers(self, role="admin"):
        if role not in self._tokens:
            self._tokens[role] = self.token(role)
        return {"Authorization": f"Bearer {self._tokens[role]}"}

    def post(self, body):
        return self.http.post("/v1/messages", content=json.dumps(body), headers=self.headers("ingest"))

    def message(self, text=CRISIS, patient=None, **fields):
        number = next(self._ids)
        return {"id": f"m{number}", "patient_id": patient or f"p{number}", "text": text, **fields}

    def push(self, text=CRISIS, patient=None, **fields):
        """Push one message and let the alerter do all that follows. Returns the message's id."""
        message = self.message(text, patient, **fields)
        assert self.post(message).status_code == 202
        self.settle()
        return message["id"]

    def settle(self):
        self.alerter.settle()

    def wait(self, **span):
        self.clock.advance(**span)
        self.settle()

    def interact(self, payload):
        response = self.http.post("/slack/events", **stand_in.signed(payload))
        assert response.status_code == 200
        self.settle()
        return response

    def click(self, card, label, by="ana", **choice):
        return self.interact(stand_in.click(card, label, by, **choice))

    def back_up(self):
        """Returns a function that puts the database back as it is now, its next ids included."""
        self.headers("ingest")
        return (_back_up_postgres if self.db.postgres else _back_up_sqlite)(self.db)

    def rows(self, table):
        with self.db.read() as tx:
            return tx.execute(select(table).order_by(*table.primary_key)).all()


def _back_up_sqlite(db):
    copy = sqlite3.connect(":memory:")
    with db.engine.connect() as connection:
        connection.connection.driver_connection.backup(copy)

    def restore():
        with db.engine.connect() as connection:
            copy.backup(connection.connection.driver_connection)

    return restore


def _back_up_postgres(db):
    with db.read() as tx:
        rows = {table: tx.execute(select(table)).mappings().all() for table in metadata.sorted_tables}
        sequences = tx.execute(text("SELECT sequencename, coalesce(last_value, 0) + 1 FROM pg_sequences")).all()

    def restore():
        with db.begin() as tx:
            tx.execute(text("SET LOCAL session_replication_role = replica"))  # No triggers and no foreign keys.
            for table, kept in rows.items():
                tx.execute(delete(table))
                if kept:
                    tx.execute(insert(table), [dict(row) for row in kept])
            for name, following in sequences:
                tx.execute(text(f"SELECT setval('{name}', {following}, false)"))

    return restore
