"""Storing specialists' labels, on alerts and on messages that were never flagged."""

from datetime import timedelta

from sqlalchemy import func, insert, select, update

from crisis_alert.detection.assessment import Decision, Urgency
from crisis_alert.outbox import events
from crisis_alert.outbox.deliveries import Event
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import alerts, assessments, labels, messages
from crisis_alert.store.values import Kind, Label, Origin
from crisis_alert.triage import cases
from crisis_alert.triage.views import MessageView

RECENT = timedelta(days=7)
"""A miss that is younger than this opens a case. An older one is only recorded."""


def label_unflagged(tx: Transaction, message: MessageView, label: Label, actor: Actor) -> None:
    """A crisis opens a case, unless the message is old and was never waiting for a person."""
    doubted = messages.c.decision.is_distinct_from(Decision.ROUTINE) | messages.c.review_rank.is_not(None)
    was_waiting = tx.scalar(select(doubted).where(messages.c.id == message.message_row, messages.c.kind == Kind.LIVE))
    _store(tx, message, label, actor)
    audit.record(tx, actor, "message.labelled", f"message:{message.message_row}", label=label)
    if label == Label.CRISIS and (was_waiting or tx.now - message.sent_at < RECENT):
        # Whoever reports a miss may not be on duty, so the case is left unclaimed and escalates.
        assessed = select(assessments.c.urgency).join(messages, messages.c.assessment_id == assessments.c.id)
        urgency = tx.scalar(assessed.where(messages.c.id == message.message_row)) or Urgency.STANDARD
        cases.raise_alert(tx, message.message_row, message.patient_id, Origin.REPORTED, urgency)


def label_alert(tx: Transaction, message: MessageView, case_id: int, label: Label, actor: Actor) -> None:
    _store(tx, message, label, actor)
    first_time = update(alerts).where(alerts.c.id == message.alert_id, alerts.c.labelled_at.is_(None))
    tx.execute(first_time.values(labelled_at=tx.now))
    audit.record(tx, actor, "alert.labelled", f"case:{case_id}", alert=message.alert_id, label=label)
    events.publish(tx, Event.ALERT_LABELLED, case_id, message.alert_id, label=label, labelled_by=actor.name)
    cases.change(tx, case_id, *filter(None, [message.alert_id]))


def _store(tx: Transaction, message: MessageView, label: Label, actor: Actor) -> None:
    given = {"label": label, "actor": actor.id, "actor_name": actor.name, "created_at": tx.now}
    tx.execute(insert(labels).values(message_id=message.message_row, **given))
    this = update(messages).where(messages.c.id == message.message_row)
    tx.execute(this.values(label=label, review_rank=None, escalate_at=None))


def labeller(tx: Transaction, message_row: int) -> Actor:
    """Who gave the message its latest label."""
    latest = select(func.max(labels.c.id)).where(labels.c.message_id == message_row).correlate(None).scalar_subquery()
    return Actor(*tx.execute(select(labels.c.actor, labels.c.actor_name).where(labels.c.id == latest)).one())
