"""Messages, alerts and cases as cards, webhooks, pages and acts see them."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from datetime import datetime
from typing import Any, Self

from sqlalchemy import ColumnElement, FromClause, Select, bindparam, case, exists, func, select

from crisis_alert.detection.assessment import Urgency
from crisis_alert.errors import NotFoundError
from crisis_alert.outbox.cards import in_channel_of
from crisis_alert.outbox.routes import Route
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared
from crisis_alert.store.schema import (
    FROM_PATIENT,
    alerts,
    assessments,
    cards,
    cases,
    labels,
    messages,
    patients,
    revisions,
)
from crisis_alert.store.values import RiskTier
from crisis_alert.triage.seen import SeenCase, SeenMessage, fingerprint, mark, seen_case


@dataclass(frozen=True)
class MessageView:
    """It holds no score or decision: either would tell a reviewer which messages are the random sample.

    `text` and `contact` are patient text. The fields from `alert_id` on are None if it has raised no alert.
    """

    message_row: int
    message_id: str
    """The sender's id."""
    system: str
    patient_id: str
    kind: str
    is_form: bool
    text: str
    contact: str | None
    sent_at: datetime
    received_at: datetime
    erased_at: datetime | None
    text_version: int
    edited: bool
    label: str | None
    escalate_at: datetime | None
    """When it becomes an alert, if it could not be read and nobody labels it."""
    alert_id: int | None
    urgency: str | None
    waiting_for: str | None
    case_id: int | None
    case_state: str | None
    owner: str | None
    owner_name: str | None
    handed_over: bool | None
    further_messages: int | None

    def as_seen(self) -> SeenMessage:
        return SeenMessage(
            fingerprint(self.patient_id, self.message_id, self.received_at),
            fingerprint(self.text_version, self.urgency),
            self.label or "",
            fingerprint(self.case_id, self.case_state, self.owner, self.handed_over),
            str(self.further_messages or 0),
        )

    @property
    def seen(self) -> str:
        return mark(self.as_seen())

    def without_text(self) -> Self:
        return replace(self, text="", contact=None)


@dataclass(frozen=True)
class AlertView(MessageView):
    """`reasons` is patient text too."""

    urgency: str
    case_id: int
    case_state: str
    id: int
    origin: str
    created_at: datetime
    posted_at: datetime | None
    acknowledged_at: datetime | None
    acknowledged_by: str | None
    waiting_since: datetime | None
    escalations: int
    labelled_by: str | None
    labelled_at: datetime | None
    probability: float | None
    category: str | None
    reasons: list[str] | None
    span_start: int | None
    span_end: int | None
    pipeline: str | None
    model_version: str | None
    degraded: bool | None
    risk_tier: str | None
    case_urgency: str
    case_version: int
    case_alerts: int
    case_category: str | None
    opened_at: datetime
    follow_up_at: datetime | None
    outcome: str | None

    @property
    def case_seen(self) -> str:
        return mark(seen_case(self.patient_id, self.opened_at, self.case_version, self.case_state, self.owner))

    def without_text(self) -> Self:
        return replace(self, text="", contact=None, reasons=None, span_start=None, span_end=None)


@dataclass(frozen=True)
class CaseView:
    id: int
    patient_id: str
    state: str
    urgency: str
    owner: str | None
    owner_name: str | None
    handed_over: bool
    outcome: str | None
    category: str | None
    """As a specialist corrected it."""
    follow_up_at: datetime | None
    version: int
    further_messages: int
    opened_at: datetime
    claimed_at: datetime | None
    resolved_at: datetime | None
    notified_at: datetime | None
    risk_tier: str | None

    def as_seen(self) -> SeenCase:
        return seen_case(self.patient_id, self.opened_at, self.version, self.state, self.owner)

    @property
    def seen(self) -> str:
        return mark(self.as_seen())


def _query(view: type[Any], columns: Mapping[str, ColumnElement[Any]], tables: FromClause) -> Select[*tuple[Any, ...]]:
    return select(*(columns[item.name].label(item.name) for item in fields(view))).select_from(tables)


_newer, _siblings = labels.alias("newer"), alerts.alias("siblings")
_latest_label = select(func.max(_newer.c.id)).where(_newer.c.message_id == messages.c.id).scalar_subquery()
_COLUMNS: dict[str, ColumnElement[Any]] = {
    **{column.name: column for table in (patients, assessments, cases, messages, alerts) for column in table.c},
    "message_row": messages.c.id,
    "message_id": messages.c.external_id,
    # A form's text grows as its answers arrive, and no model gives it a probability.
    "edited": exists().where(revisions.c.message_id == messages.c.id, ~messages.c.is_form),
    "probability": case((~messages.c.is_form, messages.c.probability)),
    "alert_id": alerts.c.id,
    "labelled_by": labels.c.actor_name,
    "labelled_at": labels.c.created_at,
    "case_state": cases.c.state,
    "case_urgency": cases.c.urgency,
    "case_category": cases.c.category,
    "category": assessments.c.category,
    "case_version": cases.c.version,
    "case_alerts": select(func.count()).where(_siblings.c.case_id == cases.c.id).scalar_subquery(),
}
_with_tier = cases.outerjoin(patients, patients.c.patient_id == cases.c.patient_id)

# Add `where`, `order_by` and `limit`. Each row is the arguments of its view.
MESSAGE_VIEWS = _query(MessageView, _COLUMNS, messages.outerjoin(alerts).outerjoin(cases)).where(FROM_PATIENT)
ALERT_VIEWS = _query(
    AlertView,
    _COLUMNS,
    alerts.join(messages)
    .join(cases)
    .outerjoin(assessments, assessments.c.id == messages.c.assessment_id)
    .outerjoin(labels, (labels.c.id == _latest_label) & messages.c.label.is_not(None))
    .outerjoin(patients, patients.c.patient_id == messages.c.patient_id),
)
CASE_VIEWS = _query(CaseView, {column.name: column for column in (*patients.c, *cases.c)}, _with_tier)

QUEUE_ORDER = (
    cases.c.urgency != Urgency.IMMINENT,
    cases.c.owner.is_not(None),
    case({tier.value: place for place, tier in enumerate(RiskTier)}, value=patients.c.risk_tier, else_=1),
    cases.c.id,
)
"""Imminent first, then unclaimed, then by risk tier (none counts as moderate), then oldest."""

_MESSAGE = Prepared(MESSAGE_VIEWS.where(messages.c.id == bindparam("row")))
_ALERT = Prepared(ALERT_VIEWS.where(alerts.c.id == bindparam("row")))
_CASE = Prepared(CASE_VIEWS.where(cases.c.id == bindparam("row")))


def _one(tx: Transaction, query: Prepared, name: str, row_id: int) -> Record:
    if not (found := tx.run(query, row=row_id)):
        raise NotFoundError(f"There is no {name} {row_id}.")
    return found[0]


def message_view(tx: Transaction, message_row: int) -> MessageView:
    return MessageView(*_one(tx, _MESSAGE, "message", message_row))


def alert_view(tx: Transaction, alert_id: int) -> AlertView:
    return AlertView(*_one(tx, _ALERT, "alert", alert_id))


def case_view(tx: Transaction, case_id: int) -> CaseView:
    return CaseView(*_one(tx, _CASE, "case", case_id))


def unresolved_cases(tx: Transaction, *which: ColumnElement[bool]) -> list[Record]:
    """In working order, each with the `channel`, `channel_id` and `ts` of its thread if it has one."""
    thread = cards.alias("thread")
    heads = (cards.c.case_id == cases.c.id, cards.c.thread_ts.is_(None), in_channel_of(Route.CHAT))
    head = select(func.max(cards.c.id)).where(*heads).correlate(cases).scalar_subquery()
    query = CASE_VIEWS.add_columns(*thread.c["channel", "channel_id", "ts"]).outerjoin(thread, thread.c.id == head)
    return list(tx.execute(query.where(cases.c.resolved_at.is_(None), *which).order_by(*QUEUE_ORDER)))
