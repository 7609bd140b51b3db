"""Alerts: listing, labelling, claiming and acknowledging."""

from typing import Annotated, Any

from fastapi import APIRouter, Query

from crisis_alert.triage import acts
from crisis_alert.worklists import listing
from listener.access import Viewer
from listener.api.acting import Caller, NewLabel, Seen
from listener.context import Service
from listener.queries import OR_CSV, AlertQuery, RowId
from listener.shapes import Alert, Listing

router = APIRouter(prefix="/alerts", tags=["alerts"])


@router.get("", response_model=Listing[Alert], responses=OR_CSV)
def list_alerts(service: Service, holder: Viewer, query: Annotated[AlertQuery, Query()]) -> Any:
    """Newest first. `since` and `until` apply to the time of the alert."""
    return query.answer(service, lambda tx, *rest: listing.list_alerts(tx, holder, *rest), Alert, "alerts")


@router.get("/{alert_id}", response_model=Alert)
def get_alert(service: Service, holder: Viewer, alert_id: RowId) -> Any:
    with service.db.begin(lock=False) as tx:
        return listing.read_alert(tx, holder, alert_id)


@router.post("/{alert_id}/label", response_model=Alert)
def label_alert(caller: Caller, alert_id: RowId, body: NewLabel) -> Any:
    """`crisis` also claims a case that has no owner. A case whose alerts are all `not_crisis` resolves."""
    return caller.on_alert(acts.label_alert, body, alert_id, body.label)


@router.post("/{alert_id}/claim", response_model=Alert)
def claim(caller: Caller, alert_id: RowId, body: Seen | None = None) -> Any:
    """Take the case, and acknowledge this alert and earlier ones. 409 if a colleague has it."""
    return caller.on_alert(acts.claim, body, alert_id)


@router.post("/{alert_id}/acknowledge", response_model=Alert)
def acknowledge(caller: Caller, alert_id: RowId, body: Seen | None = None) -> Any:
    """As `claim`, but a case that has an owner keeps them."""
    return caller.on_alert(acts.acknowledge, body, alert_id)
