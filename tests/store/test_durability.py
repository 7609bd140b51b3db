"""Which commits wait for the disk."""

from contextlib import ExitStack

from sqlalchemy import text

from crisis_alert.settings import Settings
from crisis_alert.store import schema
from crisis_alert.store.database import Database
from migrations import migrate
from tests.support.clinic import Clinic
from tests.support.postgres import Postgres, find_binaries


def test_a_commit_that_skips_the_disk_leaves_its_connection_waiting_for_it(clinic):
    query, waiting = ("SHOW synchronous_commit", "on") if clinic.db.postgres else ("PRAGMA synchronous", 2)
    with clinic.db.begin(durable=False) as tx:
        used = tx.connection.connection.driver_connection
    with clinic.db.begin() as tx:
        assert tx.connection.connection.driver_connection is used
        assert tx.scalar(text(query)) == waiting


def test_a_crash_of_postgresql_undoes_no_delivery_that_a_sender_may_have_read(need, slack):
    """The sender outlives the crash. If the id went to another delivery, it would mark that one as sent."""
    need(find_binaries(), "PostgreSQL is not installed (no initdb)")
    with Postgres() as server, ExitStack() as stack:
        server.run("ALTER SYSTEM SET wal_writer_delay = '10s'")
        server.run("SELECT pg_reload_conf()")
        migrate(db := Database(server.url()))
        db.close()
        clinic = Clinic(Settings(database_url=server.url(), pipeline="lasso", slack=slack.settings()), slack, stack)
        clinic.post(clinic.message())
        clinic.alerter.assessors[0].step()
        read = clinic.rows(schema.deliveries)

        server.stop("immediate")
        server.start()
        clinic.db.close()

        assert read
        assert clinic.rows(schema.deliveries) == read
