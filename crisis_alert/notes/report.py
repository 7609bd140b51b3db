"""The variants' results, as text and as JSON."""

import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np

from crisis_alert.evaluation.statistics import Confusion
from crisis_alert.notes.cohort import ALL
from crisis_alert.notes.evaluating import Result, Variant
from crisis_alert.notes.forest import cutoff_table


def _cutoffs(result: Result) -> dict[str, Confusion]:
    """The last row judges each patient by the cutoff that was chosen without them."""
    if result.variant != Variant.FOREST:
        return {}
    table = {f"{cutoff:.0%}": counts for cutoff, counts in cutoff_table(result.labels, result.scores).items()}
    chosen = np.array([choices["cutoff"] for choices in result.choices])[result.folds]
    return table | {"chosen": Confusion.count(result.labels, result.scores >= chosen)}


def as_json(results: list[Result]) -> list[dict[str, Any]]:
    return [
        {
            "tier": result.tier,
            "variant": result.variant,
            "patients": len(result.labels),
            "positives": int(result.labels.sum()),
            "auc": result.auc._asdict(),
            "brier": result.brier,
            "choices": result.choices,
            "top_features": result.top_features,
            "cutoffs": {
                cutoff: {name: rate._asdict() for name, rate in counts.rates().items()}
                for cutoff, counts in _cutoffs(result).items()
            },
        }
        for result in results
    ]


def as_text(results: list[Result]) -> str:
    lines = []
    for tier, group in groupby(results, lambda result: result.tier):
        tiered = list(group)
        labels = tiered[0].labels
        heading = "" if tier == ALL else f"{tier.title()} tier: "
        lines += [
            f"{heading}{len(labels)} patients, {labels.sum()} with label 1",
            f"{'Variant':<14} {'Patient AUC':<20} Brier",
            *(f"{result.variant:<14} {result.auc!s:<20} {result.brier:.3f}" for result in tiered),
            *(line for result in tiered for line in _details(result)),
            "",
        ]
    return "\n".join([*lines, "Intervals are 95%. No model scored a patient that it was trained on."])


def _details(result: Result) -> Iterator[str]:
    features = ", ".join(name + " (-)" * (weight < 0) for name, weight in result.top_features.items())
    yield "\n" + textwrap.fill(f"{result.variant}, top features: {features or 'none'}", 110, subsequent_indent="  ")
    for name in ("alpha", "beta", "cutoff"):
        if name in result.choices[0]:
            yield f"  Chosen {name}: " + ", ".join(f"{choices[name]:.2g}" for choices in result.choices)
    if table := _cutoffs(result):
        yield f"  {'Share of notes':<15}{'Sensitivity':<21}{'Specificity':<21}{'PPV':<21}NPV"
        for cutoff, counts in table.items():
            yield (f"  {cutoff:<15}" + "".join(f"{rate!s:<21}" for rate in counts.rates().values())).rstrip()
