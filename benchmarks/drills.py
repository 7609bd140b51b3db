"""Four disasters, one at a time, on real processes: freezes, a clock set back, a flood and a restore.

The clock is set by libfaketime (Debian's `faketime`).
"""

import itertools
import random
import subprocess
import sys
import time
import zlib
from contextlib import ExitStack
from pathlib import Path

import httpx
import psycopg

from tests.support import slack as stand_in
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.crash import message_ids
from tests.support.postgres import Postgres
from tests.support.program import Program, frozen, run
from tests.support.servers import Answer, Server, eventually

INTERVAL = 20
"""Of escalation, in seconds."""
FLOOD = 500


def seconds_until(condition):
    started = time.monotonic()
    eventually(condition, 300)
    return round(time.monotonic() - started, 1)


class Drills:
    def __init__(self, folder):
        self.folder, self.offset = folder, folder / "clock"
        self.sent, self.numbers = set(), itertools.count()
        found = Path("/usr/lib").glob("*/faketime/libfaketimeMT.so.1")
        self.faketime = next(found, None) or sys.exit("Install faketime.")

    def run(self):
        """Yields each figure's name and value."""
        with ExitStack() as stack:
            self._start(stack)
            for drill in (
                self._frozen_alerter,
                self._frozen_database,
                self._restore,
                self._flood,
                self._clock_set_back,
            ):
                yield from drill()
            yield "drills: undelivered", len(self.sent - self._posted())

    def _start(self, stack):
        self.offset.write_text("+0")
        clock = {"LD_PRELOAD": str(self.faketime), "FAKETIME_TIMESTAMP_FILE": str(self.offset)}
        clock |= {
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_FORCE_MONOTONIC_FIX": "0",
        }
        self.postgres, self.slack, self.pager = (
            stack.enter_context(part) for part in (Postgres(durable=True), stand_in.SlackStandIn(), Server())
        )
        self.url = self.postgres.create_database()
        settings = {"database_url": self.url, "pipeline": "lasso", "slack": self.slack.settings()}
        settings |= {
            "escalation": {"after_seconds": INTERVAL},
            "pagerduty": {"routing_key": "k", "url": self.pager.url},
        }
        token = run("token", "create", "emr", "--role", "ingest", folder=self.folder, **settings).stdout.strip()
        halves = ("listener", "alerter", "alerter")
        self.programs = [stack.enter_context(Program(half, self.folder, settings, clock)) for half in halves]
        for program in self.programs:
            program.wait_until_ready()
        bearer = {"Authorization": f"Bearer {token}"}
        self.http = stack.enter_context(httpx.Client(base_url=self.programs[0].url, headers=bearer, timeout=60))

    def _push(self, text=CRISIS, patient=None, name=None):
        name = name or f"d{next(self.numbers)}"
        message = {"id": name, "patient_id": patient or name, "text": text}
        eventually(lambda: self.http.post("/v1/messages", json=message).is_success)
        self.sent.add(name)
        return name

    def _posted(self):
        return {name for card in self.slack.cards for name in message_ids(card)}

    def _card(self, name):
        return next((card for card in reversed(self.slack.cards) if name in message_ids(card)), None)

    def _said(self, words, since):
        return any(words in str(post) for post in self.slack.messages[since:])

    def _query(self, sql):
        with psycopg.connect(self.url) as connection:
            return connection.execute(sql).fetchone()[0]

    def _frozen_alerter(self):
        """It is frozen again and again, until it is caught holding the Slack route's lock."""
        holders = (
            "SELECT count(*) FROM pg_locks JOIN pg_stat_activity USING (pid) WHERE locktype = 'advisory' AND granted "
            f"AND state LIKE 'idle in%' AND objid = {zlib.crc32(b'route:slack')} "
            "AND state_change < now() - interval '40 ms'"
        )
        while True:
            with frozen(*self.programs[1].processes()):
                time.sleep(0.05)
                if self._query(holders):
                    name = self._push()
                    yield "frozen alerter: seconds to a card", seconds_until(lambda name=name: self._card(name))
                    return
            time.sleep(random.uniform(0, 0.01))

    def _frozen_database(self):
        since = len(self.slack.messages)
        with frozen(*self.postgres.processes()):
            yield "frozen database: seconds to its alarm", seconds_until(lambda: self._said("its database", since))
        name = self._push()
        eventually(lambda: self._card(name))

    def _restore(self):
        """Cards from after the backup are pressed while other patients' alerts have their ids."""
        dump = self.folder / "dump"
        subprocess.run([self.postgres.bin / "pg_dump", "--format=custom", f"--file={dump}", self.url], check=True)
        undone = [self._push() for _ in range(20)]
        stale = [stand_in.click(eventually(lambda it=it: self._card(it)), "Inappropriately flagged") for it in undone]
        for program in self.programs:
            program.terminate()
        self.postgres.drop_database(self.url)
        self.postgres.run(f"CREATE DATABASE {self.url.rpartition('/')[2]}")
        subprocess.run([self.postgres.bin / "pg_restore", "--no-owner", f"--dbname={self.url}", dump], check=True)
        for program in self.programs:
            program.start()
        for program in self.programs:
            program.wait_until_ready()
        others = {self._push() for _ in undone}
        eventually(lambda: others <= self._posted())
        for payload in stale:
            self.http.post("/slack/events", **stand_in.signed(payload)).raise_for_status()
        for name in undone:
            self._push(name=name)
        eventually(lambda: self._query("SELECT count(*) FROM alerts") == len(self.sent))
        yield "restore: cases closed by stale cards", self._query("SELECT count(*) FROM cases WHERE state = 'resolved'")

    def _flood(self):
        eventually(lambda: not self._query("SELECT count(*) FROM deliveries WHERE route = 'slack' AND sent_at IS NULL"))
        self.slack.fault = one_post_a_second()
        started, waits = time.monotonic(), []
        for number in range(FLOOD):
            self._push(f"{IMMINENT} {number}", "flood")
        for _ in range(5):
            name = self._push()
            waits.append(seconds_until(lambda name=name: self._card(name)))
        yield "flood: most seconds to another's card", max(waits)
        eventually(lambda: self.sent <= self._posted(), 300)
        yield "flood: seconds to post all of it", round(time.monotonic() - started)
        time.sleep(2 * INTERVAL + 5)
        case = self._query("SELECT id FROM cases WHERE patient_id = 'flood'")
        yield "flood: pages", sum(page.body.count(f'case {case}"'.encode()) for page in self.pager.requests)
        self.slack.fault = lambda _method, _arguments, proceed: proceed()

    def _clock_set_back(self):
        name = self._push()
        case = eventually(lambda: self._card(name))["text"].rpartition(" ")[2]
        self.offset.write_text("-3600")
        paged = f'case {case}"'.encode()
        waited = seconds_until(lambda: any(paged in page.body for page in self.pager.requests))
        yield f"clock: seconds to a page due in {2 * INTERVAL}", waited
        name = self._push()
        yield "clock: seconds to a new card", seconds_until(lambda: self._card(name))
        assert self._query("SELECT now() - max(seen_at) > interval '55 min' FROM processes"), "the clock did not move"


def one_post_a_second():
    allowed_at = 0.0

    def fault(method, _arguments, proceed):
        nonlocal allowed_at
        if method == "chat.postMessage":
            if time.monotonic() < allowed_at:
                return Answer(429, headers={"Retry-After": "1"})
            allowed_at = time.monotonic() + 1
        return proceed()

    return fault
