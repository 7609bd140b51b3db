"""The main report: accuracy, calibration and response times, overall and by group."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from sqlalchemy import ColumnElement, func, select

from crisis_alert.errors import CrisisAlertError
from crisis_alert.reports.grouping import By, group_name, is_partial, response_times_of, split_by
from crisis_alert.reports.performance import Performance
from crisis_alert.reports.period import Period
from crisis_alert.reports.reliability import Reliability
from crisis_alert.reports.response_times import ResponseTimes
from crisis_alert.reports.subgroups import subgroup
from crisis_alert.reports.traffic import Mask, Traffic
from crisis_alert.reports.traffic_query import (
    FIRST_SENT,
    read_alerts,
    read_cells,
    traffic_of,
)
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import alerts, messages
from crisis_alert.store.values import Label


@dataclass(frozen=True)
class Group:
    name: str
    """A day, the Saturday that ends a week, a model version or an attribute's value."""
    performance: Performance
    response_times: ResponseTimes
    calibration: Reliability | None
    """None for a day or a week."""
    partial: bool
    """The period holds only part of this day or week, or it is not yet over."""


@dataclass(frozen=True)
class Questionnaires:
    forms: int
    alerts: int
    confirmed: int
    """Alerts labelled a crisis."""
    dismissed: int


@dataclass(frozen=True)
class Report:
    period: Period
    by: By | None
    attribute: str | None
    unassessed: int
    """Messages that wait to be assessed. No figure counts them."""
    performance: Performance
    response_times: ResponseTimes
    calibration: Reliability
    labelled_calibration: Reliability
    """On labelled messages alone, so it presumes nothing. Its Brier score is not that of all traffic."""
    groups: list[Group]
    """In order of name. Every day or week of the period is here, with messages or not."""
    questionnaires: Questionnaires
    """No other figure counts them."""


def summary_report(
    tx: Transaction, period: Period, by: By | None = None, attribute: str | None = None, named: Collection[str] = ()
) -> Report:
    """Accuracy, calibration and response times, overall and by group. Naming an attribute groups by it.

    `named` are the settings' `named_attributes`.
    """
    by = by or (By.ATTRIBUTE if attribute else None)
    column = _group_column(tx, period, by, attribute, named)
    cells, unassessed = read_cells(tx, period, column)
    timed = read_alerts(tx, period, column)
    groups = []
    if by:
        cells_of, timed_of = split_by(cells, by), split_by(timed, by)
        dated, began = column is None, tx.scalar(FIRST_SENT)
        for name in sorted({group_name(by, day, None) for day in period.days()} if dated else cells_of):
            part = traffic_of(cells_of[name])
            calibration = None if dated else _calibration(part, part.judged)
            times, partial = response_times_of(timed_of[name], tx.now), is_partial(by, name, period, began, tx.now)
            groups.append(Group(name, Performance.measure(part), times, calibration, partial))
    whole = traffic_of(cells)
    presumed, labelled = _calibration(whole, whole.judged), _calibration(whole, whole.fairly_labelled)
    performance = Performance.measure(whole)
    figures = (performance, response_times_of(timed, tx.now), presumed, labelled)
    return Report(period, by, attribute, unassessed, *figures, groups, _count_questionnaires(tx, period))


def _group_column(
    tx: Transaction, period: Period, by: By | None, attribute: str | None, named: Collection[str]
) -> ColumnElement[Any] | None:
    if by == By.ATTRIBUTE and not attribute:
        raise CrisisAlertError("Name the attribute to group by, such as age_band")
    if by != By.ATTRIBUTE and attribute:
        raise CrisisAlertError(f"A report is grouped by {by} or by an attribute, not both")
    if attribute:
        return subgroup(tx, period, attribute, named)
    return messages.c.model_version if by == By.MODEL_VERSION else None


def _calibration(traffic: Traffic, which: Mask) -> Reliability:
    return Reliability.measure(traffic.crisis[which], traffic.probability[which])


def _count_questionnaires(tx: Transaction, period: Period) -> Questionnaires:
    labelled = (func.count(alerts.c.id).filter(messages.c.label == label) for label in Label)
    query = select(func.count(), func.count(alerts.c.id), *labelled).select_from(messages.outerjoin(alerts))
    sent = (messages.c.sent_at >= period.start, messages.c.sent_at < period.end)
    return Questionnaires(*tx.execute(query.where(messages.c.is_form, *sent)).one())
