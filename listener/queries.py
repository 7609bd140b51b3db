"""The parameters that REST and the pages share: row ids, filters, paging and CSV export."""

import io
import json
from collections.abc import Callable, Iterator
from dataclasses import fields
from datetime import UTC, datetime, tzinfo
from itertools import chain
from typing import Annotated, Any, Literal, Self

from fastapi import Path
from fastapi.responses import StreamingResponse
from pydantic import AfterValidator, BaseModel, ConfigDict, Field, TypeAdapter, model_validator
from pydantic_core import to_jsonable_python

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.files.safe_csv import SafeCsvWriter
from crisis_alert.store.database import Transaction
from crisis_alert.store.paging import MAX_ROW_ID, Page, PageRequest
from crisis_alert.store.values import CaseState
from crisis_alert.triage.incoming import MAX_ID, clean, in_utc
from crisis_alert.worklists.filters import ID_COLUMNS, Filter, LabelFilter, as_stored
from listener.context import Context

MAX_LIMIT = 10_000
OR_CSV: dict[int | str, dict[str, Any]] = {200: {"content": {"text/csv": {}}}}
_EXPORT_PAGE = 1000


def _plausible(moment: datetime) -> datetime:
    if not 1970 < moment.year < 3000:
        raise ValueError("the year must be from 1971 to 2999")
    return moment


def _name(value: str) -> str:
    if not (name := clean(value).strip()):
        raise ValueError("it is blank")
    return name


RowId = Annotated[int, Path(ge=1, le=MAX_ROW_ID)]
RowNumber = Annotated[int, Field(ge=1, le=MAX_ROW_ID)]
Name = Annotated[str, Field(min_length=1, max_length=MAX_ID), AfterValidator(_name)]
Time = Annotated[datetime, AfterValidator(_plausible)]
Fetch = Callable[[Transaction, Filter, PageRequest], Page[Any]]


class Parameters(BaseModel):
    # A misspelt filter must not pass for a list with no filter.
    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _blank_is_absent(cls, values: Any) -> Any:
        """A form sends its empty fields too."""
        return {name: value for name, value in values.items() if value != ""} if isinstance(values, dict) else values


class Paged(Parameters):
    limit: int = Field(50, ge=1, le=MAX_LIMIT)
    cursor: str | None = Field(None, max_length=200, description="The last page's `next_cursor`.")
    format: Literal["json", "csv"] = Field("json", description="`csv` gives every page in one file.")

    def with_stored_ids(self, service: Context) -> Self:
        """For the pages, where ids are typed and their letter case is easily wrong."""
        with service.db.read() as tx:
            ids = {field: as_stored(tx, field, typed) for field, typed in self if typed and field in ID_COLUMNS}
        return self.model_copy(update=ids)

    def fetch(self, service: Context, fetch: Fetch, window: PageRequest | None = None) -> Page[Any]:
        given = {item.name: getattr(self, item.name, None) for item in fields(Filter)}
        times = {name: in_utc(at, service.settings.timezone) for name, at in given.items() if isinstance(at, datetime)}
        # The reading is committed to the audit trail before any text leaves.
        with service.db.begin(lock=False) as tx:
            return fetch(tx, Filter(**given | times), window or PageRequest(self.limit, self.cursor))  # type: ignore[arg-type]

    def answer(self, service: Context, fetch: Fetch, shape: type, name: str, zone: tzinfo = UTC) -> Any:
        """One page, or every page as a CSV file with the columns of `shape`."""
        if self.format != "csv":
            return self.fetch(service, fetch)
        adapter: TypeAdapter[Any] = TypeAdapter(shape)

        def cells(item: object) -> list[Any]:
            values = adapter.dump_python(adapter.validate_python(item)).values()
            return [to_jsonable_python(it.astimezone(zone) if isinstance(it, datetime) else it) for it in values]

        def chunks(page: Page[Any]) -> Iterator[str]:
            yield csv_lines([list(adapter.json_schema()["properties"]), *map(cells, page.items)])
            while page.next_cursor:
                page = self.fetch(service, fetch, PageRequest(_EXPORT_PAGE, page.next_cursor))
                yield csv_lines(list(map(cells, page.items)))

        # The first page is read now, while a fault can still become the answer's status.
        return csv_download(chunks(self.fetch(service, fetch, PageRequest(_EXPORT_PAGE, self.cursor))), name)


def csv_lines(rows: list[list[Any]]) -> str:
    file = io.StringIO()
    SafeCsvWriter(file).writerows(
        [json.dumps(cell, ensure_ascii=False) if isinstance(cell, list | dict) else cell for cell in row]
        for row in rows
    )
    return file.getvalue()


def csv_download(chunks: Iterator[str], name: str) -> StreamingResponse:
    saved_as = {"Content-Disposition": f'attachment; filename="{name}.csv"'}
    # The byte order mark tells Excel that this is UTF-8.
    return StreamingResponse(chain("\ufeff", chunks), media_type="text/csv", headers=saved_as)


class _Dated(Paged):
    since: Time | None = Field(None, description="Inclusive. With no zone, it is read in TIMEZONE.")
    until: Time | None = Field(None, description="Exclusive.")
    patient_id: Name | None = None


class MessageQuery(_Dated):
    message_id: Name | None = Field(None, description="The sender's id.")
    label: LabelFilter | None = None


class CaseQuery(_Dated):
    state: CaseState | None = None
    urgency: Urgency | None = None


class AlertQuery(MessageQuery, CaseQuery):
    category: Category | None = Field(None, description="The alert's, or the one that a specialist gave its case.")
    case_id: RowNumber | None = None


class AuditQuery(_Dated):
    actor: Name | None = Field(None, description="A name, as `actor_name` shows it.")
    action: Name | None = None
