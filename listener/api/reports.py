"""Reports. They hold figures and no patient text."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Response
from pydantic import TypeAdapter

from listener.access import Specialist, Viewer
from listener.context import Service
from listener.queries import OR_CSV
from listener.report_queries import DirectorQuery, DriftQuery, MissQuery, PerformanceQuery, Slot, StaffingQuery

router = APIRouter(prefix="/reports", tags=["reports"], responses=OR_CSV)


def _answer(query: Any, result: object) -> Response:
    if query.format == "csv":
        download: Response = query.as_csv(result)
        return download
    return Response(TypeAdapter(type(result)).dump_json(result), media_type="application/json")


@router.get("/performance")
def performance(
    service: Service, _holder: Viewer, _slot: Slot, query: Annotated[PerformanceQuery, Query()]
) -> Response:
    """Accuracy, calibration and response times, overall and by group. Default: the last 30 days."""
    return _answer(query, query.run(service))


@router.get("/director")
def director(service: Service, _holder: Viewer, _slot: Slot, query: Annotated[DirectorQuery, Query()]) -> Response:
    """Answers within a target, times, escalations, outcomes and follow-ups. Default: the last 30 days."""
    return _answer(query, query.run(service))


@router.get("/staffing")
def staffing(service: Service, _holder: Viewer, _slot: Slot, query: Annotated[StaffingQuery, Query()]) -> Response:
    """The average time to answer a crisis against daily capacity, and the capacity that a target needs."""
    return _answer(query, query.run(service))


@router.get("/drift")
def drift(service: Service, _holder: Viewer, _slot: Slot, query: Annotated[DriftQuery, Query()]) -> Response:
    """Volume, alert rate and scores against the days just before. Default: the last 7 days."""
    return _answer(query, query.run(service))


@router.get("/misses")
def misses(service: Service, _holder: Specialist, _slot: Slot, query: Annotated[MissQuery, Query()]) -> Response:
    """Messages labelled a crisis that the model did not alert on."""
    with service.db.read() as tx:
        return _answer(query, query.run(tx, service))
