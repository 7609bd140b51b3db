"""The pages of record: past alerts, system health and the audit trail. None shows patient text."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from crisis_alert.monitoring.overview import overview
from crisis_alert.worklists import audit_trail, listing
from listener.queries import AlertQuery, AuditQuery, Fetch, Paged
from listener.shapes import Alert
from listener.web.problems import PageRoute
from listener.web.rendering import render
from listener.web.sessions import AdminPage, ViewerPage, Visit

router = APIRouter(route_class=PageRoute)


@router.get("/alerts")
def alerts(visit: ViewerPage, query: Annotated[AlertQuery, Query()]) -> Response:
    return _table(visit, query, lambda tx, *rest: listing.list_alerts(tx, None, *rest), Alert, "alerts")


@router.get("/audit")
def audit(visit: AdminPage, query: Annotated[AuditQuery, Query()]) -> Response:
    with visit.service.db.read() as tx:
        names = audit_trail.actor_names(tx)
    return _table(visit, query, audit_trail.list_traced, audit_trail.TracedEntry, "audit", names=names)


def _table(visit: Visit, query: Paged, fetch: Fetch, shape: type, name: str, **values: object) -> Response:
    service = visit.service
    found = query.with_stored_ids(service).answer(service, fetch, shape, name, service.settings.timezone)
    return found if isinstance(found, Response) else render(visit, f"{name}.html", found=found, **values)


@router.get("/health")
def health(visit: ViewerPage) -> Response:
    with visit.service.db.read() as tx:
        system = overview(tx, visit.service.settings)
    return render(visit, "health.html", system=system)
