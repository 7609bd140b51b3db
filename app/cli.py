"""The `crisis-alert` command: what each of its commands does. Each lives in the module of its name."""

import gc
import os
import sys
import threading
from importlib.metadata import version
from typing import Annotated

import typer

from app.lazy import lazy_group
from crisis_alert.errors import CrisisAlertError
from crisis_alert.threads import MODEL_THREAD

RUN = {
    "serve": "Migrate the database, then run the alerter and the listener.",
    "alerter": "Run the background half alone: polling, assessing, delivering, escalating and the watchdog.",
    "listener": "Run the HTTP half alone: ingest, Slack interactions, REST and the pages.",
    "migrate": "Bring the database to the current schema. The three commands above do so too.",
}
MANAGE = {
    "doctor": "Check the database, model, sources, public URL and Slack, and preview the daily alert volume.",
    "backfill": "Assess the history before each source's first poll, for reports and labelling. It alerts nobody.",
    "people": "Add, list and remove members of staff.",
    "token": "Manage access tokens.",
    "slack": "Set up Slack.",
    "deliveries": "See what was sent on each route, and send it again.",
    "patients": "Load risk tiers, or erase a patient's text.",
    "report": "Measure the service against specialists' labels.",
}
MODELS = {
    "score": "Print a file's rows as CSV, each with its probability, decision, category, urgency and reasons.",
    "questionnaires": "Print a file's questionnaires as CSV, each with its decision and reasons.",
    "train": "Fit, tune and calibrate a Lasso, or with --bert both scorers, and print cross-validated accuracy.",
    "evaluate": "Print sensitivity, specificity, PPV, NPV and AUC, with 95% intervals.",
    "retrain": "Fit a candidate to this clinic's labels, and compare it with the current model. It promotes nothing.",
    "model": "Judge, shadow, promote and roll back models.",
    "terms": "Weigh the crisis terms, and propose new ones from misses.",
}
ANALYSES = {
    "nowcast": "Print CSV of week,estimate,low,high for the weeks whose target is still blank, and for a test year.",
    "notes": "Find concepts in chart notes, and score each patient's risk from them.",
}

cli = lazy_group(
    {"Run the service": RUN, "Manage it": MANAGE, "Score and improve": MODELS, "Analyses": ANALYSES},
    lambda name: f"app.commands.{name}",
    no_args_is_help=True,
    add_completion=False,
    # Rich tracebacks can show local variables, and those hold patient text.
    pretty_exceptions_enable=False,
)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"crisis-alert {version('crisis-alert')}")
        raise typer.Exit


@cli.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version and exit.")] = False,
) -> None:
    """Finds patient messages that signal a crisis and puts them before a specialist."""


def main() -> None:
    gc.set_threshold(10_000)  # At the default, a tenth of a backlog's time goes on looking for cycles.
    try:
        cli()
    except CrisisAlertError as error:
        typer.echo(f"Error: {error}", err=True)
        _exit(1)
    except SystemExit as ending:
        _exit(ending.code)


def _exit(status: str | int | None) -> None:
    """Python's own clean-up aborts the process if a thread is still inside ONNX Runtime, loading a model."""
    if isinstance(status, int) and any(thread.name == MODEL_THREAD for thread in threading.enumerate()):
        sys.stdout.flush()
        os._exit(status)
    sys.exit(status)
