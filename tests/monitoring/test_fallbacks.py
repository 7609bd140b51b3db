"""A failing scorer falls back, says so, and has its work redone."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from alerter import single_run
from alerter.service import Alerter
from crisis_alert.detection.assessment import Decision, Pipeline
from crisis_alert.detection.lasso.model import LassoModel
from crisis_alert.detection.spec import PACKAGED_MODEL
from crisis_alert.detection.text import language
from crisis_alert.errors import CrisisAlertError
from crisis_alert.retraining.loading import loader
from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE, detector
from tests.support.servers import eventually
from tests.support.slack import texts
from tests.support.watching import watch

VEILED = "I have put the garden to bed."


class Better:
    """Plays `full`: the Lasso, but it also sees the danger in VEILED, and breaks on some texts."""

    pipeline, model_version, bert, languages = Pipeline.FULL, "better", None, frozenset({"en"})

    def __init__(self, breaks_on=(), decision=None):
        self.breaks_on, self.decision, self.lacks = breaks_on, decision, ()

    def assess(self, text):
        if text in self.breaks_on:
            raise ValueError(text)
        result = replace(detector("lasso").assess(text), pipeline=Pipeline.FULL)
        return replace(result, decision=self.decision or (Decision.ALERT if text == VEILED else result.decision))

    def assess_many(self, texts, before=None):
        return [self.assess(text) for text in texts]


def loading(**available):
    def load(pipeline):
        if (found := available.get(pipeline) if pipeline in available else detector(pipeline)) is None:
            raise CrisisAlertError("the download failed")
        return found

    return load


def test_without_the_encoder_the_lasso_alerts_and_the_messages_are_assessed_again(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    clinic.alerter.repair_model()
    clinic.push(CRISIS)
    clinic.push(VEILED)
    assert watch(clinic) == {"status": "degraded", "pipeline": "lasso", "alarms": ["model_degraded"]}
    assert "the download failed" in clinic.slack.others[0]["text"]
    (card,) = clinic.slack.cards
    assert any("Degraded" in text for text in texts(card["blocks"]))

    clinic.restart(loading(full=Better()))
    clinic.alerter.repair_model()
    assert watch(clinic) == {"status": "ok", "pipeline": "full", "alarms": []}
    assert [texts(card["blocks"])[1] for card in clinic.slack.cards] == [CRISIS, VEILED]
    assert not any("Degraded" in text for text in texts(card["blocks"]))


def lacking_terms(**options):
    scorer = Better(**options)
    scorer.lacks = ["the clinic's own terms: no such file"]
    return scorer


def test_what_the_lasso_assessed_is_assessed_again_once_while_another_fault_lasts(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    clinic.push(VEILED)
    for _ in range(2):
        clinic.restart(loading(full=lacking_terms()))
        clinic.alerter.repair_model()
        assert watch(clinic)["alarms"] == ["model_degraded"]
    assert [texts(card["blocks"])[1] for card in clinic.slack.cards] == [VEILED]
    assert [row.pipeline for row in clinic.rows(schema.assessments) if row.message_id == 1] == ["lasso", "full"]


def test_a_model_that_degrades_further_is_announced_again_but_not_for_a_cause_in_other_words(open_clinic):
    clinic = open_clinic(pipeline="full")
    reworded = lacking_terms()
    reworded.lacks = ["the clinic's own terms: line 3 is faulty"]
    for load in (loading(full=lacking_terms()), loading(full=reworded), loading(full=None, lasso=None)):
        clinic.restart(load)
        clinic.alerter.repair_model()
        watch(clinic, seconds=30)
    first, second = (post["text"] for post in clinic.slack.others)
    assert "Alerting without the clinic's own terms" in first
    assert "Alerting on terms in place of full" in second


def test_no_message_waits_for_a_dictionary(clinic):
    language._dictionary.cache_clear()
    clinic.alerter.repair_model()
    assert language._dictionary.cache_info().currsize == len(detector("lasso").languages & {"es", "pt"}) > 0


def test_with_no_model_at_all_the_term_list_alerts(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None, lasso=None))
    clinic.alerter.repair_model()
    clinic.push(CRISIS)
    assert len(clinic.slack.cards) == 1
    assert watch(clinic) == {"status": "degraded", "pipeline": "terms", "alarms": ["model_degraded"]}


@pytest.mark.parametrize("content", [None, "[suicide alert]\ngarden to bed, purple door"])
def test_a_faulty_term_file_stops_no_other_alert_and_is_taken_up_once_mended(open_clinic, tmp_path, content):
    path = tmp_path / "ours.txt"
    if content:
        path.write_text(content)
    clinic = open_clinic(terms_file=path)
    clinic.alerter = Alerter(clinic.db, clinic.settings)
    clinic.alerter.prepare()
    clinic.push(CRISIS)
    clinic.push(VEILED)
    assert watch(clinic) == {"status": "degraded", "pipeline": "lasso", "alarms": ["model_degraded"]}
    assert "Alerting without the clinic's own terms" in clinic.slack.others[0]["text"]
    assert len(clinic.slack.cards) == 1

    path.write_text("[suicide alert]\ngarden to bed | purple door")
    clinic.alerter.repair_model()
    assert watch(clinic) == {"status": "ok", "pipeline": "lasso", "alarms": []}
    assert [texts(card["blocks"])[1] for card in clinic.slack.cards] == [CRISIS, VEILED]


def test_the_packaged_lasso_stands_in_for_a_model_folder_that_is_missing(open_clinic, tmp_path):
    clinic = open_clinic(model_dir=tmp_path / "ours")
    clinic.alerter = Alerter(clinic.db, clinic.settings)
    clinic.alerter.prepare()
    assert watch(clinic) == {"status": "degraded", "pipeline": "lasso", "alarms": ["model_degraded"]}
    assert "without the clinic's own model" in clinic.slack.others[0]["text"]
    LassoModel.load(PACKAGED_MODEL).save(tmp_path / "ours")
    clinic.alerter.repair_model()
    assert watch(clinic) == {"status": "ok", "pipeline": "lasso", "alarms": []}


def test_a_scorer_that_lacks_a_part_is_kept_if_it_cannot_be_loaded_again(clinic):
    available = {Pipeline.LASSO: Better(), Pipeline.TERMS: detector("terms")}
    (working := available[Pipeline.LASSO]).lacks = ["the clinic's own terms"]
    clinic.restart(available.__getitem__)
    del available[Pipeline.LASSO]
    clinic.alerter.repair_model()
    assert clinic.alerter.scoring.in_use is working


@pytest.mark.parametrize("scorer", [Better, lacking_terms])
def test_a_text_that_always_breaks_the_scorer_goes_to_a_person_and_spares_the_rest(open_clinic, caplog, scorer):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=scorer(breaks_on=[ROUTINE])))
    clinic.alerter.repair_model()
    clinic.post([clinic.message(text) for text in ("Thanks", VEILED, ROUTINE, "Thanks")])
    for _ in range(3):
        clinic.settle()
        clinic.alerter.repair_model()
    assert [m.decision for m in clinic.rows(schema.messages)] == ["routine", "alert", "review", "routine"]
    assert clinic.rows(schema.pending) == []
    assert "Thursday" not in caplog.text


def test_a_model_that_misses_the_canary_raises_an_alarm(open_clinic, receiver):
    clinic = open_clinic(watchdog={"heartbeat_url": receiver.url})
    clinic.restart(loading(lasso=Better(decision=Decision.ROUTINE)))
    assert watch(clinic)["alarms"] == ["canary"]
    beats = len(receiver.requests)
    watch(clinic, seconds=10)
    assert len(receiver.requests) == beats


def another_alerter(clinic, load):
    alerter = clinic.new_alerter(load)
    alerter.prepare()
    return alerter


def take_turns(clinic, *alerters):
    for alerter in alerters * 3:
        clinic.clock.advance(seconds=5)
        alerter.watch()
        clinic.settle()


def test_replicas_with_different_faults_announce_the_worse_one_once(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=lacking_terms()))
    clinic.alerter.repair_model()
    worse = another_alerter(clinic, loading(full=None))
    worse.repair_model()
    take_turns(clinic, clinic.alerter, worse)
    assert ["Alerting on lasso" in post["text"] for post in clinic.slack.others] == [True]


def test_a_new_replica_may_load_beside_an_old_one(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=Better()))
    clinic.alerter.repair_model()
    watch(clinic, minutes=10)
    take_turns(clinic, clinic.alerter, another_alerter(clinic, loading(full=Better())))
    assert clinic.slack.others == []


def test_an_alerter_that_keeps_dying_as_it_loads_raises_an_alarm_that_stays(open_clinic):
    clinic = open_clinic(pipeline="full")
    for _ in range(8):
        clinic.alerter = another_alerter(clinic, loading(full=Better()))
        watch(clinic, seconds=60)
    assert ["still loading" in post["text"] for post in clinic.slack.others] == [True]


def test_downtime_does_not_count_as_loading(open_clinic):
    clinic = open_clinic(pipeline="full")
    for _ in range(2):
        clinic.clock.advance(minutes=10)
        clinic.alerter = another_alerter(clinic, loading(full=Better()))
        watch(clinic)
    assert clinic.slack.others == []


def test_a_restart_does_not_clear_the_alarm_before_the_model_has_loaded(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    clinic.alerter.repair_model()
    watch(clinic)
    clinic.clock.advance(seconds=60)
    clinic.alerter = another_alerter(clinic, loading(full=None))
    watch(clinic)
    assert len(clinic.slack.others) == 1


def test_a_mended_term_file_is_applied_to_earlier_messages_while_the_encoder_is_missing(open_clinic, tmp_path):
    path = tmp_path / "ours.txt"
    clinic = open_clinic(pipeline="full", terms_file=path)
    real = loader(clinic.settings, for_alerting=True)
    clinic.restart(lambda pipeline: (loading(full=None) if pipeline == Pipeline.FULL else real)(pipeline))
    clinic.alerter.repair_model()
    clinic.push(VEILED)
    watch(clinic)
    assert "the download failed; and without the clinic's own terms" in clinic.slack.others[0]["text"]
    path.write_text("[suicide alert]\ngarden to bed")
    clinic.alerter.repair_model()
    clinic.settle()
    assert len(clinic.slack.cards) == 1


class SlowReaders:
    """They load until they are told to finish."""

    fault = "the large reader: still loading"

    def __init__(self):
        self.finish = threading.Event()

    def repair(self):
        assert self.finish.wait(30)
        self.fault = None


@pytest.mark.parametrize("job", [Alerter.repair_model, single_run.run_once])
def test_no_alert_waits_for_a_download(open_clinic, monkeypatch, job):
    monkeypatch.setattr(single_run, "LOADING_SECONDS", 0)
    clinic, scorer = open_clinic(pipeline="full"), Better()
    scorer.bert = SlowReaders()
    clinic.restart(loading(full=scorer))
    clinic.push(VEILED)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(job, clinic.alerter)
        eventually(lambda: (job is Alerter.repair_model and clinic.settle()) or clinic.slack.cards)
        assert not running.done()
        scorer.bert.finish.set()
        assert not running.result()


def test_an_answer_on_a_form_is_assessed_again_too(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    form = {"id": "f", "patient_id": "q", "instrument": "phq9", "answers": {"9": VEILED}}
    clinic.http.post("/v1/questionnaires", json=form, headers=clinic.headers("ingest"))
    clinic.settle()
    assert clinic.slack.cards == []
    clinic.restart(loading(full=Better()))
    clinic.alerter.repair_model()
    clinic.settle()
    assert [alert.origin for alert in clinic.rows(schema.alerts)] == ["questionnaire"]


def test_words_that_were_dismissed_and_then_edited_do_not_return(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    clinic.push(IMMINENT, "p", id="m")
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.wait(seconds=1)
    clinic.push(ROUTINE, "p", id="m")
    posts = len(clinic.slack.messages)
    clinic.restart(loading(full=Better()))
    clinic.alerter.repair_model()
    clinic.settle()
    assert (clinic.rows(schema.messages)[0].text, len(clinic.slack.messages)) == (ROUTINE, posts)


def test_an_edit_that_came_before_a_dismissal_is_still_assessed_again(open_clinic):
    clinic = open_clinic(pipeline="full")
    clinic.restart(loading(full=None))
    for text in (CRISIS, VEILED):
        clinic.push(text, "p", id="m")
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.restart(loading(full=Better()))
    clinic.alerter.repair_model()
    assert {row.text for row in clinic.rows(schema.pending)} == {CRISIS, VEILED}
