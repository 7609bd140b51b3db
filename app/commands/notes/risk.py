import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from app.commands.notes.concepts import ConceptsOption, Verbatim, chosen_concepts, csv_output
from app.commands.terminal import AsJson, note, progress_bar
from crisis_alert.errors import CrisisAlertError
from crisis_alert.notes import report
from crisis_alert.notes.cohort import WINDOW, Cohort, read_cohort
from crisis_alert.notes.evaluating import Result, Variant, cross_validate, training_samples
from crisis_alert.notes.model import NotesModel, check_destination
from crisis_alert.notes.sample import Sample

LabelledFile = Annotated[
    Path, typer.Argument(help="Columns patient_id,text,label; optionally risk_tier and note_date,index_date.")
]
WindowOption = Annotated[
    tuple[int, int] | None,
    typer.Option(metavar="FROM TO", help="Days before index_date in which notes count. Default: 30 5."),
]


def train(
    file: LabelledFile,
    out: Annotated[Path, typer.Option(help="The folder for the model.")],
    variant: Variant = Variant.BLEND,
    table: ConceptsOption = None,
    window: WindowOption = None,
) -> None:
    check_destination(out)
    samples, results = _cross_validate(file, [variant], table, window, seed=0)
    version = NotesModel.fit(samples, results, window or WINDOW).save(out)
    typer.echo(f"{report.as_text(results)}\nSaved {version} to {out}")


def evaluate(
    file: LabelledFile,
    variant: Annotated[list[Variant] | None, typer.Option(help="Repeatable. Default: all of them.")] = None,
    model: Annotated[Path | None, typer.Option(help="Judge this trained model on new patients instead.")] = None,
    table: ConceptsOption = None,
    window: WindowOption = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Deals the patients into folds.")] = 0,
    as_json: AsJson = False,
) -> None:
    if model and (variant or table or window):
        raise CrisisAlertError("--model brings its own variant, concepts and window, so leave those options out")
    if model:
        trained = NotesModel.load(model)
        results = trained.judge(_cohort_for(trained, file, labelled=True))
    else:
        _, results = _cross_validate(file, list(dict.fromkeys(variant or Variant)), table, window, seed)
    typer.echo(json.dumps(report.as_json(results), indent=2) if as_json else report.as_text(results))


def score(
    file: Annotated[Path, typer.Argument(help="Columns patient_id,text; optionally risk_tier and the dates.")],
    model: Annotated[Path, typer.Option(help="A folder from `notes train`.")],
    verbatim: Verbatim = False,
) -> None:
    trained = NotesModel.load(model)
    cohort = _cohort_for(trained, file, labelled=False)
    with progress_bar("Reading notes") as show:
        scores = trained.score(cohort, show)
    tiers = list(map(trained.risk_tier, scores, cohort.tiers, strict=True))
    with csv_output(verbatim) as writer:
        writer.writerow(["patient_id", "score", "risk_tier"])
        writer.writerows(zip(cohort.ids, (f"{value:.6g}" for value in scores), tiers, strict=True))
    note(f"Scored {len(tiers)} patients: " + ", ".join(f"{count} {tier}" for tier, count in Counter(tiers).items()))


def _cohort_for(trained: NotesModel, file: Path, *, labelled: bool) -> Cohort:
    cohort = read_cohort(file, trained.window, labelled=labelled)
    note(*cohort.notes)
    if trained.windowed and not cohort.windowed:
        note("The model learnt from notes inside a window; with no dates, all of this file's notes are used")
    return cohort


def _cross_validate(
    file: Path, variants: list[Variant], table: Path | None, window: tuple[int, int] | None, seed: int
) -> tuple[dict[str, Sample], list[Result]]:
    cohort = read_cohort(file, window or WINDOW, labelled=True)
    note(*cohort.notes)
    if window and not cohort.windowed:
        raise CrisisAlertError(f"{file}: --window needs the columns note_date and index_date")
    samples = training_samples(cohort, chosen_concepts(table))
    with progress_bar("Fitting folds") as show:
        return samples, cross_validate(samples, variants, seed, show)
