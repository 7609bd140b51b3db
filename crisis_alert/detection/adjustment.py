"""What a clinic's own labels add to a model: a bounded shift of the log odds, by a message's words.

Where the large reader has read the message, the shift also follows that reader's states.
"""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crisis_alert.detection.lasso.features import length_scale, ngrams, term_features, without_denials
from crisis_alert.detection.terms.term_list import Hit
from crisis_alert.files.model_folder import read_model_folder, write_model_folder

FOLDER = "clinic"
# The largest shift: enough to decide a doubtful message, too little to reverse a confident score.
LIMIT = 4.0
_LONGEST_NGRAM = 2
_SUMMED_TOKENS = 80
_WEIGHTS = "weights.json"


def features(tokens: list[str], hits: list[Hit]) -> set[str]:
    return {*ngrams(without_denials(tokens, hits), _LONGEST_NGRAM), *term_features(hits)}


def scale(length: int) -> float:
    """A long text's words are averaged, so that its routine part cannot add up to outweigh a disclosure."""
    return length_scale(length) * math.sqrt(_SUMMED_TOKENS / max(length, _SUMMED_TOKENS))


@dataclass(frozen=True)
class Adjustment:
    pipeline: str
    base_version: str
    """It corrects the errors of this model on this pipeline, and is applied to no other."""
    weights: dict[str, float]
    """These can be phrases that patients wrote."""
    state_weights: list[float] = field(default_factory=list)
    """One for each of the large reader's states, and then a constant."""
    version: str = "unsaved"

    @classmethod
    def load(cls, model: Path) -> Adjustment | None:
        if not (model / FOLDER).is_dir():
            return None
        stored = read_model_folder(model / FOLDER, FOLDER)
        return cls(**stored.data, weights=json.loads(stored.files[_WEIGHTS]), version=stored.version)

    def save(self, model: Path) -> str:
        data = {"pipeline": self.pipeline, "base_version": self.base_version, "state_weights": self.state_weights}
        weights = json.dumps(self.weights, indent=0, sort_keys=True).encode()
        return write_model_folder(model / FOLDER, FOLDER, data, {_WEIGHTS: weights})

    def apply(self, probability: float, tokens: list[str], hits: list[Hit], states: Sequence[float] = ()) -> float:
        shift = scale(len(tokens)) * math.fsum(filter(None, map(self.weights.get, features(tokens, hits))))
        if states and self.state_weights:
            shift += math.fsum(state * weight for state, weight in zip([*states, 1], self.state_weights, strict=True))
        odds = probability * math.exp(max(-LIMIT, min(LIMIT, shift)))
        return odds / (odds + 1 - probability)
