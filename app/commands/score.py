"""`crisis-alert score`: assess every row of a file."""

import atexit
import gc
import io
import sys
from collections import Counter
from itertools import chain
from pathlib import Path
from typing import Annotated

import typer

from app.commands.offline import CostRatioOption, ModelOption, PipelineOption, PrevalenceOption, chosen_detector
from app.commands.terminal import note, progress_bar
from app.settings import load_settings
from crisis_alert.detection.assessment import Assessment, Decision
from crisis_alert.detection.bulk import assess_stream
from crisis_alert.detection.transcripts import with_context
from crisis_alert.files.safe_csv import SafeCsvWriter
from crisis_alert.files.tables import open_table

ADDED_COLUMNS = ["probability", "decision", "category", "urgency", "reasons"]
_STAFF = "staff"
_STAFF_CELLS = [""] * len(ADDED_COLUMNS)


def score(
    file: Annotated[
        Path,
        typer.Argument(
            help="CSV, TSV, Excel or JSON Lines, with a column named text, and perhaps conversation_id and sender."
        ),
    ],
    pipeline: PipelineOption = None,
    model: ModelOption = None,
    cost_ratio: CostRatioOption = None,
    prevalence: PrevalenceOption = None,
    dask: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Score on this Dask scheduler.")] = None,
    verbatim: Annotated[
        bool, typer.Option("--verbatim", help="Put no apostrophe before cells that a spreadsheet would run.")
    ] = False,
) -> None:

    settings = load_settings()
    spec = chosen_detector(settings, pipeline, model, cost_ratio, prevalence)
    use_utf8_output()
    gc.set_threshold(100_000)  # Scoring makes millions of short-lived objects, and no cycles among them.
    atexit.register(gc.freeze)  # Nor need the model be taken apart at the end.
    writer = SafeCsvWriter(sys.stdout, verbatim=verbatim)
    decisions: Counter[str] = Counter()
    with open_table(file, ["text"]) as table, progress_bar("Scoring") as show:
        batches = assess_stream(spec, with_context(table, table, settings.staff_senders), _added_cells, dask=dask)
        first = next(batches, [])  # A model or cluster that fails stops the command before it prints anything.
        writer.writerow(output_header(table.header, table.columns, ADDED_COLUMNS))
        for batch in chain([first], batches):
            writer.writerows(row + (added or _STAFF_CELLS) for (_, row), added in batch)
            decisions.update(added[1] if added else _STAFF for _, added in batch)
            show(decisions.total(), table.estimate_rows(decisions.total()))
    for line in table.notes:
        note(line)
    if writer.guarded:
        note(
            f"Put an apostrophe before {writer.guarded} cell(s) that a spreadsheet would run as a formula; "
            "--verbatim leaves them as they are"
        )
    counts = ", ".join(f"{decisions[decision]} {decision}" for decision in Decision)
    if staff := decisions.pop(_STAFF, 0):
        note(f"Read {staff} staff row(s) as context only")
    note(f"Scored {decisions.total()} messages on the {spec.pipeline} pipeline: {counts}")


def use_utf8_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace", newline="")


def output_header(header: list[str], columns: list[str], added: list[str]) -> list[str]:
    """An input column keeps its cells but gives up a name that the output needs."""
    names, taken = [], {*columns, *added}
    for name, column in zip(header, columns, strict=True):
        if column in added:
            while column in taken:
                column = f"input_{column}"
            taken.add(name := column)
            note(f"The input's own {column.rpartition('_')[2]} column is printed as {name}")
        names.append(name)
    return names + added


def _added_cells(assessment: Assessment) -> list[str]:
    reasons = assessment.reasons
    if assessment.unreadable:
        reasons = ("blank or in a language that is not covered", *reasons)
    return [
        f"{assessment.probability:.6g}",
        str(assessment.decision),
        str(assessment.category or ""),
        str(assessment.urgency),
        "; ".join(reasons),
    ]
