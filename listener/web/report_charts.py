"""Which of a report's figures each chart draws. No statistic is computed here."""

from collections.abc import Callable
from datetime import date
from typing import TYPE_CHECKING, Literal

from crisis_alert.reports.wording import day, duration, full_date, percent, still_waiting
from listener.web.charts import Axis, Chart, Point, Series, count_axis, from_zero, named, rare_share_axis, share_axis
from listener.web.filters import interval

if TYPE_CHECKING:
    from crisis_alert.evaluation.statistics import Estimate
    from crisis_alert.reports.drift import Drift
    from crisis_alert.reports.performance import Performance
    from crisis_alert.reports.reliability import Reliability
    from crisis_alert.reports.staffing import Atrium
    from crisis_alert.reports.summary import Group, Report

_INTERVALS = "Lines are 95% intervals."
_DATED = {"day": "Day", "week": "Week ending"}
_Figure = tuple[float | None, float | None, float | None, str]
"""A value, its range, and how a tooltip words them."""


def group_names(report: Report) -> list[str]:
    if report.by not in _DATED:
        return [group.name for group in report.groups]
    return [full_date(date.fromisoformat(group.name)) + " (part)" * group.partial for group in report.groups]


def performance_charts(report: Report) -> list[Chart]:
    def rate(title: str, caption: str, pick: Callable[[Performance], Estimate]) -> Chart:
        rates = [pick(group.performance) for group in report.groups]
        series = _series(report, title, "dots", [(*each, _worded(each)) for each in rates])
        return _by_group(report, f"{caption} {_INTERVALS}", series, share_axis())

    def volume(title: str, caption: str, pick: Callable[[Performance], int]) -> Chart:
        counts = [pick(group.performance) for group in report.groups]
        series = _series(report, title, "bars", [(count, None, None, f"{count:,}") for count in counts])
        return _by_group(report, caption, series, from_zero([series], _compact, 1))

    return [
        rate("Sensitivity", "Known crises that the model alerted on.", lambda each: each.model.sensitivity),
        rate("Positive predictive value", "Labelled alerts that were crises.", lambda each: each.model.ppv),
        _response_times(report),
        _calibration(report.labelled_calibration),
        volume("Messages", "Assessed, by when they were sent.", lambda each: each.messages),
        volume("Alerts", "Raised by the model.", lambda each: each.alerts),
    ]


def _series(report: Report, title: str, mark: Literal["bars", "dots"], figures: list[_Figure]) -> Series:
    points = [
        Point(x, y, low, high, f"{name}: {words}", report.groups[x].partial)
        for x, (name, (y, low, high, words)) in enumerate(zip(group_names(report), figures, strict=True))
    ]
    return Series(title, mark, points)


def _by_group(report: Report, caption: str, series: Series, values: Axis) -> Chart:
    if report.by not in _DATED:
        return Chart(series.name, caption, named([]), values, [series], rows=group_names(report))
    if any(group.partial for group in report.groups):
        caption += f" An outlined mark is only part of a {report.by}."
    days = [date.fromisoformat(group.name) for group in report.groups]
    if days[0].year == days[-1].year:
        dates = named([day(each) for each in days], f"{_DATED[report.by]}, {days[0].year}")
    else:
        dates = named([full_date(each) for each in days], _DATED[report.by])
    return Chart(series.name, caption, dates, values, [series])


def _worded(figure: Estimate) -> str:
    return f"{percent(figure.value)} ({interval(figure)})"


def _compact(value: float) -> str:
    return f"{value / 1000:,g}k" if value >= 10_000 else f"{value:,g}"


def _response_times(report: Report) -> Chart:
    def minutes(group: Group) -> _Figure:
        times = group.response_times
        spread, waiting = times.sent_to_triaged, still_waiting(times.untriaged, times.longest_untriaged)
        median, low, high = (seconds and seconds / 60 for seconds in (spread.median, spread.q1, spread.q3))
        return median, low, high, duration(spread.median) + (f"; {waiting}" if waiting else "")

    series = _series(report, "Minutes from sent to triaged", "dots", list(map(minutes, report.groups)))
    caption = "The median, with a line through the middle half."
    if untriaged := report.response_times.untriaged:
        caption += f" It leaves out {untriaged:,} still waiting."
    return _by_group(report, caption, series, from_zero([series], _compact, 0.1))


def _calibration(calibration: Reliability) -> Chart:
    points = [
        Point(
            band.predicted,
            *band.observed,
            f"{band.crises:,} of {band.messages:,}, {percent(band.predicted, 2)} predicted",
        )
        for band in calibration.curve
    ]
    series = [Series("Observed", "dots", points), Series("Ideal", "guide", [Point(0, 0), Point(1, 1)])]
    caption = f"The share of labelled messages that were crises. {_INTERVALS}"
    return Chart("Calibration", caption, rare_share_axis("Predicted"), rare_share_axis(), series)


def staffing_chart(atrium: Atrium) -> Chart:
    most = max((point.capacity for point in atrium.curve), default=0)
    orders = {"model": "By the model", "random": "At random", "human": "By a reader who never errs"}
    series = [
        Series(name, "line", [Point(point.capacity, getattr(point, order)) for point in atrium.curve])
        for order, name in orders.items()
    ]
    series.append(Series("Target", "guide", [Point(0, atrium.times.target), Point(most, atrium.times.target)]))
    x = count_axis(most, "Messages put first each day")
    caption = "ATRIUM, by how the messages to answer first are chosen."
    return Chart("Average minutes to answer a crisis", caption, x, from_zero(series, _compact, 0.1), series)


def drift_chart(drift: Drift) -> Chart:
    names = [f"{band.low * 100:g}%" for band in drift.bands]
    series = []
    for name, total, counts in (
        ("This period", drift.recent.messages, [band.recent for band in drift.bands]),
        ("Baseline", drift.baseline.messages, [band.baseline for band in drift.bands]),
    ):
        series.append(Series(name, "line", [Point(x, n / total if total else None) for x, n in enumerate(counts)]))
    return Chart(
        "Scores", "The share of messages in each band.", named(names, "Probability from"), rare_share_axis(), series
    )
