from datetime import timedelta
from typing import Annotated, Literal

import typer

from app.settings import load_settings
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.people import tokens
from crisis_alert.people.roles import Holder, Role
from crisis_alert.triage import team

app = typer.Typer()

Name = Annotated[str, typer.Argument(help="Who or what holds it. Labels and the audit trail show this name.")]
RoleName = Annotated[Literal["ingest", "viewer", "specialist", "admin"], typer.Option(help="What it may do.")]
Days = Annotated[int | None, typer.Option(min=1, max=3650, help="How long it lasts.", show_default="until revoked")]


def _create(name: str, role: str, kind: str, days: int | None = None) -> str:
    with open_database() as db, db.begin() as tx:
        ends_by = tx.now + timedelta(days) if days else None
        return tokens.create(tx, Holder(name, Role(role)), tokens.TokenKind(kind), COMMAND_LINE, ends_by)


@app.command()
def create(name: Name, role: RoleName, days: Days = None) -> None:
    """Print a new token. Only its hash is stored, so it cannot be shown again."""
    typer.echo(_create(name, role, "bearer", days))


@app.command()
def link(name: Name, role: RoleName) -> None:
    """Print a sign-in link for the web pages. It works once, within an hour."""
    path = f"/sign-in?code={_create(name, role, 'link')}"
    typer.echo(load_settings().page_link(path) or f"http://127.0.0.1:8000{path}")


@app.command("list")
def list_tokens() -> None:
    """List the tokens in use: name, role, and the days (UTC) when each was made and expires."""
    with open_database() as db, db.read() as tx:
        for token in tokens.in_use(tx):
            expiry = f"expires {token.expires_at:%Y-%m-%d}" if token.expires_at else "never expires"
            typer.echo(f"{token.name}\t{token.role}\t{token.created_at:%Y-%m-%d}\t{expiry}")


@app.command()
def revoke(name: Name) -> None:
    """End every token, link and session of this name, at once. `people remove` also ends their clicks in Slack."""
    with open_database() as db, db.begin() as tx:
        released = team.revoke_tokens(tx, name, COMMAND_LINE)
    typer.echo(f"Revoked. {released} case(s) went back to the queue." if released else "Revoked.")
