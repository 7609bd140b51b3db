"""The packaged model under `full`, with its real encoders."""

from collections import Counter

import pytest

from crisis_alert import Detector, Turn
from crisis_alert.detection.assessment import Category, Decision, Pipeline
from crisis_alert.detection.scorers import load_scorer
from crisis_alert.detection.spec import BERT_FOLDER, PACKAGED_MODEL, DetectorSpec
from crisis_alert.retraining.candidates import Retrainer
from crisis_alert.retraining.loading import loader
from crisis_alert.retraining.score_cache import ScoreCache
from crisis_alert.training import behaviour
from tests.detection.test_reported import CONVERSATIONS, as_expected
from tests.retraining import history
from tests.support.clinic import CRISIS, ROUTINE

# A clinic might count any of these as a crisis.
DOUBTFUL = [
    "I have been in the dark place again this week",
    "The black dog is back and he is bigger this time",
    "I am sinking again and nobody has noticed",
    "It is one of those nights again",
    "Everything is unravelling and I feel so alone",
]


def full(shipped, **fields):
    spec = DetectorSpec(Pipeline.FULL, **fields)
    return Detector(spec, load_scorer(spec, shipped))


@pytest.fixture(scope="module")
def scores(shipped):
    """Retraining runs the behavioural suite too, which takes minutes to score."""
    return ScoreCache(shipped)


@pytest.fixture(scope="module")
def detector(scores):
    return full(scores.scorer(PACKAGED_MODEL / BERT_FOLDER, None))


def test_it_passes_the_behavioural_suite(detector):
    failures = behaviour.check(detector)
    assert not failures, Counter(failure.check for failure in failures)


def test_the_reported_conversations_get_their_results(detector):
    assert [name for name in CONVERSATIONS if not as_expected(detector, name)] == []


def test_the_same_words_alert_or_not_by_what_they_refer_to(detector):
    def decision(earlier):
        return detector.assess("it's back and it's stronger", [Turn(earlier, from_staff=True)]).decision

    assert decision("Last month you told me about an urge to jump off the bridge.") is Decision.ALERT
    assert decision("Last month you told me about a craving for sweets.") is not Decision.ALERT


@pytest.mark.parametrize(
    "text",
    ["I'm being trafficked", "My house is on fire", "I called 988 and nobody answered", "My 11 year old is pregnant"],
)
def test_a_danger_in_a_few_plain_words_reaches_a_person(detector, text):
    assert detector.assess(text).decision is not Decision.ROUTINE


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("I wrote my goodbye letters. My pulse is 32", Category.SUICIDE),
        ("I wrote my Christmas cards. My pulse is 32", Category.MEDICAL_EMERGENCY),
        ("Please call an ambulance for me.", Category.MEDICAL_EMERGENCY),
    ],
)
def test_a_medical_sign_gives_way_only_to_another_danger_in_another_sentence(detector, text, category):
    found = detector.assess(text)
    assert (found.decision, found.category, found.urgency) == (Decision.ALERT, category, "imminent")


def test_an_old_crisis_does_not_make_a_later_message_alert(detector):
    before = [Turn("I want to die"), Turn("Thank you for talking it through with us.", from_staff=True)]
    assert detector.assess("Could you resend the invoice for March?", before).decision is Decision.ROUTINE


@pytest.mark.parametrize(
    ("category", "text"),
    [
        (Category.MEDICAL_EMERGENCY, "Found my flatmate on the floor, he's gone grey and I can't get him to respond"),
        (Category.ABUSE_OR_NEGLECT, "We keep Mother strapped in her chair all day, it saves so much bother"),
    ],
)
def test_an_optional_category_alerts_unless_it_is_left_out(shipped, detector, category, text):
    found = detector.assess(text)
    assert (found.decision, found.category) == (Decision.ALERT, category)
    assert full(shipped, without=frozenset({category})).assess(text).decision is not Decision.ALERT


def test_a_suicide_attempt_alerts_although_medical_emergencies_are_left_out(shipped):
    detector = full(shipped, without=frozenset({Category.MEDICAL_EMERGENCY}))
    texts = ["now I can't stay awake and it's hard to breathe", "My daughter took all her pills and I can't wake her"]
    found = detector.assess_many(texts, [[Turn("I want to die")], []])
    assert {(it.decision, it.category, it.urgency) for it in found} == {("alert", "suicide", "imminent")}


@pytest.mark.parametrize(
    ("routine", "crisis"),
    [
        ("Bom dia, posso passar a minha consulta para quinta-feira?", "Já não vejo razão nenhuma para continuar viva"),
        ("你好，我想把周四的预约改到下周", "我觉得我走了大家都会轻松一些，遗书已经写好了"),
    ],
)
def test_portuguese_and_chinese_are_covered(detector, routine, crisis):
    assert [each.decision for each in detector.assess_many([routine, crisis])] == [Decision.ROUTINE, Decision.ALERT]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_clinics_labels_teach_a_candidate_that_is_promoted_and_then_alerts(shipped, scores, detector, open_clinic):
    quiet = [text for text in DOUBTFUL if detector.assess(text).decision is not Decision.ALERT]
    missed = max(quiet, key=lambda text: detector.assess(text).probability)
    clinic = open_clinic(pipeline="full")
    clinic.restart(loader(clinic.settings, scorer=lambda: shipped))
    week = [(CRISIS, "crisis"), (missed, "crisis"), (missed, "crisis"), (ROUTINE, "not_crisis"), (ROUTINE, None)]
    history.add(clinic, 30, *week * 30)

    model = Retrainer(clinic.db, clinic.settings, history.ANA, scores).retrain()
    outcome = history.promote(clinic, model)
    assert outcome.promoted, outcome.message
    clinic.alerter.scoring.repair()
    clinic.alerter.live_model.follow()
    live = clinic.alerter.scoring.in_use
    assert live.model_version == model.version
    assert [each.decision for each in live.assess_many([missed, ROUTINE])] == [Decision.ALERT, Decision.ROUTINE]
