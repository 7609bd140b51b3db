from contextlib import nullcontext
from typing import Annotated

import typer

from app.commands.alerter import running_alerter
from app.commands.listener import run_listener
from app.demo import demo_clinic
from app.process import LOOPBACK, Host, Port
from app.settings import load_settings


def serve(
    host: Host = LOOPBACK,
    port: Port = 8000,
    demo: Annotated[
        bool, typer.Option("--demo", help="Sample messages, a database of its own, no outside route.")
    ] = False,
) -> None:
    run_listener(host, port, demo_clinic() if demo else nullcontext(load_settings()), running_alerter, demo=demo)
