"""A message and the turns before it in, an assessment out, on any pipeline."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from crisis_alert.detection.assessment import OPTIONAL_CATEGORIES, Assessment, Category, Decision, Pipeline, Urgency
from crisis_alert.detection.calibration import Costs
from crisis_alert.detection.causes import may_have_a_cause, possible_cause
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.dialogue.finding import Finding
from crisis_alert.detection.measurements.counts import count_in_reply, counted_overdose
from crisis_alert.detection.measurements.danger import dangerous_measurement
from crisis_alert.detection.reading import MessageReader, Reading
from crisis_alert.detection.scorers import Bert, FusedScorer, Opinion, Scorer, load_scorer
from crisis_alert.detection.spec import PACKAGED_MODEL, DetectorSpec
from crisis_alert.detection.terms.term_list import Hit, Level, TermList, precedence, rank
from crisis_alert.detection.text.language import is_blank, is_unreadable
from crisis_alert.errors import CrisisAlertError
from crisis_alert.files.cells import is_spreadsheet_error

_TERM_REASONS = 4
# A small batch stays in the processor's cache. BERT gains more from a large one.
_BATCH, _BERT_BATCH = 64, 1000
_NO_DETAILS: tuple[Category | None, Urgency, tuple[int, int] | None] = (None, Urgency.STANDARD, None)


class Detector:
    """Safe to share between threads. A message's assessment never depends on the others in its batch."""

    def __init__(
        self, spec: DetectorSpec, scorer: Scorer | None = None, terms: TermList | None = None, lacks: Sequence[str] = ()
    ) -> None:
        """The scorer and the terms are loaded as the spec says, unless they are given.

        `lacks` names each part of the spec for which another stands in, and why.
        """
        self.lacks = lacks
        self.reader = MessageReader(terms or TermList(spec.terms, spec.without))
        self._scorer = scorer or load_scorer(spec)
        self.pipeline = spec.pipeline
        self.threshold = spec.costs.threshold
        self.model_version = self._scorer.version
        self.languages = self._scorer.languages
        self._without = spec.without
        # Rounded up, so that the printed probability of an explicit disclosure is still over the threshold.
        self._explicit_probability = math.ceil(self.threshold * 1e4) / 1e4
        self._with_emergencies: Detector | None = None
        if Category.MEDICAL_EMERGENCY in spec.without:
            rest = spec.without - {Category.MEDICAL_EMERGENCY}
            wider = replace(spec, without=rest), self._scorer.leaving_out(rest), self.reader.terms.leaving_out(rest)
            self._with_emergencies = Detector(*wider)

    @classmethod
    def load(
        cls,
        model: Path | None = None,
        *,
        pipeline: Pipeline | str = "full",
        cost_ratio: float = Costs.cost_ratio,
        prevalence: float = Costs.prevalence,
        review_share: float = Costs.review_share,
        terms: Path | None = None,
        encoder: Path | None = None,
        categories_off: Iterable[Category | str] = (),
    ) -> Detector:
        """`model` defaults to the packaged one. `terms` adds a clinic's own. `encoder` is a local base."""
        if pipeline not in list(Pipeline):
            raise CrisisAlertError(f"The pipeline must be one of {', '.join(Pipeline)}")
        if not (without := set(categories_off)).issubset(OPTIONAL_CATEGORIES):
            raise CrisisAlertError(f"categories_off must be a list, and can hold {' and '.join(OPTIONAL_CATEGORIES)}")
        folder, costs = Path(model or PACKAGED_MODEL), Costs(cost_ratio, prevalence, review_share)
        terms, encoder = (Path(path) if path else None for path in (terms, encoder))
        return cls(DetectorSpec(Pipeline(pipeline), folder, costs, terms, encoder, frozenset(map(Category, without))))

    @property
    def bert(self) -> Bert | None:
        return self.fused.bert if self.fused else None

    @property
    def fused(self) -> FusedScorer | None:
        return self._scorer if isinstance(self._scorer, FusedScorer) else None

    def assess(self, text: str, before: Sequence[Turn] = ()) -> Assessment:
        """`before` holds the conversation's earlier turns, oldest first."""
        return self.assess_many([text], [before])[0]

    def assess_many(self, texts: Iterable[str], before: Iterable[Sequence[Turn]] | None = None) -> list[Assessment]:
        """`before` holds the earlier turns of each text."""
        texts, contexts = _checked(texts, before)
        assessments: list[Assessment] = []
        step = _BERT_BATCH if self.bert else _BATCH
        for at in range(0, len(texts), step):
            batch = texts[at : at + step], contexts[at : at + step]
            readings = list(map(self.reader.read, *batch, strict=True))
            found = self._judge(readings)
            if wider := self._with_emergencies:
                self._raise_caused_emergencies(found, readings, wider, *batch)
            assessments += found
        return assessments

    def _judge(self, readings: Sequence[Reading]) -> list[Assessment]:
        return list(map(self._conclude, readings, self._scorer.opinions(readings), strict=True))

    def _raise_caused_emergencies(
        self,
        found: list[Assessment],
        readings: Sequence[Reading],
        wider: Detector,
        texts: Sequence[str],
        contexts: Sequence[Sequence[Turn]],
    ) -> None:
        """An emergency still alerts where another danger may have caused it, under that one's category."""
        places = [at for at, reading in enumerate(readings) if not _alerts(found[at]) and may_have_a_cause(reading)]
        whole = wider.assess_many([texts[at] for at in places], [contexts[at] for at in places])
        for at, emergency in zip(places, whole, strict=True):
            if _alerts(emergency) and (cause := possible_cause(readings[at], self._judge_turns)):
                found[at] = replace(emergency, category=cause)

    def _judge_turns(self, texts: Sequence[str], contexts: Sequence[Sequence[Turn]]) -> list[Assessment]:
        return self._judge(list(map(self.reader.read, texts, contexts, strict=True)))

    def _conclude(self, reading: Reading, opinion: Opinion) -> Assessment:
        """A term, measurement, finding or unreadable text can raise the scorer's decision. Nothing lowers it."""
        passes_filter = bool(reading.hits)
        if self.pipeline is not Pipeline.PAPER and (by_number := self._hits_by_number(reading)):
            reading = reading._replace(hits=sorted([*reading.hits, *by_number], key=rank))
        lemmas, hits = reading.lemmas, reading.hits
        finding = self._strongest_finding(reading) if reading.findings else None
        level = finding.level if finding else hits[0].level if hits else Level.DENIED
        probability, decision = opinion.probability, opinion.decision
        if level >= Level.REVIEW and self.pipeline is not Pipeline.PAPER:
            if level >= Level.ALERT:
                probability, decision = max(probability, self._explicit_probability), Decision.ALERT
            elif decision is Decision.ROUTINE:
                decision = Decision.REVIEW
        places = _places(hits, opinion) if hits else opinion.ngrams
        reasons = lemmas.quote(places) if places else ()
        if finding and finding.reason:
            reasons = (finding.reason, *(reason for reason in reasons if reason not in finding.reason))
        unreadable = self._is_unreadable(reading)
        if decision is Decision.ROUTINE:
            decision, details = Decision.REVIEW if unreadable else decision, _NO_DETAILS
        else:
            details = _details(reading, finding, opinion, places, alerts=decision is Decision.ALERT)
        category, urgency, span = details
        made_by = (self.pipeline, self.model_version)
        return Assessment(probability, decision, category, urgency, reasons, span, *made_by, unreadable, passes_filter)

    def _hits_by_number(self, reading: Reading) -> list[Hit]:
        lemmas, before = reading.lemmas, reading.before
        count = counted_overdose(lemmas, reading.hits) or count_in_reply(lemmas, before)
        hits = dangerous_measurement(lemmas, before), count
        return [hit for hit in hits if hit and hit.category not in self._without] if any(hits) else []

    def _is_unreadable(self, reading: Reading) -> bool:
        sent, lemmas = reading.draft.sent, reading.lemmas
        if not lemmas.words:
            return is_blank(lemmas.text) and not reading.draft.understood
        return is_unreadable(lemmas, self.languages) or is_spreadsheet_error(sent)

    def _strongest_finding(self, reading: Reading) -> Finding | None:
        """None if a term says as much. A scorer that reads the conversation itself settles the uncertain ones."""
        findings = (
            each if each.certain or not self._scorer.reads_context else each._replace(level=Level.REVIEW)
            for each in reading.findings
        )
        signs: list[Hit | Finding] = [*reading.hits[:1], *findings]
        strongest = min(signs, key=lambda sign: precedence(sign.level, sign.category))
        return strongest if isinstance(strongest, Finding) else None


def _alerts(assessment: Assessment) -> bool:
    return assessment.decision is Decision.ALERT


def _checked(texts: Iterable[str], before: Iterable[Sequence[Turn]] | None) -> tuple[list[str], list[Sequence[Turn]]]:
    if isinstance(texts, str):
        raise CrisisAlertError("assess_many takes a list of texts; use assess for one")
    texts = list(texts)
    for at, text in enumerate(texts):
        if not isinstance(text, str):
            raise CrisisAlertError(f'Text {at} is {type(text).__name__}, not str; give an empty cell as ""')
    if before is None:
        return texts, [()] * len(texts)
    contexts: list[Sequence[Turn]] = [[] if turns is None else _turns(turns) for turns in before]
    if len(contexts) != len(texts):
        raise CrisisAlertError("before must hold one list of turns for each text")
    return texts, contexts


def _turns(given: Iterable[Turn]) -> list[Turn]:
    turns = [] if isinstance(given, Turn) else list(given)
    if isinstance(given, Turn) or not all(isinstance(turn, Turn) for turn in turns):
        raise CrisisAlertError("The earlier turns of a text must be a list, each of them a Turn")
    return turns


def _places(hits: list[Hit], opinion: Opinion) -> Sequence[tuple[int, int]]:
    """Where the reasons lie, strongest first."""
    terms = [(hit.start, hit.end) for hit in hits[:_TERM_REASONS]]
    return [*terms, *opinion.ngrams] if hits[0].level >= Level.REVIEW else [*opinion.ngrams, *terms]


def _details(
    reading: Reading, finding: Finding | None, opinion: Opinion, places: Sequence[tuple[int, int]], *, alerts: bool
) -> tuple[Category | None, Urgency, tuple[int, int] | None]:
    """Category, urgency and the driving sentence. What is explicit settles them; otherwise the scorer does."""
    sign = finding or (reading.hits[0] if reading.hits else None)
    explicit = sign is not None and sign.level >= Level.ALERT and not _is_beside_another_danger(sign, reading, opinion)
    # Where the scorer saw nothing in the words, its category is a guess, and the question's is better.
    settled = explicit or opinion.category is None or (finding and opinion.decision is not Decision.ALERT)
    category = sign.category if sign and settled else opinion.category
    dangers = {category, *(hit.category for hit in reading.hits if hit.level >= Level.ALERT)}
    imminent = opinion.imminent or (sign and sign.level is Level.IMMINENT) or Category.MEDICAL_EMERGENCY in dangers
    span = opinion.span
    if finding and explicit:
        span = None
    elif places and (explicit or span is None):
        span = reading.lemmas.sentence_span(*places[0])
    urgency = Urgency.IMMINENT if alerts and imminent else Urgency.STANDARD
    return category, urgency, span and reading.draft.as_sent(span)


def _is_beside_another_danger(sign: Hit | Finding, reading: Reading, opinion: Opinion) -> bool:
    """A medical term or value, where the scorer alerts on another sentence for another reason, which comes first."""
    if not (isinstance(sign, Hit) and sign.category is Category.MEDICAL_EMERGENCY and opinion.span):
        return False
    start, end = reading.lemmas.sentence_span(sign.start, sign.end)
    apart = opinion.span[1] <= start or end <= opinion.span[0]
    return apart and opinion.decision is Decision.ALERT and opinion.category is not sign.category
