"""`notes concepts`, which needs no extra."""

import io
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

from app.commands.terminal import note, progress_bar
from crisis_alert.files.safe_csv import SafeCsvWriter
from crisis_alert.files.tables import open_table
from crisis_alert.notes.cohort import TEXT_COLUMNS, first_column
from crisis_alert.notes.concepts import ConceptList

ConceptsOption = Annotated[
    Path | None, typer.Option("--concepts", help="A table of code,term to use in place of the built-in concepts.")
]

Verbatim = Annotated[
    bool, typer.Option("--verbatim", help="Put no apostrophe before cells that a spreadsheet would run.")
]


def concepts(
    file: Annotated[Path, typer.Argument(help="A table with a column named text.")],
    table: ConceptsOption = None,
    nested: Annotated[bool, typer.Option("--nested", help="Also print terms that lie inside longer ones.")] = False,
    verbatim: Verbatim = False,
) -> None:
    concept_list = chosen_concepts(table)
    with open_table(file, [TEXT_COLUMNS]) as notes, csv_output(verbatim) as writer, progress_bar("Reading") as show:
        at = notes.index(first_column(notes.columns, TEXT_COLUMNS) or "text")
        writer.writerow(["row", "concept", "mention", "negated", "historical", "experiencer"])
        for row, (_, cells) in enumerate(notes):
            writer.writerows(
                (row, found.concept, found.mention, int(found.negated), int(found.historical), found.experiencer)
                for found in concept_list.find(cells[at], nested=nested)
            )
            if row % 500 == 0:
                show(row, notes.estimate_rows(row))
    note(*notes.notes)


def chosen_concepts(table: Path | None) -> ConceptList:
    return ConceptList.read(table) if table else ConceptList.built_in()


@contextmanager
def csv_output(verbatim: bool) -> Iterator[SafeCsvWriter]:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")
    yield (writer := SafeCsvWriter(sys.stdout, verbatim=verbatim))
    if writer.guarded:
        note(f"Put an apostrophe before {writer.guarded} cell(s) that a spreadsheet would run; see --verbatim")
