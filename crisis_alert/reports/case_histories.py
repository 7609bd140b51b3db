"""Cases with their alerts, and what the audit trail says happened to each. No patient is named, and no text read."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from sqlalchemy import Text, cast, exists, select

from crisis_alert.reports.period import Period
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import alerts, assessments, audit, cases, messages, people, revisions

# The acts that stop a due follow-up from escalating.
_PROGRESS = {
    *("case.claimed", "alert.acknowledged", "case.resolved"),
    *("case.noted", "case.contact_attempted", "case.follow_up_set"),
}
_ANSWERS = _PROGRESS | {"alert.labelled"}
_CHANGES_OF_OWNER = {"case.claimed", "case.handed_over", "case.released", "case.reopened"}
_READ = sorted(_ANSWERS | _CHANGES_OF_OWNER | {"case.escalated", "alert.moved", "alert.raised"})
_ONE_ACT = timedelta(seconds=1)


class Entry(NamedTuple):
    at: datetime
    action: str
    by: str
    detail: dict[str, Any]


class FollowUp(NamedTuple):
    due_at: datetime
    answered_at: datetime | None


@dataclass(frozen=True)
class CaseHistory:
    case: Record
    alerts: list[Record] = field(default_factory=list)
    trail: list[Entry] = field(default_factory=list)
    """Both oldest first."""

    def entries(self, action: str) -> list[Entry]:
        return [entry for entry in self.trail if entry.action == action]

    def owner_at(self, moment: datetime) -> str | None:
        changes = [entry for entry in self.trail if entry.action in _CHANGES_OF_OWNER and entry.at < moment]
        return changes[-1].detail.get("owner") if changes else None

    def follow_ups(self, now: datetime) -> Iterator[FollowUp]:
        """Those that fell due. One that was moved, cancelled or resolved before its time never did."""
        due: datetime | None = None
        for entry in self.trail:
            if due and entry.at >= due and entry.action in _PROGRESS:
                yield FollowUp(due, entry.at)
                due = None
            if entry.action in ("case.follow_up_set", "case.resolved"):
                due = datetime.fromisoformat(entry.detail["due"]) if entry.detail.get("due") else None
        if due and due <= now:
            yield FollowUp(due, None)


@dataclass(frozen=True)
class Histories:
    cases: dict[int, CaseHistory]
    known_as: dict[str, str]
    """The person behind each name that a chat account had before it was joined to them."""

    def count_waiting_again(self) -> int:
        every = (alert for history in self.cases.values() for alert in history.alerts)
        return sum(bool(alert.acknowledged_at and alert.waiting_since) for alert in every)

    def trail_of(self, alert: Record) -> list[Entry]:
        """That of its case, and of any that it has moved from."""
        history = self.cases[alert.case_id]
        left = [move.detail["old_case"] for move in history.entries("alert.moved") if move.detail["alert"] == alert.id]
        homes = [*(self.cases[case_id] for case_id in left if case_id in self.cases), history]
        return [entry for home in homes for entry in home.trail]

    def urgency_when_answered(self, alert: Record) -> str:
        """An edit may have made it graver since."""
        later = (it for it in self.trail_of(alert) if alert.acknowledged_at and it.at >= alert.acknowledged_at)
        raised = (it.detail for it in later if it.action == "alert.raised" and it.detail["alert"] == alert.id)
        return str(next(raised, {}).get("was", alert.urgency))

    def first_to_answer(self, alert: Record) -> str | None:
        """The alert's own row names only the latest to acknowledge it."""
        if (first := alert.acknowledged_at) is None:
            return None
        acts = (entry for entry in self.trail_of(alert) if entry.action in _ANSWERS)
        names = [entry.by for entry in acts if first <= entry.at < first + _ONE_ACT]
        latest: str | None = alert.acknowledged_by
        return names[0] if names and latest not in names else latest


_EDITED = exists().where(revisions.c.message_id == messages.c.id)
_ALERTS = (
    select(alerts, assessments.c.category, messages.c.received_at, _EDITED.label("edited"))
    .select_from(alerts.join(cases).join(messages))
    .outerjoin(assessments, assessments.c.id == messages.c.assessment_id)
    .order_by(alerts.c.id)
)
_TRAIL = (
    select(cases.c.id, *audit.c["actor", "at", "action", "actor_name", "detail"])
    .join_from(cases, audit, audit.c.subject == "case:" + cast(cases.c.id, Text))
    .where(audit.c.action.in_(_READ))
    .order_by(audit.c.id)
)


def read_histories(tx: Transaction, period: Period) -> Histories:
    """Of every case that was unresolved during the period, is so now, or holds an alert that was raised in it."""
    raised = select(alerts.c.case_id).where(alerts.c.created_at >= period.start, alerts.c.created_at < period.end)
    during = (cases.c.opened_at < period.end) & (cases.c.resolved_at >= period.start)
    wanted = cases.c.resolved_at.is_(None) | during | cases.c.id.in_(raised.correlate(None))
    columns = cases.c["id", "urgency", "category", "outcome", "resolved_at"]
    found = {case.id: CaseHistory(case) for case in tx.execute(select(*columns).where(wanted))}
    for alert in tx.execute(_ALERTS.where(wanted)):
        # A case may have opened since the first query.
        if alert.case_id in found:
            found[alert.case_id].alerts.append(alert)
    accounts = {person.chat_id: person.name for person in tx.execute(select(people.c.chat_id, people.c.name))}
    known_as = {}
    for case_id, actor, *entry in tx.execute(_TRAIL.where(wanted)):
        if case_id in found:
            found[case_id].trail.append(act := Entry(*entry))
            if name := accounts.get(actor.partition(":")[2]):
                known_as[act.by] = name
    return Histories(found, known_as)
