from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import typer

from app.http_server import address, bind, serve_http
from app.process import LOOPBACK, Host, Port, start_logging, stop_on_signal
from app.settings import load_settings
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.people import tokens
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database
from listener.context import Context
from listener.service import create_app

Beside = Callable[[Database, Settings], AbstractContextManager[Callable[[], bool] | None]]
"""Runs beside the listener, and may give `/readyz` a way to ask whether it can assess."""


def listener(host: Host = LOOPBACK, port: Port = 8000) -> None:
    run_listener(host, port, nullcontext(load_settings()), lambda db, settings: nullcontext())


def run_listener(
    host: str, port: int, clinic: AbstractContextManager[Settings], beside: Beside, *, demo: bool = False
) -> None:
    start_logging()
    stop = stop_on_signal()
    with bind(host, port) as bound, clinic as settings:
        # Cards need a link to the web queue even where nobody has said what its public address is.
        settings = settings.model_copy(update={"page_url": settings.page_link("") or address(bound)})
        with open_database(settings, upgrade=True) as db, beside(db, settings) as can_assess:
            typer.echo(f"Listening on {address(bound)}")
            _offer_sign_in(db, settings, demo)
            serve_http(create_app(Context(db, settings, demo, can_assess)), bound, stop)


def _offer_sign_in(db: Database, settings: Settings, demo: bool) -> None:
    with db.begin() as tx:
        code = tokens.first_link(tx, COMMAND_LINE, always=demo)
    if code:
        typer.echo(f"Sign in (once, within an hour): {settings.page_link(f'/sign-in?code={code}')}")
