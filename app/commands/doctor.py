from typing import Annotated

import typer

from app.doctor import Doctor, Result
from app.settings import load_settings


def doctor(
    send_test: Annotated[
        bool,
        typer.Option("--send-test", help="Also send a marked test alert on each route. It pages whoever is on call."),
    ] = False,
) -> None:
    colours = {Result.OK: "green", Result.NOTE: "yellow", Result.FAIL: "red"}
    failed = False
    for subject, finding in Doctor(load_settings()).examine(send_test=send_test):
        failed |= finding.result == Result.FAIL
        typer.echo(f"{typer.style(f'{finding.result:<5}', fg=colours[finding.result])}{subject:<11} {finding.text}")
        if finding.mend:
            typer.echo(f"{'':17}{finding.mend}")
    raise typer.Exit(int(failed))
