"""`crisis-alert questionnaires`: assess the forms in a file."""

import sys
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Annotated

import typer

from app.commands.offline import PipelineOption, chosen_detector
from app.commands.score import output_header, use_utf8_output
from app.commands.terminal import note
from app.settings import load_settings
from app.wiring import open_database
from crisis_alert.detection.assessment import Assessment, Decision, Urgency
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.questionnaires.form import Reader
from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.files.cells import parse_id, time_parser
from crisis_alert.files.safe_csv import SafeCsvWriter
from crisis_alert.files.tables import Table, read_table
from crisis_alert.integrations.rows import FORM_COLUMNS, RowFormat, form_from_row
from crisis_alert.settings import Settings
from crisis_alert.triage import messages
from crisis_alert.triage.incoming import Message

ADDED_COLUMNS = ["decision", "category", "urgency", "reasons"]
_BATCH = 200


def questionnaires(
    file: Annotated[Path, typer.Argument(help="CSV, TSV, Excel or JSON Lines, with an instrument and its answers.")],
    alert: Annotated[
        bool, typer.Option("--alert", help="Also give them to the service, which alerts on them however old they are.")
    ] = False,
    pipeline: PipelineOption = None,
) -> None:
    settings = load_settings()
    rules = load_rules(settings.questionnaires_file)
    table = read_table(file, ["instrument", *(["id", "patient_id"] if alert else [])])
    rows = _rows(table)
    if alert:
        _check_for_storing(table, rows)
    how = RowFormat(settings.timezone, settings.named_attributes, settings.contact_fields)
    forms = [form_from_row(row, rules, how) for row in rows]
    if alert:
        _store(settings, forms)
    # Most files hold no free text, and need no model.
    detector = cache(lambda: Detector(chosen_detector(settings, pipeline, None, None, None)))
    added = [_added_cells(form, lambda texts, before: detector().assess_many(texts, before)) for form in forms]
    use_utf8_output()
    writer = SafeCsvWriter(sys.stdout)
    writer.writerow(output_header(table.source.header, table.columns, ADDED_COLUMNS))
    writer.writerows(cells + more for (_, cells), more in zip(table.rows, added, strict=True))
    note(*table.notes)
    decisions = Counter(cells[0] for cells in added)
    note(f"Assessed {len(added)} row(s): {', '.join(f'{decisions[decision]} {decision}' for decision in Decision)}")


def _rows(table: Table) -> list[dict[str, object]]:
    """Answer columns may share a name, as "Comments" does, or have none. Every answer is kept."""
    places = defaultdict(list)
    for at, column in enumerate(table.columns):
        places[column].append(at)
    for column in places.keys() & {*FORM_COLUMNS, "answers", "item", "answer"}:
        table.source.index(column)  # Refuses a repeat.
    if not table.columns[0] and all(cells[0].isdecimal() for _, cells in table.rows):
        places[""].remove(0)  # Row numbers, as pandas writes them.
    return [{column: _value(cells, ats) for column, ats in places.items()} for _, cells in table.rows]


def _value(cells: list[str], places: list[int]) -> str | list[str]:
    return cells[places[0]] if len(places) == 1 else [cells[at] for at in places if cells[at]]


def _check_for_storing(table: Table, rows: list[dict[str, object]]) -> None:
    """A spreadsheet may have rounded two patients' ids to one, and will have spelt the times its own way."""
    for column in ("id", "patient_id"):
        table.parse(column, parse_id)
    if "sent_at" in table:
        for row, moment in zip(rows, table.parse("sent_at", time_parser(table.texts("sent_at"))), strict=True):
            row["sent_at"] = moment


def _store(settings: Settings, forms: list[list[Message]]) -> None:
    with open_database(settings) as db:
        for start in range(0, len(forms), _BATCH):
            with db.begin() as tx:
                messages.store(tx, [message for form in forms[start : start + _BATCH] for message in form])


def _added_cells(found: list[Message], read: Reader) -> list[str]:
    """Of a form and its free text, the gravest decides."""
    questions = {it.id: [Turn(it.text, from_staff=True)] for it in found if it.from_staff}
    results = [
        (it.form.assess(read) if it.form else read([it.text], [questions.get(it.id, [])])[0], it.text)
        for it in found
        if not it.from_staff
    ]
    if not results:
        return [Decision.ROUTINE, "", Urgency.STANDARD, ""]
    gravest = min((result for result, _ in results), key=_mildness)
    reasons = [line for result, text in results if result.decision != Decision.ROUTINE for line in text.splitlines()]
    return [gravest.decision, gravest.category or "", gravest.urgency, "; ".join(reasons)]


def _mildness(result: Assessment) -> tuple[int, bool]:
    return list(Decision).index(result.decision), result.urgency != Urgency.IMMINENT
