"""The reports as people read them in a terminal."""

from dataclasses import astuple

import typer

from app.commands.reporting import print_table
from crisis_alert.evaluation.statistics import Estimate
from crisis_alert.reports.director import DirectorsReport, Row
from crisis_alert.reports.drift import DriftReport, PeriodTraffic, Shift
from crisis_alert.reports.hidden_misses import LEAST_LABELS
from crisis_alert.reports.performance import Performance, Screen
from crisis_alert.reports.reliability import Reliability
from crisis_alert.reports.response_times import ResponseTimes, Spread
from crisis_alert.reports.staffing import StaffingReport
from crisis_alert.reports.summary import Group, Report
from crisis_alert.reports.team_work import OUTCOMES, Figures
from crisis_alert.reports.wording import band, duration, percent, still_waiting
from crisis_alert.store.values import spoken

_ANSWERS = ["Alerts", "In target", "Median", "90th", "Longest", "Waiting", "Escalations", "Follow-ups overdue"]


def print_report(report: Report) -> None:
    counts = report.performance
    waiting = f", and {report.unassessed:,} not yet assessed" if report.unassessed else ""
    typer.echo(f"{report.period}: {counts.messages:,} messages{waiting}")
    if (forms := report.questionnaires).forms:
        labels = f"{forms.confirmed:,} confirmed, {forms.dismissed:,} dismissed"
        typer.echo(f"In no figure below: {forms.forms:,} questionnaire(s), with {forms.alerts:,} alert(s) ({labels})")
    if not counts.messages:
        return
    print_table(
        "Labels",
        ["", "Messages", "Unlabelled", "Unlabelled are"],
        [
            ["Alerts", counts.alerts, counts.unlabelled_alerts, "left out"],
            ["Review band", counts.reviews, counts.unlabelled_reviews, "presumed no crisis"],
            ["Random sample", counts.sampled, counts.unlabelled_sampled, "presumed no crisis"],
        ],
        words=(0, 3),
    )
    _print_accuracy(counts)
    _print_calibration(report.calibration, report.labelled_calibration)
    _print_times(report.response_times)
    if report.by:
        _print_groups(report.attribute or spoken(report.by), report.groups)


def _print_accuracy(performance: Performance) -> None:
    def column(screen: Screen, estimated: object = "", auc: object = "") -> list[object]:
        rates = (screen.specificity, screen.ppv, screen.npv, auc, screen.flagged_share)
        return [*astuple(screen.confusion), "", screen.sensitivity, estimated, *rates]

    names = ["True positives", "False positives", "False negatives", "True negatives", "Sensitivity", "  presumed"]
    names += ["  estimated", "Specificity", "PPV", "NPV", "AUC", "Share flagged"]
    model = column(performance.model, performance.estimated_sensitivity, performance.auc)
    rows = zip(names, model, column(performance.with_review), column(performance.filter_alone), strict=True)
    print_table("Accuracy, with 95% intervals", ["", "Alerts", "With review", "Filter alone"], rows)
    misses, fewest, most = performance.estimated_misses
    if misses is None:
        typer.echo(f"To estimate sensitivity, label at least {LEAST_LABELS} of the review band and of the sample.")
    else:
        known = performance.model.confusion.false_negatives
        typer.echo(f"Missed crises: {known:,} known, an estimated {misses:,.0f} ({fewest:,.0f}-{most:,.0f}) in all.")


def _wide(estimate: Estimate, style: str = ".2f") -> str:
    """For a figure that may be negative or tiny, which the usual form would garble."""
    value, low, high = (format(each or 0, style) for each in estimate)
    return str(estimate) if estimate.value is None else f"{value} ({low} to {high})"


def _print_calibration(calibration: Reliability, labelled: Reliability) -> None:
    fits = {"Presumed": calibration, "Labelled only": labelled}
    rows = ([name, _wide(fit.slope), _wide(fit.intercept)] for name, fit in fits.items())
    print_table("Calibration", ["", "Slope", "Intercept"], rows)
    print_table(
        "Calibration curve, presumed",
        ["Probability", "Messages", "Crises", "Predicted", "Observed"],
        (
            [
                band(each.low, each.high),
                each.messages,
                each.crises,
                f"{each.predicted:.2%}",
                _wide(each.observed, ".2%"),
            ]
            for each in calibration.curve
        ),
    )


def _median(spread: Spread) -> str | None:
    return "{} ({} to {})".format(*map(duration, (spread.median, spread.q1, spread.q3))) if spread.count else None


def _waiting(times: ResponseTimes) -> str:
    return still_waiting(times.untriaged, times.longest_untriaged)


def _print_times(times: ResponseTimes) -> None:
    unposted = times.sent_to_alerted.count - times.sent_to_posted.count
    steps = [
        ("Sent to alerted", times.sent_to_alerted, ""),
        ("Sent to posted", times.sent_to_posted, f"{unposted:,} not posted" if unposted else ""),
        ("Posted to triaged", times.posted_to_triaged, _waiting(times)),
        ("Sent to triaged", times.sent_to_triaged, _waiting(times)),
    ]
    print_table(
        "Response times",
        ["", "Alerts", "Median (IQR)", "Longest", "Left out"],
        ([name, spread.count, _median(spread), duration(spread.longest), left_out] for name, spread, left_out in steps),
        words=(0, 4),
    )


def _print_groups(title: str, groups: list[Group]) -> None:
    """Several narrow tables, so that each fits a terminal."""
    figures = [(group.name + " (part)" * group.partial, group.performance) for group in groups]
    print_table(
        "Sensitivity",
        [title, "Presumed", "Estimated", "Filter alone"],
        ([name, p.model.sensitivity, p.estimated_sensitivity, p.filter_alone.sensitivity] for name, p in figures),
    )
    print_table(
        "Precision and ranking",
        [title, "PPV", "Specificity", "AUC"],
        ([name, p.model.ppv, p.model.specificity, p.auc] for name, p in figures),
    )
    print_table(
        "Volume and speed",
        [title, "Messages", "Alerts", "Unlabelled", "Misses", "Sent to triaged", "Left out"],
        (
            [
                *(name, p.messages, p.alerts, p.unlabelled_alerts, p.model.confusion.false_negatives),
                *(_median(group.response_times.sent_to_triaged), _waiting(group.response_times)),
            ]
            for group, (name, p) in zip(groups, figures, strict=True)
        ),
        words=(0, 6),
    )
    if fits := [[g.name, _wide(g.calibration.slope), _wide(g.calibration.intercept)] for g in groups if g.calibration]:
        print_table("Calibration, presumed", [title, "Slope", "Intercept"], fits)


def print_staffing(report: StaffingReport) -> None:
    atrium, times = report.atrium, report.atrium.times
    typer.echo(
        f"{report.period}: {atrium.crises:,} labelled crises in {atrium.messages:,} messages, "
        f"and {report.unlabelled_alerts:,} unlabelled alerts"
    )
    if not atrium.crises:
        typer.echo("ATRIUM needs at least one labelled crisis.")
        return
    typer.echo("\n".join(report.assumptions))
    header = ["Put first a day", "Model", "Random", "Human"]
    print_table("ATRIUM: a crisis's average wait, in minutes", header, map(astuple, atrium.curve), words=())
    needs = {"Model": atrium.model, "Random": atrium.random, "Human": atrium.human}
    print_table(
        f"Needed for an average of {times.target:g} minutes",
        ["Ranked by", "Put first a day", "Specialist hours a day"],
        ([name, *(astuple(need) if need else ("out of reach", None))] for name, need in needs.items()),
    )


def print_drift(report: DriftReport) -> None:
    def column(window: PeriodTraffic) -> list[object]:
        rate, mean = window.alert_rate.value, window.mean_probability
        return [window.messages_per_day, *(None if each is None else f"{each:.2%}" for each in (rate, mean))]

    def verdict(shift: Shift, unit: str) -> list[object]:
        return [None if shift.size is None else unit.format(shift.size), spoken(shift.verdict)]

    drift = report.drift
    typer.echo(f"{report.period}, against {report.baseline.first} to {report.baseline.last}")
    names = ["Messages a day", "Alert rate", "Scores (mean)"]
    shifts = (
        verdict(drift.volume, "x{:.2f}"),
        verdict(drift.alert_rate, "x{:.2f}"),
        verdict(drift.scores, "PSI {:.3f}"),
    )
    rows = zip(names, column(drift.baseline), column(drift.recent), shifts, strict=True)
    print_table("Drift", ["", "Baseline", "Recent", "Change", "Verdict"], ([*row, *shift] for *row, shift in rows))
    old, new = report.baseline_model_versions, report.model_versions
    if old and new and old != new:
        typer.echo(f"The model changed, from {', '.join(old)} to {', '.join(new)}. That alone moves scores and alerts.")


def print_director(report: DirectorsReport) -> None:
    typer.echo(f"{report.period}, as of {report.made_at.astimezone(report.period.timezone):%Y-%m-%d %H:%M}")
    for name, now in (("Alerts", report.alerts_waiting), ("Follow-ups", report.follow_ups_waiting)):
        typer.echo(f"{name} of any date: {still_waiting(now.count, now.longest_seconds) or 'none waits'}")
    typer.echo(f"Answered before, and escalating again: {report.alerts_waiting_again:,}")
    if caution := report.lateness():
        typer.echo(caution)
    parts = {"In all": [Row("(all)", report.total)]} | {f"By {by}": rows for by, rows in report.by.items() if rows}
    for title, rows in parts.items():
        print_table(title, ["", *_ANSWERS], ([row.name, *_answers(row.figures)] for row in rows))
        if ended := [[row.name, *row.figures.outcomes.values()] for row in rows if row.figures.resolved]:
            print_table(f"{title}: outcomes", ["", *map(spoken, OUTCOMES)], ended)
    typer.echo("\n".join(["", *report.notes]))


def _answers(figures: Figures) -> list[object]:
    overdue = f"{figures.follow_ups_overdue:,} of {figures.follow_ups_due:,}"
    times = (figures.median, figures.p90, figures.longest)
    return [figures.alerts, percent(figures.share_in_target), *times, figures.waiting, figures.escalations, overdue]
