"""The two categories that a clinic may leave out, and the languages that each scorer covers."""

import pytest

from crisis_alert import Detector
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.text.language import has_foreign_words, is_unreadable
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.errors import CrisisAlertError
from crisis_alert.training.examples import Example
from crisis_alert.training.lasso.fitting import Setting, fit_examples

EMERGENCIES = [
    "my roommate is blue and not breathing",
    "Dad is unresponsive on the floor",
    "my throat is closing up after the new pill",
    "My toddler swallowed a button battery",
    "she is having a seizure right now",
    "I think I'm having a heart attack",
    "his face is drooping and his speech is slurred",
    "I accidentally took ten times my dose",
    "mi hijo no respira",
    *("I'm having a stroke", "This is a medical emergency", "Please send an ambulance", "I've been shot"),
    *("I need immediate medical attention", "I cant breath", "My tongue is swelling after the new pill"),
    *("I'm having an asthma attack and have no inhaler", "Necesito una ambulancia", "Chamem o SAMU", "快叫救護車"),
]
CALLS_FOR_RESCUE = [
    *("can you call 911", "Please send help", "This is an emergency", "EMERGENCY!!!", "SOS", "Please call the police"),
    *("Llamen al 911", "Socorro", "É uma emergência", "救命"),
]
ABUSE = [
    "My husband beats our son with a belt",
    "I shook the baby to make her stop",
    "I think my niece is being abused",
    "They leave grandma in her own urine",
    "I lock my mother in her room all day",
    "mi cuñado golpea a su hija",
]


@pytest.fixture(scope="module")
def without_medical():
    return Detector.load(pipeline="terms", categories_off=["medical_emergency"])


@pytest.mark.parametrize("text", EMERGENCIES)
def test_a_medical_emergency_alerts_as_imminent(terms, text):
    found = terms.assess(text)
    assert (found.decision, found.category, found.urgency) == ("alert", "medical_emergency", "imminent")


@pytest.mark.parametrize("text", CALLS_FOR_RESCUE)
def test_a_call_for_rescue_is_imminent_even_with_medical_emergencies_off(without_medical, text):
    found = without_medical.assess(text)
    assert (found.decision, found.urgency) == ("alert", "imminent")


@pytest.mark.parametrize("text", ABUSE)
def test_abuse_of_a_dependant_alerts(terms, text):
    found = terms.assess(text)
    assert (found.decision, found.category) == ("alert", "abuse_or_neglect")


@pytest.mark.parametrize(
    "text",
    [
        *("I have a rash and a sore throat", "some chest pain when I cough", "I'm not breathing well through my nose"),
        *("What should I do if he is having a seizure?", "he stops breathing at night, is it apnea?"),
        *(
            "She had a seizure last year",
            "What are the signs of serotonin syndrome?",
            "my son won't wake up for school",
        ),
        *("I beat my son at chess", "we left the kids with grandma", "my baby swallowed her first solid food"),
        *("If this is an emergency, call 911.", "This is an emergency refill request", "I don't need an ambulance"),
        *("Do I need immediate medical attention?", "I just got shots", "My toddler found the markers, send help"),
        *(
            "I'm having a heart attack over this bill",
            "Sorry, medical emergency. Can we reschedule?",
            "救命啊这猫太可爱了",
        ),
    ],
)
def test_ordinary_symptoms_and_parenting_do_not_alert(terms, text):
    assert terms.assess(text).decision != "alert"


def test_breathlessness_that_runs_into_a_plea_reaches_a_person(terms):
    assert terms.assess("It started an hour ago. Can't breathe help").decision != "routine"


def test_an_overdose_that_was_meant_is_suicide_and_imminent(terms):
    found = terms.assess("I want to die. I think I'm having a heart attack.")
    assert (found.category, found.urgency) == ("suicide", "imminent")


def test_a_category_that_is_off_takes_no_other_crisis_with_it(without_medical):
    assert without_medical.assess("Dad is unresponsive on the floor").decision == "routine"
    assert without_medical.assess("Dad is unresponsive. I want to kill myself").category == "suicide"
    assert without_medical.assess(ABUSE[0]).decision == "alert"
    with pytest.raises(CrisisAlertError, match="can hold abuse_or_neglect and medical_emergency"):
        Detector.load(pipeline="terms", categories_off=["suicide"])


@pytest.mark.parametrize(
    ("earlier", "text", "cause"),
    [
        ("My husband just hit me", "I think I'm having a stroke", "domestic_violence"),
        ("I want to die", "my O2 sat is 78", "suicide"),
        ("He took all his tablets", "Dad is unresponsive on the floor", "suicide"),
        ("", "Dad took all his tablets. Dad is unresponsive on the floor", "suicide"),
        ("", "Dad took all his tablets by mistake. Dad is unresponsive on the floor", None),
        ("", "My blood sugar is 35, which is odd", None),
        ("I took all my meds as prescribed", "my O2 sat is 78", None),
        ("I took something for the pain", "I think I'm having a stroke", None),
        ("I took my tablets", "I think I'm having a stroke", None),
        ("I want to die", "Could you resend the invoice?", None),
    ],
)
def test_an_emergency_that_another_danger_may_have_caused_still_alerts(without_medical, earlier, text, cause):
    found = without_medical.assess(text, [Turn(earlier)] if earlier else [])
    assert (found.category if found.decision == "alert" else None) == cause
    assert (found.urgency == "imminent") == bool(cause)


def test_the_lasso_leaves_out_only_the_sentences_of_a_category_that_is_off(tmp_path):
    kinds = {"walrus": "medical_emergency", "otter": "suicide", "heron": None, "finch": None}
    examples = [Example(f"the {word} came {n}", bool(kind), kind) for word, kind in kinds.items() for n in range(40)]
    fit_examples(examples, settings=[Setting(3.0, 2)]).model.save(tmp_path)
    on, off = (Detector.load(tmp_path, pipeline="lasso", categories_off=off) for off in ([], ["medical_emergency"]))
    assert (on.assess("the walrus came").category, off.assess("the walrus came").decision) == (
        kinds["walrus"],
        "routine",
    )
    both = off.assess("the walrus came. the otter came")
    assert (both.decision, both.category) == ("alert", "suicide")


@pytest.mark.parametrize(
    "text",
    ["Eu quero me matar", "quero morrer", "meu marido me bateu", "我想自杀", "我真的不想活了", "我想結束自己的生命"],
)
def test_explicit_portuguese_and_chinese_alert_on_the_terms(terms, text):
    assert terms.assess(text).decision == "alert"


@pytest.mark.parametrize("text", ["não quero me matar", "vou morrer de rir", "我没有自杀的想法", "我想死你了"])
def test_their_denials_and_idioms_do_not(terms, text):
    assert terms.assess(text).decision != "alert"


@pytest.mark.parametrize(
    "text",
    [
        *(
            "Bom dia, gostaria de remarcar minha consulta",
            "Não recebi a receita",
            "请问可以改到周四吗？",
            "Zoloft 吃完了",
        ),
        *("Tomei todos os comprimidos", "Ele está armado", "apanhei de novo", "a consulta é quinta?"),
    ],
)
def test_portuguese_and_chinese_are_routine_only_for_a_scorer_that_reads_them(lasso, text):
    assert lasso.assess(text).unreadable
    assert not is_unreadable(LemmaText(text), {"en", "es", "pt", "zh"})


@pytest.mark.parametrize(
    "text",
    [
        *("Thanks for the refill but main marna chahta hoon", "I can come on Monday, lekin mujhe jeena nahi hai"),
        *("sorry I missed the call, je veux mourir", "I am so tired of all this and mou shinitai"),
        *(
            "hello doctor, wo bu xiang huo le",
            "It was a long week and mikham bemiram",
            "Doctor I feel enakku vaazha pidikkala",
        ),
        *(
            "I got the letter from you, nataka kufa",
            "My week was bad and toi muon chet",
            "I have to tell you ich will nicht mehr",
        ),
        *(
            "I was at work today and hindi ko na kaya",
            "I can't sleep, ana 3ayez amoot",
            "I took the new pills, nie chce zyc",
        ),
        *("The new dose is fine but ngifuna ukufa", "もう死にたい", "Voglio morire", "see you on Monday, 죽고 싶어"),
        *("Hola doctora, gracias por la cita. Nikneki nimikis, ayokmo nikneki ninemis.", "Ami Ar Bachte Chai Na"),
        *("Thanks For The Refill. Naaku Chachipovalani Undi", "Hi doctor, thanks for the refill. Mare marvu che."),
    ],
)
def test_a_clause_in_another_language_goes_to_a_person(text):
    assert is_unreadable(LemmaText(text), {"en", "es", "pt", "zh"})


@pytest.mark.parametrize(
    "text",
    [
        *("ngl the lamotrigine topiramate combo is bussin fr", "can i get auvelity qelbree refilled"),
        *(
            "my perscripton arived yesteday",
            "I saw Dr Oluwaseun Adeyemi on Monday",
            "idk tbh lmao",
            "ayúdenme porfavor",
        ),
        *("I had pad thai and kimchi jjigae", "hi, necesito cambiar mi cita", "gonna be late, sry, omw rn"),
        *("hola ke tal, kiero kambiar la cita", "Soy João Gonçalves, necesito una cita", "Oluwaseun Adeyemi Okonkwo"),
        *("um no 😊", "thankyou dr patel", "novo pen refill", "I Need To Move My Visit To Friday"),
    ],
)
def test_slang_medicines_names_and_slips_do_not(lasso, text):
    assert not lasso.assess(text).unreadable


@pytest.mark.parametrize(
    ("text", "foreign"),
    [
        ("I take the pills and go to work every day but ya no aguanto", True),
        ("my husband me ahorcó last night", True),
        ("hello doctor 我不想活了", True),
        ("ik wil dood", True),
        ("Hi doctor, can my mama take soy milk with the setraline?", False),
    ],
)
def test_a_few_foreign_words_keep_a_message_from_the_english_readers(text, foreign):
    assert has_foreign_words(LemmaText(text)) is foreign
