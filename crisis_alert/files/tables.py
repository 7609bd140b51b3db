"""Reads CSV, TSV, Excel and JSON Lines as people save them. Every cell stays the text that it was."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import chain, islice
from pathlib import Path

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files import cells
from crisis_alert.files.records import HEADER_SEARCH_ROWS, Record, delimited_records, json_records
from crisis_alert.files.workbooks import workbook_sheets

Required = Sequence[str | tuple[str, ...]]
"""Column names. A tuple asks for at least one of its names."""

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_JSON = {".jsonl", ".ndjson", ".json"}
_TWO_WORDS = ("conversation_id", "patient_id", "sent_at", "note_date", "index_date", "risk_tier")
_RUN_TOGETHER = {name.replace("_", ""): name for name in _TWO_WORDS}
_LIKE_A_NAME = re.compile(r"(?:\(?[^\W\d][\w/#()?-]*+\s*+){0,3}")


def column_key(name: str) -> str:
    """A name as code spells it: "Patient ID " is `patient_id`."""
    key = re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())
    return _RUN_TOGETHER.get(key, key)


class TableStream:
    """A table's header, and its rows one at a time. Columns that nobody required are there too."""

    def __init__(self, path: Path, required: Required, stack: ExitStack) -> None:
        self.path = path
        self.notes: list[str] = []
        """What was left out, for the user to see. Complete once the rows have been read."""
        self.separator: str | None = None
        self._required = [(names,) if isinstance(names, str) else names for names in required]
        with _naming(path):
            self._records = self._open(stack)
            self.header = self._find_header()
        self.columns = [column_key(name) for name in self.header]

    def index(self, column: str) -> int:
        if (count := self.columns.count(column)) != 1:
            raise CrisisAlertError(f"{self.path}: needs one column named {column}, and has {count}")
        return self.columns.index(column)

    def read_ahead(self, column: str) -> Iterator[str]:
        """A column's cells, from a second pass over the file. A pipe has none to give."""
        if self.path.is_file():
            with open_table(self.path, self._required) as again:
                at = again.index(column)
                yield from (row[at] for _, row in again)

    def estimate_rows(self, done: int) -> int | None:
        """For a progress bar: the lines of a text file, which quoted line breaks make an overestimate."""
        return self._lines and max(done, self._lines - 1)

    @cached_property
    def _lines(self) -> int | None:
        if self.path.suffix.lower() in _WORKBOOKS or not self.path.is_file():
            return None
        with self.path.open("rb") as file:
            return sum(block.count(b"\n") for block in iter(lambda: file.read(1 << 20), b"")) or None

    def __iter__(self) -> Iterator[Record]:
        """Each row's line number and cells, as many as the header has."""
        width, empty, errors = len(self.header), 0, []
        needed = [at for at, column in enumerate(self.columns) if any(column in names for names in self._required)]
        named = max(at for at, column in enumerate(self.columns, 1) if column)
        keyed = self.separator and self.columns[0].rpartition("_")[2] == "id"
        text_may_spill = self.separator and named < width and self.columns[named - 1] == "text"
        above: list[str] = []
        with _naming(self.path):
            for number, row in self._records:
                # A lone "" is how writers mark an empty value in a table of one column.
                if not any(map(str.strip, row)) and not (width == 1 and row == [""]):
                    empty += 1
                    continue
                if keyed and (len(row) < width or " " in row[0]) and _continues(above, row, width):
                    raise CrisisAlertError(
                        f"line {number} looks like more of the row above; put quotes around text with a line break"
                    )
                above, row = row, row if len(row) == width else _fitted(row, width, named, number)
                if text_may_spill and any(map(str.strip, row[named:])):
                    raise CrisisAlertError(
                        f"line {number} goes on past its text, into a column with no name; "
                        "name the column, or put quotes around text that holds the separator"
                    )
                for at in needed:
                    if cells.is_spreadsheet_error(row[at]):
                        errors.append(number)
                yield number, row
        if empty:
            self.note(f"skipped {empty} empty row(s)")
        if errors:
            self.note(
                f"{len(errors)} cell(s) hold a spreadsheet's error in place of a value, first on line {errors[0]}"
            )

    def _open(self, stack: ExitStack) -> Iterator[Record]:
        suffix = self.path.suffix.lower()
        if suffix in _WORKBOOKS:
            return self._choose_sheet()
        file = stack.enter_context(self.path.open(encoding="utf-8-sig", newline=""))
        if suffix in _JSON:
            return json_records(file)
        self.separator, records = delimited_records(file, self._is_header, self.note)
        return records

    def note(self, text: str) -> None:
        self.notes.append(f"{self.path}: {text}")

    def _choose_sheet(self) -> Iterator[Record]:
        self.path.stat()  # A missing workbook gets the same error as any missing file.
        sheets = {
            name: rows
            for name, rows in workbook_sheets(self.path).items()
            if any(self._is_header(row) for _, row in rows[:HEADER_SEARCH_ROWS])
        }
        if len(sheets) > 1:
            raise CrisisAlertError(f"{len(sheets)} sheets hold such a table; save each as a file of its own")
        return iter(next(iter(sheets.values()), []))

    def _is_header(self, row: list[str]) -> bool:
        keys = set(map(column_key, row))
        return all(keys.intersection(names) for names in self._required)

    def _find_header(self) -> list[str]:
        head = list(islice(self._records, HEADER_SEARCH_ROWS))
        rows = [row for _, row in head]
        found = [at for at, row in enumerate(rows) if self._is_header(row) and not _is_data(row, rows[:at])]
        if found:
            # A title may hold a column's name too, as in "Channel: Text".
            at = max([found[0], *(at for at in found if _are_names(rows[at]))], key=lambda at: _reach(rows[at]))
            if any(map(any, rows[found[0] + 1 : at])):
                raise CrisisAlertError(
                    f"lines {head[found[0]][0]} and {head[at][0]} could each be the header; "
                    "remove any title, and name every column"
                )
            if titles := sum(map(any, rows[:at])):
                self.note(f"skipped {titles} row(s) above the header on line {head[at][0]}")
            self._records = chain(head[at + 1 :], self._records)
            return rows[at]
        # The first row is not quoted back: in a file with no header it is a patient's message.
        wanted = "; ".join(" or ".join(names) for names in self._required)
        raise CrisisAlertError(f"found no header row with the column(s): {wanted}")


def _filled(row: list[str]) -> int:
    return sum(map(bool, row))


def _reach(row: list[str]) -> int:
    """The number of its last cell that is filled."""
    return max((number for number, cell in enumerate(row, 1) if cell), default=0)


def _are_names(row: list[str]) -> bool:
    return all(_LIKE_A_NAME.fullmatch(cell.strip()) for cell in row)


def _is_data(row: list[str], above: list[list[str]]) -> bool:
    """Under another header, such as a row whose channel is "text". Any two signs of three settle it."""
    wide = (other for other in above if _filled(other) >= _filled(row))
    return any(_are_names(other) + (not _are_names(row)) + (_filled(other) >= 3) >= 2 for other in wide)


def _continues(above: list[str], row: list[str], width: int) -> bool:
    """Words stand where the row above has a numbered id, and go on into the other columns."""
    if not (above and any(row[1:]) and re.fullmatch(r"\S*\d\S*", above[0][:100])):
        return False
    return sum(map(str.isalpha, row[0].split())) > 2 or (len(above) < width and not re.search(r"\d", row[0]))


def _fitted(row: list[str], width: int, named: int, line: int) -> list[str]:
    """The header's columns after the first `named` have no names, and may be only a separator that ends each line."""
    if len(row) > width and any(map(str.strip, row[named:])):
        raise CrisisAlertError(
            f"line {line} has {len(row)} cells and the header has {width}; "
            "put quotes around text that holds the separator"
        )
    return row[:width] + [""] * (width - len(row))


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except CrisisAlertError as error:
        raise CrisisAlertError(f"{path}: {error}") from None
    except UnicodeDecodeError:
        raise CrisisAlertError(f'{path}: not UTF-8 text; save it as "CSV UTF-8" or as .xlsx') from None
    except OSError as error:
        raise CrisisAlertError(f"{path}: {error.strerror or 'cannot be read'}") from None


@contextmanager
def open_table(path: Path, required: Required) -> Iterator[TableStream]:
    """Stream a table. The header is the first row that has the required columns."""
    with ExitStack() as stack:
        yield TableStream(path, required, stack)


@dataclass(frozen=True)
class Table:
    """A whole table, read by column. Test for an optional column with `"group" in table`."""

    source: TableStream
    rows: list[Record]

    @property
    def columns(self) -> list[str]:
        return self.source.columns

    @property
    def notes(self) -> list[str]:
        return self.source.notes

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, column: str) -> bool:
        return column in self.columns

    def texts(self, column: str) -> list[str]:
        index = self.source.index(column)
        return [row[index] for _, row in self.rows]

    def parse[T](self, column: str, parser: Callable[[str], T]) -> list[T]:
        """Apply a parser whose ValueError says what the cell should be. The cell's value is never shown."""
        values = []
        for (number, _), cell in zip(self.rows, self.texts(column), strict=True):
            try:
                if cells.is_spreadsheet_error(cell):
                    raise ValueError(f"holds the spreadsheet error {cell.strip()}; give it a value, or empty it")
                values.append(parser(cell))
            except ValueError as error:
                raise CrisisAlertError(f"{self.source.path}: line {number}: {column} {error}") from None
        return values

    def labels(self, column: str = "label") -> list[bool]:
        return self.parse(column, cells.parse_label)

    def numbers(self, column: str, *, allow_missing: bool = False) -> list[float]:
        """Missing values, where allowed, are NaN."""
        parser = cells.number_parser(
            self.texts(column), allow_missing=allow_missing, point_in_doubt=self._point_in_doubt
        )
        return self.parse(column, parser)

    @cached_property
    def _point_in_doubt(self) -> bool:
        """Spreadsheets save with semicolons where the comma marks decimals, and the point thousands."""
        marks = {cells.decimal_mark(cell) for _, row in self.rows for cell in row}
        return "," in marks or (self.source.separator == ";" and "." not in marks)

    def dates(self, column: str) -> list[date]:
        return self.parse(column, cells.date_parser(self.texts(column)))


def read_table(path: Path, required: Required) -> Table:
    with open_table(path, required) as stream:
        return Table(stream, list(stream))
