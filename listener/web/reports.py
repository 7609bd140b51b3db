"""The report pages."""

from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Query, Response

from crisis_alert.reports.period import DAY
from crisis_alert.reports.subgroups import attribute_names
from crisis_alert.worklists import message_lists
from crisis_alert.worklists.disclosure import surroundings
from listener.report_queries import DirectorQuery, DriftQuery, MissQuery, PerformanceQuery, Slot, StaffingQuery
from listener.web import report_charts
from listener.web.problems import PageRoute
from listener.web.rendering import render
from listener.web.sessions import SpecialistPage, ViewerPage

router = APIRouter(prefix="/reports", route_class=PageRoute)


@router.get("")
def performance(visit: ViewerPage, _slot: Slot, query: Annotated[PerformanceQuery, Query()]) -> Response:
    query = query.model_copy(update={"by": "attribute" if query.attribute else query.by or "day"})
    report = query.run(visit.service)
    if query.format == "csv":
        return query.as_csv(report)
    with visit.service.db.read() as tx:
        attributes = attribute_names(tx, report.period, visit.service.settings.named_attributes)
    charts, names = report_charts.performance_charts(report), report_charts.group_names(report)
    return render(visit, "performance.html", report=report, charts=charts, names=names, attributes=attributes)


@router.get("/director")
def director(visit: ViewerPage, _slot: Slot, query: Annotated[DirectorQuery, Query()]) -> Response:
    report = query.run(visit.service)
    if query.format == "csv":
        return query.as_csv(report)
    last = report.period.day_of(report.made_at).replace(day=1) - DAY
    return render(visit, "director.html", report=report, last_month={"first": last.replace(day=1), "last": last})


@router.get("/staffing")
def staffing(visit: ViewerPage, _slot: Slot, query: Annotated[StaffingQuery, Query()]) -> Response:
    report = query.run(visit.service)
    if query.format == "csv":
        return query.as_csv(report)
    return render(visit, "staffing.html", report=report, chart=report_charts.staffing_chart(report.atrium))


@router.get("/drift")
def drift(visit: ViewerPage, _slot: Slot, query: Annotated[DriftQuery, Query()]) -> Response:
    report = query.run(visit.service)
    if query.format == "csv":
        return query.as_csv(report)
    return render(visit, "drift.html", report=report, chart=report_charts.drift_chart(report.drift))


@router.get("/misses")
def misses(visit: SpecialistPage, _slot: Slot, query: Annotated[MissQuery, Query()]) -> Response:
    with visit.service.db.begin(lock=False) as tx:
        found = query.run(tx, visit.service)
        if query.format == "csv":
            zone = visit.service.settings.timezone
            local = [replace(miss, sent_at=miss.sent_at.astimezone(zone)) for miss in found.items]
            return query.as_csv(replace(found, items=local))
        report = {"period": query.period(tx, visit.service)}
        messages = [message_lists.read_message(tx, visit.holder, miss.id) for miss in found.items]
        around = surroundings(tx, visit.holder, messages)
    return render(visit, "misses.html", report=report, found=found, messages=messages, around=around)
