"""Fits a calibration to held-out scores."""

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.linear_model import LogisticRegression

from crisis_alert.detection.calibration import Calibration, Costs, DecisionRule

GATED = -1e6
"""The score of a text that a gate kept from the scorer."""

_QUANTILES = (np.arange(500) + 0.5) / 500


def calibrate(scores: ArrayLike, labels: ArrayLike, weights: ArrayLike | None = None) -> Calibration:
    """Platt scaling with both classes given equal weight, so that the training prevalence drops out."""
    score, crisis = np.asarray(scores, float), np.asarray(labels, bool)
    weight = np.ones(len(score)) if weights is None else np.asarray(weights, float)
    balanced = weight / np.where(crisis, weight[crisis].sum(), weight[~crisis].sum()) * len(score)
    # Platt's softened targets keep the slope finite when a small sample separates perfectly.
    rarer = min(crisis.sum(), (~crisis).sum())
    target = np.where(crisis, rarer + 1, 1) / (rarer + 2)
    seen = score > GATED
    slope = intercept = 0.0
    if seen.any():
        fit = LogisticRegression(alpha=1e-4).fit(
            np.tile(score[seen], 2)[:, None],
            np.repeat([True, False], seen.sum()),
            sample_weight=np.concatenate([(balanced * target)[seen], (balanced * (1 - target))[seen]]),
        )
        if fit.coef_[0, 0] > 0:  # Otherwise the scores say nothing, and every text gets the prevalence.
            slope, intercept = float(fit.coef_[0, 0]), float(fit.intercept_[0])
    quantiles = (
        np.quantile(score[side], _QUANTILES, weights=weight[side], method="inverted_cdf").round(3).tolist()
        for side in (crisis, ~crisis)
    )
    return Calibration(round(slope, 5), round(intercept, 5), *quantiles)


def probabilities(scores: NDArray[np.float64], calibration: Calibration, costs: Costs) -> NDArray[np.float64]:
    return np.array(list(map(DecisionRule(calibration, costs).probability, scores.tolist())))
