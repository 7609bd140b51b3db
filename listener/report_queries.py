"""What REST and the pages share to run a report.

Reports load scipy, so their modules are imported when one is first asked for.
"""

import asyncio
from collections.abc import AsyncIterator
from datetime import date
from typing import TYPE_CHECKING, Annotated, Any, Literal

from fastapi import Depends, Request, Response
from pydantic import Field

from crisis_alert.reports.flat import flat, lines_of, lines_of_rows
from crisis_alert.reports.period import MAX_DAYS, Period
from crisis_alert.store.database import Transaction
from crisis_alert.store.paging import Page
from listener.context import Context
from listener.queries import Name, Parameters, RowNumber, csv_download, csv_lines

if TYPE_CHECKING:
    from crisis_alert.reports.director import DirectorsReport
    from crisis_alert.reports.drift import DriftReport
    from crisis_alert.reports.misses import Miss
    from crisis_alert.reports.staffing import StaffingReport
    from crisis_alert.reports.summary import Group, Report

_AT_ONCE = 2
Minutes = Annotated[float, Field(ge=0, lt=1e6)]


async def _take_slot(request: Request) -> AsyncIterator[None]:
    """Reports wait here holding no thread and no connection, so a crowd of them cannot starve pushes and clicks."""
    if not hasattr(request.app.state, "report_slots"):
        request.app.state.report_slots = asyncio.Semaphore(_AT_ONCE)
    async with request.app.state.report_slots:
        yield


Slot = Annotated[None, Depends(_take_slot, scope="function")]


class PeriodQuery(Parameters):
    first: date | None = Field(None, description="The first day, in TIMEZONE.")
    last: date | None = Field(None, description="The last day, which is included. Default: today.")
    format: Literal["json", "csv"] = "json"

    def period(self, tx: Transaction, service: Context, days: int = 30) -> Period:
        return Period.chosen(tx.now, service.settings.timezone, self.first, self.last, days)


class PerformanceQuery(PeriodQuery):
    by: Literal["day", "week", "model_version", "attribute"] | None = None
    attribute: Name | None = Field(None, description="A message attribute to group by, such as `age_band`.")

    def run(self, service: Context) -> Report:
        from crisis_alert.reports.grouping import By
        from crisis_alert.reports.summary import summary_report

        with service.db.read() as tx:
            by = By(self.by) if self.by else None
            return summary_report(tx, self.period(tx, service), by, self.attribute, service.settings.named_attributes)

    def as_csv(self, report: Report) -> Response:
        def row(name: str, part: Report | Group, partial: bool | None) -> dict[str, Any]:
            return {"group": name, **flat(part.performance), **flat(part.response_times), "partial": partial}

        rows = [row("(all)", report, None), *(row(group.name, group, group.partial) for group in report.groups)]
        return _download(lines_of_rows(rows), "performance")


class DirectorQuery(PeriodQuery):
    target_minutes: Minutes | None = Field(None, description="Default: the time until an alert escalates.")
    imminent_target_minutes: Minutes | None = Field(None, description="Default: the same, for an imminent alert.")

    def run(self, service: Context) -> DirectorsReport:
        from crisis_alert.reports.director import choose_targets, directors_report

        targets = choose_targets(service.settings.escalation, self.target_minutes, self.imminent_target_minutes)
        with service.db.read() as tx:
            return directors_report(tx, self.period(tx, service), targets)

    def as_csv(self, report: DirectorsReport) -> Response:
        return _download(report.csv_lines(), "director")


class StaffingQuery(PeriodQuery):
    urgent_minutes: Minutes | None = Field(None, description="Default: the period's median from sent to triaged.")
    routine_minutes: Minutes | None = None
    target_minutes: Minutes | None = None
    handling_minutes: Minutes | None = None

    def run(self, service: Context) -> StaffingReport:
        from crisis_alert.reports.staffing import staffing_report

        times = self.model_dump(exclude=set(PeriodQuery.model_fields), exclude_none=True)
        with service.db.read() as tx:
            return staffing_report(tx, self.period(tx, service), **times)

    def as_csv(self, report: StaffingReport) -> Response:
        from crisis_alert.reports.staffing import AtriumPoint

        return _download(lines_of(AtriumPoint, report.atrium.curve), "staffing")


class DriftQuery(PeriodQuery):
    baseline_days: int = Field(28, ge=1, le=MAX_DAYS)

    def run(self, service: Context) -> DriftReport:
        from crisis_alert.reports.drift import drift_report

        with service.db.read() as tx:
            return drift_report(tx, self.period(tx, service, days=7), self.baseline_days)

    def as_csv(self, report: DriftReport) -> Response:
        return _download(lines_of_rows([flat(band) for band in report.drift.bands]), "drift")


class MissQuery(PeriodQuery):
    limit: int = Field(50, ge=1, le=1000)
    cursor: RowNumber | None = None

    def run(self, tx: Transaction, service: Context) -> Page[Miss]:
        from crisis_alert.reports.misses import misses

        if self.format == "csv":
            return Page(misses(tx, self.period(tx, service), before=self.cursor), None)
        found = misses(tx, self.period(tx, service), before=self.cursor, limit=self.limit + 1)
        return Page(found[: self.limit], str(found[-2].id) if len(found) > self.limit else None)

    def as_csv(self, found: Page[Miss]) -> Response:
        from crisis_alert.reports.misses import Miss

        return _download(lines_of(Miss, found.items), "misses")


def _download(lines: list[list[Any]], name: str) -> Response:
    return csv_download(iter([csv_lines(lines)]), name)
