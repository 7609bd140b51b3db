from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from app.commands.retrain import judge, show_model
from app.settings import load_settings
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.errors import CrisisAlertError
from crisis_alert.retraining import registry
from crisis_alert.retraining.archive import unpack
from crisis_alert.retraining.shadow import Tally, tally
from crisis_alert.settings import Settings
from crisis_alert.store.database import Transaction

app = typer.Typer()

Version = Annotated[str, typer.Argument(help="The version, or one of the parts that + joins in it.")]


@contextmanager
def _transaction() -> Iterator[tuple[Transaction, Settings]]:
    """It takes no lock of its own, so a command that only reads holds up no writer."""

    settings = load_settings()
    with open_database(settings) as db, db.begin(lock=False) as tx:
        yield tx, settings


@app.command("list")
def list_models() -> None:
    """List the stored models, newest first."""

    with _transaction() as (tx, settings):
        found = registry.list_models(tx, settings)
    if not any(model.state == registry.State.LIVE for model in found):
        typer.echo("The configured model is in use.")
    for model in found:
        made = model.created_at.astimezone(settings.timezone)
        typer.echo(f"{model.version}\t{model.state}\t{made:%Y-%m-%d %H:%M}\t{model.obstacle or 'It can be promoted.'}")


@app.command()
def show(version: Version) -> None:
    """Show a model's verdict, what is left to label, and how it has done in shadow."""

    with _transaction() as (tx, settings):
        model = registry.find(tx, version)
        show_model(tx, model, settings)
        if counts := tally(tx, model.version):
            _show_tally(counts)


def _show_tally(tally: Tally) -> None:
    typer.echo(f"In shadow it has scored {tally.messages} messages.")
    typer.echo(f"{'alerts by':16}{'crisis':>8}{'not crisis':>12}{'unlabelled':>12}")
    for name, alerts in (("both", tally.both), ("this one only", tally.only_shadow), ("live only", tally.only_live)):
        typer.echo(f"{name:16}{alerts.crisis:8}{alerts.not_crisis:12}{alerts.unlabelled:12}")


@app.command("import")
def import_folder(
    folder: Annotated[Path, typer.Argument(help="A folder from `train` or `model export`.")],
    labels_until: Annotated[
        datetime | None,
        typer.Option(
            formats=["%Y-%m-%d"],
            help="The last day of this clinic's messages that it learnt from. It is judged on later ones. "
            "Default: it may have learnt from any so far.",
        ),
    ] = None,
) -> None:
    """Store a model folder as a candidate, and compare it with the current model."""

    before = datetime.now(UTC)
    if labels_until:
        if not 1970 <= labels_until.year <= before.year:
            raise CrisisAlertError("--labels-until must be a day between 1970 and today")
        before = min(before, (labels_until + timedelta(days=1)).replace(tzinfo=load_settings().timezone))
    judge(lambda retrainer: retrainer.import_folder(folder, before))


@app.command()
def compare(version: Version) -> None:
    """Compare a stored model with the current one again, as after labelling what its verdict asked for."""
    judge(lambda retrainer: retrainer.compare(version))


@app.command()
def shadow(
    version: Annotated[str | None, typer.Argument(help="The candidate's version.")] = None,
    stop: Annotated[bool, typer.Option("--stop", help="End the shadow run.")] = False,
) -> None:
    """Let a candidate score live messages too, alerting nobody."""

    if stop == bool(version):
        raise CrisisAlertError("Give either a version or --stop")
    with _transaction() as (tx, _):
        model = registry.start_shadow(tx, version, COMMAND_LINE) if version else registry.stop_shadow(tx, COMMAND_LINE)
    typer.echo(f"{model.version} is {'no longer ' if stop else ''}in shadow.")


@app.command()
def promote(version: Version) -> None:
    """Put a candidate in use on every alerter, if its verdict allows it."""

    with _transaction() as (tx, settings):
        promotion = registry.promote(tx, version, COMMAND_LINE, settings)
    if not promotion.promoted:
        raise CrisisAlertError(promotion.message)
    typer.echo(promotion.message)


@app.command()
def rollback() -> None:
    """Go back, on every alerter, to the model that the live one replaced."""

    with _transaction() as (tx, _):
        message = registry.roll_back(tx, COMMAND_LINE)
    typer.echo(message)


@app.command()
def export(version: Version, out: Annotated[Path, typer.Option(help="A new folder.")]) -> None:
    """Write a stored model as a folder, for `score` and `evaluate`. It can hold phrases that patients wrote."""

    with _transaction() as (tx, _):
        content = registry.export(tx, version, COMMAND_LINE)
        try:
            out.mkdir(mode=0o700, parents=True)
        except OSError as error:
            raise CrisisAlertError(f"Cannot make the folder {out}: {error.strerror}") from None
    unpack(content, out)
    typer.echo(f"Wrote {out}. Guard it as you would patient text.")


@app.command()
def discard(version: Version) -> None:
    """Delete a stored model that is not live."""

    with _transaction() as (tx, _):
        model = registry.discard(tx, version, COMMAND_LINE)
    typer.echo(f"Discarded {model.version}.")
