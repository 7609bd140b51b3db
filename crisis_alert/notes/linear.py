"""TF-IDF with logistic regression, on single notes or on each patient's notes joined."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit
from sklearn.preprocessing import normalize

from crisis_alert.notes.features import Block, Scores
from crisis_alert.notes.sample import Sample, strongest
from crisis_alert.training.liblinear import fit_liblinear


@dataclass(frozen=True)
class Linear:
    phrasing: bool
    """Whether it reads the phrasing block, or words alone."""
    joined: bool
    names: list[str]
    idf: list[float]
    weights: list[float]
    intercept: float
    choices: dict[str, float] = field(default_factory=dict)

    @property
    def importances(self) -> dict[str, float]:
        return strongest(self.names, np.array(self.weights))

    def logits(self, sample: Sample) -> Scores:
        """One for each patient if the notes are joined, and otherwise one for each note."""
        counts = sample.notes(_block(sample, self.phrasing), self.names)
        vectors = _tfidf(sample.sums(counts) if self.joined else counts, np.array(self.idf))
        return np.asarray(vectors @ np.array(self.weights) + self.intercept)

    def score(self, sample: Sample) -> Scores:
        probabilities: Scores = expit(self.logits(sample))
        return probabilities if self.joined else sample.means(probabilities)


def _block(sample: Sample, phrasing: bool) -> Block:
    return sample.features.phrasing if phrasing else sample.features.words


def _tfidf(counts: Any, idf: Scores) -> Any:
    damped = sparse.csr_matrix(counts, dtype=float, copy=True)
    damped.data = (1 + np.log(damped.data)) * idf[damped.indices]
    return normalize(damped)


def _contrast(patients: Any, labels: Any) -> Scores:
    """How unevenly each feature falls between the labels: naive Bayes weights, after Wang and Manning (2012)."""
    positive, negative = (patients[side].getnnz(axis=0) + 1 for side in (labels, ~labels))
    return np.asarray(np.sqrt(abs(np.log(positive / positive.sum() * negative.sum() / negative))))


def fit_linear(sample: Sample, *, joined: bool, phrasing: bool = False) -> Linear:
    names = sample.common(block := _block(sample, phrasing))
    notes = sample.notes(block, names)
    patients = sample.sums(notes)
    documents = patients if joined or phrasing else notes
    idf = 1 + np.log((1 + documents.shape[0]) / (1 + documents.getnnz(axis=0)))
    contrast = _contrast(patients, sample.labels) if phrasing else np.ones(len(names))
    vectors = _tfidf(patients if joined else notes, idf) @ sparse.diags(contrast)
    if joined:
        regression = fit_liblinear(vectors, sample.labels, c=10)
    else:
        regression = fit_liblinear(vectors, sample.note_labels, sample.note_weights(0.5), c=3 if phrasing else 1)
    weights = regression.coef_[0] * contrast
    return Linear(phrasing, joined, names, idf.tolist(), weights.tolist(), float(regression.intercept_[0]))
