"""TF-IDF 1- to 5-grams and L1 logistic regression, tuned by cross-validation on the clinic's cost."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from joblib import Parallel, delayed
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer

from crisis_alert.detection.assessment import Category, Pipeline, Urgency
from crisis_alert.detection.calibration import Costs
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.lasso.features import (
    Passage,
    length_scale,
    ngrams,
    passages,
    term_features,
    without_denials,
)
from crisis_alert.detection.lasso.model import BIAS, CRISIS, IMMINENT, LassoModel
from crisis_alert.detection.reading import MessageReader
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.detection.text.lemmas import STOP
from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.accuracy import Accuracy
from crisis_alert.evaluation.statistics import expected_cost
from crisis_alert.training.calibrating import GATED, calibrate, probabilities
from crisis_alert.training.examples import Example
from crisis_alert.training.lasso.names import proper_names
from crisis_alert.training.liblinear import fit_liblinear

FOLDS = 10
MIN_PER_LABEL = 5
_ROWS_WORTH_PROCESSES = 5_000
# Nearly nothing, but not 0, which would leave a file of such crises with one label.
_NEEDS_CONTEXT_WEIGHT = 0.001

Floats = NDArray[np.float64]
Rows = NDArray[np.intp]


class Setting(NamedTuple):
    c: float
    """The inverse of the L1 penalty."""
    min_messages: int
    """Term sparsity: an n-gram in fewer messages than this is left out."""


SETTINGS = [Setting(*pair) for pair in product((0.2, 0.5, 1.0, 3.0), (5, 2))]
"""Sparsest first."""
_SIDE = Setting(1.0, 2)


@dataclass(frozen=True)
class LassoFit:
    model: LassoModel
    held_out: Floats
    """Each text's raw score from the fold that did not see it."""
    accuracy: Accuracy
    """Of those scores, unweighted, and without the rule that explicit disclosures always alert."""


def fit_examples(examples: Sequence[Example], **options: Any) -> LassoFit:
    texts, labels, categories, urgencies, groups, before = zip(*examples, strict=True)
    return fit_lasso(texts, labels, groups, before=before, categories=categories, urgencies=urgencies, **options)


def fit_lasso(
    texts: Sequence[str],
    labels: Sequence[bool],
    groups: Sequence[str] | None = None,
    weights: Sequence[float] | None = None,
    *,
    before: Sequence[Context] | None = None,
    categories: Sequence[Category | None] | None = None,
    urgencies: Sequence[Urgency | None] | None = None,
    costs: Costs | None = None,
    terms: TermList | None = None,
    settings: Sequence[Setting] = SETTINGS,
    progress: Callable[[int, int], object] = lambda done, total: None,
) -> LassoFit:
    """Tune, fit and calibrate, with weights counting in all three. Equal input gives an equal model."""
    costs = costs or Costs()
    crisis = np.asarray(labels, bool)
    weight = np.ones(len(texts)) if weights is None else np.asarray(weights, float) / np.mean(weights)
    folds = _folds(texts, crisis, groups)
    counts = _Counts(texts, before or [()] * len(texts), MessageReader(terms or TermList()))
    weight = np.where(crisis & counts.needs_context, _NEEDS_CONTEXT_WEIGHT * weight, weight)
    tried = _cross_validate(counts, crisis, weight * _balanced(crisis), folds, settings, progress)
    best = _simplest_of_the_best(tried, crisis, weight, costs)
    held_out, setting = tried[best], settings[best]
    heads = {CRISIS: counts.head(np.arange(len(texts)), crisis, weight * _balanced(crisis), setting)}
    for name, rows, answers in _side_tasks(crisis, categories, urgencies):
        heads[name] = counts.head(rows, answers, _balanced(answers) if name == IMMINENT else None, _SIDE)
    calibrations = {
        Pipeline.LASSO.value: calibrate(held_out, crisis, weight),
        Pipeline.PAPER.value: calibrate(np.where(counts.passed, held_out, GATED), crisis, weight),
    }
    training = {"messages": len(texts), "crises": int(crisis.sum()), "folds": len(folds), **setting._asdict()}
    probability = probabilities(held_out, calibrations[Pipeline.LASSO], costs)
    accuracy = Accuracy.measure(crisis, probability, costs.threshold, costs)
    return LassoFit(LassoModel(heads, calibrations, training), held_out, accuracy)


def _folds(texts: Sequence[str], crisis: NDArray[np.bool_], groups: Sequence[str] | None) -> list[tuple[Rows, Rows]]:
    # With no group, repeats of one text share a fold, or they would leak across folds.
    keys = [group or text.strip().lower() for text, group in zip(texts, groups or [""] * len(texts), strict=True)]
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    group = np.array([numbers[key] for key in keys], int)
    fewest = min(len(set(group[crisis])), len(set(group[~crisis])))
    if fewest < MIN_PER_LABEL:
        raise CrisisAlertError(
            f"Training needs at least {MIN_PER_LABEL} different messages (or groups) of each label, "
            f"and one label has {fewest}"
        )
    # Shuffled groups are dealt out in order of their crises. StratifiedGroupKFold takes longer than the fits.
    count = min(FOLDS, fewest)
    shuffled = np.random.default_rng(0).permutation(len(numbers))
    fold = np.lexsort((shuffled, np.bincount(group, crisis))).argsort()[group] % count
    return [(np.flatnonzero(fold != each), np.flatnonzero(fold == each)) for each in range(count)]


def _simplest_of_the_best(tried: Floats, crisis: NDArray[np.bool_], weight: Floats, costs: Costs) -> int:
    """The first setting whose cost is within one standard error of the least. Sparser generalises better."""
    flagged = [probabilities(s, calibrate(s, crisis, weight), costs) >= costs.threshold for s in tried]
    prices = np.array([expected_cost(crisis, flags, costs, weight) for flags in flagged])
    wrong = flagged[prices.argmin()] != crisis
    sides = ((crisis, costs.cost_ratio * costs.prevalence), (~crisis, 1 - costs.prevalence))
    error = 10_000 * np.sqrt(sum(price**2 * wrong[side].var() / side.sum() for side, price in sides))
    return int(np.argmax(prices <= prices.min() + error))


class _Counts:
    """Which features each message and each passage holds, scaled by length."""

    def __init__(self, texts: Sequence[str], before: Sequence[Context], reader: MessageReader) -> None:
        readings = [
            (each.lemmas.tokens, each.hits, each.needs_context) for each in map(reader.read, texts, before, strict=True)
        ]
        read = [(tokens, hits) for tokens, hits, _ in readings]
        self.needs_context = np.array([needs for _, _, needs in readings])
        self.passed = np.array([bool(hits) for _, hits in read])
        wholes = [Passage(0, without_denials(tokens, hits), hits) for tokens, hits in read]
        features = partial(_features, proper_names(texts))
        vectorizer = CountVectorizer(analyzer=features, min_df=2, dtype=np.float64)
        try:
            self.messages = _scaled(vectorizer.fit_transform(wholes), wholes)
        except ValueError:
            raise CrisisAlertError("No word occurs in two messages, so there is nothing to learn") from None
        self.names = vectorizer.get_feature_names_out()
        split = [passages(tokens, hits) for tokens, hits in read]
        flat = [passage for own in split for passage in own]
        self._passages = _scaled(vectorizer.transform(flat), flat)
        self._handicaps = np.array([passage.handicap for passage in flat])
        self._first_passage = np.cumsum([0, *map(len, split)])[:-1]

    def scores(self, coefficients: Floats, bias: float) -> Floats:
        """Every message's score, as `LassoModel.score` gives it."""
        each: Floats = self._passages @ coefficients + bias - self._handicaps
        return np.maximum.reduceat(each, self._first_passage)

    def head(self, rows: Rows, answers: NDArray[np.bool_], weight: Floats | None, setting: Setting) -> dict[str, float]:
        coefficients, bias = _fit(self.messages[rows], answers, weight, setting)
        rounded = coefficients.round(4)
        return {BIAS: round(bias, 4)} | {self.names[i]: float(rounded[i]) for i in np.flatnonzero(rounded)}


def _features(names: set[str], passage: Passage) -> set[str]:
    tokens = [STOP if token in names else token for token in passage.tokens]
    return {*ngrams(tokens), *term_features(passage.hits)}


def _scaled(present: Any, rows: list[Passage]) -> Any:
    return (sparse.diags([length_scale(len(row.tokens)) for row in rows]) @ present).tocsr()


def _fit(messages: Any, answers: NDArray[np.bool_], weight: Floats | None, setting: Setting) -> tuple[Floats, float]:
    """Each feature's weight times its IDF, and the bias. Vocabulary and IDF come from these rows alone."""
    frequency = np.bincount(messages.indices, minlength=messages.shape[1])
    kept = np.flatnonzero(frequency >= setting.min_messages)
    coefficients = np.zeros(messages.shape[1])
    if not len(kept) or answers.all() or not answers.any():
        return coefficients, float(np.log((answers.sum() + 1) / ((~answers).sum() + 1)))
    idf = np.log(len(answers) / frequency[kept]) + 1
    idf /= idf.mean()
    features = messages[:, kept] @ sparse.diags(idf)
    # Cross-validation judges the fit as it stands.
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = fit_liblinear(features, answers, weight, c=setting.c, l1_ratio=1, tol=1e-3, intercept_scaling=10)
    coefficients[kept] = model.coef_[0] * idf
    return coefficients, float(model.intercept_[0])


def _cross_validate(
    counts: _Counts,
    crisis: NDArray[np.bool_],
    weight: Floats,
    folds: list[tuple[Rows, Rows]],
    settings: Sequence[Setting],
    progress: Callable[[int, int], object],
) -> Floats:
    """Held-out scores, one row a setting."""
    jobs = list(product(range(len(settings)), folds))
    # Processes, because liblinear's threads would share one random state.
    fits = Parallel(n_jobs=-1 if len(crisis) > _ROWS_WORTH_PROCESSES else 1, return_as="generator")(
        delayed(_fit)(counts.messages[train], crisis[train], weight[train], settings[at]) for at, (train, _) in jobs
    )
    held_out = np.zeros((len(settings), len(crisis)))
    for done, ((at, (_, test)), (coefficients, bias)) in enumerate(zip(jobs, fits, strict=True), 1):
        held_out[at, test] = counts.scores(coefficients, bias)[test]
        progress(done, len(jobs))
    return held_out


def _side_tasks(
    crisis: NDArray[np.bool_],
    categories: Sequence[Category | None] | None,
    urgencies: Sequence[Urgency | None] | None,
) -> Iterator[tuple[str, Rows, NDArray[np.bool_]]]:
    """Category and urgency are learnt among the crises that state them."""
    for stated, names in ((categories, list(Category)), (urgencies, [Urgency.IMMINENT])):
        values = np.array([value or "" for value in stated or [""] * len(crisis)])
        rows = np.flatnonzero(crisis & (values != ""))
        for name in names:
            if (answers := values[rows] == name.value).any():
                yield name.value, rows, answers


def _balanced(answers: NDArray[np.bool_]) -> Floats:
    """Halfway to equal class weights: the rare class is the costly one to miss."""
    return np.where(answers, np.sqrt(max(1, int((~answers).sum())) / answers.sum()), 1.0)
