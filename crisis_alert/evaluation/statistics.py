"""Accuracy with 95% intervals, over plain arrays."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import betaincinv, ndtri

from crisis_alert.detection.calibration import Costs

_TAIL = 0.025


class Estimate(NamedTuple):
    """None where the data cannot give a figure, such as a PPV with nothing flagged."""

    value: float | None = None
    low: float | None = None
    high: float | None = None

    def __str__(self) -> str:
        if self.value is None:
            return "undefined"
        return f"{self.value:.3f}" + ("" if self.low is None else f" ({self.low:.3f}-{self.high:.3f})")


def clopper_pearson(successes: int, trials: int) -> Estimate:
    if not trials:
        return Estimate()
    low = betaincinv(successes, trials - successes + 1, _TAIL) if successes else 0
    high = betaincinv(successes + 1, trials - successes, 1 - _TAIL) if successes < trials else 1
    return Estimate(successes / trials, float(low), float(high))


def delong_auc(labels: ArrayLike, scores: ArrayLike) -> Estimate:
    """The area under the ROC curve, with ties counted as half. The interval needs two of each label."""
    crisis, score = np.asarray(labels, bool), np.asarray(scores, float)
    positive, negative = score[crisis], score[~crisis]
    if not len(positive) or not len(negative):
        return Estimate()
    wins, losses = _share_below(positive, negative), _share_below(negative, positive)
    auc = float(wins.mean())
    if min(len(wins), len(losses)) < 2:
        return Estimate(auc)
    margin = float(ndtri(1 - _TAIL) * np.sqrt(wins.var(ddof=1) / len(wins) + losses.var(ddof=1) / len(losses)))
    return Estimate(auc, max(0.0, auc - margin), min(1.0, auc + margin))


def _share_below(values: NDArray[np.float64], others: NDArray[np.float64]) -> NDArray[np.float64]:
    ordered = np.sort(others)
    return (ordered.searchsorted(values, "left") + ordered.searchsorted(values, "right")) / (2 * len(others))


@dataclass(frozen=True)
class Confusion:
    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def count(cls, labels: ArrayLike, flagged: ArrayLike) -> Confusion:
        crisis, flag = np.asarray(labels, bool), np.asarray(flagged, bool)
        return cls(*(int(cell.sum()) for cell in (crisis & flag, ~crisis & flag, crisis & ~flag, ~crisis & ~flag)))

    def rates(self) -> dict[str, Estimate]:
        """Sensitivity, specificity, PPV and NPV."""
        right_and_wrong = {
            "sensitivity": (self.true_positives, self.false_negatives),
            "specificity": (self.true_negatives, self.false_positives),
            "ppv": (self.true_positives, self.false_positives),
            "npv": (self.true_negatives, self.false_negatives),
        }
        return {name: clopper_pearson(right, right + wrong) for name, (right, wrong) in right_and_wrong.items()}


def expected_cost(labels: ArrayLike, flagged: ArrayLike, costs: Costs, weights: ArrayLike | None = None) -> float:
    """False alarms plus the cost ratio times misses, per 10,000 messages at the stated prevalence."""
    crisis, flag = np.asarray(labels, bool), np.asarray(flagged, bool)
    weight = np.ones(len(crisis)) if weights is None else np.asarray(weights, float)
    missed = np.average(~flag[crisis], weights=weight[crisis])
    false_alarms = np.average(flag[~crisis], weights=weight[~crisis])
    return float(10_000 * (costs.cost_ratio * costs.prevalence * missed + (1 - costs.prevalence) * false_alarms))
