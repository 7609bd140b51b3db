"""Patients and their notes, read from a table."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.cells import choice_parser
from crisis_alert.files.tables import Table, read_table
from crisis_alert.store.values import RiskTier

WINDOW = (30, 5)
"""Notes count from this many days before the index date to this many, inclusive."""
ALL = "all"
"""The one group of a file that gives no tiers."""
TEXT_COLUMNS = ("text", "note")
_DATE_COLUMNS = ("note_date", "date")
_TIER_COLUMNS = ("risk_tier", "tier")


@dataclass(frozen=True)
class Cohort:
    """Patients are numbered in the order of their ids, so that the order of the rows changes no split."""

    ids: list[str]
    tiers: list[str]
    labels: NDArray[np.bool_]
    """One for each patient; empty where labels were not asked for."""
    texts: list[str]
    patients: NDArray[np.intp]
    """The number of each note's patient."""
    windowed: bool
    notes: list[str]

    def groups(self) -> dict[str, NDArray[np.intp]]:
        """The patients of each tier."""
        tiers = np.array(self.tiers)
        return {str(tier): np.flatnonzero(tiers == tier) for tier in (ALL, *RiskTier) if tier in self.tiers}

    def fingerprints(self) -> list[str]:
        """One for each note, to recognise its patient later. Neither the id nor the text can be read back."""
        return [
            hashlib.sha256(f"{self.ids[patient]}\n{text}".encode()).hexdigest()[:16]
            for patient, text in zip(self.patients, self.texts, strict=True)
        ]


def read_cohort(path: Path, window: tuple[int, int], *, labelled: bool) -> Cohort:
    if not window[0] >= window[1] >= 0:
        raise CrisisAlertError("--window takes the most and then the fewest days before the index date, such as 30 5")
    table = read_table(path, ["patient_id", TEXT_COLUMNS, *["label"] * labelled])
    notes = list(table.notes)
    owners = table.parse("patient_id", _patient_id)
    texts = table.texts(first_column(table.columns, TEXT_COLUMNS) or "text")
    labels = _for_each_patient(table, "label", owners, table.labels()) if labelled else {}
    tiers = {}
    if column := first_column(table.columns, _TIER_COLUMNS):
        tiers = _for_each_patient(table, column, owners, table.parse(column, _tier))
    timely = _in_window(table, window, notes)
    kept = sorted(
        (owner, text)
        for row, (owner, text) in enumerate(zip(owners, texts, strict=True))
        if text.strip() and (timely is None or timely[row])
    )
    if not kept:
        raise CrisisAlertError(f"{path}: has no note with text" + ("" if timely is None else " inside the window"))
    numbers = {owner: number for number, owner in enumerate(dict(kept))}
    if len(kept) < len(table):
        notes.append(
            f"{path}: left out {len(table) - len(kept)} note(s) that are empty or outside the window, "
            f"and {len(set(owners)) - len(numbers)} patient(s) who have no other"
        )
    return Cohort(
        list(numbers),
        [tiers.get(owner, ALL) for owner in numbers],
        np.array([labels[owner] for owner in numbers] if labelled else [], bool),
        [text for _, text in kept],
        np.array([numbers[owner] for owner, _ in kept]),
        timely is not None,
        notes,
    )


def _patient_id(cell: str) -> str:
    if not cell.strip():
        raise ValueError("must not be empty")
    return cell.strip()


def _tier(cell: str) -> str:
    if (tier := choice_parser(RiskTier)(cell)) is None:
        raise ValueError("must not be empty where the file has that column")
    return str(tier)


def _for_each_patient[T](table: Table, column: str, owners: list[str], values: Sequence[T]) -> dict[str, T]:
    found: dict[str, T] = {}
    for (line, _), owner, value in zip(table.rows, owners, values, strict=True):
        if found.setdefault(owner, value) != value:
            raise CrisisAlertError(
                f"{table.source.path}: line {line}: {column} differs from this patient's earlier rows"
            )
    return found


def _in_window(table: Table, window: tuple[int, int], notes: list[str]) -> list[bool] | None:
    column = first_column(table.columns, _DATE_COLUMNS)
    if "index_date" not in table:
        if column:
            notes.append(f"{table.source.path}: has no index_date column, so notes of every date are used")
        return None
    if not column:
        raise CrisisAlertError(f"{table.source.path}: has index_date, and needs a note_date column beside it")
    dates = zip(table.dates("index_date"), table.dates(column), strict=True)
    return [window[1] <= (index - written).days <= window[0] for index, written in dates]


def first_column(columns: Sequence[str], names: Sequence[str]) -> str | None:
    return next((name for name in names if name in columns), None)
