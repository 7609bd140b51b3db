"""Joins the BERT scorer's logit and the Lasso's evidence into the one score that `full` calibrates."""

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from crisis_alert.detection.calibration import Calibration
from crisis_alert.detection.conversation import Context
from crisis_alert.files.model_folder import read_model_folder, write_model_folder

if TYPE_CHECKING:
    from crisis_alert.detection.encoder.outputs import BertScore

LASSO_WEIGHT = 0.6
"""For a model that states none."""
# Words alone may tip a close call, but never overrule an encoder that is sure.
LASSO_LIMIT = 3.0
_KIND = "fusion"


class BertInput(NamedTuple):
    text: str
    earlier: Context = ()
    evidence: float = 0.0
    """The Lasso's. It helps to choose how deeply an English text is read, and is no part of its logit."""
    foreign_words: bool = False
    """Then it goes to a reader that knows other languages."""


def lasso_evidence(lasso_score: float, lasso: Calibration, least: float = -LASSO_LIMIT) -> float:
    """A log likelihood ratio, which means the same for every Lasso.

    So a fusion's calibration still holds when the Lasso beside it is fitted again.
    """
    return max(least, min(LASSO_LIMIT, lasso.slope * lasso_score + lasso.intercept))


def fuse(bert: BertScore, evidence: float, weight: float) -> float:
    """The Lasso knows too little of other languages to add to a reader that can tell them from English."""
    return bert.logit if bert.foreign else bert.logit + weight * evidence


@dataclass(frozen=True)
class Fusion:
    """Kept inside a model's `bert/`, so that it is copied with the encoder that it calibrates."""

    calibration: Calibration
    encoder_version: str
    lasso_weight: float = LASSO_WEIGHT
    version: str = "unsaved"

    @classmethod
    def load(cls, bert_folder: Path) -> Fusion:
        stored = read_model_folder(bert_folder / _KIND, _KIND)
        weight = stored.data.get("lasso_weight", LASSO_WEIGHT)
        return cls(Calibration(**stored.data["calibration"]), stored.data["encoder"], weight, stored.version)

    def save(self, bert_folder: Path) -> str:
        data = {
            "encoder": self.encoder_version,
            "calibration": asdict(self.calibration),
            "lasso_weight": self.lasso_weight,
        }
        return write_model_folder(bert_folder / _KIND, _KIND, data, {})
