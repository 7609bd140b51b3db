"""Reads the EMR's SQL database through the configured query."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from enum import Enum
from functools import partial
from typing import Any

from psycopg.types.string import TextLoader
from sqlalchemy import Connection, NullPool, create_engine, event, text
from sqlalchemy.exc import DBAPIError, NoSuchModuleError

from crisis_alert.detection.questionnaires.rules import Rules
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.rows import COLUMNS, FORM_COLUMNS, Row, RowFormat, form_from_row, message_from_row
from crisis_alert.integrations.source import Source
from crisis_alert.integrations.sql_faults import explain
from crisis_alert.settings import SqlSourceSettings
from crisis_alert.store.database import POSTGRES_OPTIONS, parse_url
from crisis_alert.triage.incoming import Message

_PAGE = 500
_JULIAN_EPOCH = 2440587.5
"""The day number of 1 January 1970."""
_YEAR_LAST = re.compile(r"\d\d?[./-]\w{1,3}[./-]\d\d")
"""Such dates do not sort as text, so a query would skip new rows."""


class _Times(Enum):
    """SQLite has no type for times. Each value is a bound that rows of that form pass, and those of the next do not."""

    TEXT = "1970-01-01 00:00:00"
    MILLISECONDS = 10**11
    SECONDS = 10**7
    JULIAN_DAYS = 10**6
    UNKNOWN = 1


class SqlSource(Source):
    name = "sql"
    _setting = "SQL_SOURCE__QUERY"
    _columns = COLUMNS

    def __init__(self, settings: SqlSourceSettings, contact_fields: Collection[str] = ()) -> None:
        self.timeout_seconds = settings.timeout_seconds
        self.zone = settings.timezone
        self._format = RowFormat(settings.timezone, settings.attributes, contact_fields)
        url = parse_url(settings.url.get_secret_value(), "SQL_SOURCE__URL")
        self._postgres = url.get_backend_name() == "postgresql"
        # SQLAlchemy would not see the parameter in PostgreSQL's `:since::timestamptz`.
        self._query = text(settings.query.replace(":since::", "(:since)::"))
        self._sqlite = url.get_backend_name() == "sqlite"
        self._rechecks = self._sqlite and _filters_on_sent_at(settings.query)
        self._times: _Times | None = None
        options = POSTGRES_OPTIONS if self._postgres else {}
        try:
            self._engine = create_engine(url, poolclass=NullPool, hide_parameters=True, connect_args=options)
        except ImportError, NoSuchModuleError:
            raise CrisisAlertError(f"SQL_SOURCE__URL needs a driver for {url.drivername}: install it") from None
        event.listen(self._engine, "connect", self._tolerate_odd_values)

    def _tolerate_odd_values(self, connection: Any, _record: object) -> None:
        """A value that the driver cannot read would otherwise fail every poll, and hide the rows after it."""
        if self._sqlite:
            connection.text_factory = partial(str, errors="replace")
        elif self._engine.driver == "psycopg":
            # As text, `infinity` is merely a time that does not parse.
            for kind in ("timestamp", "timestamptz", "date"):
                connection.adapters.register_loader(kind, TextLoader)

    def fetch(self, since: datetime) -> Iterator[list[Message]]:
        try:
            yield from self._pages(since)
        except DBAPIError as error:
            raise CrisisAlertError(explain(error, self._query.text)) from None

    def _pages(self, since: datetime) -> Iterator[list[Message]]:
        with self._engine.connect() as connection:
            if self._postgres:
                # In the source's own zone, `since` compares rightly with columns that have a zone or none.
                connection.execute(
                    text("SELECT set_config('timezone', :zone, true), set_config('statement_timeout', :ms, true)"),
                    {"zone": self.zone.key, "ms": f"{self.timeout_seconds * 1000:.0f}"},
                )
            bound = self._bound(connection, since)
            result = connection.execute(self._query, {"since": bound}, execution_options={"yield_per": _PAGE})
            names = [name.lower() for name in result.keys()]  # noqa: SIM118
            if missing := [name for name in self._columns if name not in names]:
                raise CrisisAlertError(f"{self._setting} returns no column {', '.join(missing)}")
            for rows in result.partitions(_PAGE):
                page = (message for row in rows for message in self._read(dict(zip(names, row, strict=True))))
                yield [message for message in page if not self._too_early(message, since)]

    def _read(self, row: Row) -> list[Message]:
        return [message_from_row(row, self._format)]

    def _too_early(self, message: Message, since: datetime) -> bool:
        """As text, `2027-01-02T01:00` sorts after `2027-01-02 09:00`, so SQLite returns the whole of that day."""
        earliest = self._wall_clock(since).replace(tzinfo=self.zone)
        return self._rechecks and message.sent_at is not None and message.sent_at < earliest

    def _bound(self, connection: Connection, since: datetime) -> datetime | str | float:
        """`since` in the form that compares rightly with the source's times."""
        if self._postgres:
            return since
        if not self._sqlite:
            return self._wall_clock(since)
        # It stays unknown while there is no row to tell by.
        self._times = self._times or self._find_times(connection)
        match self._times:
            case _Times.MILLISECONDS | _Times.SECONDS:
                return int(since.timestamp()) * (1000 if self._times is _Times.MILLISECONDS else 1)
            case _Times.JULIAN_DAYS:
                return _JULIAN_EPOCH + self._wall_clock(since).replace(tzinfo=UTC).timestamp() / 86_400
            case _Times.UNKNOWN:
                self._times = None
                raise CrisisAlertError(
                    f"{self._setting} must compare :since with ISO text, a Unix time or a Julian day"
                )
        return f"{self._wall_clock(since):%Y-%m-%d %H:%M:%S}"

    def _find_times(self, connection: Connection) -> _Times | None:
        if self._rechecks:
            with connection.execute(self._query, {"since": ""}) as found:
                rows = [{name.lower(): value for name, value in row.items()} for row in found.mappings().fetchmany(20)]
            if rows and all(_YEAR_LAST.match(str(row.get("sent_at"))) for row in rows):
                return _Times.UNKNOWN
        return next((form for form in _Times if connection.execute(self._query, {"since": form.value}).first()), None)

    def _wall_clock(self, since: datetime) -> datetime:
        """Before the clocks go back, rows written later can show an earlier time, so the earlier reading is used."""
        hour = timedelta(hours=1)
        return min(
            since.astimezone(self.zone).replace(tzinfo=None),
            (since + hour).astimezone(self.zone).replace(tzinfo=None) - hour,
        )


class SqlFormsSource(SqlSource):
    name = "sql_questionnaires"
    _setting = "SQL_SOURCE__QUESTIONNAIRE_QUERY"
    _columns = FORM_COLUMNS

    def __init__(self, settings: SqlSourceSettings, contact_fields: Collection[str], rules: Rules) -> None:
        super().__init__(settings.model_copy(update={"query": settings.questionnaire_query}), contact_fields)
        self._rules = rules

    def _read(self, row: Row) -> list[Message]:
        return form_from_row(row, self._rules, self._format)


def _filters_on_sent_at(query: str) -> bool:
    """Rather than on another column, such as the time of the last edit."""
    compared = re.search(r"(\w+)\s*>=?\s*:since", query)
    aliased = re.search(r"(\S+)\s+as\s+sent_at\b", query, re.IGNORECASE)
    column = aliased[1].rpartition(".")[2] if aliased else "sent_at"
    return bool(compared and compared[1].lower() == column.lower())
