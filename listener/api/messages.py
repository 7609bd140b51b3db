"""Messages, flagged or not: finding them, the review list, and labels."""

from typing import Annotated, Any

from fastapi import APIRouter, Query
from pydantic import Field, StrictInt

from crisis_alert.people.roles import Holder
from crisis_alert.store.database import Transaction
from crisis_alert.triage import acts, messages
from crisis_alert.triage.views import MessageView
from crisis_alert.worklists import message_lists
from listener.access import Specialist, Viewer
from listener.api.acting import NewLabel
from listener.context import Service
from listener.queries import OR_CSV, MessageQuery, Name, Paged, RowId
from listener.shapes import Listing, Message

router = APIRouter(tags=["messages"])


class NewLabelById(NewLabel):
    message_id: Name | StrictInt = Field(description="The sender's id.")
    patient_id: Name | StrictInt | None = Field(None, description="Needed if several messages have that id.")


@router.get("/messages", response_model=Listing[Message], responses=OR_CSV)
def list_messages(service: Service, holder: Viewer, query: Annotated[MessageQuery, Query()]) -> Any:
    """Latest `sent_at` first."""
    return query.answer(service, lambda tx, *rest: message_lists.list_messages(tx, holder, *rest), Message, "messages")


@router.get("/review", response_model=Listing[Message], responses=OR_CSV)
def review_list(service: Service, holder: Viewer, query: Annotated[Paged, Query()]) -> Any:
    """Unreadable messages, then those under the alert threshold by score, with a random sample mixed in unmarked."""
    return query.answer(service, lambda tx, _, window: message_lists.review_list(tx, holder, window), Message, "review")


@router.post("/messages/{message_row}/label", response_model=Message)
def label_message(service: Service, holder: Specialist, message_row: RowId, body: NewLabel) -> Any:
    """`crisis` on an unflagged message opens a case, if it is recent or was listed for review. It never claims one."""
    with acts.acting(service.db, holder.actor) as tx:
        return _label(tx, holder, message_row, body)


@router.post("/labels", response_model=Message)
def label_by_senders_id(service: Service, holder: Specialist, body: NewLabelById) -> Any:
    """The same, by the id that the EMR gave the message. Use it to report a miss."""
    patient_id = None if body.patient_id is None else str(body.patient_id)
    with acts.acting(service.db, holder.actor) as tx:
        return _label(tx, holder, messages.find(tx, str(body.message_id), patient_id), body)


def _label(tx: Transaction, holder: Holder, message_row: int, body: NewLabel) -> MessageView:
    acts.label_message(tx, body.act(holder), message_row, body.label)
    return message_lists.read_message(tx, holder, message_row)
