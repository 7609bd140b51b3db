from typing import Annotated

import typer

from app.wiring import COMMAND_LINE, open_database
from crisis_alert.people import directory, duty
from crisis_alert.people.roles import Holder, Role
from crisis_alert.triage import team

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="Labels, cases and the audit trail show this name.")]


@app.command()
def add(
    name: Name,
    role: Annotated[Role, typer.Option(help="What they may do.")],
    email: Annotated[str | None, typer.Option(help="Joins their Slack, PagerDuty and single sign-on accounts.")] = None,
) -> None:
    """Add a person, or change the one of this name."""
    with open_database() as db, db.begin() as tx:
        team.save_person(tx, Holder(name, role), email, COMMAND_LINE)
    typer.echo("Saved.")


@app.command("list")
def list_people() -> None:
    """List everyone, with their role, email address, Slack account and duty."""
    with open_database() as db, db.read() as tx:
        on_duty = duty.on_duty(tx)
        for it in directory.everyone(tx):
            typer.echo(
                "\t".join([it.name, it.role, it.email or "", it.chat_id or "", "on duty" * (it.actor in on_duty)])
            )


@app.command()
def remove(name: Name) -> None:
    """End their sessions, tokens and clicks, and put their cases back in the queue."""
    with open_database() as db, db.begin() as tx:
        released = team.remove_person(tx, name, COMMAND_LINE)
        namesakes = directory.alike(directory.everyone(tx), name)
    typer.echo(f"Removed. {released} case(s) went back to the queue.")
    for person in namesakes:
        typer.echo(f"{person.name!r} is stored as another person, and still has access.")
