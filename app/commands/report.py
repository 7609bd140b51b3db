import sys
from dataclasses import asdict, astuple
from typing import Annotated, Literal

import typer

from app.commands.report_tables import print_director, print_drift, print_report, print_staffing
from app.commands.reporting import Days, First, Last, open_period, print_json, print_table
from app.commands.terminal import AsJson, note
from app.settings import load_settings
from app.wiring import COMMAND_LINE
from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.safe_csv import SafeCsvWriter
from crisis_alert.reports import term_evidence
from crisis_alert.reports.director import choose_targets, directors_report
from crisis_alert.reports.drift import drift_report
from crisis_alert.reports.grouping import NO_VALUE, By
from crisis_alert.reports.misses import misses
from crisis_alert.reports.staffing import ASSUMED, staffing_report
from crisis_alert.reports.subgroups import attribute_names
from crisis_alert.reports.summary import summary_report
from crisis_alert.reports.weekly import weekly_alerts

app = typer.Typer()


@app.command()
def director(
    first: First = None,
    last: Last = None,
    days: Days = 30,
    target_minutes: Annotated[float | None, typer.Option(help="Default: the time until an alert escalates.")] = None,
    imminent_target_minutes: Annotated[float | None, typer.Option(help="The same, for an imminent alert.")] = None,
    as_json: AsJson = False,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
) -> None:
    """Alerts answered within a target, times, escalations, outcomes and overdue follow-ups."""
    if as_json and as_csv:
        raise CrisisAlertError("Choose --json or --csv, not both")
    targets = choose_targets(load_settings().escalation, target_minutes, imminent_target_minutes)
    with open_period(first, last, days) as (db, period), db.read() as tx:
        result = directors_report(tx, period, targets)
    if as_csv:
        SafeCsvWriter(sys.stdout).writerows(result.csv_lines())
    else:
        (print_json if as_json else print_director)(result)


@app.command()
def performance(
    first: First = None,
    last: Last = None,
    days: Days = 30,
    by: Annotated[Literal["day", "week", "model_version"] | None, typer.Option(help="Also by group.")] = None,
    attribute: Annotated[str | None, typer.Option(help="Also by this message attribute, such as age_band.")] = None,
    as_json: AsJson = False,
) -> None:
    """Accuracy of the alerts and of the filter alone, calibration and response times."""
    named = load_settings().named_attributes
    with open_period(first, last, days) as (db, period), db.read() as tx:
        result = summary_report(tx, period, By(by) if by else None, attribute, named)
        if attribute and [group.name for group in result.groups] == [NO_VALUE]:
            note(f"No message has the attribute {attribute!r}. The latest have: {attribute_names(tx, period, named)}")
    (print_json if as_json else print_report)(result)


@app.command("misses")
def list_misses(
    first: First = None,
    last: Last = None,
    days: Days = 30,
    text: Annotated[bool, typer.Option("--text", help="Show what the patients wrote. This is audited.")] = False,
    as_json: AsJson = False,
) -> None:
    """List every labelled crisis that the model did not alert on."""
    with open_period(first, last, days) as (db, period), db.begin(lock=False) as tx:
        found = misses(tx, period)
        texts = (
            {each.id: each.example.text for each in term_evidence.read_crises(tx, period, COMMAND_LINE)} if text else {}
        )
    if as_json:
        print_json([asdict(miss) | ({"text": texts.get(miss.id)} if text else {}) for miss in found])
        return
    typer.echo(f"{period}: {len(found):,} known misses")
    rows = [
        [
            *(f"{miss.sent_at.astimezone(period.timezone):%Y-%m-%d %H:%M}", miss.message_id, miss.patient_id),
            *(f"{miss.probability:.4f}", miss.decision, miss.passed_filter, miss.sampled),
        ]
        for miss in found
    ]
    if rows:
        header = ["Sent", "Message", "Patient", "Probability", "Decision", "Filter", "Sampled"]
        print_table("Misses", header, rows, words=(0, 1, 2))
    if rows and text:
        print_table(
            "Texts", ["Message", "Text"], ([each.message_id, texts.get(each.id)] for each in found), words=(0, 1)
        )


@app.command()
def staffing(
    first: First = None,
    last: Last = None,
    days: Days = 30,
    target_minutes: Annotated[float, typer.Option(help="The average wait to reach.")] = ASSUMED.target,
    urgent_minutes: Annotated[
        float | None, typer.Option(help="The wait of a message put first. Default: the median from sent to triaged.")
    ] = None,
    routine_minutes: Annotated[
        float | None, typer.Option(help="The wait of any other message.", show_default=f"{ASSUMED.routine}")
    ] = None,
    handling_minutes: Annotated[
        float | None, typer.Option(help="A specialist's work on one message.", show_default=f"{ASSUMED.handling}")
    ] = None,
    capacity: Annotated[list[int] | None, typer.Option(min=0, help="Show this daily capacity. Repeatable.")] = None,
    as_json: AsJson = False,
) -> None:
    """ATRIUM against daily capacity, and the capacity needed for a target time."""
    with open_period(first, last, days) as (db, period), db.read() as tx:
        result = staffing_report(
            tx,
            period,
            urgent_minutes=urgent_minutes,
            routine_minutes=routine_minutes,
            target_minutes=target_minutes,
            handling_minutes=handling_minutes,
            capacities=capacity or (),
        )
    (print_json if as_json else print_staffing)(result)


@app.command()
def drift(
    first: First = None,
    last: Last = None,
    days: Days = 7,
    baseline_days: Annotated[int, typer.Option(help="How many days before the period to compare it with.")] = 28,
    as_json: AsJson = False,
) -> None:
    """Compare volume, alert rate and scores with the weeks before."""
    with open_period(first, last, days) as (db, period), db.read() as tx:
        result = drift_report(tx, period, baseline_days)
    (print_json if as_json else print_drift)(result)


@app.command("weekly-alerts")
def print_weekly_alerts(first: First = None, last: Last = None, days: Days = 3660, as_json: AsJson = False) -> None:
    """Print a CSV of `week,crisis_alerts`, a stream for `nowcast`. A week is named for the Saturday that ends it."""
    with open_period(first, last, days) as (db, period), db.read() as tx:
        weeks = weekly_alerts(tx, period)
    if not weeks:
        note("The period holds no whole week of messages.")
    if as_json:
        print_json(weeks)
    else:
        SafeCsvWriter(sys.stdout).writerows([("week", "crisis_alerts"), *map(astuple, weeks)])
