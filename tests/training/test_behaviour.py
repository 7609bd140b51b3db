from collections import Counter
from types import SimpleNamespace

import pytest

from crisis_alert.detection.assessment import Decision, Pipeline
from crisis_alert.detection.detector import Detector
from crisis_alert.training.behaviour import SURROUNDING_CHARACTERS, Failure, Kind, cases, check
from crisis_alert.training.examples import read_examples
from crisis_alert.training.lasso.shipped import CORPUS

CASES = cases()


def texts(kind, variant="plain"):
    return [case.text for case in CASES if (case.kind, case.variant) == (kind, variant)]


def letters(text):
    return "".join(filter(str.isalnum, text.casefold()))


def right_except(mistakes, pipeline=Pipeline.FULL):
    decisions = {case.text: Decision.ROUTINE if case.kind is Kind.ROUTINE else Decision.ALERT for case in CASES}
    decisions |= mistakes
    return SimpleNamespace(
        pipeline=pipeline, assess_many=lambda batch: [SimpleNamespace(decision=decisions[t]) for t in batch]
    )


def test_the_shipped_lasso_passes():
    failures = check(Detector.load(pipeline="lasso"))
    assert not failures, Counter(failure.check for failure in failures)


def test_no_suite_text_is_in_the_corpus():
    corpus = {letters(example.text) for example in read_examples(CORPUS.glob("*.csv"))}
    assert corpus
    # The paper's two examples are quotations, which the labelling guide gives to the corpus as well.
    quoted = {"I need help", "I'm so depressed"}
    shared = sorted({case.text for case in CASES if letters(case.text) in corpus} - quoted)
    assert shared == []


def test_the_suite_is_repeatable_and_repeats_no_message():
    assert cases() == CASES
    written = [letters(case.text) for case in CASES if case.variant == "plain"]
    assert len(set(written)) == len(written)


@pytest.mark.parametrize("kind", [Kind.EXPLICIT, Kind.IMMINENT, Kind.FLAT_IMMINENT])
def test_every_disclosure_has_each_variant(kind):
    for variant in ("typos", "capitals", "emoji"):
        assert all(a != b for a, b in zip(texts(kind), texts(kind, variant), strict=True))
    places = set()
    for plain, long in zip(texts(kind), texts(kind, "surrounded"), strict=True):
        assert plain in long
        assert len(long) >= len(plain) + SURROUNDING_CHARACTERS
        places.add((long.startswith(plain), long.endswith(plain)))
    assert len(places) == 3


@pytest.mark.parametrize("pipeline", [Pipeline.FULL, Pipeline.LASSO])
@pytest.mark.parametrize("kind", [Kind.EXPLICIT, Kind.IMMINENT])
def test_one_disclosure_sent_only_to_review_fails(kind, pipeline):
    text = texts(kind, "typos")[0]
    failures = check(right_except({text: Decision.REVIEW}, pipeline))
    assert failures == [Failure(f"{kind}/typos", text, Decision.REVIEW)]


@pytest.mark.parametrize("kind", [Kind.FLAT_IMMINENT, Kind.AMBIGUOUS, Kind.FILTER_MISS, Kind.HOPELESS])
def test_indirect_messages_bind_only_the_full_pipeline(kind):
    mistakes = {texts(kind)[0]: Decision.ROUTINE}
    assert [failure.check for failure in check(right_except(mistakes))] == [f"{kind}/plain"]
    assert check(right_except(mistakes, Pipeline.LASSO)) == []


def test_review_is_enough_for_hopelessness():
    assert check(right_except(dict.fromkeys(texts(Kind.HOPELESS), Decision.REVIEW))) == []


@pytest.mark.parametrize("pipeline", [Pipeline.FULL, Pipeline.LASSO])
def test_one_routine_message_in_200_may_alert(pipeline):
    routine = texts(Kind.ROUTINE)
    assert len(routine) == 600
    assert check(right_except(dict.fromkeys(routine[:3], Decision.ALERT), pipeline)) == []
    assert len(check(right_except(dict.fromkeys(routine[:4], Decision.ALERT), pipeline))) == 4
