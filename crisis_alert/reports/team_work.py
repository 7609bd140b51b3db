"""What the team had to do and did, one item at a time, and the figures over any set of items."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from enum import Enum, auto

import numpy as np

from crisis_alert.detection.assessment import Urgency
from crisis_alert.reports.case_histories import CaseHistory, Histories
from crisis_alert.reports.wording import MISSING, duration
from crisis_alert.store.database import Record
from crisis_alert.store.values import NO_CRISIS, Origin, Outcome

OUTCOMES = [*(outcome.value for outcome in Outcome), NO_CRISIS]
_NEVER = 1e12


class ItemKind(Enum):
    ALERT = auto()
    ESCALATION = auto()
    FOLLOW_UP = auto()
    OUTCOME = auto()


@dataclass(frozen=True, slots=True)
class Item:
    kind: ItemKind
    at: datetime
    case_id: int
    urgency: str
    category: str | None
    origin: str | None
    person: str | None
    answered_at: datetime | None = None
    """Of an alert or a follow-up."""
    outcome: str | None = None
    delay: float = 0
    """Seconds from a message's arrival to its alert."""

    def seconds(self, now: datetime) -> float:
        """How long it waited, or has waited so far."""
        return max(0.0, ((self.answered_at or now) - self.at).total_seconds())


def items_of(histories: Histories, history: CaseHistory, now: datetime) -> Iterator[Item]:
    """An item about a whole case is grouped with the case's first imminent alert, or else with its first alert."""
    case = history.case
    lead = min(history.alerts, key=lambda alert: alert.urgency != Urgency.IMMINENT, default=None)

    def item(
        kind: ItemKind,
        at: datetime,
        person: str | None,
        answered_at: datetime | None = None,
        alert: Record | None = lead,
    ) -> Item:
        # A case has no alert once all of them have moved to a later one.
        category, origin = (alert.category, alert.origin) if alert else (None, None)
        urgency = (alert or case).urgency
        who = histories.known_as.get(person or "", person)
        outcome = case.outcome if kind == ItemKind.OUTCOME else None
        return Item(kind, at, case.id, urgency, case.category or category, origin, who, answered_at, outcome)

    for alert in history.alerts:
        answered = item(
            ItemKind.ALERT, alert.created_at, histories.first_to_answer(alert), alert.acknowledged_at, alert
        )
        yield replace(answered, urgency=histories.urgency_when_answered(alert), delay=_delay(alert))
    for entry in history.entries("case.escalated"):
        yield item(ItemKind.ESCALATION, entry.at, history.owner_at(entry.at))
    for due_at, answered_at in history.follow_ups(now):
        yield item(ItemKind.FOLLOW_UP, due_at, history.owner_at(due_at), answered_at)
    if case.resolved_at:
        resolvers = [entry.by for entry in history.entries("case.resolved")]
        yield item(ItemKind.OUTCOME, case.resolved_at, resolvers[-1] if resolvers else None)


def _delay(alert: Record) -> float:
    """Only for a chat message's first words: an edit or a form's later part may have come at any time since."""
    automatic = alert.origin == Origin.MODEL and not alert.edited
    return (alert.created_at - alert.received_at).total_seconds() if automatic else 0


@dataclass(frozen=True)
class Targets:
    """The minutes within which an alert, or a follow-up that falls due, should be answered."""

    standard: float
    imminent: float

    def seconds_for(self, item: Item) -> float:
        return 60 * (self.imminent if item.urgency == Urgency.IMMINENT else self.standard)

    def missed_by(self, item: Item, now: datetime) -> bool:
        return item.seconds(now) > self.seconds_for(item)


@dataclass(frozen=True)
class Time:
    seconds: float | None = None
    at_least: bool = False
    """Alerts that still wait count with their wait so far, and could yet raise this figure."""

    def __str__(self) -> str:
        return MISSING if self.seconds is None else "≥ " * self.at_least + duration(self.seconds)

    @classmethod
    def quantiles(cls, alerts: Sequence[Item], now: datetime, *shares: float) -> list[Time]:
        if not alerts:
            return [cls()] * len(shares)
        so_far = np.array([alert.seconds(now) for alert in alerts])
        at_worst = np.where([alert.answered_at is None for alert in alerts], _NEVER, so_far)
        least, most = (np.quantile(seconds, shares).round(3).tolist() for seconds in (so_far, at_worst))
        return [cls(low, low < high) for low, high in zip(least, most, strict=True)]


@dataclass(frozen=True)
class Figures:
    alerts: int
    in_target: int
    late: int
    """Answered after the target, or still waiting past it."""
    share_in_target: float | None
    """Of those two. An alert that waits within its target is in neither."""
    waiting: int
    median: Time
    p90: Time
    longest: Time
    escalations: int
    """Steps up the ladder."""
    escalated_cases: int
    follow_ups_due: int
    follow_ups_overdue: int
    """Answered after the target, or still waiting past it."""
    resolved: int
    outcomes: dict[str, int]

    @classmethod
    def measure(cls, items: Sequence[Item], targets: Targets, now: datetime) -> Figures:
        alerts, escalations, follow_ups, resolved = ([item for item in items if item.kind == kind] for kind in ItemKind)
        late = sum(targets.missed_by(alert, now) for alert in alerts)
        in_target = sum(alert.answered_at is not None and not targets.missed_by(alert, now) for alert in alerts)
        median, p90, longest = Time.quantiles(alerts, now, 0.5, 0.9, 1)
        outcomes = Counter(item.outcome for item in resolved)
        return cls(
            alerts=len(alerts),
            in_target=in_target,
            late=late,
            share_in_target=in_target / (in_target + late) if in_target + late else None,
            waiting=sum(alert.answered_at is None for alert in alerts),
            median=median,
            p90=p90,
            longest=longest,
            escalations=len(escalations),
            escalated_cases=len({item.case_id for item in escalations}),
            follow_ups_due=len(follow_ups),
            follow_ups_overdue=sum(targets.missed_by(follow_up, now) for follow_up in follow_ups),
            resolved=len(resolved),
            outcomes={outcome: outcomes[outcome] for outcome in OUTCOMES},
        )
