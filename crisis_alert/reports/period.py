"""Whole days in the clinic's time zone. Their edges are worked out here, so that no database needs to know zones."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from sqlalchemy import ColumnElement

from crisis_alert.errors import CrisisAlertError
from crisis_alert.store.schema import FOR_THE_MODEL, messages

DAY = timedelta(days=1)
MAX_DAYS = 3660
_SATURDAY = 5


@dataclass(frozen=True)
class Period:
    """Both days are included. A message belongs to the day on which it was sent."""

    first: date
    last: date
    timezone: ZoneInfo

    def __post_init__(self) -> None:
        _require_plausible(self.first, self.last)
        if self.last < self.first:
            raise CrisisAlertError(f"The period starts on {self.first}, after it ends on {self.last}")
        if (self.last - self.first).days >= MAX_DAYS:
            raise CrisisAlertError(f"A report covers at most {MAX_DAYS:,} days")

    def __str__(self) -> str:
        return f"{self.first} to {self.last} ({self.timezone})"

    @classmethod
    def chosen(
        cls, now: datetime, timezone: ZoneInfo, first: date | None = None, last: date | None = None, days: int = 30
    ) -> Period:
        """Without `last` it ends today, and without `first` it is `days` long."""
        last = last or now.astimezone(timezone).date()
        _require_plausible(last)
        return cls(first or last - (days - 1) * DAY, last, timezone)

    @property
    def start(self) -> datetime:
        return self.midnight(self.first)

    @property
    def end(self) -> datetime:
        """The first moment after the period."""
        return self.midnight(self.last + DAY)

    def midnight(self, day: date) -> datetime:
        return datetime.combine(day, time(), self.timezone).astimezone(UTC)

    def day_of(self, moment: datetime) -> date:
        return moment.astimezone(self.timezone).date()

    def days(self) -> Iterator[date]:
        return (self.first + number * DAY for number in range((self.last - self.first).days + 1))

    def holds(self) -> ColumnElement[bool]:
        return sent_between(self.start, self.end)


def sent_between(start: object, end: object) -> ColumnElement[bool]:
    return (messages.c.sent_at >= start) & (messages.c.sent_at < end) & FOR_THE_MODEL


def week_ending(day: date) -> date:
    """Weeks run from Sunday to Saturday, as in public health statistics, and are named for the Saturday."""
    return day + (_SATURDAY - day.weekday()) % 7 * DAY


def _require_plausible(*days: date) -> None:
    if not all(1900 <= day.year < 3000 for day in days):
        raise CrisisAlertError("A report's dates must lie between the years 1900 and 2999")
