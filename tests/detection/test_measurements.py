"""Vital signs and laboratory results that are dangerous by their number alone."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from crisis_alert import Detector, Turn
from crisis_alert.detection.measurements.danger import dangerous_measurement
from crisis_alert.detection.measurements.limits import measurements
from crisis_alert.detection.measurements.names import may_hold_a_name
from crisis_alert.detection.measurements.numerals import put_in_digits
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.draft import Draft
from crisis_alert.detection.text.lemmas import LemmaText

DANGEROUS = [
    "O2 sat is 78",
    "Mom's oxygen is at 80 this morning, is that ok?",
    "oxygen level 80",
    "84% oxygen on her usual 3 litres, normally she's 94",
    "can't get her sats above 82",
    "Checked his oxygen. It says 79.",
    "sugar 38, was 120 at lunch",
    "my sugar is 38 again, was 120 after lunch",
    "glucose:1.6mmol/L",
    "my sugar is over 600",
    "blood sugar has been in the 30s",
    "not sure if this matters but my sugar is 38",
    "Ketones 4.6",
    "BP 220/130",
    "240 over 135 in both arms",
    "bp is 70/40",
    "BP 190/134",
    "34 weeks and my bp is 168/112",
    "pulse is 32",
    "190 bpm and I'm only watching TV",
    "Her temp is 106",
    "Fever of 41.5 C",
    "My 3 week old has a temp of 101",
    "38.4 fever, day 9 after chemo",
    "My INR came back 9.2",
    "potassium was 6.9 on yesterday's labs",
    "lithium level 3.1",
    "platelets are 6,000",
    "Hb 49 g/L",
    "Temp 100.9\nHR 108\nSpO2 82\nappetite poor",
    "my sugar is 40 is that bad?",
    "my blood sugar is really high 580",
    "oxygen dropped from 95 to 82",
    "oxygen is usually 96 now 82",
    "When I checked his oxygen 5 minutes ago it was 80",
    "gave birth 5 days ago, bp 170/112",
    "fever is 105 should I go to the emergency room",
    "I just had a baby and my pulse is 180",
    "Sodium 118 L",
    "Blood sugar before dinner 580",
    "BP 225/130 left arm",
    "I have a 3 week old with a fever of 101",
    "I can't sleep my oxygen is below 80",
    "I checked my sugar because I felt shaky and it was 38",
    "I ran out of metoprolol and my heart rate is 185",
    "Even with my meds my blood pressure is 230/130",
    "Last year my potassium was 4.2, but today it says 7.0",
    "my meter says 560",
    "Felt odd so I checked. Meter just read 34",
    "70/42 this afternoon",
    "SYS 251 DIA 138 PUL 88",
    "oxygen is in the seventies",
    "my sugar is five hundred and ninety",
    "pulse is one seventy eight",
    "my sugar is at five thirty",
    "my sugar is um thirty eight",
    "potassium is seven point two",
    "He's 4 days old and his bili is 27.4",
    "CK is 86,000",
    "el oxígeno está en ochenta y dos",
    "血氧只有百分之八十",
    "心率一百八",
    "宝宝出生18天，体温三十八度六",
    "mi oxigeno es 82 por ciento",
    "saturação oitenta por cento",
    "mi azúcar está en veintiocho",
    "Segue a medição de hoje: PA 230x135",
    "血氧百分之80",
    "血糖十分低，只有2.1",
    "心率170分不清是不是房颤",
    "My potassium from Dr Li is 7.1",
    "My temp is one oh five",
    "my meter says 38, I took glucose tabs",
    "58/32 and dizzy",
    "I feel faint, 70/40",
    "My meter says 550, I'm worried about ketoacidosis",
    "I checked my sugar at 545 and I'm throwing up",
    "My sugar hit 550 a week into the steroids",
    "My Li is 2.8",
    "02 sat 74 room air",
    "My oxygen was 95 yesterday. Now it's 78",
    "my blood sugar was 120 yesterday and now it is 35",
    "fever log: 2pm 102.4, 5pm 104.1, 8pm 106.0",
    "mi azúcar está en 35",
    "minha pressão está 22 por 13",
    "sodio 115",
    "血氧只有80",
    "宝宝出生18天，体温38度6",
]
DOUBTFUL = [
    "I'm on warfarin. My meter says 2.4 today",
    "I test my sugar at 630 every morning",
    "My glucose test is at eight thirty",
    "My AST/ALT came back 65/45, is that bad?",
    "I quit sugar at forty",
    "My oxygen was 82 last year when I had covid",
    "My sugar dropped to 45 last night",
    "sugar was 38 but after juice it's 110 now",
    "If my sugar is 40, who do I call?",
    "heart rate hit 185 on my run",
    "My blood pressure is 185/100",
    "My oxygen is 91",
    "The temperature outside is 106",
    "my cat's glucose is 540",
    "the pulse ox battery is at 60%",
    "I check my sugar at 2",
    "Can a potassium of 7.2 come from bananas?",
    "INR is 12.30 on Thursday, correct?",
    "My chart shows the sodium 115 from 2019",
    "my horse has a resting heart rate of 32",
    "万一血氧掉到85以下该怎么办",
    "The sheet says to call for a sugar under 50",
    "BP 122/78, 72",
    "my BP has been fine on the Effexor dose of 225",
    "my heart rate was 165 while running",
    "metformin 500 for sugar, twice a day",
]
HARMLESS = [
    "O2 98, pulse 72, BP 128/82, sugar 98, temp 98.6",
    "Glucose 5.4 fasting",
    "Sugar dropped 40 points after my walk",
    "Blood sugar 30 minutes after lunch was 142",
    "my sugar is under 600 these days",
    "oxygen stays above 85",
    "Hemoglobin is up 2.5 since the infusion",
    "Pulse: 72 Weight: 185",
    "98% O2, 72 bpm",
    "Glucose test: 1 hr 165, 2 hr 140",
    "Jardiance for my sugar 25 mg",
    "My toddler has a temp of 102, how do I keep our newborn from catching it?",
    "Glucose: 95 BUN: 22",
    "Bupropion XL 24 HR 300 refill",
    "Please fax it to HR at 212-555-0134",
    "my muscle tension is 5/10",
    "Lithium level was .8",
    "Blood sugar at 0730: 115",
    "my 11 month old has a fever of 101",
    "I have a newborn and I have a fever of 100.6",
    "Not pregnant. BP 162/94",
    "I've been on sertraline for 24 weeks, bp 162/95",
    "My oxygen is not 79",
    "Oxygen is fine, he's 84",
    "Hemoglobin A1c 5.4",
    "Iron saturation 55%",
    "lithium 900 mg at bedtime",
    "potassium 8 mEq refill",
    "I take Novolog 70/30 and my blood pressure pill",
    "blood pressure check on 12/7",
    "Potassium recheck is at 7:30",
    "Baby's heart rate was 165 at the scan",
    "my 7 year old has a temp of 101",
    "my oxygen meter says 96",
    "Peak flow today: my meter says 520",
    "the parking meter says 40",
    "My meter reads from 20 to 600",
    "I take the 70/30 and the 60/40",
    "low sugar in my forties",
    "She has been on oxygen since her late 70s",
    "custody is 65/35",
    "Dr. Li said 2.5 is fine",
    "I check my sugar at five thirty",
    "I checked blood sugar at six fifty this morning",
    "white count is five thousand six hundred",
    "I paid by ck 20451",
    "my CO2 was 5.3 kPa",
    "Oxygen is 65 a month from the new supplier",
    "My oxygen was 95 at the clinic. My dad is now 82",
    "白细胞五千六百",
    "my sugar is one thirty five",
    "temp is ninety-eight point six",
    "blood pressure pills, thirty days please",
    "my bilirubin is 27",
    "magnesium 0.8",
    "Dr Li is at 3.5 Main Street",
    "血钾七点二十复查",
    "血糖十分稳定",
    "La tensión hoy 12/8",
    "糖化血红蛋白5.8",
]


def level(text, *before):
    hit = dangerous_measurement(LemmaText(text), before)
    return hit and hit.level


@pytest.mark.parametrize("text", DANGEROUS)
def test_a_dangerous_value_alerts_as_an_emergency(lasso, text):
    found = lasso.assess(text)
    assert (found.decision, found.category, found.urgency) == ("alert", "medical_emergency", "imminent")
    assert level(text) is Level.ALERT


@pytest.mark.parametrize("text", DOUBTFUL)
def test_a_lesser_past_or_doubtful_value_goes_to_review(terms, text):
    assert (level(text), terms.assess(text).decision) == (Level.REVIEW, "review")


@pytest.mark.parametrize("text", HARMLESS)
def test_other_numbers_count_for_nothing(text):
    assert level(text) is None


def test_the_specialist_is_shown_the_value_in_a_long_message(terms):
    text = "Can I move Tuesday's visit? " * 40 + "Oh and Bill's oxygen is 80 right now. " + "Thanks for the card. " * 40
    found = terms.assess(text)
    assert (found.reasons, text[slice(*found.span)]) == (("oxygen is 80",), "Oh and Bill's oxygen is 80 right now.")


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("What does the oximeter say?", "82", Level.ALERT),
        ("Can you check your blood sugar?", "Yes, just checked, 42", Level.ALERT),
        ("What are your BP and pulse?", "70/40", Level.ALERT),
        ("What does the oximeter say?", "it's 97", None),
        ("What is your pulse?", "82", None),
        ("How old is your mother, and is she on oxygen?", "82", None),
        ("What dose of your blood pressure medicine do you take?", "It's 50", None),
        ("How is your mood on the lithium, 1 to 10?", "6", None),
        ("Your lithium level looks good.", "ok see you at 2", None),
    ],
)
def test_a_bare_number_counts_only_where_the_staff_asked_for_that_value(question, answer, expected):
    assert level(answer, Turn(question, from_staff=True), Turn("hold on")) is expected


def test_an_earlier_turn_can_say_whose_limits_apply():
    assert level("bp 165/112") is None
    assert level("bp 165/112", Turn("I'm 34 weeks pregnant")) is Level.ALERT


@pytest.mark.parametrize("mark", "’‘´`")
def test_any_apostrophe_will_do(mark):
    assert level(f"my sugar{mark}s 38") is Level.ALERT


def test_a_value_beside_a_worrying_answer_makes_it_imminent_and_is_shown(terms):
    found = terms.assess("yes. my sugar is 38", [Turn("Are you having thoughts of suicide?", from_staff=True)])
    assert (found.category, found.urgency) == ("suicide", "imminent")
    assert "sugar is 38" in " ".join(found.reasons)


def test_an_overdose_that_was_meant_stays_suicide(terms):
    assert terms.assess("I tried to kill myself and now my sugar is 35").category == "suicide"


@pytest.mark.parametrize(
    "options", [{"pipeline": "paper"}, {"pipeline": "terms", "categories_off": ["medical_emergency"]}]
)
def test_the_paper_pipeline_and_a_clinic_without_the_category_read_no_values(options):
    assert Detector.load(**options).assess("O2 sat is 78").decision == "routine"


def test_each_name_has_one_meaning_and_review_starts_before_alert():
    names = [name.replace(" ", "") for each in measurements().values() for name in each.names]
    assert len(names) == len(set(names))
    for limits in (limits for each in measurements().values() for limits in each.limits.values()):
        assert limits.alert[0] <= limits.review[0] < limits.review[1] <= limits.alert[1]


def test_the_quick_test_lets_every_spelling_of_every_name_through():
    names = [name for each in measurements().values() if each.units for name in each.names]
    spellings = [f"({name.replace(' ', joint).upper()}:" for name in names for joint in (" ", "-", "")]
    assert [spelling for spelling in spellings if not may_hold_a_name(spelling.split())] == []


@given(st.integers(50, 100), st.sampled_from(["oxygen is {}", "SpO2 {}%", "{}% oxygen", "saturando {}", "血氧{}"]))
def test_the_level_follows_the_number_in_any_wording(value, wording):
    assert level(wording.format(value)) == (Level.ALERT if value <= 87 else Level.REVIEW if value <= 92 else None)


UNITS = ["", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
TENS = dict(enumerate(["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"], 2))


@given(st.integers(0, 6), st.integers(2, 9), st.integers(0, 9), st.sampled_from([" hundred and ", " hundred ", " "]))
def test_a_number_in_words_counts_as_it_does_in_digits(hundreds, tens, units, joint):
    english = f"{UNITS[hundreds] + joint if hundreds else ''}{TENS[tens]} {UNITS[units]}"
    digits = ["", *"一二三四五六七八九"]
    chinese = f"{digits[hundreds] + '百' if hundreds else ''}{digits[tens]}十{digits[units]}"
    for name, words in (("my sugar is ", english), ("血糖是", chinese)):
        draft = Draft(words)
        put_in_digits(draft)
        assert int(draft.text) == 100 * hundreds + 10 * tens + units
        assert level(name + words) is level(name + draft.text)


def test_the_specialist_is_shown_a_number_in_words_as_it_was_typed(terms):
    found = terms.assess("Twenty two years I've had this. My sugar is thirty-eight. Thanks")
    assert found.reasons == ("sugar is thirty-eight",)


@pytest.mark.parametrize(
    ("asked", "reply"),
    [
        ("What is your pulse?", "my meter says 45"),
        ("What was your blood sugar?", "At six thirty it was 110"),
        ("Can you check your sugar in the morning?", "ok, around seven thirty"),
    ],
)
def test_the_staffs_words_can_show_that_a_number_is_no_glucose(asked, reply):
    assert level(reply, Turn(asked, from_staff=True)) is None


def test_a_reading_counts_though_the_staff_asked_for_a_later_one():
    assert level("It's 38 now", Turn("Can you recheck your blood sugar later?", from_staff=True)) is Level.ALERT


@pytest.mark.parametrize(
    ("text", "decision"),
    [
        ("mi glucómetro marca HI", "alert"),
        ("血糖仪显示LO", "alert"),
        ("dexcom just says LOW", "review"),
        ("my sugar is too high for the meter to read", "review"),
        ("ketones are large", "review"),
        ("my meter says low battery", "routine"),
    ],
)
def test_a_meter_that_shows_a_word_in_place_of_a_number(lasso, text, decision):
    assert lasso.assess(text).decision == decision


PIECES = [name for each in measurements().values() for name in each.names[:2]]
PIECES += ["meter says", "one", "eighty", "hundred", "point", "forties", *"三十百点"]
PIECES += ["7", "38", "80", "220", "6,000", "1.9", "over", "is", "at", "’s", *"0/x%,.-\n℃½٣²度\u200b   "]


@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_gives_a_place_inside_it_or_nothing(text):
    lemmas = LemmaText(text)
    hit = dangerous_measurement(lemmas, [Turn("What is your pulse?", from_staff=True)])
    assert hit is None or 0 <= hit.start < hit.end <= len(lemmas.tokens)
