"""An overdose that is told only by a count."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crisis_alert import Detector, Turn
from crisis_alert.detection.measurements.counts import counted_overdose
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.lemmas import LemmaText


def level(text):
    return (hit := counted_overdose(LemmaText(text), [])) and hit.level


@pytest.mark.parametrize(
    ("text", "category"),
    [
        ("I just took 30 pills", "suicide"),
        ("I took 50 of my xanax", "suicide"),
        ("took like twenty of my sleeping pills", "suicide"),
        ("I took all 30 of my pills at once", "suicide"),
        ("I'm sorry baby I took 40 pills goodbye", "suicide"),
        ("I want to die. I took 30 pills by mistake", "suicide"),
        ("My boyfriend choked me. I took 50 of my pills.", "domestic_violence"),
        ("took 40 tylenol", "suicide"),
        ("I took 200 pills", "suicide"),
        ("I already took 30 pills what do I do", "suicide"),
        ("I just took 50 of my xanax please help", "suicide"),
        ("I took 30 of my metoprolol at once", "suicide"),
        ("I have a 2 year old. I took 40 pills.", "suicide"),
        ("I can't take care of my baby and I took 40 pills this morning", "suicide"),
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
        "I took 50 of my Zoloft this morning",
        "I took 25 of my metoprolol.",
        "I took 800 of the ibuprofen",
        "I took 21 tablets for 7 days",
        "I've taken 28 tablets and I need a refill",
        "Someone took 30 of my pills.",
        "Tomé 30 pastillas en un mes",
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
        "I took 20 milligram tablets",
        "I bought cookies and ate 15 of them",
        "草莓很甜，我吃了20颗。",
    ],
)
def test_other_counts_are_nothing(text):
    assert level(text) is None


@given(st.integers(1, 999), st.sampled_from(["I took {} pills", "Sorry. She's taken {} of her tablets!"]))
def test_the_level_follows_the_count(count, wording):
    assert level(wording.format(count)) == (Level.IMMINENT if count >= 15 else Level.REVIEW if count >= 10 else None)


@pytest.mark.parametrize(
    ("asked", "reply", "decision"),
    [
        ("How many did you take?", "about 30 i think", "alert"),
        ("How many pills did you take tonight?", "the whole bottle", "alert"),
        ("¿Cuántas pastillas tomó?", "como treinta", "alert"),
        ("你吃了多少片？", "三十多片", "alert"),
        ("How many did you take?", "I took 30", "alert"),
        ("We sent 30 tablets last month. How many have you taken?", "28", "review"),
        ("How much did you take?", "50", "review"),
        ("Did you take your meds today?", "yes all 30", "review"),
        ("Did you take your meds today?", "yes 50 mg", "routine"),
        ("How many did you take?", "2", "routine"),
        ("How many did you take last month?", "30", "routine"),
        ("How many steps did you take?", "120", "routine"),
    ],
)
def test_a_count_may_answer_the_staff(lasso, asked, reply, decision):
    found = lasso.assess(reply, [Turn(asked, from_staff=True)])
    assert found.decision == decision


def test_only_an_accident_is_left_out_with_medical_emergencies():
    detector = Detector.load(pipeline="terms", categories_off=["medical_emergency"])
    assert detector.assess("I took 50 of my xanax").decision == "alert"
    assert detector.assess("I took 50 of my xanax by mistake").decision != "alert"
