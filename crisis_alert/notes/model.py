"""A trained notes model: one fit for each tier, the scores at which tiers begin, and its folder."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.model_folder import MANIFEST, read_model_folder, write_model_folder
from crisis_alert.notes.blend import Blend
from crisis_alert.notes.boosting import Boosted
from crisis_alert.notes.cohort import ALL, Cohort
from crisis_alert.notes.concepts import ConceptList
from crisis_alert.notes.evaluating import FITTERS, Result, Variant
from crisis_alert.notes.features import NoteFeatures, Scores
from crisis_alert.notes.forest import Forest
from crisis_alert.notes.linear import Linear
from crisis_alert.notes.sample import Fitted, Sample
from crisis_alert.store.values import RiskTier

KIND = "notes"
TIER_SHARES = {RiskTier.HIGH: 0.1, RiskTier.MODERATE: 0.3}
"""The share of training patients, from the top, in each tier or a higher one."""
_FILE = "notes.json"
_CLASSES: dict[Variant, Callable[..., Fitted]] = {
    Variant.TFIDF: Linear,
    Variant.TFIDF_JOINED: Linear,
    Variant.FOREST: Forest,
    Variant.COUNTS: Boosted,
    Variant.SEMANTIC: Boosted,
    Variant.JOINT: Boosted,
    Variant.BLEND: Blend,
}


def check_destination(folder: Path) -> None:
    """Every kind of model names its manifest alike, so saving here could destroy the service's own."""
    if (folder / MANIFEST).exists() and not (folder / _FILE).exists():
        raise CrisisAlertError(f"{folder} holds another kind of model; choose a different --out")


@dataclass(frozen=True)
class NotesModel:
    variant: Variant
    window: tuple[int, int]
    windowed: bool
    thresholds: dict[str, float]
    concepts: ConceptList
    fitted: dict[str, Fitted]
    fingerprints: list[str]

    @classmethod
    def fit(cls, samples: dict[str, Sample], results: list[Result], window: tuple[int, int]) -> NotesModel:
        """`results` are one variant's cross-validation. Its held-out scores place the tiers."""
        variant, sample = results[0].variant, next(iter(samples.values()))
        scores = np.concatenate([result.scores for result in results])
        # The lowest score is always low, however many patients share it.
        floor = np.nextafter(scores.min(), 2)
        thresholds = {
            str(tier): float(max(floor, np.quantile(scores, 1 - share))) for tier, share in TIER_SHARES.items()
        }
        fitted = {tier: FITTERS[variant](patients) for tier, patients in samples.items()}
        fingerprints = sorted(set(sample.cohort.fingerprints()))
        return cls(
            variant, window, sample.cohort.windowed, thresholds, sample.features.concept_list, fitted, fingerprints
        )

    def save(self, folder: Path) -> str:
        content = asdict(self)
        data = {name: content.pop(name) for name in ("variant", "window", "windowed", "thresholds")}
        return write_model_folder(folder, KIND, data, {_FILE: json.dumps(content).encode()})

    @classmethod
    def load(cls, folder: Path) -> NotesModel:
        stored = read_model_folder(folder, KIND)
        values = stored.data | json.loads(stored.files[_FILE])
        values["variant"], values["window"] = Variant(values["variant"]), tuple(values["window"])
        values["concepts"] = ConceptList(**values["concepts"])
        values["fitted"] = {tier: _CLASSES[values["variant"]](**fit) for tier, fit in values["fitted"].items()}
        return cls(**values)

    def _fit_for(self, tier: str) -> Fitted:
        if fitted := self.fitted.get(tier) or self.fitted.get(ALL):
            return fitted
        if tier == ALL:
            raise CrisisAlertError("This model was trained for each tier, so the file needs a risk_tier column")
        raise CrisisAlertError(f"This model was trained on no patient of the {tier} tier")

    def score(self, cohort: Cohort, show: Callable[[int, int], None] = lambda done, total: None) -> Scores:
        features = NoteFeatures(cohort.texts, self.concepts, show)
        scores = np.zeros(len(cohort.ids))
        for tier, patients in cohort.groups().items():
            scores[patients] = self._fit_for(tier).score(Sample(cohort, features, patients))
        return scores

    def risk_tier(self, score: float, given: str) -> RiskTier:
        """Notes may raise the tier that a patient already has, and never lower it."""
        return next((tier for tier in TIER_SHARES if given == tier or score >= self.thresholds[tier]), RiskTier.LOW)

    def judge(self, cohort: Cohort) -> list[Result]:
        known = set(self.fingerprints)
        seen = {patient for patient, mark in zip(cohort.patients, cohort.fingerprints(), strict=True) if mark in known}
        if seen:
            raise CrisisAlertError(
                f"The model was trained on {len(seen)} of these patients; remove them, or leave out --model"
            )
        if len(set(cohort.labels)) == 1:
            raise CrisisAlertError(f"A single class: every patient has label {int(cohort.labels[0])}")
        scores = self.score(cohort)
        return [
            Result(
                tier,
                self.variant,
                cohort.labels[patients],
                scores[patients],
                np.zeros_like(patients),
                [self._fit_for(tier).choices],
                [self._fit_for(tier).importances],
            )
            for tier, patients in cohort.groups().items()
        ]
