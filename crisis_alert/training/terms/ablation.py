"""Each term's worth: what changes when the list is left without it."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter

from crisis_alert.detection.assessment import Decision, Pipeline
from crisis_alert.detection.calibration import Costs
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.dialogue.replies import patients_last
from crisis_alert.detection.spec import DetectorSpec
from crisis_alert.detection.terms.syntax import searchable
from crisis_alert.detection.terms.term_list import Term, TermList
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.errors import CrisisAlertError
from crisis_alert.evaluation.statistics import expected_cost
from crisis_alert.training.examples import Example

_MATCHED, _PASSED, _REACHED, _ALERTED = range(4)


@dataclass(frozen=True)
class Split:
    crises: int
    others: int

    def saving(self, totals: Split, costs: Costs) -> float:
        """The fall in cost per 10,000 messages from flagging these, out of `totals`."""
        labels, flagged = (True, True, False, False), (True, False, True, False)
        after = (self.crises, totals.crises - self.crises, self.others, totals.others - self.others)
        before = (0, totals.crises, 0, totals.others)
        return expected_cost(labels, flagged, costs, before) - expected_cost(labels, flagged, costs, after)

    def require_both(self) -> Split:
        if not (self.crises and self.others):
            raise CrisisAlertError(
                f"Both labels are needed, and there are {self.crises} crises and {self.others} others"
            )
        return self


@dataclass(frozen=True)
class TermWorth:
    """`passed`, `reached` and `alerted` count messages for which that is so only with the term. An idiom's are
    negative, since it holds messages back."""

    term: str
    place: str
    heading: str
    matched: Split
    passed: Split
    """Passed the filter."""
    reached: Split
    """Reached a person, as an alert or on the review list."""
    alerted: Split
    saving: float
    """How much the alerts' cost per 10,000 messages would rise without the term. Below 0, the term does harm."""


@dataclass(frozen=True)
class Ablation:
    pipeline: Pipeline
    messages: Split
    terms: list[TermWorth]
    """Every term, the most valuable first."""


class _Ablated(TermList):
    dropped: Term | None = None

    def candidates(self, lemmas: LemmaText) -> list[Term]:
        return [term for term in super().candidates(lemmas) if term is not self.dropped]


def ablate(labelled: Iterable[Example], spec: DetectorSpec) -> Ablation:
    """Assess each text again without each term that matches it. No other term can change its decision."""
    if spec.pipeline is Pipeline.FULL:
        raise CrisisAlertError("Terms are weighed without BERT. Use --pipeline lasso, paper or terms")
    terms = _Ablated(spec.terms, spec.without)
    detector = Detector(spec, terms=terms)
    seen: Counter[bool] = Counter()
    changes: defaultdict[Term, Counter[tuple[int, bool]]] = defaultdict(Counter)
    for example in labelled:
        seen[crisis := example.label] += 1
        for term, differences in _differences(example, terms, detector):
            changes[term].update({(stage, crisis): change for stage, change in enumerate(differences)})
    totals = Split(seen[True], seen[False]).require_both()
    worth = [_worth(term, text, changes[term], totals, spec.costs) for term, text in _spelt(terms.terms)]
    worth.sort(key=lambda each: (-each.saving, -each.reached.crises, -each.passed.crises, each.passed.others))
    return Ablation(spec.pipeline, totals, worth)


def _differences(example: Example, terms: _Ablated, detector: Detector) -> Iterator[tuple[Term, list[int]]]:
    reading = detector.reader.read(example.text, example.before)
    own = _matching(terms, reading.lemmas)
    # A term that this message only completes counts where it decides something.
    fragments = [*patients_last(reading.before), reading.lemmas.text]
    begun = _matching(terms, LemmaText(" ".join(fragments))) if reading.findings else []
    if not (own or begun):
        return

    def outcome(dropped: Term | None) -> tuple[bool, ...]:
        terms.dropped = dropped
        found = detector.assess(example.text, example.before)
        terms.dropped = None
        reached, alerted = found.decision is not Decision.ROUTINE, found.decision is Decision.ALERT
        return dropped is None, found.passed_filter, reached, alerted

    whole = outcome(None)
    for term in dict.fromkeys([*own, *begun]):
        differences = [with_it - without for with_it, without in zip(whole, outcome(term), strict=True)]
        if term in own or any(differences[_PASSED:]):
            yield term, differences


def _matching(terms: TermList, lemmas: LemmaText) -> list[Term]:
    readings = [(each, searchable(each.tokens)) for each in (lemmas, *terms.as_the_clinic_spells(lemmas))]
    return [term for each, line in readings for term in terms.candidates(each) if term.pattern.search(line)]


def _worth(term: Term, text: str, changes: Counter[tuple[int, bool]], totals: Split, costs: Costs) -> TermWorth:
    matched, passed, reached, alerted = (
        Split(changes[stage, True], changes[stage, False]) for stage in (_MATCHED, _PASSED, _REACHED, _ALERTED)
    )
    heading = f"{term.meaning[0]} {term.meaning[1].name.lower()}" if term.meaning else "idioms"
    return TermWorth(text, term.place, heading, matched, passed, reached, alerted, alerted.saving(totals, costs))


def _spelt(terms: list[Term]) -> Iterator[tuple[Term, str]]:
    """A line holds one term for each choice outside its brackets."""
    for (_, line), on_line in groupby(terms, attrgetter("place", "line")):
        choices: list[str] = []
        for piece in line.split("|"):
            if choices and choices[-1].count("(") > choices[-1].count(")"):
                choices[-1] += f"|{piece}"
            else:
                choices.append(piece)
        yield from zip(on_line, map(str.strip, choices), strict=True)
