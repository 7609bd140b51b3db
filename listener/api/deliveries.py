"""An admin's list of deliveries, and their replay."""

from typing import Annotated

from fastapi import APIRouter, Path, Query
from pydantic import BaseModel

from crisis_alert.outbox import replays
from crisis_alert.outbox.replays import DeliveryRecord
from crisis_alert.outbox.routes import Route
from listener.access import Admin
from listener.context import Service

router = APIRouter(prefix="/deliveries", tags=["deliveries"])

DeliveryId = Annotated[int, Path(ge=1, le=10**15)]


class DeliveryPage(BaseModel):
    items: list[DeliveryRecord]
    next_cursor: str | None


@router.get("")
def list_deliveries(
    service: Service,
    _admin: Admin,
    route: Route | None = None,
    unsent: bool = False,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: Annotated[str | None, Query(pattern="^[0-9]{1,18}$")] = None,
) -> DeliveryPage:
    """Deliveries on every route, newest first."""
    with service.db.read() as tx:
        found = replays.newest(tx, limit + 1, route=route, unsent=unsent, before=int(cursor) if cursor else None)
    return DeliveryPage(items=found[:limit], next_cursor=str(found[limit - 1].id) if found[limit:] else None)


@router.post("/{id}/replay", status_code=202)
def replay_delivery(service: Service, admin: Admin, id: DeliveryId) -> DeliveryRecord:
    """Try an unsent delivery now, or send a webhook or a Task again. The answer is the delivery that will go."""
    with service.db.begin() as tx:
        return replays.replay(tx, id, admin.actor)


@router.post("/{id}/discard")
def discard_delivery(service: Service, admin: Admin, id: DeliveryId) -> DeliveryRecord:
    """Stop retrying a webhook or a Task that the far side will never take."""
    with service.db.begin() as tx:
        return replays.discard(tx, id, admin.actor)
