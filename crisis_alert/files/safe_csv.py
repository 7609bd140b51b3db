"""Writes CSV that a spreadsheet shows as text and never runs."""

import csv
import io
import re
from collections.abc import Iterable
from typing import TextIO

from crisis_alert.errors import CrisisAlertError

# A signed number, or a dash on its own, is harmless and stays as it is.
_FORMULA = re.compile(r"(?![+-]?[\d.,]*(?:[eE][+-]?\d+)?%?\s*\Z)[=+@-]")
_SUSPECT = frozenset("=+-@ \t\r\n")


class SafeCsvWriter:
    """Puts an apostrophe before each cell that would be read as a formula, and counts them in `guarded`."""

    def __init__(self, file: TextIO, *, verbatim: bool = False) -> None:
        self._file = file
        self._verbatim = verbatim
        self.guarded = 0

    def writerow(self, row: Iterable[object]) -> None:
        self.writerows([row])

    def writerows(self, rows: Iterable[Iterable[object]]) -> None:
        if not self._verbatim:
            rows = (
                [self._guard(cell) if isinstance(cell, str) and cell[:1] in _SUSPECT else cell for cell in row]
                for row in rows
            )
        csv.writer(lines := io.StringIO()).writerows(rows)
        try:
            self._file.write(lines.getvalue())  # At once, since the file may be unbuffered.
            self._file.flush()
        except BrokenPipeError:  # The reader, such as `head`, has had enough.
            raise
        except OSError as error:
            raise CrisisAlertError(f"Cannot write the output: {error.strerror}") from None

    def _guard(self, cell: str) -> str:
        if not _FORMULA.match(cell.lstrip()):
            return cell
        self.guarded += 1
        return "'" + cell
