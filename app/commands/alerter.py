from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from alerter.service import Alerter
from alerter.single_run import run_once
from app.process import LOOPBACK, Host, start_logging, stop_on_signal
from app.settings import load_settings
from app.wiring import DatabaseUnusableError, open_database
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.direct_alarms import DATABASE_LOST, DirectAlarms
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database


def alerter(
    once: Annotated[bool, typer.Option("--once", help="Do what is due, then exit. For cron or Lambda.")] = False,
    host: Host = LOOPBACK,
    port: Annotated[int | None, typer.Option(min=0, max=65535, help="Serve the health routes on this port.")] = None,
) -> None:
    start_logging()
    settings = load_settings()
    if once:
        _run_once(settings)
        return
    stop = stop_on_signal()
    with open_database(settings, upgrade=True) as db, running_alerter(db, settings) as can_assess:
        if port is None:
            stop.wait()
        else:
            # Imported here, since the web framework would slow every `--once` run.
            from app.http_server import bind, serve_http
            from listener.context import Context
            from listener.service import create_health_app

            serve_http(create_health_app(Context(db, settings, can_assess=can_assess)), bind(host, port), stop)


@contextmanager
def running_alerter(db: Database, settings: Settings) -> Iterator[Callable[[], bool]]:
    """Yields a way to ask whether it can assess."""
    background = Alerter(db, settings)
    background.start()
    try:
        yield background.can_assess
    finally:
        background.stop()


def _run_once(settings: Settings) -> None:
    try:
        with open_database(settings, upgrade=True) as db:
            faults = run_once(Alerter(db, settings))
    except DatabaseUnusableError:
        DirectAlarms(settings).update("database_lost", DATABASE_LOST, faulty=True, at_once=True)
        raise
    if faults:
        raise CrisisAlertError(" ".join(faults))
