"""The director's report: how promptly the team answered alerts of every origin, and how their cases ended."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from crisis_alert.errors import CrisisAlertError
from crisis_alert.reports.case_histories import read_histories
from crisis_alert.reports.flat import flat, lines_of_rows
from crisis_alert.reports.period import Period
from crisis_alert.reports.team_work import Figures, Item, ItemKind, Targets, items_of
from crisis_alert.reports.wording import duration, plural
from crisis_alert.settings import EscalationSettings
from crisis_alert.store.database import Transaction

_WEEKDAYS = ("Sun", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat")
_HOURS = [f"{weekday} {hour:02}:00" for weekday in _WEEKDAYS for hour in range(24)]
_NONE, _NOBODY = "(none)", "(nobody)"
_LEAST_DELAY = 60


@dataclass(frozen=True)
class Row:
    name: str
    figures: Figures


@dataclass(frozen=True)
class Waits:
    count: int
    longest_seconds: float | None

    @classmethod
    def of(cls, seconds: Sequence[float]) -> Waits:
        return cls(len(seconds), max(seconds, default=None))

    @classmethod
    def unanswered(cls, items: Sequence[Item], kind: ItemKind, now: datetime) -> Waits:
        return cls.of([item.seconds(now) for item in items if item.kind == kind and item.answered_at is None])


@dataclass(frozen=True)
class DirectorsReport:
    period: Period
    made_at: datetime
    target_minutes: Targets
    total: Figures
    by: dict[str, list[Row]]
    """By `urgency`, `category`, `origin`, `person` and `hour`. Each adds up to the total, and has no empty row."""
    alerts_waiting: Waits
    follow_ups_waiting: Waits
    """Both have never been answered, whichever period they belong to."""
    alerts_waiting_again: int
    """Answered once, and now escalating again: for a new reading, an owner or progress."""
    alerts_raised_late: Waits
    """Their messages had waited past the target before the alert, as in an outage. No other figure counts that."""
    notes: list[str]
    """How to read it, in whole sentences."""

    def week(self) -> dict[str, list[Figures | None]]:
        """Each weekday's 24 hours."""
        hours = {row.name: row.figures for row in self.by["hour"]}
        return {weekday: [hours.get(name) for name in _HOURS if name.startswith(weekday)] for weekday in _WEEKDAYS}

    def lateness(self) -> str:
        """A caution, if one is due."""
        if (late := self.alerts_raised_late).longest_seconds is None:
            return ""
        return (
            f"The service raised {plural(late.count, 'alert')} late, up to {duration(late.longest_seconds)} "
            "after the message arrived. The times below leave that wait out."
        )

    def csv_lines(self) -> list[list[Any]]:
        """The period, the targets and what waits are on every line, so that several months' files can be joined."""
        rows = [("total", Row("(all)", self.total)), *((by, row) for by, rows in self.by.items() for row in rows)]
        days = {"first": self.period.first, "last": self.period.last}
        shared = (
            "target_minutes",
            "alerts_waiting",
            "follow_ups_waiting",
            "alerts_waiting_again",
            "alerts_raised_late",
        )
        rest = flat({name: getattr(self, name) for name in shared})
        return lines_of_rows([{**days, "by": by, "name": row.name, **flat(row.figures), **rest} for by, row in rows])


def choose_targets(escalation: EscalationSettings, standard: float | None, imminent: float | None) -> Targets:
    """In minutes. By default an alert is in time if it is answered before it would escalate."""
    if standard is None:
        standard = escalation.after_seconds / 60
    if imminent is None:
        imminent = min(standard, escalation.imminent_seconds / 60)
    if not (0 <= standard < 1e6 and 0 <= imminent < 1e6):
        raise CrisisAlertError("A target must be between 0 and a million minutes")
    return Targets(standard, imminent)


def directors_report(tx: Transaction, period: Period, targets: Targets) -> DirectorsReport:
    histories, now, start, end = read_histories(tx, period), tx.now, period.start, period.end
    every = [item for history in histories.cases.values() for item in items_of(histories, history, now)]
    items = [item for item in every if start <= item.at < end]

    def rows(name_of: Callable[[Item], str], order: Callable[[str], Any] = _bracketed_last) -> list[Row]:
        groups = defaultdict(list)
        for item in items:
            groups[name_of(item)].append(item)
        return [Row(name, Figures.measure(groups[name], targets, now)) for name in sorted(groups, key=order)]

    by = {
        "urgency": rows(lambda item: item.urgency),
        "category": rows(lambda item: item.category or _NONE),
        "origin": rows(lambda item: item.origin or _NONE),
        "person": rows(lambda item: item.person or _NOBODY),
        "hour": rows(lambda item: _hour_of_week(item.at.astimezone(period.timezone)), _HOURS.index),
    }
    alerts, follow_ups = (Waits.unanswered(every, kind, now) for kind in (ItemKind.ALERT, ItemKind.FOLLOW_UP))
    total, again = Figures.measure(items, targets, now), histories.count_waiting_again()
    late = Waits.of([item.delay for item in items if item.delay > max(targets.seconds_for(item), _LEAST_DELAY)])
    return DirectorsReport(period, now, targets, total, by, alerts, follow_ups, again, late, _notes(targets))


def _bracketed_last(name: str) -> tuple[bool, str]:
    return name in (_NONE, _NOBODY), name.casefold()


def _hour_of_week(local: datetime) -> str:
    return _HOURS[local.isoweekday() % 7 * 24 + local.hour]


def _notes(targets: Targets) -> list[str]:
    return [
        f"The target is {targets.standard:g} min, or {targets.imminent:g} min if imminent, "
        "from when an alert is raised or a follow-up falls due until someone first answers.",
        "An alert that still waits counts with its wait so far, and ≥ marks a time that it could yet raise.",
        "Whoever opens a case by hand usually answers it in that moment.",
        "An alert is listed under whoever first answered it, an outcome under whoever resolved the case, "
        "and an escalation or a follow-up under the case's owner at the time.",
    ]
