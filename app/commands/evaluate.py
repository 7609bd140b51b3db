"""`crisis-alert evaluate`: judge a pipeline, or any model's scores, against labels."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from operator import attrgetter
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from app.commands.offline import CostRatioOption, ModelOption, PipelineOption, PrevalenceOption, chosen_detector
from app.commands.terminal import AsJson, note, progress_bar
from app.settings import load_settings
from crisis_alert.detection.assessment import Decision
from crisis_alert.detection.bulk import assess_stream
from crisis_alert.detection.calibration import Costs
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.spec import DetectorSpec
from crisis_alert.detection.transcripts import CONVERSATION, labelled
from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.accuracy import Accuracy
from crisis_alert.files.tables import column_key, read_table


def evaluate(
    file: Annotated[Path, typer.Argument(help="A table with columns text,label or probability,label.")],
    threshold: Annotated[
        float | None,
        typer.Option(help="Flag a probability at or above this. Uses the file's own, if it has any."),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option("--by", metavar="COLUMN", help="Also judge the rows of each value in this column apart."),
    ] = None,
    as_json: AsJson = False,
    pipeline: PipelineOption = None,
    model: ModelOption = None,
    cost_ratio: CostRatioOption = None,
    prevalence: PrevalenceOption = None,
) -> None:

    if threshold is not None and not math.isfinite(threshold):
        raise CrisisAlertError("--threshold must be a number")
    by, *others = columns or [""]
    if others:
        raise CrisisAlertError("--by takes one column; run the command once for each")
    settings = load_settings()
    spec = chosen_detector(settings, pipeline, model, cost_ratio, prevalence)
    table = read_table(file, [("text", "probability"), "label"])
    table, before = labelled(table, settings.staff_senders)
    note(*table.notes)
    if not (labels := table.labels()):
        raise CrisisAlertError(f"{file}: has a header and no {'labelled patient ' * (CONVERSATION in table)}rows")
    values = table.parse(column_key(by), str.strip) if by else []
    if threshold is not None and "probability" in table and not (pipeline or model):
        probabilities = table.numbers("probability")
        if not all(0 <= each <= 1 for each in probabilities):
            raise CrisisAlertError(f"{file}: a probability must lie between 0 and 1; give a percentage its % sign")
        scored = _Scored({}, probabilities, threshold, None)
    elif "text" in table:
        scored = _assess(spec, table.texts("text"), before, threshold)
    else:
        raise CrisisAlertError(f"{file}: has no text column, so give --threshold alone to judge its probabilities")
    parts = {value: scored.accuracy(labels, rows, spec.costs) for value, rows in _rows_by(values).items()}
    _show(scored.judged, scored.accuracy(labels, range(len(labels)), spec.costs), by, parts, as_json)


class _Scored(NamedTuple):
    judged: dict[str, Any]
    probabilities: list[float]
    threshold: float
    reviewed: list[bool] | None

    def accuracy(self, labels: list[bool], rows: Sequence[int], costs: Costs) -> Accuracy:
        crises, scores = [labels[row] for row in rows], [self.probabilities[row] for row in rows]
        reviewed = self.reviewed and [self.reviewed[row] for row in rows]
        return Accuracy.measure(crises, scores, self.threshold, costs, reviewed)


def _assess(spec: DetectorSpec, texts: list[str], before: list[Context], threshold: float | None) -> _Scored:
    results: list[tuple[float, Decision, str]] = []
    rows = zip(range(len(texts)), texts, before, strict=True)
    with progress_bar("Scoring") as show:
        for batch in assess_stream(spec, rows, attrgetter("probability", "decision", "model_version")):
            results += (result for _, result in batch if result)
            show(len(results), len(texts))
    probabilities, decisions, versions = map(list, zip(*results, strict=True))
    judged = {"pipeline": spec.pipeline, "model_version": versions[0]}
    if threshold is not None:
        return _Scored(judged, probabilities, threshold, None)
    return _Scored(judged, probabilities, spec.costs.threshold, [each != Decision.ROUTINE for each in decisions])


def _rows_by(values: list[str]) -> dict[str, list[int]]:
    """Values that differ only in letter case or spacing are one group, under their first spelling."""
    rows = defaultdict(list)
    spellings: dict[str, str] = {}
    for row, value in enumerate(values):
        rows[spellings.setdefault(" ".join(value.casefold().split()), value)].append(row)
    return dict(sorted(rows.items()))


def _show(judged: dict[str, Any], whole: Accuracy, by: str, parts: dict[str, Accuracy], as_json: bool) -> None:
    if as_json:
        groups = {"by": by, "groups": {value: part.as_json() for value, part in parts.items()}} if by else {}
        typer.echo(json.dumps(judged | whole.as_json() | groups, indent=2))
        return
    typer.echo(f"Judged: {', '.join(judged.values()) or 'the probability column'}\n{whole}")
    for value, part in parts.items():
        typer.echo(f"\n{by}: {value or '(empty)'}\n{part}")
