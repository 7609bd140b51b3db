import typer

from app.wiring import open_database


def migrate() -> None:
    with open_database(upgrade=True):
        typer.echo("The database is up to date.")
