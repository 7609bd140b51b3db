from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.commands.offline import CostRatioOption, ModelOption, PrevalenceOption, chosen_detector
from app.commands.reporting import Days, First, Last, open_period, print_json, print_table
from app.commands.terminal import AsJson, note, progress_bar
from app.settings import load_settings
from app.wiring import COMMAND_LINE
from crisis_alert.detection.assessment import Decision, Pipeline
from crisis_alert.detection.bulk import load
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.reports import term_evidence
from crisis_alert.training.examples import Example, read_examples
from crisis_alert.training.terms import proposals
from crisis_alert.training.terms.ablation import Split, ablate

app = typer.Typer()

File = Annotated[
    Path | None, typer.Argument(help="A table with columns text,label and perhaps group. Default: the database.")
]
Limit = Annotated[int, typer.Option(min=1, help="How many terms to list.")]


@dataclass(frozen=True)
class _Evidence:
    crises: list[Example]
    """Each one's group is its patient."""
    missed: list[Example] | None
    """None for a file, which records no decisions."""
    others: Iterator[Example]


@contextmanager
def _evidence(file: Path | None, first: datetime | None, last: datetime | None, days: int) -> Iterator[_Evidence]:
    if file:
        rows = read_examples([file], note, load_settings().staff_senders)
        others = [row for row in rows if not row.label]
        yield _Evidence([row for row in rows if row.label], None, _counted(others, len(others)))
        return
    with open_period(first, last, days) as (db, period):
        with db.begin(lock=False) as tx:
            size = term_evidence.count_others(tx, period)
            crises = term_evidence.read_crises(tx, period, COMMAND_LINE)
        note(f"Reading the database, {period}")
        yield _Evidence(
            [crisis.example for crisis in crises],
            [crisis.example for crisis in crises if crisis.missed],
            _counted(term_evidence.read_others(db, period), size),
        )


def _counted(examples: Iterable[Example], total: int) -> Iterator[Example]:
    with progress_bar("Reading") as show:
        for done, example in enumerate(examples):
            if done % 1000 == 0:
                show(done, total)
            yield example


def _pair(split: Split) -> str:
    return f"{split.crises:,} / {split.others:,}"


@app.command()
def worth(
    file: File = None,
    first: First = None,
    last: Last = None,
    days: Days = 90,
    pipeline: Annotated[Literal["lasso", "paper", "terms"], typer.Option(help="What decides.")] = "lasso",
    model: ModelOption = None,
    cost_ratio: CostRatioOption = None,
    prevalence: PrevalenceOption = None,
    limit: Limit = 15,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every term.")] = False,
) -> None:
    """Drop one term at a time, and count the crises and the other messages whose fate changes."""

    settings = load_settings()
    spec = chosen_detector(settings, Pipeline(pipeline), model, cost_ratio, prevalence)
    with _evidence(file, first, last, days) as evidence:
        result = ablate(chain(evidence.crises, evidence.others), spec)
    if as_json:
        print_json(result)
        return
    unused = sum(not (term.matched.crises or term.matched.others) for term in result.terms)
    typer.echo(
        f"{result.messages.crises:,} crises and {result.messages.others:,} others, judged by {pipeline}. "
        f"{unused:,} of {len(result.terms):,} terms matched nothing.\n"
        "Counts are crises / others. Filter, Person and Alert count what gets that far only with the term."
    )
    helpful = [t for t in result.terms if (t.saving, t.reached.crises, t.passed.crises) > (0, 0, 0)]
    costly = [t for t in result.terms[::-1] if t not in helpful and (t.saving < 0 or t.passed.others > 0)]
    for title, terms in (("Most valuable", helpful), ("Most costly", costly)):
        rows = (
            [t.term, t.place, *map(_pair, (t.matched, t.passed, t.reached, t.alerted)), t.saving] for t in terms[:limit]
        )
        print_table(title, ["Term", "Place", "Matched", "Filter", "Person", "Alert", "Saving"], rows, words=(0, 1))


@app.command()
def propose(
    file: File = None,
    first: First = None,
    last: Last = None,
    days: Days = 90,
    pipeline: Annotated[Pipeline, typer.Option(help="What finds the misses in a file.")] = Pipeline.LASSO,
    model: ModelOption = None,
    cost_ratio: CostRatioOption = None,
    prevalence: PrevalenceOption = None,
    patients: Annotated[int, typer.Option(min=1, help="How many patients' misses must share a phrase.")] = 2,
    limit: Limit = 20,
    as_json: AsJson = False,
) -> None:
    """List phrases that missed crises share and other messages seldom use. They are patients' words."""

    settings = load_settings()
    spec = chosen_detector(settings, pipeline, model, cost_ratio, prevalence)
    with _evidence(file, first, last, days) as evidence:
        crises, missed = evidence.crises, evidence.missed
        if missed is None:
            results = load(spec).assess_many([each.text for each in crises], [each.before for each in crises])
            missed = [each for each, result in zip(crises, results, strict=True) if result.decision != Decision.ALERT]
        result = proposals.propose(
            missed,
            len(crises),
            evidence.others,
            TermList(spec.terms, spec.without),
            spec.costs,
            least_patients=patients,
            limit=limit,
        )
    if as_json:
        print_json(result)
        return
    typer.echo(
        f"{result.misses:,} misses among {result.messages.crises:,} crises, beside {result.messages.others:,} others. "
        f"The present terms put {result.already_covered:,} of them before a person."
    )
    if not result.proposals:
        typer.echo(
            f"No phrase is shared by {patients} patients' misses and shown to be rare enough in other messages. "
            "Showing that can take thousands of others."
        )
        return
    rows = ([each.term, each.misses, each.patients, each.others, each.saving] for each in result.proposals)
    print_table("Proposed terms", ["Term", "Misses", "Patients", "Others", "Saving"], rows)
    typer.echo(
        "Read each for clinical sense. Add those that hold to TERMS_FILE, under a heading like [suicide review]."
    )
