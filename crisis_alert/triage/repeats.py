"""What it means when a known message arrives again: nothing, an edit, or the same words read better."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import combinations

from sqlalchemy import case, exists, func, select, update

from crisis_alert.detection.assessment import Decision
from crisis_alert.outbox import cards
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.prepared import Prepared, one_of
from crisis_alert.store.schema import alerts, messages, revisions
from crisis_alert.store.values import Kind
from crisis_alert.triage import pending
from crisis_alert.triage.cases import lock_patients
from crisis_alert.triage.conversations import LATEST_DIGEST
from crisis_alert.triage.incoming import UNKNOWN, Message
from crisis_alert.triage.pending import Priority

_REVIVABLE = timedelta(hours=72)
_MOST_LINES = 60
_KNOWN = Prepared(
    select(*messages.c["id", "external_id", "system", "patient_id", "digest", "kind", "sent_at", "arrival"])
    .add_columns(*messages.c["received_at", "erased_at", "label", "decision", "contact"])
    .add_columns(LATEST_DIGEST.label("latest_digest"))
    .add_columns(exists().where(alerts.c.message_id == messages.c.id).label("alerted"))
    .where(one_of(messages.c.external_id, "names"))
    .order_by(messages.c.id)
)


def _known(tx: Transaction, names: Collection[str]) -> list[Record]:
    return tx.run(_KNOWN, names=list(names)) if names else []


def under_first_patient(tx: Transaction, incoming: Sequence[Message]) -> list[Message]:
    """A text's number may be redacted later, or its patient named later. It is still the message that we have."""
    first: dict[tuple[str, str], Record] = {}
    for row in _known(tx, {message.id for message in incoming if message.unique_id}):
        first.setdefault((row.external_id, row.system), row)
    return [_refiled(tx, it, own) if it.unique_id and (own := first.get((it.id, it.system))) else it for it in incoming]


def not_merged(tx: Transaction, incoming: Sequence[Message]) -> list[Message]:
    """An EMR that merges two patients sends one's old messages again as the other's. Those are left out."""
    long_ago = tx.now - _REVIVABLE
    old = {message.id for message in incoming if message.sent_at and message.sent_at < long_ago}
    holders = defaultdict(set)
    for row in _known(tx, old):
        if row.received_at < long_ago:
            holders[row.external_id, row.system, row.sent_at, row.latest_digest].add(row.patient_id)

    def is_merged(message: Message) -> bool:
        patients = holders.get((message.id, message.system, message.sent_at, message.digest))
        return patients is not None and message.patient_id not in patients

    return [message for message in incoming if not (holders and is_merged(message))]


def _refiled(tx: Transaction, message: Message, row: Record) -> Message:
    """One that had no patient gains its patient and number. An alert stays in the case that it opened."""
    as_stored = replace(message, patient_id=row.patient_id)
    if row.erased_at or message.patient_id.startswith(UNKNOWN) or not row.patient_id.startswith(UNKNOWN):
        return as_stored
    lock_patients(tx, row.patient_id, message.patient_id)
    this, twin = update(messages).where(messages.c.id == row.id), messages.alias("twin")
    alert = tx.scalar(select(alerts.c.id).where(alerts.c.message_id == row.id))
    _update_contact(tx, row, message)
    taken = exists().where(twin.c.external_id == message.id, twin.c.patient_id == message.patient_id)
    moved = not alert and tx.execute(this.where(~taken).values(patient_id=message.patient_id)).rowcount
    return message if moved else as_stored


def _update_contact(tx: Transaction, row: Record, message: Message) -> None:
    if message.contact and message.contact != row.contact:
        lock_patients(tx, row.patient_id)
        unerased = update(messages).where(messages.c.id == row.id, messages.c.erased_at.is_(None))
        tx.execute(unerased.values(contact=message.contact))
        if alert := tx.execute(select(alerts.c.id, alerts.c.case_id).where(alerts.c.message_id == row.id)).first():
            cards.redraw(tx, alert.case_id, [alert.id])


def to_assess_again(tx: Transaction, repeats: Sequence[Message], kind: Kind) -> list[tuple[int, Message]]:
    """Record what has changed in known messages. Returns those that now need an assessment, with their rows."""
    known = {(row.external_id, row.system, row.patient_id): row for row in _known(tx, {it.id for it in repeats})}
    latest = {key: row.latest_digest for key, row in known.items()}
    again = []
    for message in sorted((it for it in repeats if not it.provisional), key=lambda it: it.key):
        row = known[message.key]
        if message.form:
            edited = _record_form(tx, row, message)
        elif edited := message.digest != latest[message.key] and _record_edit(tx, row, message):
            latest[message.key] = message.digest
            message = _without_erased_words(tx, row, message)
        # Otherwise it may be an old delivery, sent again.
        if not row.erased_at and (edited or not row.contact):
            _update_contact(tx, row, message)
        # A backfill may store a recent message just before it arrives live. It must then become live, so that it
        # can alert. An old message that a poll merely reads again stays history.
        current = edited or (row.erased_at is None and tx.now - row.sent_at < _REVIVABLE)
        revived = row.kind == Kind.BACKFILL and kind == Kind.LIVE and current
        if revived:
            tx.execute(update(messages).where(messages.c.id == row.id).values(kind=kind))
        if edited or revived:
            again.append((row.id, message))
    return again


def _record_edit(tx: Transaction, row: Record, message: Message) -> bool:
    """Its words are not the latest that we have."""
    if _has_had(tx, row, message.digest):
        return not row.erased_at and _return_to_earlier_words(tx, row, message)
    read_better = message.former_digest is not None and _has_had(tx, row, message.former_digest)
    # Only an earlier version stored rows with no `arrival`. What it settled must not alert, or come back, merely
    # because the same words are read differently now.
    settled = row.alerted or row.label or row.erased_at or row.kind == Kind.BACKFILL
    if read_better and (row.erased_at or (settled and not row.arrival)):
        return False
    if read_better:
        lock_patients(tx, row.patient_id)
        pending.withdraw(tx, row.id, only_unreadable=True)
        doubted = update(messages).where(messages.c.id == row.id, messages.c.escalate_at.is_not(None))
        tx.execute(doubted.values(escalate_at=None, review_rank=None))
    return _add_revision(tx, row, message)


def _without_erased_words(tx: Transaction, row: Record, edit: Message) -> Message:
    """An edit that adds lines to an erased text, such as a note, must not bring that text back."""
    lines = edit.text.split("\n")
    if not 1 < len(lines) <= _MOST_LINES:
        return edit
    of_message = revisions.c.message_id == row.id
    erased = set(tx.execute(select(revisions.c.digest).where(of_message, revisions.c.text == "")).scalars())
    runs = sorted(combinations(range(len(lines) + 1), 2), key=lambda run: run[0] - run[1]) if erased else []
    for start, end in runs:
        if replace(edit, text="\n".join(lines[start:end])).digest in erased:
            added = "\n".join(lines[:start] + lines[end:]).strip()
            tx.execute(update(revisions).where(of_message, revisions.c.digest == edit.digest).values(text=added))
            return replace(edit, text=added)
    return edit


def _return_to_earlier_words(tx: Transaction, row: Record, message: Message) -> bool:
    """Only if they are dated after every text that we have. Otherwise this is an old delivery, sent again."""
    if not (written_at := _written_at(row, message)):
        return False
    other = revisions.alias("other")
    # A text with no time of its own was written before it came. The first was written when the message was sent.
    times = case(
        (other.c.written_at.is_not(None), other.c.written_at), (other.c.digest != row.digest, other.c.received_at)
    )
    newer = exists().where(other.c.message_id == row.id, times >= written_at)
    its = update(revisions).where(revisions.c.message_id == row.id, revisions.c.digest == message.digest, ~newer)
    # Of two such deliveries at once, PostgreSQL checks the second again only against this row.
    its = its.where(revisions.c.written_at.is_distinct_from(written_at))
    return bool(tx.execute(its.values(_as_latest(tx, row, message))).rowcount)


def _written_at(row: Record, message: Message) -> datetime | None:
    """The time of an edit, if its sender gives one."""
    return max((time for time in (message.edited_at, message.sent_at) if time and time > row.sent_at), default=None)


def _as_latest(tx: Transaction, row: Record, message: Message) -> dict[str, object]:
    earlier = revisions.alias("earlier")
    number = select(func.max(earlier.c.number) + 1).where(earlier.c.message_id == row.id).scalar_subquery()
    return {"number": number, "text": message.text, "received_at": tx.now, "written_at": _written_at(row, message)}


def _has_had(tx: Transaction, row: Record, digest: str | None) -> bool:
    revised = exists().where(revisions.c.message_id == row.id, revisions.c.digest == digest)
    return row.digest == digest or bool(tx.scalar(select(revised)))


def _record_form(tx: Transaction, row: Record, message: Message) -> bool:
    """It holds every answer that it had before, so it takes the place of any that still waits."""
    tx.execute(update(messages).where(messages.c.id == row.id).values(form=message.stored_form))
    edited = row.digest != message.digest and _add_revision(tx, row, message)
    if pending.withdraw(tx, row.id) or edited:
        return True
    if row.decision != Decision.ROUTINE:
        # Its scores are brought up to date, and nobody is called again.
        pending.add(tx, [pending.Text(row.id, message.text, Priority.REASSESS, again=True, form=message.stored_form)])
    return False


def _add_revision(tx: Transaction, row: Record, message: Message) -> bool:
    add = tx.upsert(revisions).on_conflict_do_nothing()
    original = select(*messages.c["id", "digest", "text", "received_at"]).where(messages.c.id == row.id)
    tx.execute(add.from_select(["message_id", "digest", "text", "received_at"], original))
    edit = add.values(message_id=row.id, digest=message.digest, **_as_latest(tx, row, message))
    return tx.scalar(edit.returning(revisions.c.digest)) is not None
