"""Fits a clinic's adjustment: ridge logistic regression on what the model in use gets wrong.

The model's own log odds are the offset, so with no evidence the adjustment is zero. The loss also penalises
lowering a crisis of our corpus, or raising one of its routine messages. There is no
intercept, because one that follows a clinic's false alarms lowers every kind of crisis that its labels lack.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import expit, logit
from sklearn.feature_extraction.text import CountVectorizer

from crisis_alert.detection.adjustment import Adjustment, features, scale
from crisis_alert.detection.assessment import Pipeline
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.reading import MessageReader
from crisis_alert.detection.terms.term_list import Level, TermList
from crisis_alert.errors import CrisisAlertError
from crisis_alert.retraining.label_weights import Labelled
from crisis_alert.retraining.state_space import StateSpace, corpus_sample
from crisis_alert.training.examples import read_examples
from crisis_alert.training.lasso.fitting import MIN_PER_LABEL
from crisis_alert.training.lasso.names import proper_names
from crisis_alert.training.lasso.shipped import CORPUS

LEAST_PATIENTS = 3
"""A phrase that is not in our corpus is learnt only if this many patients wrote it."""
STRENGTHS = (1.0, 0.7, 0.5, 0.25)
_RIDGE = 0.5
_CORPUS_PENALTY = 30.0
_COMMON_IN_CORPUS = 20

Floats = NDArray[np.float64]


class _Features(NamedTuple):
    features: set[str]
    scale: float
    explicit: bool
    """It alerts whatever its score, so there is nothing to learn from it."""
    needs_context: bool


def check_enough(examples: Sequence[Labelled]) -> None:
    crises, others = (len({e.patient for e in examples if e.crisis == label}) for label in (True, False))
    if min(crises, others) < MIN_PER_LABEL:
        raise CrisisAlertError(
            f"The evidence is insufficient. Leaving aside the later patients who are held out, {crises} patient(s) "
            f"have a crisis label and {others} a not_crisis label, and {MIN_PER_LABEL} of each are needed. "
            "Label the alerts, then the review list from the top."
        )


class Adjuster:
    def __init__(self, pipeline: Pipeline, terms: TermList) -> None:
        self._reader = MessageReader(terms)
        self._pipeline = pipeline
        written = read_examples(sorted(CORPUS.glob("*.csv")))
        self._sample = corpus_sample(written)
        corpus = [(self._read(example.text), example.label) for example in written]
        self._corpus = [reading for reading, _ in corpus if not reading.explicit]
        self._corpus_crisis = np.array([label for reading, label in corpus if not reading.explicit])
        self._in_corpus = Counter(name for reading in self._corpus for name in reading.features)

    def fit(
        self, base: Detector, examples: Sequence[Labelled], start: Sequence[float], weights: Sequence[float]
    ) -> Adjustment:
        """`start` holds the probabilities that `base` gives the examples. Equal input gives an equal result."""
        readings = [self._read(example.text, example.before) for example in examples]
        names = self._vocabulary(examples, readings)
        probability = np.array(start)
        # The paper pipeline's gate gives 0, which no shift can move.
        movable = (probability > 0) & ~np.array([reading.explicit for reading in readings])
        offset = logit(probability.clip(1e-9, 1 - 1e-9)) - logit(base.threshold)
        crisis = np.array([example.crisis for example in examples])
        movable &= ~(crisis & np.array([reading.needs_context for reading in readings]))
        rows, corpus_rows = _matrix(readings, names), _matrix(self._corpus, names)
        space = StateSpace(base, self._sample)
        states = space.rows([(example.text, example.before) for example in examples])
        labels = _log_loss(sparse.hstack([rows, states]).tocsr(), offset, crisis, np.array(weights) * movable)
        penalties = (
            _corpus_penalty(_beside(corpus_rows, after=space.size), self._corpus_crisis),
            _corpus_penalty(_beside(space.sample_rows, before=len(names)), space.sample_crisis),
        )
        fitted, on_states = np.split(_minimise(len(names) + space.size, labels, *penalties), [len(names)])
        kept = {name: float(weight) for name, weight in zip(names, fitted.round(2), strict=True) if weight}
        return Adjustment(self._pipeline.value, base.model_version, kept, space.weights(on_states))

    def _read(self, text: str, before: Context = ()) -> _Features:
        reading = self._reader.read(text, before)
        lemmas, hits = reading.lemmas, reading.hits
        explicit = self._pipeline != Pipeline.PAPER and any(hit.level >= Level.ALERT for hit in hits)
        return _Features(features(lemmas.tokens, hits), scale(len(lemmas.tokens)), explicit, reading.needs_context)

    def _vocabulary(self, examples: Sequence[Labelled], readings: Sequence[_Features]) -> list[str]:
        written = {(e.patient, name) for e, r in zip(examples, readings, strict=True) for name in r.features}
        patients = Counter(name for _, name in written)
        private = proper_names(example.text for example in examples)
        shared = {
            name
            for name, count in patients.items()
            if count >= LEAST_PATIENTS and private.isdisjoint(name.split()) and not any(map(str.isdigit, name))
        }
        ours = {
            name
            for name, count in self._in_corpus.items()
            if count >= (LEAST_PATIENTS if name in patients else _COMMON_IN_CORPUS)
        }
        return sorted(shared | ours)


def strongest_that_behaves(adjustment: Adjustment, behaves: Callable[[Adjustment], bool]) -> Adjustment:
    """Weakened as far as the behavioural suite requires. If that never helps, it is left whole, to be refused."""
    weakened = (
        replace(
            adjustment,
            weights={name: round(strength * value, 3) for name, value in adjustment.weights.items()},
            state_weights=[strength * value for value in adjustment.state_weights],
        )
        for strength in STRENGTHS
    )
    return next(filter(behaves, weakened), adjustment)


Loss = Callable[[Floats], tuple[float, Floats]]
"""From the weights to a value and its gradient."""


def _matrix(readings: Sequence[_Features], names: list[str]) -> Any:
    present = CountVectorizer(analyzer=lambda reading: reading.features, vocabulary=names).transform(readings)
    return (sparse.diags([reading.scale for reading in readings]) @ present).tocsr().sorted_indices()


def _beside(rows: Any, before: int = 0, after: int = 0) -> Any:
    """With empty columns for the other kind of feature."""
    left, right = (sparse.csr_matrix((rows.shape[0], width)) for width in (before, after))
    return sparse.hstack([left, rows, right]).tocsr()


def _log_loss(rows: Any, offset: Floats, crisis: NDArray[np.bool_], weight: Floats) -> Loss:
    def loss(coefficients: Floats) -> tuple[float, Floats]:
        odds = offset + rows @ coefficients
        return float(weight @ (np.logaddexp(0, odds) - crisis * odds)), rows.T @ (weight * (expit(odds) - crisis))

    return loss


def _corpus_penalty(rows: Any, crisis: NDArray[np.bool_]) -> Loss:
    """The mean squared shift in the wrong direction, for each class."""
    weight = _CORPUS_PENALTY / np.where(crisis, crisis.sum(), (~crisis).sum())

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        shift = rows @ coefficients
        wrong = np.where(crisis, np.minimum(shift, 0), np.maximum(shift, 0))
        return float(weight @ wrong**2), rows.T @ (2 * weight * wrong)

    return loss


def _minimise(size: int, *losses: Loss) -> Floats:
    def total(coefficients: Floats) -> tuple[float, Floats]:
        values, gradients = zip(*(loss(coefficients) for loss in losses), strict=True)
        return float(sum(values) + _RIDGE / 2 * coefficients @ coefficients), sum(gradients) + _RIDGE * coefficients

    return np.asarray(minimize(total, np.zeros(size), jac=True, method="L-BFGS-B", options={"maxiter": 100}).x)
