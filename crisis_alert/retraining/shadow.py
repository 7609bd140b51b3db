"""What a model in shadow makes of live messages. None of it reaches an alert, a case or the review list."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from sqlalchemy import exists, func, select

from crisis_alert.detection.assessment import Assessment, Decision
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import messages, pending, revisions, shadow_assessments
from crisis_alert.store.values import Kind, Label

# The shadow scores a message once, so after an edit the two have read different words.
_UNEDITED = ~exists().where(revisions.c.message_id == messages.c.id)
_BOTH = shadow_assessments.join(messages, (shadow_assessments.c.message_id == messages.c.id) & _UNEDITED)
_SHADOW_ALERTS = shadow_assessments.c.decision == Decision.ALERT
_LIVE_ALERTS = messages.c.decision == Decision.ALERT


@dataclass(frozen=True)
class Alerts:
    crisis: int
    not_crisis: int
    unlabelled: int


@dataclass(frozen=True)
class Tally:
    messages: int
    both: Alerts
    only_shadow: Alerts
    only_live: Alerts


def last_message(tx: Transaction) -> int:
    return int(tx.scalar(select(func.max(messages.c.id))) or 0)


def live_work_waits(tx: Transaction) -> bool:
    return bool(tx.scalar(select(exists().where(pending.c.due_at <= tx.now))))


def unscored(tx: Transaction, version: str, after: int, limit: int) -> Sequence[Record]:
    """The oldest live messages with ids above `after` that this model has yet to score."""
    scored = (shadow_assessments.c.model_version == version, shadow_assessments.c.message_id == messages.c.id)
    live = (messages.c.kind == Kind.LIVE, ~messages.c.is_form, messages.c.erased_at.is_(None))
    query = select(messages.c.id, messages.c.text).where(messages.c.id > after, *live, ~exists().where(*scored))
    return tx.execute(query.order_by(messages.c.id).limit(limit)).all()


def record(tx: Transaction, version: str, results: Mapping[int, Assessment]) -> None:
    rows = [
        {"model_version": version, "message_id": message, "probability": found.probability, "decision": found.decision}
        for message, found in results.items()
    ]
    tx.execute(tx.upsert(shadow_assessments).on_conflict_do_nothing(), rows)


def tally(tx: Transaction, version: str) -> Tally | None:
    """None for a model that has scored nothing in shadow."""
    cell = (shadow_assessments.c.decision, messages.c.decision, messages.c.label)
    query = select(*cell, func.count()).select_from(_BOTH).where(shadow_assessments.c.model_version == version)
    rows = tx.execute(query.group_by(*cell)).all()

    def alerts(*sides: bool) -> Alerts:
        mine = [row for row in rows if (row[0] == Decision.ALERT, row[1] == Decision.ALERT) == sides]
        return Alerts(*(sum(row[3] for row in mine if row.label == label) for label in (*Label, None)))

    if not rows:
        return None
    return Tally(sum(row[3] for row in rows), alerts(True, True), alerts(True, False), alerts(False, True))


def lost_crises(tx: Transaction, version: str) -> Sequence[int]:
    """Crises on which the live model alerted and this one did not."""
    lost = (_LIVE_ALERTS, ~_SHADOW_ALERTS, messages.c.label == Label.CRISIS)
    query = select(messages.c.id).select_from(_BOTH).where(shadow_assessments.c.model_version == version, *lost)
    return tx.execute(query).scalars().all()
