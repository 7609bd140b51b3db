"""`crisis-alert retrain`: fit a candidate to the labels in the database, and judge it."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated
from urllib.parse import urlencode

import typer

from app.commands.terminal import progress_bar
from app.settings import load_settings
from app.wiring import COMMAND_LINE, open_database
from crisis_alert.retraining import registry
from crisis_alert.retraining.registry import Model
from crisis_alert.retraining.verdict import Verdict
from crisis_alert.settings import Settings
from crisis_alert.store.database import Transaction

if TYPE_CHECKING:
    from crisis_alert.retraining.candidates import Retrainer


def retrain(
    from_configured: Annotated[
        bool,
        typer.Option("--from-configured", help="Start from the configured model and not the promoted one."),
    ] = False,
) -> None:
    judge(lambda retrainer: retrainer.retrain(from_configured=from_configured))


def judge(act: Callable[[Retrainer], Model]) -> None:
    """Do something that ends in a verdict, and print that."""
    # An alerter may share the machine. NumPy is imported afterwards, so that its threads inherit the priority.
    os.nice(19)
    from crisis_alert.retraining.candidates import Retrainer

    settings = load_settings()
    with open_database(settings) as db:
        with progress_bar("Scoring") as show:
            model = act(Retrainer(db, settings, COMMAND_LINE, progress=show))
        with db.read() as tx:
            show_model(tx, model, settings)


def show_model(tx: Transaction, model: Model, settings: Settings) -> None:
    report, wanted = model.report, registry.to_label(tx, model)
    learnt = "" if report.labels is None else f" on {report.labels} labels, of which {report.crises} are crises"
    typer.echo(f"{model.version} ({model.state}): {report.origin}{learnt}")
    if report.verdict:
        _show_figures(report.verdict, settings)
    short = model.version.rpartition("+")[2] if report.origin == "retrained" else model.version
    typer.echo(
        registry.obstacle(tx, model, settings) or f"Passed. To put it in use: crisis-alert model promote {short}"
    )
    if wanted:
        typer.echo(f"Label these {len(wanted)}, then run: crisis-alert model compare {short}")
    for message in wanted:
        path = f"/messages?{urlencode({'message_id': message.message_id})}"
        typer.echo(f"  {settings.page_link(path) or path}")


def _show_figures(verdict: Verdict, settings: Settings) -> None:
    found = verdict.comparison
    first, last = (f"{time.astimezone(settings.timezone):%Y-%m-%d}" for time in (verdict.since, verdict.until))
    typer.echo(f"Compared with {verdict.against}")
    typer.echo(f"Held out: {found.messages} messages, {found.crises} of them crises, from {first} to {last}")
    if found.current and found.candidate:
        typer.echo(f"{'':10}{'cost':>8}{'sensitivity':>13}{'false alarms':>14}")
        for name, showing in (("current", found.current), ("candidate", found.candidate)):
            typer.echo(f"{name:10}{showing.cost:8.1f}{showing.sensitivity:13.3f}{showing.false_alarm_rate:14.2%}")
