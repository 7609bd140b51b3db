"""An overdose that is told only by a count."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crisis_alert import Detector
from crisis_alert.detection.measurements.counts import counted_overdose
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.lemmas import LemmaText


def level(text):
    return (hit := counted_overdose(LemmaText(text))) and hit.level


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("I just took 30 pills", "suicide"),
        ("I took 50 of my xanax", "suicide"),
        ("took like twenty of my sleeping pills", "suicide"),
        ("I swallowed 60 aspirin", "suicide"),
        ("me tomé 30 pastillas", "suicide"),
        ("tomei trinta comprimidos", "suicide"),
        ("我吃了30片安眠药", "suicide"),
        ("my toddler ate 20 of my iron tablets", "medical_emergency"),
        ("I took 15 tablets by mistake", "medical_emergency"),
    ],
)
def test_many_pills_at_once_alert_as_imminent(lasso, text, category):
    found = lasso.assess(text)
    assert (found.decision, found.category, found.urgency) == ("alert", category, "imminent")


@pytest.mark.parametrize(
    "text",
    [
        "I took 25 seroquel last night",
        "I took 50 of my zoloft instead of 100",
        "I took 30 pills on my trip",
        "I've taken all 20 tablets and the cough is still there",
        "I took 30 pills years ago",
        "what would happen if I took 30 pills",
        "I've taken 40 of them",
    ],
)
def test_a_count_that_may_be_a_dose_or_a_course_goes_to_a_person(text):
    assert level(text) is Level.REVIEW


@pytest.mark.parametrize(
    "text",
    [
        "I take 14 pills",
        "I took 20 mg tablets before",
        "I never took 30 pills",
        "I took 15 minutes sorting pills",
        "I took 100 of my savings",
        "我吃了15颗葡萄",
    ],
)
def test_other_counts_are_nothing(text):
    assert level(text) is None


@given(st.integers(1, 999), st.sampled_from(["I took {} pills", "Sorry. She's taken {} of her tablets!"]))
def test_the_level_follows_the_count(count, wording):
    assert level(wording.format(count)) == (Level.IMMINENT if count >= 15 else Level.REVIEW if count >= 10 else None)


def test_only_an_accident_is_left_out_with_medical_emergencies():
    detector = Detector.load(pipeline="terms", categories_off=["medical_emergency"])
    assert detector.assess("I took 50 of my xanax").decision == "alert"
    assert detector.assess("I took 50 of my xanax by mistake").decision != "alert"
