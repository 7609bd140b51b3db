"""How well scores at a threshold match labels, as text and as JSON."""

from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from crisis_alert.detection.calibration import Costs
from crisis_alert.evaluation.statistics import Confusion, Estimate, delong_auc, expected_cost

_TITLES = {
    "ppv": "PPV",
    "npv": "NPV",
    "auc": "AUC",
    "sensitivity_with_review": "Sensitivity with review",
    "specificity_with_review": "Specificity with review",
}


@dataclass(frozen=True)
class Accuracy:
    threshold: float
    confusion: Confusion
    estimates: dict[str, Estimate]
    costs: Costs
    cost: float | None
    """Per 10,000 messages at the prevalence in `costs`. None unless both labels occur."""

    @classmethod
    def measure(
        cls,
        labels: ArrayLike,
        scores: ArrayLike,
        threshold: float,
        costs: Costs,
        reviewed: ArrayLike | None = None,
    ) -> Accuracy:
        """`reviewed` marks what reaches a person at all: the alerts and the review band."""
        flagged = np.asarray(scores, float) >= threshold
        confusion = Confusion.count(labels, flagged)
        estimates = confusion.rates() | {"auc": delong_auc(labels, scores)}
        if reviewed is not None:
            rates = Confusion.count(labels, reviewed).rates()
            estimates |= {f"{name}_with_review": rates[name] for name in ("sensitivity", "specificity")}
        cost = None if estimates["auc"].value is None else expected_cost(labels, flagged, costs)
        return cls(threshold, confusion, estimates, costs, cost)

    def as_json(self) -> dict[str, Any]:
        estimates = {name: estimate._asdict() for name, estimate in self.estimates.items()}
        return {"threshold": self.threshold, **asdict(self.confusion), **estimates, "cost": self.cost}

    def __str__(self) -> str:
        counts = self.confusion
        crises = counts.true_positives + counts.false_negatives
        others = counts.false_positives + counts.true_negatives
        lines = [
            f"{crises + others} messages, threshold {self.threshold:.4g}: flagged {counts.true_positives} of "
            f"{crises} crises and {counts.false_positives} of {others} others",
            *(f"{_TITLES.get(name, name.title()):<24} {estimate}" for name, estimate in self.estimates.items()),
        ]
        if self.cost is not None:
            lines.append(
                f"{'Cost':<24} {self.cost:.0f} per 10,000 messages, at 1:{self.costs.cost_ratio:g} "
                f"and {self.costs.prevalence:.2%} prevalence"
            )
        share = crises / (crises + others)
        return "\n".join([*lines, f"Intervals are 95%. PPV and NPV hold at this sample's prevalence, {share:.2%}."])
