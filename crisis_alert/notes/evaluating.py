"""Fits and judges the variants, each tier apart, in folds of patients that all variants share."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray

from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.statistics import Estimate, delong_auc
from crisis_alert.notes.blend import fit_blend
from crisis_alert.notes.boosting import fit_boosted
from crisis_alert.notes.cohort import ALL, Cohort
from crisis_alert.notes.concepts import ConceptList
from crisis_alert.notes.features import NoteFeatures, Scores
from crisis_alert.notes.forest import fit_forest
from crisis_alert.notes.linear import fit_linear
from crisis_alert.notes.sample import FOLDS, TOP_FEATURES, Fitted, Sample

MIN_PATIENTS_PER_LABEL = 2 * FOLDS
BOOTSTRAP_SAMPLES = 1000


class Variant(StrEnum):
    TFIDF = "tfidf"
    TFIDF_JOINED = "tfidf-joined"
    FOREST = "forest"
    COUNTS = "counts"
    SEMANTIC = "semantic"
    JOINT = "joint"
    BLEND = "blend"


FITTERS: dict[Variant, Callable[[Sample], Fitted]] = {
    Variant.TFIDF: partial(fit_linear, joined=False),
    Variant.TFIDF_JOINED: partial(fit_linear, joined=True),
    Variant.FOREST: fit_forest,
    Variant.COUNTS: partial(fit_boosted, counts=True, semantic=False),
    Variant.SEMANTIC: partial(fit_boosted, counts=False, semantic=True),
    Variant.JOINT: partial(fit_boosted, counts=True, semantic=True),
    Variant.BLEND: fit_blend,
}


@dataclass(frozen=True)
class Result:
    """One variant in one tier. Each patient was scored by a model that never saw them."""

    tier: str
    variant: Variant
    labels: NDArray[np.bool_]
    scores: Scores
    folds: NDArray[np.intp]
    """For each patient, the position in the two lists below of the model that scored them."""
    choices: list[dict[str, float]]
    importances: list[dict[str, float]]

    @cached_property
    def auc(self) -> Estimate:
        return bootstrap_auc(self.labels, self.scores)

    @property
    def brier(self) -> float:
        return float(np.mean((self.scores - self.labels) ** 2))

    @property
    def top_features(self) -> dict[str, float]:
        totals: Counter[str] = Counter()
        for importances in self.importances:
            totals.update(importances)
        ordered = sorted(totals, key=lambda name: (-abs(totals[name]), name))
        return {name: totals[name] / len(self.importances) for name in ordered[:TOP_FEATURES]}


def bootstrap_auc(labels: NDArray[np.bool_], scores: Scores) -> Estimate:
    """A percentile interval. Patients are drawn within each label, so that every sample has both."""
    if (auc := delong_auc(labels, scores)).low is None:
        return auc
    random = np.random.default_rng(0)
    sides = [scores[~labels], scores[labels]]
    aucs = [
        delong_auc(np.sort(labels), np.concatenate([random.choice(side, len(side)) for side in sides])).value
        for _ in range(BOOTSTRAP_SAMPLES)
    ]
    return Estimate(auc.value, *map(float, np.quantile(np.array(aucs, float), [0.025, 0.975])))


def training_samples(cohort: Cohort, concepts: ConceptList) -> dict[str, Sample]:
    features = NoteFeatures(cohort.texts, concepts)
    samples = {tier: Sample(cohort, features, patients) for tier, patients in cohort.groups().items()}
    for tier, sample in samples.items():
        where = "" if tier == ALL else f" in the {tier} tier"
        negative, positive = np.bincount(sample.labels, minlength=2)
        if not negative or not positive:
            raise CrisisAlertError(f"A single class{where}: every patient has label {int(positive > 0)}")
        if min(negative, positive) < MIN_PATIENTS_PER_LABEL:
            raise CrisisAlertError(
                f"Too few patients{where}: {positive} with label 1 and {negative} with label 0, "
                f"and each needs {MIN_PATIENTS_PER_LABEL}"
            )
    return samples


def cross_validate(
    samples: dict[str, Sample],
    variants: Sequence[Variant],
    seed: int = 0,
    show: Callable[[int, int], None] = lambda done, total: None,
) -> list[Result]:
    results: list[Result] = []
    for tier, sample in samples.items():
        for variant in variants:
            size = len(sample.patients)
            result = Result(tier, variant, sample.labels, np.zeros(size), np.zeros(size, np.intp), [], [])
            for fold, (learn, held) in enumerate(sample.folds(seed)):
                show(len(results) * FOLDS + fold, len(samples) * len(variants) * FOLDS)
                model = FITTERS[variant](learn)
                result.scores[sample.positions(held)] = model.score(held)
                result.folds[sample.positions(held)] = fold
                result.choices.append(model.choices)
                result.importances.append(model.importances)
            results.append(result)
    return results
