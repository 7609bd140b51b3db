"""What the service commands share: their options, logging, and a way to be stopped."""

import logging
import signal
import threading
from typing import Annotated

import typer

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")]
LOOPBACK = "127.0.0.1"


def start_logging() -> None:
    """Our own events, and other libraries' warnings. Theirs at lower levels can hold URLs and bodies."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", level=logging.WARNING)
    for package in ("app", "alerter", "listener", "crisis_alert"):
        logging.getLogger(package).setLevel(logging.INFO)
    logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)


def stop_on_signal() -> threading.Event:
    stop = threading.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: stop.set())
    return stop
