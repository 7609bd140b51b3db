"""Each pipeline's scorer: what a model makes of a message, before the rules that hold whatever it says."""

from collections.abc import Sequence
from copy import copy
from typing import TYPE_CHECKING, NamedTuple, Protocol, Self, runtime_checkable

from crisis_alert.detection.adjustment import Adjustment
from crisis_alert.detection.assessment import Category, Decision, Pipeline
from crisis_alert.detection.calibration import Calibration, DecisionRule
from crisis_alert.detection.encoder.fusion import LASSO_LIMIT, BertInput, Fusion, fuse, lasso_evidence
from crisis_alert.detection.lasso.model import LassoModel, LassoScore
from crisis_alert.detection.reading import Reading
from crisis_alert.detection.spec import BERT_FOLDER, DetectorSpec
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.language import has_foreign_words
from crisis_alert.errors import CrisisAlertError

if TYPE_CHECKING:
    from crisis_alert.detection.encoder.scorer import BertScore

TERM_LANGUAGES = frozenset({"en", "es"})
# A routine message names only n-grams of at least this weight; the rest would be noise.
_TELLING_WEIGHT = 2.0


class Opinion(NamedTuple):
    probability: float = 0.0
    decision: Decision = Decision.ROUTINE
    ngrams: Sequence[tuple[int, int]] = ()
    """Token positions, strongest first."""
    category: Category | None = None
    imminent: bool = False
    span: tuple[int, int] | None = None
    """Character positions. Without one, the sentence of the first reason is taken."""


_NO_CONCERN = Opinion()


class Scorer(Protocol):
    version: str
    languages: frozenset[str]
    """Those that it reads well enough to call a message routine."""
    reads_context: bool

    def opinions(self, readings: Sequence[Reading]) -> list[Opinion]: ...

    def leaving_out(self, categories: frozenset[Category]) -> Scorer:
        """One that shares its models, and leaves out these categories in place of its own."""


class Bert(Protocol):
    """A BERT scorer, whether it runs in this process or in another."""

    version: str
    languages: frozenset[str]
    reads_context: bool

    def score(self, inputs: Sequence[BertInput], without: frozenset[Category] = frozenset()) -> list[BertScore]: ...


@runtime_checkable
class Repairable(Protocol):
    """A BERT scorer that goes on with its quick reader while another is loading or failing."""

    @property
    def fault(self) -> str | None: ...

    def repair(self) -> None: ...


class TermScorer:
    """`terms`: with no model to judge it, any hit goes to a person."""

    version = "terms"
    languages = TERM_LANGUAGES
    reads_context = False

    def opinions(self, readings: Sequence[Reading]) -> list[Opinion]:
        return [Opinion(decision=Decision.REVIEW) if reading.hits else _NO_CONCERN for reading in readings]

    def leaving_out(self, categories: frozenset[Category]) -> Self:
        return self


class _Calibrated:
    """Turns a model's raw score into a probability and a decision, with the clinic's adjustment if it has one."""

    def __init__(self, spec: DetectorSpec, version: str, calibration: Calibration, adjustment: Adjustment | None):
        fits = adjustment and (adjustment.pipeline, adjustment.base_version) == (spec.pipeline, version)
        self._adjustment = adjustment if fits else None
        self._rule = DecisionRule(calibration, spec.costs)
        self._without = spec.without
        self.version = f"{version}+{self._adjustment.version}" if self._adjustment else version

    def leaving_out(self, categories: frozenset[Category]) -> Self:
        twin = copy(self)
        twin._without = categories
        return twin

    def _decide(self, score: float, reading: Reading, states: Sequence[float] = ()) -> tuple[float, Decision]:
        probability = self._rule.probability(score)
        if self._adjustment:
            probability = self._adjustment.apply(probability, reading.lemmas.tokens, reading.hits, states)
        return probability, self._rule.decide(probability)


class LassoScorer(_Calibrated):
    """`lasso`, and `paper`, which scores only what passes the term filter."""

    languages = TERM_LANGUAGES
    reads_context = False

    def __init__(self, spec: DetectorSpec, lasso: LassoModel, adjustment: Adjustment | None = None) -> None:
        super().__init__(spec, lasso.version, lasso.calibrations[spec.pipeline], adjustment)
        self._lasso = lasso
        self._gated = spec.pipeline is Pipeline.PAPER

    def opinions(self, readings: Sequence[Reading]) -> list[Opinion]:
        return list(map(self._opinion, readings))

    def _opinion(self, reading: Reading) -> Opinion:
        if self._gated and not reading.hits:
            return _NO_CONCERN
        lasso = self._lasso
        scored = lasso.score(reading.lemmas.tokens, reading.hits, self._without)
        probability, decision = self._decide(scored.score, reading)
        if _is_routine(decision, reading):
            return Opinion(probability, decision, lasso.strongest(scored, _TELLING_WEIGHT))
        category = lasso.category(scored, self._without)
        return Opinion(probability, decision, lasso.strongest(scored), category, lasso.is_imminent(scored))


class Fused(NamedTuple):
    score: float
    """Before calibration."""
    bert: BertScore
    words: LassoScore


class FusedScorer(_Calibrated):
    """`full`: the BERT scorer and the Lasso together."""

    def __init__(
        self, spec: DetectorSpec, lasso: LassoModel, bert: Bert, fusion: Fusion, adjustment: Adjustment | None = None
    ) -> None:
        super().__init__(spec, f"{lasso.version}+{fusion.version}", fusion.calibration, adjustment)
        self.bert = bert
        self.languages = bert.languages
        self.reads_context = bert.reads_context
        self._lasso = lasso
        self._fusion = fusion

    def opinions(self, readings: Sequence[Reading]) -> list[Opinion]:
        return list(map(self._opinion, readings, self.fused(readings), strict=True))

    def fused(self, readings: Sequence[Reading]) -> list[Fused]:
        words = [self._lasso.score(each.lemmas.tokens, each.hits, self._without) for each in readings]
        inputs = list(map(self._input, readings, words, strict=True))
        return [
            Fused(fuse(bert, given.evidence, self._fusion.lasso_weight), bert, scored)
            for bert, given, scored in zip(self.bert.score(inputs, self._without), inputs, words, strict=True)
        ]

    def _input(self, reading: Reading, words: LassoScore) -> BertInput:
        return bert_input(reading, words.score, self._lasso, self.reads_context)

    def _opinion(self, reading: Reading, fused: Fused) -> Opinion:
        lasso, (score, bert, scored) = self._lasso, fused
        probability, decision = self._decide(score, reading, bert.states.tolist())
        if _is_routine(decision, reading):
            return Opinion(probability, decision, lasso.strongest(scored, _TELLING_WEIGHT))
        return Opinion(probability, decision, lasso.strongest(scored), bert.category, bert.imminent, bert.span)


def bert_input(reading: Reading, lasso_score: float, lasso: LassoModel, reads_context: bool) -> BertInput:
    least = _least_evidence(reading) if reads_context else -LASSO_LIMIT
    evidence = lasso_evidence(lasso_score, lasso.calibrations[Pipeline.LASSO], least)
    return BertInput(reading.lemmas.text, reading.before, evidence, has_foreign_words(reading.lemmas))


def _least_evidence(reading: Reading) -> float:
    """The lack of alarming words in a short reply says nothing. A worrying answer is evidence, whatever its words."""
    if reading.findings:
        return LASSO_LIMIT if any(each.level >= Level.ALERT for each in reading.findings) else LASSO_LIMIT / 2
    return 0 if reading.needs_context else -LASSO_LIMIT


def _is_routine(decision: Decision, reading: Reading) -> bool:
    """Then no category is needed, which saves working one out."""
    return decision is Decision.ROUTINE and not (reading.hits and reading.hits[0].level >= Level.REVIEW)


def load_scorer(spec: DetectorSpec, loaded: Bert | None = None, *, quick_only: bool = False) -> Scorer:
    """`loaded` is used if it is this model's BERT scorer, which saves the memory of a second copy.

    With `quick_only`, the other readers are left for the BERT scorer's `repair` to load.
    """
    if spec.pipeline is Pipeline.TERMS:
        return TermScorer()
    lasso, adjustment = LassoModel.load(spec.model), Adjustment.load(spec.model)
    if spec.pipeline is not Pipeline.FULL:
        return LassoScorer(spec, lasso, adjustment)
    # Imported here, so that the other pipelines start without ONNX Runtime, and survive its failure.
    from crisis_alert.detection.encoder.scorer import BertScorer

    folder = spec.model / BERT_FOLDER
    if not folder.is_dir():
        raise CrisisAlertError(f"The model in {spec.model} has no BERT scorer, which the full pipeline needs")
    fusion = Fusion.load(folder)
    load = BertScorer if quick_only else BertScorer.load
    bert = loaded if loaded and loaded.version == fusion.encoder_version else load(folder, spec.encoder)
    if fusion.encoder_version != bert.version:
        raise CrisisAlertError(f"The calibration in {folder} was fitted to another encoder")
    return FusedScorer(spec, lasso, bert, fusion, adjustment)
