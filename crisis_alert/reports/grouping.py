"""Splits a period's messages and alerts by day, week, model version or attribute."""

from collections import defaultdict
from collections.abc import Iterable
from datetime import date, datetime
from enum import StrEnum

from crisis_alert.reports.period import DAY, Period, week_ending
from crisis_alert.reports.response_times import ResponseTimes
from crisis_alert.reports.traffic_query import (
    Cell,
    TimedAlert,
)

NO_VALUE = "(none)"


class By(StrEnum):
    DAY = "day"
    WEEK = "week"
    MODEL_VERSION = "model_version"
    ATTRIBUTE = "attribute"


def group_name(by: By, day: date, group: str | None) -> str:
    if by in (By.DAY, By.WEEK):
        return str(day if by == By.DAY else week_ending(day))
    return group or NO_VALUE


def is_partial(by: By, name: str, period: Period, began: datetime | None, now: datetime) -> bool:
    """Whether a day or a week is not yet over, or reaches outside the period, or the feed `began` late in it."""
    if by not in (By.DAY, By.WEEK):
        return False
    last = date.fromisoformat(name)
    first = last - 6 * DAY if by == By.WEEK else last
    began_in_it = began is not None and period.midnight(first + DAY) <= began < period.midnight(last + DAY)
    return began_in_it or first < period.first or last > period.last or period.midnight(last + DAY) > now


def split_by[Item: (Cell, TimedAlert)](items: Iterable[Item], by: By) -> defaultdict[str, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[group_name(by, item.day, item.group)].append(item)
    return groups


def response_times_of(timed: list[TimedAlert], now: datetime) -> ResponseTimes:
    return ResponseTimes.measure([alert.timeline for alert in timed], now.timestamp())
