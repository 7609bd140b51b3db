"""`crisis-alert nowcast`: estimate a weekly count that is published late."""

import json
from pathlib import Path
from typing import Annotated

import typer

from app.commands.terminal import note, progress_bar
from crisis_alert.errors import CrisisAlertError
from crisis_alert.nowcast import estimating
from crisis_alert.nowcast import report as reporting
from crisis_alert.nowcast.weeks import read_weeks


def nowcast(
    file: Annotated[Path, typer.Argument(help="A table with columns week, target and the streams.")],
    test_year: Annotated[
        int | None, typer.Option(help="Also estimate this year, with its target hidden, and report the errors.")
    ] = None,
    stream: Annotated[
        list[Path] | None, typer.Option(help="A table of week and more streams, such as weekly alerts. Repeatable.")
    ] = None,
    plot: Annotated[Path | None, typer.Option(help="Draw the estimates to this .png, .svg or .pdf file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write the table of errors to this file, as JSON.")] = None,
) -> None:
    if plot and plot.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise CrisisAlertError("--plot must end in .png, .svg or .pdf")
    if report and report.resolve() in [path.resolve() for path in (file, *(stream or []))]:
        raise CrisisAlertError(f"--report would overwrite the input {report}")

    weeks = read_weeks(file, stream or [])
    with progress_bar("Fitting streams") as show:
        result = estimating.nowcast(weeks, test_year, show)
    if plot:
        reporting.plot(result, plot)
    if report:
        try:
            report.write_text(json.dumps(reporting.as_json(result), indent=2) + "\n", encoding="utf-8")
        except OSError as error:
            raise CrisisAlertError(f"Cannot write the report to {report}: {error.strerror}") from None
    typer.echo("week,estimate,low,high")
    for week, *values in zip(result.dates, result.chosen.estimates, result.low, result.high, strict=True):
        typer.echo(",".join([str(week), *(f"{value:.6g}" for value in values)]))
    note(*weeks.notes, *result.notes, reporting.as_text(result))
