"""The trained Lasso: its folder, and scoring with only the n-grams that kept a weight."""

import csv
import io
import math
from collections import defaultdict
from collections.abc import Iterable, Set
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, Self

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.calibration import Calibration
from crisis_alert.detection.lasso.features import TERM_PREFIX, Finder, Passage, length_scale, passages
from crisis_alert.detection.terms.term_list import Hit, Level
from crisis_alert.detection.text.lemmas import STOP, sentence_bounds
from crisis_alert.files.model_folder import read_model_folder, write_model_folder

CRISIS = "crisis"
IMMINENT = "imminent"
BIAS = "#bias"
_KIND = "lasso"
_WEIGHTS = "weights.csv"
_NGRAM_REASONS = 3
_CATEGORIES = tuple(Category)
# The log odds from which a sentence may be of a category, though another is likelier: about one in thirteen.
_PLAUSIBLE = -2.5


class Weight(float):
    """One feature's weight. It is hashed by identity, so that the equal weights of two features stay apart."""

    __slots__ = ("feature",)
    __hash__ = object.__hash__
    feature: str

    @classmethod
    def of(cls, feature: str, value: float) -> Self:
        weight = cls(value)
        weight.feature = feature
        return weight


class LassoScore(NamedTuple):
    """The score of a text's worst passage."""

    score: float
    passage: Passage
    weights: dict[Weight, int]
    """Of the passage's features, each with the position in the passage at which it starts."""


@dataclass(frozen=True)
class LassoModel:
    heads: dict[str, dict[str, float]]
    """Weight times IDF by feature: for `crisis` and, where trained, each category and `imminent`."""
    calibrations: dict[str, Calibration]
    """By pipeline, since the gate of `paper` changes what a score means."""
    training: dict[str, Any] = field(default_factory=dict)
    version: str = "unsaved"

    @classmethod
    def load(cls, folder: Path) -> LassoModel:
        stored = read_model_folder(folder, _KIND)
        heads: dict[str, dict[str, float]] = defaultdict(dict)
        for head, feature, weight in list(csv.reader(io.StringIO(stored.files[_WEIGHTS].decode())))[1:]:
            heads[head][feature] = float(weight)
        calibrations = {name: Calibration(**values) for name, values in stored.data["calibrations"].items()}
        return cls(dict(heads), calibrations, stored.data["training"], stored.version)

    def save(self, folder: Path) -> str:
        """Returns the model's version."""
        table = io.StringIO()
        writer = csv.writer(table, lineterminator="\n")
        writer.writerow(["head", "feature", "weight"])
        for head, weights in self.heads.items():
            ranked = sorted(weights.items(), key=lambda item: (-item[1], item[0]))
            writer.writerows((head, feature, weight) for feature, weight in ranked)
        calibrations = {name: asdict(calibration) for name, calibration in self.calibrations.items()}
        data = {"training": self.training, "calibrations": calibrations}
        return write_model_folder(folder, _KIND, data, {_WEIGHTS: table.getvalue().encode()})

    def score(self, tokens: list[str], hits: list[Hit], without: Set[Category] = frozenset()) -> LassoScore:
        """A sentence that is only about a category in `without` counts for nothing. The others still do."""
        if without and not self.heads.keys().isdisjoint(without):
            tokens = self._blanked(tokens, hits, without)
        worst = None
        for passage in passages(tokens, hits):
            weights = self._crisis.find(passage)
            score = self._logit(CRISIS, weights, passage) - passage.handicap
            if worst is None or score > worst.score:
                worst = LassoScore(score, passage, weights)
        assert worst is not None, "even an empty text has a passage"
        return worst

    def strongest(self, scored: LassoScore, least: float = 1e-9) -> list[tuple[int, int]]:
        """Where the n-grams that most raised the score lie, strongest first."""
        raising = [weight for weight in scored.weights if weight >= least and weight.feature[0] != TERM_PREFIX]
        places = []
        for weight in raising and sorted(raising, reverse=True)[:_NGRAM_REASONS]:
            start = scored.passage.offset + scored.weights[weight]
            places.append((start, start + weight.feature.count(" ") + 1))
        return places

    def category(self, scored: LassoScore, without: Set[Category] = frozenset()) -> Category | None:
        logits = self._category_logits(scored.passage)
        return max((category for category in logits if category not in without), key=logits.__getitem__, default=None)

    def _category_logits(self, passage: Passage) -> dict[Category, float]:
        logits = self._detail_logits(passage)
        return {name: logits[name] for name in _CATEGORIES if name in logits}

    def _blanked(self, tokens: list[str], hits: list[Hit], without: Set[Category]) -> list[str]:
        kept, start = tokens.copy(), 0
        while start < len(tokens):
            end = sentence_bounds(tokens, start, start + 1)[1]
            own = [hit for hit in hits if start <= hit.start < end]
            if all(hit.level < Level.REVIEW for hit in own):
                logits = self._category_logits(Passage(start, tokens[start:end], own))
                off = max(logit for name, logit in logits.items() if name in without)
                if all(logit < min(off, _PLAUSIBLE) for name, logit in logits.items() if name not in without):
                    kept[start:end] = [STOP] * (end - start)
            start = end
        return kept

    def is_imminent(self, scored: LassoScore) -> bool:
        return self._detail_logits(scored.passage).get(IMMINENT, 0) > 0

    def _detail_logits(self, passage: Passage) -> dict[str, float]:
        found = map(self._detail_weights.__getitem__, self._details.find(passage))
        by_head = zip([0.0] * len(self._detail_heads), *found, strict=True)
        return {
            head: self._logit(head, weights, passage) for head, weights in zip(self._detail_heads, by_head, strict=True)
        }

    def _logit(self, head: str, weights: Iterable[float], passage: Passage) -> float:
        # An exact sum does not depend on the order of a set, which differs between processes.
        return self.heads[head][BIAS] + length_scale(len(passage.tokens)) * math.fsum(weights)

    @cached_property
    def _crisis(self) -> Finder[Weight]:
        return Finder({feature: Weight.of(feature, weight) for feature, weight in self.heads[CRISIS].items()})

    @cached_property
    def _detail_heads(self) -> list[str]:
        return [head for head in self.heads if head != CRISIS]

    @cached_property
    def _detail_weights(self) -> dict[str, list[float]]:
        """Each feature's weight in each of those heads."""
        heads = [self.heads[head] for head in self._detail_heads]
        return {feature: [each.get(feature, 0.0) for each in heads] for feature in set[str]().union(*heads)}

    @cached_property
    def _details(self) -> Finder[str]:
        """Apart from the other, because every text is scored and few need a category."""
        return Finder({feature: feature for feature in self._detail_weights})
