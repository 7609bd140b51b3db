"""What one assessment does to its message. It can raise a decision or an urgency, and never lowers one."""

import random
import secrets
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from crisis_alert.detection.assessment import Assessment, Decision, Urgency
from crisis_alert.detection.conversation import MAX_AGE
from crisis_alert.outbox import cards
from crisis_alert.outbox.deliveries import Event, Outgoing, enqueue
from crisis_alert.outbox.routes import CHANNELS
from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.values import Kind, Label, Origin, WaitingFor
from crisis_alert.triage import cases
from crisis_alert.triage.pending import Priority

UNREADABLE_RANK = 2.0
"""Above every probability, so that a message nobody could read heads the review list."""
_STILL_FRESH = timedelta(seconds=10)
_SERIOUSNESS = {None: -1, Decision.ROUTINE: 0, Decision.REVIEW: 1, Decision.ALERT: 2}


@dataclass(frozen=True, slots=True)
class Assessed:
    pending: Record
    assessment: Assessment
    degraded: bool = False
    """A fallback made it, so the configured pipeline is to assess the message again."""
    context: Sequence[int] = ()
    """The turns that came before it."""


class Consequence:
    """`message` is its row as it stood, with its latest text and its alert."""

    def __init__(self, item: Assessed, message: Record, assessment_id: int) -> None:
        self.message = message
        self._item, self._result, self._assessment_id = item, item.assessment, assessment_id
        result, queued = item.assessment, item.pending
        self._other_words = queued.text != message.text
        self._is_latest = queued.text == message.latest_text
        self._rise = _SERIOUSNESS[result.decision] - _SERIOUSNESS[message.decision]
        self._turns_imminent = result.urgency == Urgency.IMMINENT and message.urgency == Urgency.STANDARD
        # New words or a new context, as opposed to a better model on what a person may have judged already.
        judged = message.alert_id and (message.label == Label.CRISIS or result.decision != Decision.ALERT)
        graver = self._turns_imminent or (self._rise > 0 and not judged)
        self._is_new = queued.priority != Priority.REASSESS and bool(self._other_words or queued.unreadable or graver)
        self._unread = message.waiting_for in (WaitingFor.FIRST_READING, WaitingFor.NEW_READING)
        # A fallback cannot clear new words under an alert: once they are assessed again, they are no longer new.
        doubtful = result.decision != Decision.ROUTINE or bool(item.degraded and self._other_words and message.alert_id)
        self._needs_a_person = self._is_new and doubtful
        self._label = None if self._outdates_label() else message.label
        self._replaces = self._replaces_alert() if message.alert_id else self._replaces_unflagged()
        live = message.kind == Kind.LIVE
        self._alerts = live and not (message.alert_id or self._label) and result.decision == Decision.ALERT
        shown_on_a_card = self._alerts or (message.alert_id and self._replaces)
        # A message that had no assessment, or an edit, which is on no card.
        unshown = (self._other_words and not queued.again) or not message.decision
        self.is_further = live and self._is_new and unshown and not shown_on_a_card

    def _outdates_label(self) -> bool:
        """A dismissal does not cover other words. An alert's `crisis` label stands."""
        if self.message.alert_id:
            return self._needs_a_person and self.message.label == Label.NOT_CRISIS
        edited = self._other_words and self._is_latest
        return self._needs_a_person or (edited and self.message.label == Label.NOT_CRISIS)

    def _replaces_alert(self) -> bool:
        """A card keeps words that nobody has read, until an edit is at least as grave."""
        if self._needs_a_person and (not self._unread or self.message.label == Label.NOT_CRISIS):
            return True
        if self.message.urgency == Urgency.IMMINENT and self._result.urgency != Urgency.IMMINENT:
            return False
        if not self._other_words:
            return self._rise >= 0
        return self._turns_imminent or (self._is_new and self._is_latest and self._result.decision == Decision.ALERT)

    def _replaces_unflagged(self) -> bool:
        """A message that has raised no alert shows its latest words, unless earlier ones alert."""
        if not self._other_words:
            return self._rise >= 0
        return self._is_latest or (self._result.decision == Decision.ALERT and self._label is None)

    def values(self, tx: Transaction, settings: Settings) -> dict[str, Any]:
        """The message's columns that change."""
        message, result = self.message, self._result
        values: dict[str, Any] = {}
        if self._item.degraded and message.kind != Kind.CANARY:
            values["degraded_at"] = tx.now
        if self._replaces:
            values |= {"assessment_id": self._assessment_id, "probability": result.probability}
            values |= {"model_version": result.model_version, "passed_filter": result.passed_filter}
        if self._replaces and self._other_words:
            values |= {"text": self._item.pending.text, "erased_at": None}
        if self._replaces and (self._other_words or self._needs_a_person):
            values["text_version"] = secrets.randbits(31)
        if self._rise > 0:
            values["decision"] = result.decision
        if self._label != message.label:
            values["label"] = self._label
        if self._alerts:
            values |= {"review_rank": None, "escalate_at": None}
        elif not (message.alert_id or self._label or message.escalate_at or message.kind == Kind.CANARY):
            values |= self._place_for_review(tx, settings)
        return values

    def _place_for_review(self, tx: Transaction, settings: Settings) -> dict[str, Any]:
        message, result = self.message, self._result
        if result.unreadable and message.kind == Kind.LIVE:
            wait = timedelta(minutes=settings.escalation.unreadable_minutes)
            return {"review_rank": UNREADABLE_RANK, "escalate_at": tx.now + wait}
        # History comes after every live message, unless it is a crisis that may not be over.
        urgent = result.decision == Decision.ALERT and tx.now - message.sent_at < MAX_AGE
        history = int(message.kind == Kind.BACKFILL and not urgent)
        if result.decision != Decision.ROUTINE:
            return {"review_rank": max(result.probability - history, message.review_rank or -1), "sample_share": None}
        if message.decision is None and not message.is_form and random.random() < settings.sample_share:
            # A random rank within the review band, so that a sampled message is read like any other.
            rank = random.random() / (1 + settings.cost_ratio) - history
            return {"review_rank": rank, "sample_share": settings.sample_share}
        return {}

    def raise_alert(self, tx: Transaction) -> None:
        message, result, queued = self.message, self._result, self._item.pending
        if message.kind == Kind.CANARY and result.decision == Decision.ALERT:
            enqueue(tx, *(Outgoing(route, Event.CANARY, "canary") for route in CHANNELS))
        elif self._alerts:
            fresh = queued.priority == Priority.FRESH and tx.now - queued.queued_at < _STILL_FRESH
            origin = Origin.QUESTIONNAIRE if message.is_form else Origin.MODEL
            cases.raise_alert(tx, message.id, message.patient_id, origin, result.urgency, fresh=fresh)

    def revise_alert(self, tx: Transaction) -> None:
        """Once `values` are stored."""
        message = self.message
        if not (message.alert_id and self._replaces):
            return
        if (self._needs_a_person and not self._unread) or (self._turns_imminent and self._label != Label.NOT_CRISIS):
            stays_imminent = message.urgency == Urgency.IMMINENT and message.label != Label.NOT_CRISIS
            cases.alert_again(tx, message.alert_id, Urgency.IMMINENT if stays_imminent else self._result.urgency)
        elif self._needs_a_person:
            cases.ask_for_new_reading(tx, message.case_id, message.alert_id)
            cases.follow_urgency(tx, message.case_id)
        else:
            cards.redraw(tx, message.case_id, [message.alert_id])
