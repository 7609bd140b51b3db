"""Lists of messages, flagged or not: the review list, a search, and a patient's other messages."""

from dataclasses import replace
from typing import Any

from sqlalchemy import Column, ColumnElement, func, select

from crisis_alert.people.roles import Holder
from crisis_alert.store.database import Transaction
from crisis_alert.store.paging import Page, PageRequest, page
from crisis_alert.store.schema import labels, messages
from crisis_alert.triage.views import MESSAGE_VIEWS, MessageView, message_view
from crisis_alert.worklists.disclosure import disclose
from crisis_alert.worklists.filters import Filter

COUNT_LIMIT = 1000
"""The review list is counted this far. A clinic that never works it would pay for the count on every page."""


_ON_REVIEW = messages.c.review_rank.is_not(None)


def _list(
    tx: Transaction, reader: Holder | None, where: list[ColumnElement[bool]], key: Column[Any], window: PageRequest
) -> Page[MessageView]:
    found = page(tx, MESSAGE_VIEWS.where(*where), [key, messages.c.id], window, MessageView)
    return replace(found, items=disclose(tx, reader, found.items))


def list_messages(tx: Transaction, reader: Holder | None, which: Filter, window: PageRequest) -> Page[MessageView]:
    columns = {"patient_id": messages.c.patient_id, "message_id": messages.c.external_id, "label": messages.c.label}
    return _list(tx, reader, which.on(messages.c.sent_at, **columns), messages.c.sent_at, window)


def review_list(tx: Transaction, reader: Holder | None, window: PageRequest) -> Page[MessageView]:
    return _list(tx, reader, [_ON_REVIEW], messages.c.review_rank, window)


def review_count(tx: Transaction) -> int:
    top = select(messages.c.id).where(_ON_REVIEW).order_by(messages.c.review_rank.desc()).limit(COUNT_LIMIT)
    return int(tx.scalar(select(func.count()).select_from(top.subquery())))


def read_message(tx: Transaction, reader: Holder | None, message_row: int) -> MessageView:
    return disclose(tx, reader, [message_view(tx, message_row)])[0]


def labelled_lately(tx: Transaction, reader: Holder) -> list[MessageView]:
    """What the reader last labelled from outside the queue, so that a wrong click can be put right."""
    latest = select(labels.c.message_id, labels.c.actor).order_by(labels.c.id.desc()).limit(100)
    theirs = list(dict.fromkeys(row.message_id for row in tx.execute(latest) if row.actor == reader.actor.id))
    found = [MessageView(*row) for row in tx.execute(MESSAGE_VIEWS.where(messages.c.id.in_(theirs)))]
    unflagged = sorted((view for view in found if not view.case_id), key=lambda view: theirs.index(view.message_row))
    return disclose(tx, reader, unflagged[:3])
