"""Records a batch of assessments, with all that follows from them, in one transaction."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from crisis_alert.settings import Settings
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared, one_of
from crisis_alert.store.schema import alerts, assessments, messages
from crisis_alert.triage import cases, conversations, pending
from crisis_alert.triage.consequences import Assessed, Consequence

_ids = one_of(messages.c.id, "ids")
_PATIENTS = Prepared(select(messages.c.patient_id).where(_ids))
_STANDING = Prepared(
    select(*messages.c["id", "patient_id", "conversation_id", "kind", "is_form", "text", "decision", "label"])
    .add_columns(*messages.c["sent_at", "received_at", "arrival", "review_rank", "escalate_at"])
    .add_columns(conversations.LATEST_TEXT.label("latest_text"), alerts.c.id.label("alert_id"))
    .add_columns(*alerts.c["case_id", "urgency", "waiting_for"])
    .select_from(messages.outerjoin(alerts))
    .where(_ids)
)
_ADD = Prepared(insert(assessments).returning(assessments.c.id, assessments.c.message_id))
_UPDATE = Prepared(update(messages).where(messages.c.id == bindparam("message")))


def record(tx: Transaction, taken: Sequence[Record], batch: Sequence[Assessed], settings: Settings) -> None:
    """Take texts off the queue, and store their assessments with every alert and delivery that follows.

    `taken` holds at most one text of each message. `batch` assesses those that are patients'.
    """
    ids = [row.message_id for row in taken]
    cases.lock_patients(tx, *{row.patient_id for row in tx.run(_PATIENTS, ids=ids)})
    ours = pending.finish(tx, [row.id for row in taken])
    if batch := [item for item in batch if item.pending.id in ours]:
        standing = {row.id: row for row in tx.run(_STANDING, ids=ids)}
        added = {row.message_id: row.id for row in tx.run_each(_ADD, list(map(_as_row, batch)), created_at=tx.now)}
        consequences = [Consequence(item, standing[row := item.pending.message_id], added[row]) for item in batch]
        for consequence in consequences:
            consequence.raise_alert(tx)
        _update_messages(tx, {it.message.id: it.values(tx, settings) for it in consequences})
        for consequence in consequences:
            consequence.revise_alert(tx)
        _add_further_messages(tx, [consequence.message for consequence in consequences if consequence.is_further])
    just_read = {(turn_id, item.pending.message_id) for item in batch for turn_id in item.context}
    conversations.reassess_later_messages(tx, [row for row in taken if row.id in ours], just_read)


def _update_messages(tx: Transaction, changes: dict[int, dict[str, Any]]) -> None:
    by_columns = defaultdict(list)
    for message_id, values in changes.items():
        if values:
            by_columns[tuple(values)].append({"message": message_id, **values})
    for rows in by_columns.values():
        tx.run_each(_UPDATE, rows)


def _as_row(item: Assessed) -> dict[str, Any]:
    result = item.assessment
    start, end = result.span or (None, None)
    return {
        "message_id": item.pending.message_id,
        "model_version": result.model_version,
        "pipeline": result.pipeline,
        "probability": result.probability,
        "decision": result.decision,
        "category": result.category,
        "urgency": result.urgency,
        "reasons": list(result.reasons),
        "span_start": start,
        "span_end": end,
        "unreadable": result.unreadable,
        "degraded": item.degraded,
        "context": list(item.context),
    }


def _add_further_messages(tx: Transaction, quiet: Sequence[Record]) -> None:
    """Those from before a case's first alert are on its card already."""
    unresolved = cases.unresolved(tx, *{message.patient_id for message in quiet}) if quiet else {}
    of_case = defaultdict(list)
    for message in quiet:
        if case := unresolved.get(message.patient_id):
            of_case[case.id].append(message)
    for case_id, theirs in of_case.items():
        alerted = select(*conversations.ORDER, *messages.c["received_at", "conversation_id"]).join(alerts)
        first = tx.execute(alerted.where(alerts.c.case_id == case_id).order_by(*conversations.ORDER).limit(1)).one()
        cases.add_further(tx, case_id, [message.id for message in theirs if not _leads_up_to(message, first)])


def _leads_up_to(message: Record, alerted: Record) -> bool:
    if message.decision or message.received_at > alerted.received_at:
        return False  # It is an edit, or it came after the card was drawn.
    if message.conversation_id != alerted.conversation_id:
        return bool(message.received_at < alerted.received_at)
    return (message.sent_at, message.arrival, message.id) < (alerted.sent_at, alerted.arrival, alerted.id)
