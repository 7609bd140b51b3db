"""The weekly target and the streams beside it, read from one or more tables."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.tables import Table, read_table
from crisis_alert.reports.period import week_ending

Series = NDArray[np.float64]
"""One value, or one row of values, for each week. NaN where there is none."""

YEAR = 52
MAX_WEEKS = 200 * YEAR
MAX_STREAMS = 50
_WEEK = timedelta(weeks=1)
_NUMERIC = re.compile(r"\W*\d[\W\deE]*")


@dataclass(frozen=True)
class Weeks:
    dates: list[date]
    target: Series
    columns: dict[str, Series]
    notes: list[str]

    def streams(self) -> dict[str, list[str]]:
        """Columns that share the word before their first underscore are one stream."""
        streams: dict[str, list[str]] = {}
        for name in self.columns:
            streams.setdefault(name.partition("_")[0], []).append(name)
        return {(names[0] if len(names) == 1 else prefix): names for prefix, names in streams.items()}


def read_weeks(path: Path, stream_files: Sequence[Path] = ()) -> Weeks:
    """A stream's file may cover other weeks than the target's. Those that carry on from the end are estimated."""
    table = read_table(path, ["week", "target"])
    dates = _consecutive(table)
    values = _by_week(table)
    notes = list(table.notes)
    for stream_file in stream_files:
        extra = read_table(stream_file, ["week"])
        added = _by_week(extra)
        if clash := sorted(added.keys() & values.keys()):
            raise CrisisAlertError(f"{stream_file}: the column {clash[0]} is in an earlier file too")
        if len(extra.columns) == 1:
            raise CrisisAlertError(f"{stream_file}: has no column beside week")
        values |= added
        notes += extra.notes
        if any(day.weekday() != dates[0].weekday() for day in extra.dates("week")):
            notes.append(f"{stream_file}: joined by the Sunday-to-Saturday week that each date falls in")
    while any(week_ending(dates[-1]) + _WEEK in cells for cells in values.values()):
        dates.append(dates[-1] + _WEEK)
    columns = {name: np.array([cells.get(week_ending(day), np.nan) for day in dates]) for name, cells in values.items()}
    weeks = Weeks(dates, columns.pop("target"), columns, notes)
    if len(dates) > MAX_WEEKS or len(weeks.streams()) > MAX_STREAMS:
        raise CrisisAlertError(
            f"{path}: the limits are {MAX_WEEKS} weeks and {MAX_STREAMS} streams; "
            "give related columns one prefix, such as search_"
        )
    return weeks


def _consecutive(table: Table) -> list[date]:
    dates = sorted(table.dates("week"))
    if not dates:
        raise CrisisAlertError(f"{table.source.path}: has a header and no weeks")
    for before, after in pairwise(dates):
        if after - before not in (_WEEK, timedelta()):
            raise CrisisAlertError(
                f"{table.source.path}: a gap in the weeks: {before} is followed by {after}, not {before + _WEEK}"
            )
    return dates


def _by_week(table: Table) -> dict[str, dict[date, float]]:
    days = table.dates("week")
    if days and max(days).year == date.max.year:
        raise CrisisAlertError(f"{table.source.path}: {max(days)} is a placeholder, not a week")
    weeks = list(map(week_ending, days))
    for before, after in pairwise(sorted(weeks)):
        if before == after:
            raise CrisisAlertError(f"{table.source.path}: the week that ends {after} has more than one row")
    # A column with no name is a data frame's row numbers, or a trailing separator.
    names = [name for name in table.columns if name not in ("week", "")]
    for name in [name for name in names if name != "target" and not any(map(_NUMERIC.fullmatch, table.texts(name)))]:
        names.remove(name)
        table.notes.append(f"{table.source.path}: left out {name}, which holds no number")
    return {name: dict(zip(weeks, table.numbers(name, allow_missing=True), strict=True)) for name in names}
