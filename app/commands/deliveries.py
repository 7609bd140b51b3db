from typing import Annotated

import typer

from app.settings import load_settings
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.configured import configured_sources
from crisis_alert.monitoring import health
from crisis_alert.outbox import replays, routes
from crisis_alert.outbox.routes import Route
from crisis_alert.triage import sources

app = typer.Typer()

Ids = Annotated[list[int], typer.Argument(min=1, max=10**15, help="Ids from `deliveries list`.")]


@app.command("list")
def list_deliveries(
    route: Annotated[str | None, typer.Option(help="Only this route, such as webhook, fhir or slack.")] = None,
    unsent: Annotated[bool, typer.Option("--unsent", help="Only those that the far side has not accepted.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000)] = 50,
) -> None:
    """List deliveries, newest first."""
    if route not in (None, *Route):
        raise CrisisAlertError(f"--route is one of {', '.join(Route)}.")
    with open_database() as db, db.read() as tx:
        found = replays.newest(tx, limit, route=route, unsent=unsent)
    typer.echo("id\tcreated (UTC)\troute\tevent\tcase\tattempts\tstate")
    for it in found:
        state = it.error or ("sent" if it.sent_at else "waiting")
        cells = (it.id, f"{it.created_at:%Y-%m-%d %H:%M:%S}", it.route, it.event, it.case_id or "", it.attempts, state)
        typer.echo("\t".join(map(str, cells)))


@app.command()
def replay(ids: Ids) -> None:
    """Try unsent deliveries now, or send webhooks and Tasks again."""
    with open_database() as db, db.begin() as tx:
        queued = [replays.replay(tx, delivery_id, COMMAND_LINE) for delivery_id in ids]
    for delivery in queued:
        typer.echo(f"Delivery {delivery.id} is due on the {delivery.route} route.")


@app.command()
def discard(ids: Ids) -> None:
    """Stop retrying webhooks or Tasks that the far side will never take."""
    with open_database() as db, db.begin() as tx:
        for delivery_id in ids:
            replays.discard(tx, delivery_id, COMMAND_LINE)
    typer.echo("Discarded.")


@app.command()
def retire() -> None:
    """Stop using the routes, sources and listener that you have removed, and give up what waits on them."""
    settings = load_settings()
    with open_database(settings) as db, db.begin() as tx:
        if not health.status(tx, settings).running[health.Half.ALERTER]:
            raise CrisisAlertError("No alerter is running, so there is no telling which routes are still served.")
        retired = routes.retire_unserved(tx, settings, COMMAND_LINE)
        # A source of these settings may only be slow, and must keep its place.
        own = {source.name for source in configured_sources(settings)}
        unpolled = [name for name in sources.unserved(tx, settings) if name not in own]
        sources.retire(tx, unpolled, COMMAND_LINE)
        retired += [*unpolled, *(["the listener"] if health.retire_listeners(tx, settings, COMMAND_LINE) else [])]
    typer.echo(f"Retired: {', '.join(retired)}." if retired else "An alerter serves every route and source.")
