"""The messages that a fallback assessed, which wait for a better scorer."""

from collections.abc import Collection, Sequence
from datetime import datetime
from functools import partial

from sqlalchemy import exists, select, update

from crisis_alert.detection.assessment import Pipeline
from crisis_alert.store.database import Transaction
from crisis_alert.store.schema import assessments, labels, messages, revisions
from crisis_alert.store.values import Label
from crisis_alert.triage import pending
from crisis_alert.triage.pending import Priority

_AT_A_TIME = 2000
_other = revisions.alias("other")
_had_another_text = exists().where(
    _other.c.message_id == labels.c.message_id,
    _other.c.digest != revisions.c.digest,
    _other.c.received_at <= labels.c.created_at,
)
_DISMISSED = exists().where(
    labels.c.message_id == revisions.c.message_id,
    labels.c.label == Label.NOT_CRISIS,
    ~_had_another_text.correlate(labels, revisions),
)
"""Whether a specialist surely dismissed these very words, which must then not come back onto the card."""


def waiting(tx: Transaction, until: datetime, only_by: Collection[Pipeline] | None) -> Sequence[int]:
    """Some of those assessed up to a time: by any fallback, or last by one of `only_by`."""
    some = select(messages.c.id).where(messages.c.degraded_at <= until).limit(_AT_A_TIME)
    if only_by is not None:
        pipelines = select(assessments.c.pipeline).where(assessments.c.message_id == messages.c.id)
        some = some.where(pipelines.order_by(assessments.c.id.desc()).limit(1).scalar_subquery().in_(only_by))
    return tx.execute(some).scalars().all()


def queue_again(tx: Transaction, ids: Sequence[int]) -> int:
    """Every text of those messages, unless another alerter has queued them. Returns how many messages."""
    free = select(messages.c.id).where(messages.c.id.in_(ids), messages.c.degraded_at.is_not(None))
    taken = update(messages).where(messages.c.id.in_(free.with_for_update(skip_locked=True)))
    rows = tx.execute(taken.values(degraded_at=None).returning(*messages.c["id", "text", "form"])).all()
    # A form holds every answer that it ever had.
    of_texts = revisions.c.message_id.in_([row.id for row in rows if not row.form])
    edited = tx.execute(select(revisions.c.message_id, revisions.c.text).where(of_texts, ~_DISMISSED))
    texts = {(row.message_id, row.text): None for row in edited} | {(row.id, row.text): row.form for row in rows}
    again = partial(pending.Text, priority=Priority.REASSESS, again=True)
    pending.add(tx, [again(row, text, form=form) for (row, text), form in texts.items() if text])
    return len(rows)
