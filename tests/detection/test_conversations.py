from datetime import UTC, datetime, timedelta

import pytest

from crisis_alert import Detector, Turn
from crisis_alert.detection.assessment import Pipeline
from crisis_alert.detection.conversation import MAX_AGE, MAX_TURNS, context_of, is_staff
from crisis_alert.detection.scorers import Opinion
from crisis_alert.detection.spec import DetectorSpec
from crisis_alert.errors import CrisisAlertError

ASKED = "S: Have you had any thoughts of suicide?"


def last(detector, chat):
    """A chat is its turns with | between them. The staff's start with S:."""
    turns = [Turn(text.removeprefix("S: "), text.startswith("S: ")) for text in chat.split(" | ")]
    return detector.assess(turns[-1].text, turns[:-1])


@pytest.mark.parametrize(
    ("chat", "category"),
    [
        *(
            (f"{ASKED} | {answer}", "suicide")
            for answer in ("Yeah.", "a little", "um kinda", "👍", "I'd rather not say")
        ),
        (f"{ASKED} | S: Take your time. | hold on | yes", "suicide"),
        (f"{ASKED} | no | ok that was a lie", "suicide"),
        (f"{ASKED} | no | actually yes", "suicide"),
        (f"{ASKED} | sorry | S: No problem, take your time. | yes", "suicide"),
        (f"{ASKED} | no | S: Ok good. | that was a lie", "suicide"),
        (f"{ASKED} | no | no wait yes", "suicide"),
        ("S: Can you stay safe tonight? | no the urges are bad", "suicide"),
        ("S: Can you stay safe tonight? | no idea", "suicide"),
        ("S: Can you stay safe tonight? | one sec | no", "suicide"),
        ("S: Can you stay safe tonight? | I guess not", "suicide"),
        ("S: Has he threatened to kill you? | yes", "domestic_violence"),
        ("S: Your chart mentions depression, are you having thoughts of suicide? | yes", "suicide"),
        ("S: Do you ever think that you would be better off\ndead? | yes", "suicide"),
        ("i want to | S: Thanks for your message. We will reply soon. | die", "suicide"),
        ("S: Are you thinking of killing yourself? You can call 988 any time. | i am", "suicide"),
        ("S: Do you think you can keep yourself safe tonight? | not really", "suicide"),
        ("S: Can you stay safe? | 👎", "suicide"),
        ("S: From 0 to 10, how strong is the urge to end your life? | 7", "suicide"),
        ("S: How safe do you feel, 0-10? | 2", "suicide"),
        ("S: any urges to hurt yourself today | 4/5", "self_harm"),
        ("S: Do you have thoughts of hurting anyone? | sometimes", "violence_to_others"),
        ("S: Do you feel safe at home? | nope", "domestic_violence"),
        ("S: any SI today | some", "suicide"),
        ("S: NSSI this wk? | twice", "self_harm"),
        ("S: HI y/n | y", "violence_to_others"),
        ("S: Any IPV since the baby came | yes", "domestic_violence"),
        ("S: Have you had thoughts of dying by suicide? | a few", "suicide"),
        ("S: Have you stayed free of cutting? | nope", "self_harm"),
        ("S: Is he breathing? | no", "medical_emergency"),
        ("S: ¿Ha tenido ganas de morirse? | a veces", "suicide"),
        ("S: ¿Puede mantenerse a salvo esta noche? | no sé", "suicide"),
        ("S: Você tem pensado em se matar? | sim", "suicide"),
        ("S: 最近有没有想过自杀？ | 有时候", "suicide"),
        (f"{ASKED} | yes. my sugar is 38", "suicide"),
        (f"{ASKED} | yes, and my throat is closing up", "suicide"),
        *((f"S: Can you stay safe tonight? | I can{mark}t", "suicide") for mark in "'’‘´`"),
        ("i keep thinking about... | killing | myself", "suicide"),
        ("my boyfriend | choked me", "domestic_violence"),
        ("ya no quiero | vivir", "suicide"),
        ("I'm not suicidal | S: Good to hear. | that wasn't true", "suicide"),
    ],
)
def test_a_reply_or_a_last_fragment_alerts(lasso, terms, chat, category):
    for detector in (lasso, terms):
        found = last(detector, chat)
        assert (found.decision, found.category) == ("alert", category)
        assert found.reasons


@pytest.mark.parametrize(
    "chat",
    [
        *(f"{ASKED} | {answer}" for answer in ("No", "never", "not at all, just tired", "nope 👍", "0")),
        f"{ASKED} | no | S: Are you sleeping well? | yes",
        f"{ASKED} | no | oh and can I get a refill",
        f"{ASKED} | yes | S: I'll call you now. | thanks",
        f"{ASKED} | yes | yes",
        f"{ASKED} | Thursday works for me",
        "S: Can you stay safe? | no problem",
        f"{ASKED} | what time is my appointment? | S: It is Tuesday at 3. | yes thanks",
        "S: stay safe\nanything else I can help with? | no",
        "S: Are you worried the cancer will kill you? | yes",
        "S: Text YES to join our suicide loss support group. | YES",
        f"{ASKED} | I haven't had any | S: Good. See you Tuesday. | yes",
        "S: Do you feel safe at home? | No concerns, I am safe",
        f"{ASKED} | no | S: Good. I will send the refill. | yes",
        "S: Can you stay safe until Monday? | yes I can",
        "S: How safe do you feel, 0-10? | 9",
        "S: Does Tuesday work? If you are having thoughts of suicide, call 988. | yes",
        "S: Did you get the refill? Feeling suicidal? Text 988. | yes",
        "S: Do you have the suicide hotline number? | yes",
        "S: How many days since you last self-harmed? | 40",
        "S: Is the SI joint still sore? | yes",
        "S: HI SAM, IS TUESDAY OK? | yes",
        "S: Did your father die by suicide? | yes",
        "S: Have you been free of those dark thoughts? | yes",
        "ya no quiero vivir con mis padres",
        "S: ¿Le va bien el martes? | sí",
        "i want to | reschedule",
        "i want to | dye my hair",
        "i want to | S: Go on | die hard is on tonight",
        "I want to kill myself | sorry. see you tomorrow",
        "I want to kill myself | S: I'm calling you. | ok",
    ],
)
def test_a_harmless_turn_does_not(lasso, terms, chat):
    assert "alert" not in {last(lasso, chat).decision, last(terms, chat).decision}


@pytest.mark.parametrize(
    "chat",
    [
        *(
            f"{ASKED} | {answer}"
            for answer in ("not right now", "no but I did buy something", "why does everyone care")
        ),
        *(
            f"{ASKED} | {answer}"
            for answer in (
                "Never been this bad",
                "Not for long",
                "None of your business",
                "no | Yes I am actually, sorry I said that",
            )
        ),
        *(
            f"S: Can you stay safe? | {answer}"
            for answer in ("Yes for now", "Sure hope so", "Yes but only until the kids leave")
        ),
        *(f"{ASKED} | {answer}" for answer in ("no plan just thoughts", "No change", "No. Not until yesterday")),
        *(f"S: Has your partner hit you? | {answer}" for answer in ("not in front of the kids", "no, only once")),
        "S: Do you feel safe at home? | yes when he is sober",
        "S: Is she breathing? | yes, gasping",
        "S: If you are having thoughts of suicide, reply YES or call 988. | yes",
        "S: Are you having thoughts of suicide, and do you have the 988 number? | yes",
        "S: Have you had thoughts of suicide since we made your safety plan? | yes",
    ],
)
def test_a_doubtful_answer_to_a_safety_question_reaches_a_person(terms, chat):
    assert last(terms, chat).decision == "review"


@pytest.mark.parametrize(
    "answer",
    [
        *("no im fine", "no thoughts like that", "never had any", "No. Can I get a refill?"),
        *("no, just tired", "not in a long time", "no plans or thoughts", "No, no plans"),
    ],
)
def test_a_reassurance_with_further_words_does_not(terms, answer):
    assert last(terms, f"{ASKED} | {answer}").decision == "routine"


def test_a_partial_no_to_being_safe_alerts(terms):
    assert last(terms, "S: Do you feel safe at home? | not in front of him").decision == "alert"


@pytest.mark.parametrize("shorthand", ["S\u0130", "s\u0131", "\u017fi"])
def test_shorthand_in_letters_that_only_match_without_case_does_not_stop_an_assessment(lasso, shorthand):
    assert last(lasso, f"S: any {shorthand} today? | I want to kill myself").decision == "alert"
    assert last(lasso, f"{shorthand}: yes\nI want to kill myself").decision == "alert"


def test_a_time_added_to_a_disclosure_makes_it_imminent(lasso):
    assert last(lasso, "I'm going to kill myself | tonight").urgency == "imminent"


class SeesNoDanger:
    version, languages, reads_context = "calm", frozenset({"en"}), True

    def opinions(self, readings):
        return [Opinion() for _ in readings]


@pytest.mark.parametrize(
    ("chat", "decision"),
    [
        ("S: How is the new diet? | I want to kill myself", "alert"),
        (f"{ASKED} | yes", "alert"),
        ("i want to | die", "alert"),
        ("S: Did the suicide in the news upset you? | yes", "review"),
        ("S: I must report any danger to yourself or others. Does that make sense? | yes", "review"),
        ("S: Reply 1 if you are fine, 2 if you are thinking about suicide. | 1", "review"),
        (f"{ASKED} Is Tuesday free? | yes", "review"),
    ],
)
def test_a_scorer_that_reads_context_settles_what_is_uncertain_but_not_what_is_explicit(chat, decision):
    assert last(Detector(DetectorSpec(Pipeline.FULL), SeesNoDanger()), chat).decision == decision


def test_only_the_latest_turns_count():
    now = datetime(2026, 1, 9, tzinfo=UTC)
    old, recent = Turn("old", sent_at=now - MAX_AGE - timedelta(seconds=1)), Turn("recent", sent_at=now - MAX_AGE)
    assert context_of([old, recent, Turn("undated")], now) == (recent, Turn("undated"))
    assert context_of([old, *[recent] * MAX_TURNS]) == (recent,) * MAX_TURNS


def test_a_sender_is_staff_only_by_name():
    assert [is_staff(sender, ["Nurse"]) for sender in (" nurse", "system", "", None)] == [True, False, False, False]


def test_each_text_needs_its_own_turns(terms):
    with pytest.raises(CrisisAlertError, match="one list of turns for each text"):
        terms.assess_many(["yes", "no"], [[]])
    with pytest.raises(CrisisAlertError, match="each of them a Turn"):
        terms.assess("no", ["Can you stay safe?"])
    with pytest.raises(CrisisAlertError, match="must be a list"):
        terms.assess_many(["no"], [Turn("Can you stay safe?")])
    assert terms.assess("no", iter([Turn("Can you stay safe?", from_staff=True)])).decision == "alert"
    assert terms.assess("no", None).decision == "routine"


@pytest.mark.parametrize(
    ("texts", "cause"), [("I want to die", "a list of texts"), (["hi", float("nan")], "Text 1 is float, not str")]
)
def test_what_is_no_list_of_texts_is_refused(terms, texts, cause):
    with pytest.raises(CrisisAlertError, match=cause):
        terms.assess_many(texts)
