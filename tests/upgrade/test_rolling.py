"""The manual's two kinds of upgrade, on PostgreSQL: one process at a time, and across a migration and back."""

import os
import re
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path

import httpx
import psycopg
import pytest

from app.wiring import COMMAND_LINE
from crisis_alert.people import tokens
from crisis_alert.people.roles import Holder, Role
from migrations import migrate
from tests.support.clinic import CRISIS
from tests.support.crash import message_ids
from tests.support.program import Program
from tests.support.servers import eventually

MANUAL = Path(__file__).parents[2] / "docs" / "operating.md"

pytestmark = pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)


def push_until(done, replicas, token, accepted):
    """As through a load balancer: to each replica in turn, and to the other if that one does not answer."""
    with httpx.Client(headers={"Authorization": f"Bearer {token}"}, verify=False, timeout=60) as http:
        while not done.wait(0.1):
            name = f"rolled-{len(accepted)}"
            for replica in replicas[:: -1 if len(accepted) % 2 else 1]:
                with suppress(httpx.TransportError):
                    message = {"id": name, "patient_id": name, "text": CRISIS}
                    assert http.post(f"{replica.url}/v1/messages", json=message).status_code == 202
                    break
            else:
                pytest.fail("no replica took a push")
            accepted.append(name)


def test_replicas_are_replaced_in_turn_and_each_push_is_posted_once(db, database_url, slack, tmp_path):
    migrate(db)
    with db.begin() as tx:
        token = tokens.create(tx, Holder("portal", Role.INGEST), tokens.TokenKind.BEARER, COMMAND_LINE)
    settings = {"database_url": database_url, "pipeline": "lasso", "slack": slack.settings()}
    accepted, done = [], threading.Event()

    def posted():
        return [name for card in slack.cards for name in message_ids(card) if name.startswith("rolled-")]

    def alerting_goes_on():
        fresh = f"rolled-{len(accepted) + 1}"
        eventually(lambda: pushing.result() if pushing.done() else fresh in posted())

    with ExitStack() as stack:
        replicas = [stack.enter_context(Program("serve", tmp_path, settings)) for _ in range(2)]
        for replica in replicas:
            replica.wait_until_ready("lasso")
        pushing = stack.enter_context(ThreadPoolExecutor()).submit(push_until, done, replicas, token, accepted)
        stack.callback(done.set)
        for replica in replicas:
            alerting_goes_on()
            assert replica.terminate() == 0
            alerting_goes_on()
            replica.start()
            replica.wait_until_ready("lasso")
        alerting_goes_on()
        done.set()
        pushing.result()
        eventually(lambda: set(posted()) >= set(accepted))
    assert sorted(posted()) == sorted(accepted)


def contents(url):
    with psycopg.connect(url) as connection:
        tables = connection.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
        return {name: sorted(connection.execute(f"SELECT t::text FROM {name} t")) for (name,) in tables}


def test_the_backup_undoes_a_migration_whole(db, database_url, postgres, tmp_path):
    restored = postgres.create_database()
    urls = {"CRISIS_ALERT_DATABASE_URL": database_url, "NEW_DATABASE_URL": restored}

    def as_the_manual_says(program):
        command = re.search(rf"^{program} .*", MANUAL.read_text(), re.MULTILINE)[0]
        subprocess.run(f"{postgres.bin}/{command}", shell=True, check=True, cwd=tmp_path, env=os.environ | urls)

    released = contents(database_url)
    as_the_manual_says("pg_dump")
    migrate(db)
    as_the_manual_says("pg_restore")
    assert released["alembic_version"] == [("(0001)",)]
    assert contents(restored) == released != contents(database_url)
