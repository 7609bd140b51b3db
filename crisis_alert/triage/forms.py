"""Questionnaires as messages. A form may arrive in parts, in any order and more than once, and is one message."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import select, tuple_, update

from crisis_alert.detection.assessment import Decision, Urgency
from crisis_alert.detection.questionnaires.form import Form, Grade, as_question
from crisis_alert.detection.questionnaires.grading import Reply, Response, grade
from crisis_alert.detection.questionnaires.rules import Rules
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.schema import assessments, messages
from crisis_alert.triage.cases import lock_patients
from crisis_alert.triage.conversations import ORDER
from crisis_alert.triage.incoming import Message, clean, digest

UNLINKED = "unlinked-"
"""Starts the id of answers that do not say which form they are from. They join the form of the same moment."""

_MOST_EARLIER = 50
_LONGEST_ANSWER = 2000
_SERIOUSNESS = [None, Decision.ROUTINE, Decision.REVIEW, Decision.ALERT]


def form_system(system: str) -> str:
    """Forms are numbered apart from messages."""
    return f"form:{system}"


def messages_of(rules: Rules, response: Response, envelope: Message) -> list[Message]:
    """The form, and each free-text answer after its question. `envelope` gives their id, patient and time."""
    replies = [_storable(reply) for reply in response.replies]
    form, free_text = grade(rules, replace(response, names=[clean(it)[:200] for it in response.names], replies=replies))
    # Each has a conversation of its own, so that none is read as context for the patient's chat.
    base = replace(envelope, system=form_system(envelope.system), conversation_id=f"form:{envelope.id}")
    found = [replace(base, text=form.text, form=form)] if form else []
    for reply in free_text:
        # Named by its words, since a QuestionnaireResponse and an Observation name one item differently.
        name = f"{envelope.id}/{digest(reply.values[0])[:8]}"
        answer = replace(base, id=name, text=reply.values[0], conversation_id=f"form:{name}")
        found += [replace(answer, text=as_question(reply.question), from_staff=True)] if reply.question else []
        found.append(answer)
    return found


def _storable(reply: Reply) -> Reply:
    values = [words if reply.typed else words[:_LONGEST_ANSWER] for it in reply.values if (words := clean(it).strip())]
    return Reply([clean(name) for name in reply.names], values, clean(reply.question)[:_LONGEST_ANSWER], reply.typed)


def join_parts(tx: Transaction, incoming: Sequence[Message]) -> list[Message]:
    """The messages, with each form once: joined to its stored parts, and left out if it adds nothing to them."""
    forms = _joined_in_batch([message for message in incoming if message.form])
    if not forms:
        return list(incoming)
    # Two parts may arrive at once. A lock for each patient of a long list would be more than PostgreSQL allows.
    tx.lock(*{f"forms:{digest(form.patient_id)[:2]}" for form in forms})
    new, changed = [], []
    for form in forms:
        if (row := _stored(tx, form)) is None:
            new.append(form)
        elif grown := _grown(row, replace(form, id=row.external_id)):
            changed.append(grown)
    lock_patients(tx, *(form.patient_id for form in changed))
    return [*new, *_joined_in_batch(changed), *(message for message in incoming if not message.form)]


def _joined_in_batch(parts: list[Message]) -> list[Message]:
    joined: dict[tuple[str, str, str], Message] = {}
    first_id: dict[tuple[object, ...], str] = {}
    for part in sorted(parts, key=lambda it: _either_unlinked(it.id)):
        first = first_id.setdefault((part.patient_id, part.system, part.sent_at), part.id)
        key = (first if _either_unlinked(part.id) else part.id, part.system, part.patient_id)
        joined[key] = _with(joined[key], joined[key].form, part.form) if key in joined else part
    return list(joined.values())


def _with(message: Message, earlier: Form | None, later: Form | None) -> Message:
    form = earlier.joined(later) if earlier and later else later
    return replace(message, form=form, text=form.text) if form else message


def _grown(row: Record, part: Message) -> Message | None:
    """The stored form with this part, unless that is what it was."""
    if row.form is None:
        # Reading an erased form again must not bring its answers back, unless they are graver now.
        return part if part.form and _is_graver(part.form, row) else None
    grown = _with(part, before := Form.model_validate(row.form), part.form)
    return None if grown.form == before else grown


def _is_graver(form: Form, row: Record) -> bool:
    if row.urgency != Urgency.IMMINENT and any(answer.grade == Grade.IMMINENT for answer in form.positives):
        return True
    return _SERIOUSNESS.index(form.decision) > _SERIOUSNESS.index(row.decision)


def _stored(tx: Transaction, part: Message) -> Record | None:
    its = (messages.c.patient_id == part.patient_id, messages.c.system == part.system, messages.c.is_form)
    query = (
        select(*messages.c["external_id", "form", "decision"], assessments.c.urgency)
        .outerjoin_from(messages, assessments, assessments.c.id == messages.c.assessment_id)
        .where(*its)
        .order_by(messages.c.id)
    )
    if (row := tx.execute(query.where(messages.c.external_id == part.id)).first()) or not part.sent_at:
        return row
    same_moment = tx.execute(query.where(messages.c.sent_at == part.sent_at)).all()
    return next((row for row in same_moment if _either_unlinked(part.id, row.external_id)), None)


def _either_unlinked(*ids: str) -> bool:
    return any(name.startswith(UNLINKED) for name in ids)


def earlier_forms(tx: Transaction, message_id: int) -> list[tuple[int, Form]]:
    """The patient's forms before this one, newest first, each with how many days earlier it was sent."""
    this = tx.execute(select(messages.c.patient_id, *ORDER).where(messages.c.id == message_id)).one()
    theirs = select(messages.c.sent_at, messages.c.form).where(messages.c.patient_id == this.patient_id)
    before = theirs.where(messages.c.form.is_not(None), tuple_(*ORDER) < tuple(this[1:]))
    rows = tx.execute(before.order_by(*(column.desc() for column in ORDER)).limit(_MOST_EARLIER))
    return [
        (round((this.sent_at - row.sent_at).total_seconds() / 86_400), Form.model_validate(row.form)) for row in rows
    ]


def forget_erased_scores(tx: Transaction, patient_ids: Collection[str]) -> set[int]:
    """A form's assessment quotes the previous form, which may now be erased. Returns the forms that did."""
    quoting = (
        select(*assessments.c["id", "message_id", "reasons"], messages.c.form)
        .join_from(messages, assessments, assessments.c.message_id == messages.c.id)
        .where(messages.c.patient_id.in_(patient_ids), messages.c.form.is_not(None))
        .where(assessments.c.decision != Decision.ROUTINE)
    )
    changed = set()
    for row in tx.execute(quoting).all():
        on_record = Form.model_validate(row.form).history(earlier_forms(tx, row.message_id))
        if (kept := [line for line in row.reasons if line in on_record]) != row.reasons:
            tx.execute(update(assessments).where(assessments.c.id == row.id).values(reasons=kept))
            changed.add(row.message_id)
    return changed
