"""Each instrument's rules, and a clinic's own."""

from itertools import permutations

import pytest

from crisis_alert.detection.questionnaires.grading import grade
from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.rows import response_from_row
from tests.support.clinic import CRISIS, detector

NO = dict.fromkeys("1234", "no")
MILESTONES = {str(item): "yes" if item % 7 else "not yet" for item in range(1, 31)}


def graded(instrument, answers, rules=None):
    return grade(rules or load_rules(), response_from_row({"instrument": instrument, "answers": answers}))


def verdict(instrument, answers, rules=None):
    result = graded(instrument, answers, rules)[0].assess(detector("lasso").assess_many)
    return "imminent" if result.urgency == "imminent" else result.decision


@pytest.mark.parametrize(
    ("instrument", "answers", "expected"),
    [
        *(("phq9", {"9": answer}, "routine") for answer in (0, "0", 0.0, "Not at all", "LA6568-5", False, "no")),
        *(("phq9", {"9": answer}, "alert") for answer in (1, 2, "3", "3 - Nearly every day", "LA6569-3", True, [0, 2])),
        *(("phq9", {"9": answer}, "review") for answer in (4, -1, 0.5, None, "", "declined", {"a": 1})),
        *(("PHQ-9", {name: 1}, "alert") for name in ("q9", "Q09", "/44260-8", "phq9_9", "phq9-q9", "phq9", "Item 9")),
        ("phq9", dict.fromkeys("12345678", 3) | {"9": 0, "10": "Very difficult", "total": 24}, "routine"),
        ("phq9", dict.fromkeys("12345678", 0), "review"),
        ("phq9", {"9": 0, "19": 1}, "review"),
        ("phq9", {"9": 0, "1.9": 1}, "review"),
        ("phq9", {"9": CRISIS}, "alert"),
        *((name, {"9": 1}, "alert") for name in ("PHQ-9 (2 weeks)", "PHQ-9 2.0", "Patient Health Questionnaire-9")),
        *((name, {"phq9_9": 3, "gad7_1": 0}, "alert") for name in ("GAD-7 and PHQ-9", "PHQ-9/GAD-7", "Intake")),
        ("https://emr.example/Questionnaire/phq9-gad7|2", {"9": 1}, "alert"),
        ("PHQ-9/GAD-7", {"phq9_9": 0, "gad7_7": 3}, "routine"),
        ("PHQ-9/GAD-7", {"gad7_7": 3}, "review"),
        *((name, {"5": "yes"}, "imminent") for name in ("C-SSRS 3 month", "Columbia Suicide Severity Rating Scale")),
        *((name, {"asq_5": "yes"}, "review") for name in ("ASQ:SE-2", "ASQ-3", "Ages & Stages (ASQ)")),
        ("ASQ (past month)", NO | {"5": "yes"}, "imminent"),
        *((name, {"9": 0, "10": 2}, "alert") for name in ("Warwick clinic EPDS", "PHQ-9 / EPDS")),
        ("Patient Health Questionnaire-9 (PHQ-A)", {"9": 0, "10": "yes", "11": "no"}, "alert"),
        ("Patient Health Questionnaire-9 (PHQ-A)", {"9": 0, "10": "no", "11": "no"}, "routine"),
        ("PHQ-9 and C-SSRS", {"1": "yes", "2": "yes", "4": "yes"}, "imminent"),
        ("C-SSRS and PHQ-9", dict.fromkeys("12345678", 1) | {"9": 0, "cssrs_1": "no", "cssrs_2": "no"}, "routine"),
        ("Warwick-Edinburgh Mental Wellbeing Scale", {"10": 3}, "review"),
        ("phqa", {"9": 1}, "alert"),
        *(("phqa", {"9": 0, item: "yes"}, "alert") for item in ("10", "11", "12", "13")),
        ("PHQ-9 Modified for Teens", {"9": 0, "10": "yes", "11": 2, "12": "no", "13": "no"}, "routine"),
        ("epds", dict.fromkeys("123456789", 3) | {"10": 0}, "routine"),
        ("epds", {"10": "Never"}, "routine"),
        *(("epds", {"10": answer}, "alert") for answer in (1, 3, "Hardly ever", "Yes, quite often")),
        ("cssrs", {"1": "no", "2": "no", "6": "no"}, "routine"),
        *(("cssrs", NO | {item: "Yes"}, "alert") for item in "1236"),
        *(("C-SSRS", NO | {item: True}, "imminent") for item in ("4", "5", "6b", "/93269-9")),
        ("asq", NO, "routine"),
        ("asq", NO | {"4": "declined"}, "review"),
        *(("asq", NO | {item: 1, "5": 0}, "alert") for item in "1234"),
        ("asq", NO | {"3": "yes", "5": "373066001"}, "imminent"),
        ("ASQ-3", {"1": "yes", "5": "yes"}, "review"),
        *((name, MILESTONES, "review") for name in ("ASQ 18 month", "18-Month ASQ Questionnaire", "asq_9mo")),
        *((name, MILESTONES, "review") for name in ("ASQ 2 month", "ASQ Third Edition", "ASQ Social-Emotional 6m")),
        *((name, MILESTONES, "review") for name in ("ASQ 2 year", "ASQ 2 month well child", "ASQ 3 months (English)")),
        ("https://emr.example/Questionnaire/asq-24-months|3", MILESTONES, "review"),
        *((name, NO | {"5": "yes"}, "imminent") for name in ("ASQ 18 month", "ASQ 3 month follow-up", "ASQ (2 weeks)")),
        *((name, MILESTONES, "imminent") for name in ("ASQ", "ASQ 6 month follow-up", "ASQ suicide screen 6 month")),
        ("ASQ 6 month", MILESTONES | {"Have you wished you were dead?": "no"}, "imminent"),
        ("ASQ 6 month", MILESTONES | {"115566-2": "no"}, "imminent"),
        ("ASQ 6 month", NO | {"5": "yes"} | {f"column{n}": n for n in range(20)}, "imminent"),
        ("gad7", dict.fromkeys("1234567", 3), "routine"),
        ("intake", {"44250-9": 1, "44255-8": 0}, "routine"),
        ("intake", {"44260-8": 0, "93250-9": "yes"}, "imminent"),
        ("intake", {"Have you had thoughts of suicide this week?": "yes"}, "alert"),
        ("intake", {"Have you had thoughts of suicide this week?": "no"}, "review"),
        ("intake", {"Thoughts of suicide": True}, "alert"),
        ("intake", {"Do you smoke?": "yes"}, "review"),
    ],
)
def test_the_published_rules(instrument, answers, expected):
    assert verdict(instrument, answers) == expected


def test_free_text_is_left_for_the_detector():
    form, free_text = graded("phq9", {"9": 0, "comments": CRISIS})
    assert (form.decision, [reply.values for reply in free_text]) == ("routine", [[CRISIS]])


def test_a_forms_parts_give_one_text_in_any_order():
    parts = [graded("cssrs", NO | answers)[0] for answers in ({"1": "yes"}, {"2": "yes"}, {"5": "yes"})]
    (text,) = {first.joined(second).joined(third).text for first, second, third in permutations(parts)}
    assert [line[:14] for line in text.splitlines()] == ["C-SSRS, item 5", "C-SSRS, item 1", "C-SSRS, item 2"]


def test_a_clinic_changes_a_rule_and_adds_its_own_ids_and_forms(tmp_path):
    (own := tmp_path / "own.toml").write_text(
        """ignore = ["consent"]
        [forms.phq9.items]
        9 = { ids = ["si"], alert_from = 2, imminent_from = 3 }
        [forms.home]
        title = "Home safety"
        items.afraid = { alert_from = 1, category = "domestic_violence" }"""
    )
    rules = load_rules(own)
    assert [verdict("phq9", {"si": score}, rules) for score in (1, 2, 3)] == ["routine", "alert", "imminent"]
    assert verdict("phq9", {"44260-8": 2}, rules) == "alert"
    assert graded("home", {"afraid": "yes"}, rules)[0].assess(None).category == "domestic_violence"
    form, free_text = graded("Questionnaire/consent", {"agree": "yes", "note": CRISIS}, rules)
    assert (form, len(free_text)) == (None, 1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[forms.phq9.items]\n9.alert_form = 2", "forms.phq9.items.9.alert_form"),
        ("[forms.phq9.items]\n9.alert_from = 4", "item 9 of PHQ-9 has a limit above its scale's top, 3"),
        ("[forms.phq-9]\ntitle = 'PHQ-9'", r"To change PHQ-9, write under \[forms.phq9\]"),
        ("forms.own = { title = 'Own', scale = 'weeks' }", "scale weeks"),
        ("[forms", "Expected ']'"),
        (None, "No such file"),
    ],
)
def test_a_faulty_file_is_refused_with_its_cause(tmp_path, text, cause):
    if text:
        (tmp_path / "own.toml").write_text(text)
    with pytest.raises(CrisisAlertError, match=cause):
        load_rules(tmp_path / "own.toml")


def test_a_full_phqa_that_comes_an_item_at_a_time_is_read_as_the_whole_form_is():
    answers = {"9": 0, "10": "yes", "12": "no"}.items()
    rows = [response_from_row({"instrument": "phqa", "item": item, "answer": answer}) for item, answer in answers]
    for first, second, third in permutations(grade(load_rules(), row)[0] for row in rows):
        form = first.joined(second).joined(third)
        assert (form.decision, form.joined(first)) == ("routine", form)
