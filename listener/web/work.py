"""The pages that specialists work in: the queue, a case, the review list and the search for a message."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from crisis_alert.people import duty
from crisis_alert.people.colleagues import colleagues
from crisis_alert.store.paging import PageRequest
from crisis_alert.worklists import audit_trail, listing, message_lists
from crisis_alert.worklists.disclosure import read_record, surroundings
from crisis_alert.worklists.filters import Filter
from listener.queries import MessageQuery, Paged, RowId
from listener.web.problems import PageRoute
from listener.web.rendering import render
from listener.web.sessions import SpecialistPage, ViewerPage

router = APIRouter(route_class=PageRoute)
QUEUE_PAGE = 50
_MESSAGES_PAGE = 20


@router.get("/")
def queue(visit: ViewerPage, page: Annotated[int, Query(ge=1, le=100_000)] = 1) -> Response:
    skip = (page - 1) * QUEUE_PAGE
    with visit.service.db.begin(lock=False) as tx:
        values = {
            "resolved": listing.recently_resolved(tx),
            "colleagues": colleagues(tx),
            "on_duty": duty.on_duty(tx),
            "duty_in_use": duty.in_use(tx, visit.service.settings),
        }
        mine = listing.owned_by(tx, visit.holder.actor)
        cards = listing.queue_page(tx, visit.holder, QUEUE_PAGE, skip, also=[] if skip else mine)
        around = surroundings(tx, visit.holder, [alert for card in cards for alert in card.alerts])
        further = listing.further_messages(tx, visit.holder, cards)
    return render(
        visit,
        "queue.html",
        cards=cards,
        around=around,
        further=further,
        page=page,
        shown=skip + QUEUE_PAGE,
        mine=mine,
        **values,
    )


@router.get("/status")
def status(visit: ViewerPage) -> Response:
    """The frame alone. Pages that are not live poll this, so that an alarm shows wherever someone is looking."""
    return render(visit, "signed_in.html")


@router.get("/cases/{case_id}")
def case(visit: ViewerPage, case_id: RowId) -> Response:
    with visit.service.db.begin(lock=False) as tx:
        card = listing.read_case(tx, visit.holder, case_id)
        theirs = Filter(patient_id=card.case.patient_id)
        latest = message_lists.list_messages(tx, visit.holder, theirs, PageRequest(10)).items
        others = [message for message in latest if message.case_id != case_id]
        values = {
            "others": others,
            "other_cases": [
                other for other in listing.list_cases(tx, theirs, PageRequest(6)).items if other.id != case_id
            ],
            "around": surroundings(tx, visit.holder, [*card.alerts, *others]),
            "further": listing.further_messages(tx, visit.holder, [card]),
            "record": read_record(tx, visit.holder, card.case),
            "timeline": audit_trail.timeline(tx, case_id),
            "colleagues": colleagues(tx),
        }
    return render(visit, "case.html", card=card, **values)


@router.get("/review")
def review(visit: SpecialistPage, query: Annotated[Paged, Query()]) -> Response:
    with visit.service.db.begin(lock=False) as tx:
        found = message_lists.review_list(tx, visit.holder, PageRequest(_MESSAGES_PAGE, query.cursor))
        labelled = message_lists.labelled_lately(tx, visit.holder)
        around = surroundings(tx, visit.holder, [*found.items, *labelled])
    return render(visit, "review.html", found=found, labelled=labelled, around=around)


@router.get("/messages")
def find_messages(visit: SpecialistPage, query: Annotated[MessageQuery, Query()]) -> Response:
    """Nothing is listed until a patient or a message is named: text is read on purpose."""
    found = None
    if query.patient_id or query.message_id:
        window = PageRequest(_MESSAGES_PAGE, query.cursor)
        found = query.with_stored_ids(visit.service).fetch(
            visit.service, lambda tx, *rest: message_lists.list_messages(tx, visit.holder, *rest), window
        )
    with visit.service.db.begin(lock=False) as tx:
        around = surroundings(tx, visit.holder, found.items if found else [])
    return render(visit, "messages.html", found=found, around=around)
