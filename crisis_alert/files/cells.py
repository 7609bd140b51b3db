"""Labels, numbers and dates as people type them. A whole column settles what one cell leaves open."""

import math
import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta
from enum import StrEnum
from functools import cache

_LABELS = dict.fromkeys(["1", "yes", "y", "true", "t", "crisis", "positive", "si", "sí"], True) | dict.fromkeys(
    ["0", "no", "n", "false", "f", "not_crisis", "routine", "negative"], False
)
_MISSING = {"", "na", "n/a", "nan", "null", "none", "-"}
UNCALCULATED = "#UNCALCULATED!"
"""Stands for a formula that was saved without its result."""
# Excel's and LibreOffice's, with the Spanish, Portuguese, French and German names of the common ones.
_ERROR = re.compile(
    r"#[¡¿]?(N/[AD]|NV|GETTING_DATA|#{2,}|(NAME|NOMBRE|NOME?)\?|(DIV/0|VALUE|VALOR|VALEUR|WERT|REF|BEZUG|NUM|NÚM|ZAHL"
    r"|NOMBRE|NULL|NULO|NUL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|PYTHON|ERROR|UNCALCULATED)!)|Err:\d{3}"
)
_NUMBER = {
    point: re.compile(
        rf"[+-]?(?:(?:[1-9]\d{{0,2}}(?:[{group} ']\d{{3}})+|\d+)(?:[{point}]\d*)?|[{point}]\d+)"
        r"(?:e[+-]?\d+)?%?"
    )
    for point, group in (".,", ",.")
}
_NUMERIC_DATE = re.compile(r"(\d{1,2})([/.-])(\d{1,2})\2(\d{4}|\d{2})(?P<rest>,?[ t].*)?")
_NAMED_DATES = (
    "%Y/%m/%d",
    "%d %b %Y",
    "%d %B %Y",
    "%b %d, %Y",
    "%B %d, %Y",
    "%d-%b-%Y",
    "%d-%b-%y",
    "%b %d %Y",
    "%B %d %Y",
    "%d %b %y",
    "%d%b%Y",
    "%A, %B %d, %Y",
    "%A, %d %B %Y",
    "%a, %d %b %Y",
)
_SOME_CLOCK = re.compile(r"\d:\d|\d ?[ap]\.?m\b")
_TIME_OF_DAY = re.compile(
    r"(?:,? (?:at )?|(?<=\d)t)(?P<hour>[01]?\d|2[0-3])"
    r"(?:[:.h](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d)(?:\.\d+)?)?|(?= ?[ap]\.?m))"
    r"(?: ?(?P<half>[ap])\.?m\.?)?(?: ?(?P<zone>z|utc|gmt|[+-](?:[01]\d):?(?:[0-5]\d)?))?$"
)
_UNIX_TIME = re.compile(r"[12]\d{9}(?:\.\d+|(?P<milliseconds>\d{3}))?")
_DAY_NUMBER = re.compile(r"\d{5}(\.\d+)?")
_SPREADSHEET_EPOCH = date(1899, 12, 30)


def is_spreadsheet_error(cell: str) -> bool:
    """Such a cell stands where a value was lost, so it is neither a value nor a blank."""
    return bool(_ERROR.fullmatch(cell.strip()))


def _plain(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).replace("−", "-").strip().casefold()


def _keyword(cell: str) -> str:
    return re.sub(r"[\s-]+", "_", _plain(cell).rstrip("."))


def parse_label(cell: str) -> bool:
    label = _LABELS.get(re.sub(r"^([01])([.,]0+)?(e\+?0+)?$", r"\1", _keyword(cell)))
    if label is None:
        raise ValueError("must be 1 or 0, yes or no, true or false, or crisis or not_crisis")
    return label


def parse_id(cell: str) -> str:
    if re.fullmatch(r"\d+\.0|\d([.,]\d+)?[eE]\+\d+", cell.strip()):
        raise ValueError("was saved as a number, such as 12.0 or 1.2E+11, and would match nobody; save ids as text")
    return cell


def choice_parser[E: StrEnum](choices: type[E]) -> Callable[[str], E | None]:
    """Read a member of an enumeration, or None from an empty cell."""

    def parse(cell: str) -> E | None:
        if _plain(cell) in _MISSING:
            return None
        try:
            return choices(_keyword(cell))
        except ValueError:
            raise ValueError(f"must be empty or one of {', '.join(choices)}") from None

    return parse


def decimal_mark(cell: str) -> str | None:
    """The point or the comma, if the cell is a number in which it can only mark decimals."""
    if len(cell) > 40 or not ("." in cell or "," in cell):
        return None
    marks = [mark for mark, pattern in _NUMBER.items() if mark in cell and pattern.fullmatch(_plain(cell))]
    return marks[0] if marks and not all(pattern.fullmatch(_plain(cell)) for pattern in _NUMBER.values()) else None


def number_parser(
    column: Iterable[str], *, allow_missing: bool = False, point_in_doubt: bool = False
) -> Callable[[str], float]:
    """`point_in_doubt` says that the file may write thousands with a point, so that `1.200` may not be 1.2."""
    plain = set(map(_plain, column))
    fits = {point: {cell for cell in plain if pattern.fullmatch(cell)} for point, pattern in _NUMBER.items()}
    point = "," if len(fits[","]) > len(fits["."]) else "."
    undecided = fits[","] == fits["."]
    # Beside 987, `1.025` is more likely a thousand and 25.
    point_in_doubt |= max((len(cell) for cell in plain if cell.isdigit()), default=0) == 3

    def parse(cell: str) -> float:
        cell = _plain(cell)
        if allow_missing and cell in _MISSING:
            return math.nan
        if cell not in fits[point]:
            raise ValueError("must be a number, with the same decimal mark in every row")
        if undecided and "," in cell:
            raise ValueError("has a comma that could mark decimals or thousands; save it without separators")
        if undecided and point_in_doubt and "." in cell:
            raise ValueError("has a point that could mark decimals or thousands; write 1.025 as 1025 or as 1.0250")
        value = float(re.sub(rf"[^\de+{point}-]", "", cell).replace(",", "."))
        if not math.isfinite(value):
            raise ValueError("is too large")
        return value / 100 if cell.endswith("%") else value

    return parse


def date_parser(column: Iterable[str]) -> Callable[[str], date]:
    numeric = {match.group(1, 2, 3) for cell in column if (match := _NUMERIC_DATE.fullmatch(_plain(cell)))}
    day_first = any(int(first) > 12 or mark == "." for first, mark, _ in numeric)
    month_first = any(int(second) > 12 for _, _, second in numeric)

    def parse(cell: str) -> date:
        match = _NUMERIC_DATE.fullmatch(_plain(cell))
        if match and day_first == month_first:
            raise ValueError("could have the day or the month first; write dates as YYYY-MM-DD")
        with suppress(ValueError):
            if not match:
                return _unambiguous_date(_plain(cell))
            day, month = (match[1], match[3]) if day_first else (match[3], match[1])
            return _parse_date(f"{match[4]} {month} {day}", "%Y %m %d" if len(match[4]) == 4 else "%y %m %d")
        raise ValueError("must be a date, such as 2024-01-31")

    return parse


def time_parser(column: Iterable[str]) -> Callable[[str], datetime | None]:
    """A Unix time, or a date with perhaps a time of day. An empty cell gives None. `column` is read only if need be."""
    dates = cache(lambda: date_parser(column))

    def parse(cell: str) -> datetime | None:
        if (cell := _plain(cell)) in _MISSING:
            return None
        if unix := _UNIX_TIME.fullmatch(cell):
            return datetime.fromtimestamp(float(cell) / (1000 if unix["milliseconds"] else 1), UTC)
        with suppress(ValueError):
            return datetime.fromisoformat(cell.upper())
        if clock := _TIME_OF_DAY.search(cell):
            return datetime.combine(dates()(cell[: clock.start()]), _time_of_day(clock))
        if ((day := _NUMERIC_DATE.fullmatch(cell)) and day["rest"]) or _SOME_CLOCK.search(cell):
            raise ValueError("has a time of day or a zone that is unclear; write it as 2024-01-31 14:30-05:00")
        part_of_a_day = float(cell) % 1 if _DAY_NUMBER.fullmatch(cell) else 0
        return datetime.combine(dates()(cell), time()) + timedelta(seconds=round(86_400 * part_of_a_day))

    return parse


def _time_of_day(clock: re.Match[str]) -> time:
    hour = int(clock["hour"]) % 12 + 12 * (clock["half"] == "p") if clock["half"] else int(clock["hour"])
    zone = "Z" if (clock["zone"] or "").isalpha() else clock["zone"] or ""
    return time.fromisoformat(f"{hour:02}:{clock['minute'] or '00'}:{clock['second'] or '00'}{zone}")


def _unambiguous_date(cell: str) -> date:
    if _DAY_NUMBER.fullmatch(cell):
        return _SPREADSHEET_EPOCH + timedelta(days=int(cell[:5]))
    for form in _NAMED_DATES:
        with suppress(ValueError):
            return _parse_date(_TIME_OF_DAY.sub("", cell), form)
    return datetime.fromisoformat(cell.upper()).date()


def _parse_date(cell: str, form: str) -> date:
    return datetime.strptime(cell, form).date()  # noqa: DTZ007 - a calendar day has no zone.
