"""A questionnaire alerts once, whichever way it comes, and is kept apart from the model."""

import csv
import json
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.doctor import Doctor
from crisis_alert.detection.questionnaires.rules import load_rules
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.fhir.hooks import read_hook
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.retraining import evidence, shadow
from crisis_alert.store import schema
from crisis_alert.store.values import Label
from crisis_alert.triage import acts, conversations, retention
from crisis_alert.triage.checks import Act
from tests.integrations.steps import alerted, hook, poll, run, sqlite_only, stored
from tests.integrations.vendors import bundle, observation, response
from tests.support.clinic import CRISIS, ROUTINE
from tests.support.servers import Answer
from tests.support.slack import texts

FORMS = 1
EVERY_DAY = {"code": "LA6571-9", "system": "http://loinc.org"}
ITEM_9 = "PHQ-9, item 9 (thoughts of death or self-harm): 3 (nearly every day)"


def phq9(ninth, others=1):
    return dict.fromkeys("12345678", others) | {"9": ninth}


def push(clinic, answers, name="f1", instrument="phq9", patient="p1", **fields):
    form = {"id": name, "patient_id": patient, "instrument": instrument, "answers": answers, **fields}
    answer = clinic.http.post("/v1/questionnaires", content=json.dumps(form), headers=clinic.headers("ingest"))
    clinic.settle()
    return answer


def label(clinic, verdict, alert=1):
    with clinic.db.begin() as tx:
        acts.label_alert(tx, Act(Actor("user:ana", "ana")), alert, verdict)
    clinic.settle()


def card(clinic):
    return "\n".join(texts(clinic.slack.cards[0]["blocks"]))


def test_the_card_names_the_answer_and_the_previous_score_and_joins_the_case(clinic):
    push(clinic, phq9(0), "f0", sent_at=(clinic.clock() - timedelta(days=14)).isoformat())
    assert [push(clinic, phq9(3, 2)).json()["accepted"] for _ in range(2)] == [1, 1]
    clinic.push(CRISIS, "p1", id="f1")

    assert ITEM_9 in card(clinic)
    assert "PHQ-9 total 19; previous PHQ-9, 14 day(s) earlier: total 8, item 9: 0 (not at all)" in card(clinic)
    assert "Probability" not in card(clinic)
    alerts = clinic.http.get("/v1/alerts", headers=clinic.headers()).json()["items"]
    assert sorted((it["origin"], it["case_id"]) for it in alerts) == [("model", 1), ("questionnaire", 1)]


@sqlite_only
def test_answers_are_patient_text(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings() | {"message_text": "none"})
    push(clinic, phq9(3))
    assert "PHQ" not in json.dumps(slack.cards) + clinic.http.get("/v1/alerts", headers=clinic.headers("viewer")).text
    label(clinic, Label.NOT_CRISIS)
    with clinic.db.begin() as tx:
        retention.erase_patient(tx, "p1", SYSTEM)
    push(clinic, phq9(3))
    assert "PHQ" not in str([clinic.rows(table) for table in schema.metadata.sorted_tables])
    assert [case.state for case in clinic.rows(schema.cases)] == ["resolved"]


def test_the_model_is_neither_judged_on_forms_nor_taught_by_them(open_clinic):
    clinic = open_clinic(sample_share=1)
    push(clinic, phq9(3))
    push(clinic, phq9(0), "f2", patient="p2")
    label(clinic, Label.CRISIS)
    assert [row.review_rank for row in stored(clinic)] == [None, None]
    clinic.push(ROUTINE, "p1")
    with clinic.db.read() as tx:
        assert (evidence.labelled(tx), len(shadow.unscored(tx, "v", 0, 9))) == ([], 1)
        assert conversations.contexts(tx, [chat := stored(clinic)[-1].id]) == {chat: ()}
    report = clinic.http.get("/v1/reports/performance", headers=clinic.headers()).json()
    assert report["questionnaires"] == {"forms": 2, "alerts": 1, "confirmed": 1, "dismissed": 0}
    assert (report["performance"]["messages"], report["performance"]["alerts"]) == (1, 0)


@sqlite_only
def test_a_correction_can_raise_an_alert_and_never_withdraws_one(clinic):
    for answers in ({"1": "no", "2": "no"}, {"1": "yes", "2": "no"}, {"1": "no", "2": "no"}):
        push(clinic, answers, instrument="cssrs")
    assert [alert.urgency for alert in clinic.rows(schema.alerts)] == ["standard"]
    label(clinic, Label.CRISIS)
    push(clinic, {"1": "yes", "2": "yes", "5": "yes"}, instrument="cssrs")
    assert [(it.urgency, it.waiting_for) for it in clinic.rows(schema.alerts)] == [("imminent", "new_reading")]
    assert "C-SSRS, item 5 (a plan, with intent): yes" in card(clinic)


@sqlite_only
def test_free_text_is_a_message_and_an_unknown_form_goes_to_a_person_in_words(clinic):
    push(clinic, phq9(0) | {"Anything else?": f"<p>{CRISIS}</p>"})
    assert {"Anything else?", CRISIS} <= set(texts(clinic.slack.cards[0]["blocks"]))
    coded = {"valueCoding": {"code": "x7", "display": "Badly\0"}}
    hook(clinic, response({("a", "How do you sleep?"): coded}, "Questionnaire/sleep", "p2"))
    clinic.settle()
    assert len(alerted(clinic)) == 1
    clinic.wait(minutes=31)
    assert "How do you sleep?: Badly" in "".join(texts(clinic.slack.cards[1]["blocks"]))


def test_an_observation_that_no_rule_knows_is_read_with_its_notes():
    strange = observation("x", {"valueString": ROUTINE}, note=[{"text": CRISIS}])
    form, *others = read_hook(strange, UTC).messages
    assert (form.form.decision, [it.text for it in others if not it.from_staff]) == ("review", [ROUTINE, CRISIS])


@sqlite_only
def test_a_bad_form_is_named_and_its_answers_are_not_lost(clinic):
    refused = push(clinic, {})
    assert (refused.status_code, refused.json()["detail"][:8], stored(clinic)) == (422, "answers:", [])
    assert push(clinic, phq9(3), sent_at="soon").json()["rejected"][0]["kept"]
    assert alerted(clinic) == ["f1"]
    assert clinic.http.post("/v1/questionnaires", json={}, headers=clinic.headers("viewer")).status_code == 403


def form_and_observations(linked=True, at=None):
    answers = {f"q{number}": {"valueInteger": 1} for number in range(1, 9)} | {"/44260-8": {"valueCoding": EVERY_DAY}}
    form = response(answers, at=at)
    shared = {"of": form if linked else None, "effectiveDateTime": form["authored"]}
    values = {"44250-9": {"valueInteger": 1}, "44260-8": {"valueCodeableConcept": {"coding": [EVERY_DAY]}}}
    return [form, *(observation(code, value, **shared) for code, value in values.items())]


@pytest.mark.parametrize("linked", [True, False])
@pytest.mark.parametrize("step", [1, -1])
def test_a_response_and_its_observations_raise_one_alert_in_either_order(clinic, step, linked):
    first, *others = form_and_observations(linked)[::step]
    assert hook(clinic, first, "PUT", f"/{first['resourceType']}/{first['id']}").status_code == 200
    clinic.settle()
    label(clinic, Label.CRISIS)
    posts = len(clinic.slack.calls("chat.postMessage"))
    for resource in (*others, first):
        hook(clinic, resource)
        clinic.settle()

    assert [alert.waiting_since for alert in clinic.rows(schema.alerts)] == [None]
    assert (len(stored(clinic)), len(clinic.slack.calls("chat.postMessage"))) == (1, posts)
    assert ITEM_9 in card(clinic)
    assert "PHQ-9 total 11" in card(clinic)


def test_parts_that_arrive_at_once_are_all_kept(clinic):
    codes, form = ("93246-7", "93247-5", "93248-3", "93249-1", "93250-9"), {"id": "c"}
    hook(clinic, bundle())
    with ThreadPoolExecutor() as pool:
        sent = pool.map(lambda code: hook(clinic, observation(code, {"valueBoolean": True}, form)), codes)
        assert {answer.status_code for answer in sent} == {200}
    clinic.settle()
    assert (alerted(clinic), card(clinic).count(": yes")) == (["c"], 5)


@sqlite_only
def test_a_transaction_links_its_parts_by_temporary_urls(clinic):
    form, _, ninth = form_and_observations()
    del form["id"]
    ninth |= {"derivedFrom": [{"reference": "urn:uuid:1"}], "effectiveDateTime": "2027-01-01"}
    hook(clinic, bundle(ninth, {"fullUrl": "urn:uuid:1", "resource": form}, kind="transaction"))
    clinic.settle()
    assert len(alerted(clinic)) == len(stored(clinic)) == 1


@pytest.mark.parametrize(
    ("answer", "decision"),
    [
        ({"valueCoding": {"code": "0", "display": "Yes, quite often"}}, "alert"),
        ({"valueCoding": {"code": "4", "display": "Never"}}, "routine"),
        ({"valueCoding": {"code": "a", "extension": [{"url": "x/ordinalValue", "valueDecimal": 2}]}}, "alert"),
        ({"valueCoding": {"code": "LA0000-0"}}, "review"),
        ({"valueQuantity": {"value": 1, "unit": "{score}"}}, "alert"),
        ({"valueAttachment": {"data": "AAAA"}}, "review"),
        ({}, "review"),
    ],
)
def test_an_answer_is_read_in_each_of_its_shapes(answer, decision):
    form = response({"q10": answer}, "https://emr.example/Questionnaire/epds|2")
    form["item"] = [
        {"linkId": "group", "item": [{"linkId": "9", "answer": [{"valueInteger": 0, "item": form["item"]}]}]}
    ]
    assert [message.form.decision for message in read_hook(form, UTC).messages] == [decision]


_KEYS = "item answer linkId text code coding component valueString valueCoding valueQuantity value extension url"
_LEAVES = st.none() | st.booleans() | st.floats() | st.sampled_from(["9", "44260-8", "", "x"])
_JSON = st.recursive(_LEAVES, lambda it: st.lists(it, max_size=2) | st.dictionaries(st.sampled_from(_KEYS.split()), it))


@given(st.sampled_from(["contained", "derivedFrom", "questionnaire", "component", "code", "item", "authored"]), _JSON)
def test_no_odd_field_hides_a_positive_answer(field, value):
    form, _, ninth = form_and_observations()
    odd = [form | {"item": [*form["item"], {field: value}]}, ninth | {"component": [value]}]
    odd += [it | {field: value} for it in (form, ninth) if field not in ("item", "code")]
    for resource in odd:
        assert read_hook(bundle(resource), UTC).messages[0].form.decision == "alert"


@sqlite_only
@pytest.mark.parametrize("last_updated", ["honoured", "refused", "ignored"])
def test_a_poll_finds_forms_and_neither_history_nor_paperwork_pages_anyone(emr, fhir, last_updated):
    fhir.last_updated = last_updated
    assert poll(emr, FORMS) is None
    form, *parts = form_and_observations()
    touched = form_and_observations(at=emr.clock() - timedelta(days=400))
    lone = observation("115571-2", {"valueBoolean": True}, patient="p2")
    paperwork = response({"agree": {"valueBoolean": True}}, "Questionnaire/consent", "p3")
    fhir.keep(form, *parts, lone, paperwork, observation("8867-4", {"valueInteger": 70}))
    fhir.keep(*(it | {"meta": form["meta"]} for it in touched))
    assert (poll(emr, FORMS), poll(emr, FORMS)) == (None, None)
    emr.wait(hours=1)

    assert [alert.urgency for alert in emr.rows(schema.alerts)] == ["standard", "imminent"]
    assert [row.external_id for row in stored(emr) if row.kind == "live" and row.review_rank] == [paperwork["id"]]


@sqlite_only
@pytest.mark.parametrize("answer", [{"valueString": CRISIS}, {"valueCoding": {"display": CRISIS}}])
def test_a_crisis_in_paperwork_that_a_poll_finds_alerts_at_once(emr, fhir, answer):
    assert poll(emr, FORMS) is None
    fhir.keep(response({("a", "How are you?"): answer}, "Questionnaire/intake", "p3"))
    assert poll(emr, FORMS) is None
    emr.settle()
    assert len(alerted(emr)) == 1


@sqlite_only
def test_a_form_that_a_hook_only_names_is_fetched(emr, fhir):
    fhir.keep(form := form_and_observations(at=emr.clock() - timedelta(days=1))[0])
    hook(emr, b"", "PUT", f"/QuestionnaireResponse/{form['id']}")
    emr.settle()
    assert alerted(emr) == [form["id"]]


@sqlite_only
@pytest.mark.parametrize(("wanted", "error"), [(None, None), (True, "HTTP 403")])
def test_a_server_that_refuses_forms_is_a_fault_only_if_they_were_asked_for(open_clinic, fhir, wanted, error):
    clinic = open_clinic(fhir=fhir.settings(questionnaires=wanted))
    fhir.fault = lambda request, proceed: Answer(403) if "QuestionnaireResponse" in request.path else proceed()
    fhir.keep(form_and_observations()[2])
    assert (poll(clinic), poll(clinic, FORMS), len(alerted(clinic))) == (None, error, 1)
    said = [finding.text for subject, finding in Doctor(clinic.settings).examine() if subject == "sources"]
    assert any((error or "does not let us search QuestionnaireResponse") in text for text in said)
    fhir.fault = lambda *_: Answer(403)
    assert poll(clinic, FORMS) == "HTTP 403"
    clinic.restart()
    assert poll(clinic, FORMS) == "HTTP 403"


@sqlite_only
def test_a_password_in_the_servers_address_is_not_stored(open_clinic, fhir):
    settings = fhir.settings()
    clinic = open_clinic(fhir=settings | {"base_url": settings["base_url"].replace("//", "//feed:hunter2@")})
    fhir.fault = lambda *_: Answer(200, {"resourceType": "Bundle", "type": "searchset"})
    assert poll(clinic, FORMS) is None
    searched = [row.name for row in clinic.rows(schema.duties) if row.name.startswith("search:")]
    assert searched == [f"search:{settings['base_url']}/{kind}" for kind in ("Observation", "QuestionnaireResponse")]


@sqlite_only
@pytest.mark.parametrize("columns", ["q1, q9", "json_object('1', q1, '9', q9) AS answers", "9 AS item, q9 AS answer"])
def test_a_sql_query_gives_a_column_for_each_item_or_json_or_a_row_for_each(open_clinic, tmp_path, columns):
    with closing(sqlite3.connect(tmp_path / "emr.db")) as emr, emr:
        emr.execute("CREATE TABLE forms (id, q1, q9, sent_at DEFAULT CURRENT_TIMESTAMP)")
        emr.execute("INSERT INTO forms (id, q1, q9) VALUES ('low', 3, 0), ('high', 0, 3)")
    query = f"SELECT id, id AS patient_id, 'phq9' AS instrument, sent_at, {columns} FROM forms WHERE sent_at >= :since"
    source = {"url": f"sqlite:///{tmp_path / 'emr.db'}", "query": ":since", "questionnaire_query": query}
    clinic = open_clinic(sql_source=source)
    assert (poll(clinic, FORMS), poll(clinic, FORMS)) == (None, None)
    assert (alerted(clinic), {row.decision for row in stored(clinic)}) == (["high"], {"routine", "alert"})


@sqlite_only
def test_a_file_is_assessed_and_alerts_only_when_asked(clinic, tmp_path):
    rows = [
        "id,Patient ID,instrument,Q9,comments",
        "a,p1,phq9,0,",
        "b,p2,phq9,3,",
        f"c,p3,phq9,0,{CRISIS}",
        "d,p4,phq9,,",
    ]
    (file := tmp_path / "forms.csv").write_text("\n".join(rows))
    printed = list(csv.DictReader(run(clinic, "questionnaires", str(file)).splitlines()))
    assert [row["decision"] for row in printed] == ["routine", "alert", "alert", "review"]
    assert (printed[1]["reasons"], stored(clinic)) == (ITEM_9, [])
    run(clinic, "questionnaires", str(file), "--alert")
    clinic.wait(minutes=5)
    assert sorted(case.patient_id for case in clinic.rows(schema.cases)) == ["p2", "p3"]


@sqlite_only
@pytest.mark.parametrize(
    ("lines", "decision"),
    [
        (["instrument,q9,Comments,Comments", f"phq9,0,{CRISIS},"], "alert"),
        (["instrument,q9,,", f"phq9,0,{CRISIS},"], "alert"),
        (["instrument,q9,q9", "phq9,2,0"], "alert"),
        (["instrument;q9", "phq9;2,0"], "alert"),
        ([",instrument,q9", "0,phq9,0"], "routine"),
    ],
)
def test_a_file_as_people_save_it_loses_no_answer(clinic, tmp_path, lines, decision):
    (file := tmp_path / "forms.csv").write_text("\n".join(lines))
    (printed,) = csv.DictReader(run(clinic, "questionnaires", str(file)).splitlines())
    assert printed["decision"] == decision


def test_every_polled_code_is_one_that_a_rule_knows():
    rules = load_rules()
    assert [code for code in rules.codes if not (rules.item([code]) or rules.instruments([code]))] == []
    assert {"44260-8", "93250-9", "115571-2"} <= set(rules.codes)


def test_an_erased_form_comes_back_only_when_it_turns_imminent(clinic):
    push(clinic, {"1": "yes", "2": "no"}, instrument="cssrs")
    label(clinic, Label.NOT_CRISIS)
    with clinic.db.begin() as tx:
        retention.erase_patient(tx, "p1", SYSTEM)
    push(clinic, {"1": "yes", "2": "yes"}, instrument="cssrs")
    assert [row.form for row in stored(clinic)] == [None]
    push(clinic, {"1": "yes", "2": "yes", "5": "yes"}, instrument="cssrs")
    assert [(it.urgency, it.waiting_since is not None) for it in clinic.rows(schema.alerts)] == [("imminent", True)]


def test_an_expired_forms_scores_leave_the_next_forms_card(open_clinic):
    clinic = open_clinic(retention_days=30)
    push(clinic, phq9(0), "f0")
    clinic.wait(days=20)
    push(clinic, phq9(3))
    label(clinic, Label.NOT_CRISIS)
    assert "previous PHQ-9, 20 day(s) earlier: total 8" in card(clinic)
    clinic.clock.advance(days=11)
    clinic.alerter.clean_up()
    clinic.settle()
    assert [row.reasons for row in clinic.rows(schema.assessments)] == [[], ["PHQ-9 total 11"]]
    assert "total 8" not in card(clinic) and ITEM_9 in card(clinic)


@sqlite_only
@pytest.mark.parametrize("spelt", ["2026-12-20T22:05:00", "12/20/2026 10:05 PM", "20.12.2026 22:05", "46376.9201389"])
def test_a_file_gives_its_times_as_a_spreadsheet_spells_them(clinic, tmp_path, spelt):
    (file := tmp_path / "forms.csv").write_text(f"id,patient_id,instrument,sent_at,q9\na,p1,phq9,{spelt},1")
    run(clinic, "questionnaires", str(file), "--alert")
    assert [row.sent_at.isoformat() for row in stored(clinic)] == ["2026-12-20T22:05:00+00:00"]


@sqlite_only
@pytest.mark.parametrize(("cells", "cause"), [("1.2E+11,", "saved as a number"), ("p1,1/2/2026 9:00", "month first")])
def test_a_file_whose_ids_or_times_are_in_doubt_stores_nothing(clinic, tmp_path, cells, cause):
    (file := tmp_path / "forms.csv").write_text(f"id,patient_id,sent_at,instrument,q9\na,{cells},phq9,1")
    with pytest.raises(CrisisAlertError, match=cause):
        run(clinic, "questionnaires", str(file), "--alert")
    assert stored(clinic) == []
