"""Whether probabilities mean what they say: calibration slope, intercept and curve."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import expit, logit, ndtri

from crisis_alert.evaluation.statistics import Estimate, clopper_pearson
from crisis_alert.reports.traffic import Figure, Floats, Mask

BANDS = (0, 0.0001, 0.0003, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9, 1)
"""Uneven, because nearly every message scores under 1%. A band holds its lower edge."""

_FLOOR = 1e-6
_STEPS = 60


@dataclass(frozen=True)
class Band:
    low: float
    high: float
    messages: int
    crises: int
    predicted: float
    observed: Figure


@dataclass(frozen=True)
class Reliability:
    slope: Figure
    """1 is ideal. Under 1, the probabilities are too extreme."""
    intercept: Figure
    """With the slope held at 1. 0 is ideal. Under 0, the probabilities are too high."""
    brier: float | None
    curve: list[Band]
    """Bands that hold no message are left out."""

    @classmethod
    def measure(cls, labels: ArrayLike, probabilities: ArrayLike) -> Reliability:
        crisis, probability = np.asarray(labels, bool), np.asarray(probabilities, float)
        brier = float(np.mean((probability - crisis) ** 2)) if len(crisis) else None
        slope = intercept = Estimate()
        if crisis.any() and not crisis.all():
            # A gated message has probability 0, whose logit is infinite.
            odds = logit(probability.clip(_FLOOR, 1 - _FLOOR))
            intercept = _fit(crisis, odds, 0.0, free_slope=False)
            if _overlap(odds[crisis], odds[~crisis]):
                slope = _fit(crisis, odds, intercept.value or 0.0, free_slope=True)
        return cls(slope, intercept, brier, _curve(crisis, probability))


def band_of(probability: Floats) -> NDArray[np.intp]:
    return np.searchsorted(BANDS[1:-1], probability, "right")


def _curve(crisis: Mask, probability: Floats) -> list[Band]:
    band = band_of(probability)
    sums = (np.bincount(band, weights, len(BANDS) - 1).tolist() for weights in (None, crisis, probability))
    return [
        Band(low, high, messages, int(crises), total / messages, clopper_pearson(int(crises), messages))
        for (low, high), messages, crises, total in zip(pairwise(BANDS), *sums, strict=True)
        if messages
    ]


def _overlap(crises: Floats, others: Floats) -> bool:
    """Where the scores separate the labels, no finite slope fits best."""
    return bool(crises.min() < others.max() and others.min() < crises.max())


def _fit(crisis: Mask, odds: Floats, intercept: float, *, free_slope: bool) -> Estimate:
    """Logistic regression on the log odds by Newton's method: the slope if free, or else the intercept.

    Written out because scikit-learn has no offset or standard error, and the service does not load it.
    """
    free = 1 + free_slope
    beta, step, best = np.array([intercept, 1.0]), np.zeros(2), np.inf
    for _ in range(_STEPS):
        fitted = expit(beta[0] + beta[1] * odds)
        loss = -np.log(np.where(crisis, fitted, 1 - fitted).clip(1e-300)).sum()
        if loss > best + 1e-9:
            step /= 2
            beta -= step
            continue
        best, error, weight = loss, crisis - fitted, fitted * (1 - fitted)
        # Sums, not matrix products: those would start BLAS threads on the cores that take pushes.
        cross = (weighted := weight * odds).sum()
        information = np.array([[weight.sum(), cross], [cross, (weighted * odds).sum()]])
        covariance = np.linalg.pinv(information[:free, :free])
        step[:free] = covariance @ [error.sum(), (error * odds).sum()][:free]
        step /= max(1, np.abs(step).max() / 4)
        beta += step
        if np.abs(step).max() < 1e-5:
            value, margin = float(beta[free - 1]), float(ndtri(0.975) * np.sqrt(covariance[-1, -1]))
            return Estimate(value, value - margin, value + margin)
    return Estimate()
