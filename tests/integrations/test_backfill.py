"""History is assessed, and alerts nobody."""

import sqlite3
from contextlib import closing
from datetime import timedelta
from itertools import islice

import pytest

from alerter.backfill import leave_to_alerter, store_history
from crisis_alert.errors import CrisisAlertError
from crisis_alert.integrations.configured import configured_sources
from crisis_alert.store import schema
from crisis_alert.triage import pending
from tests.integrations.steps import alerted, poll, run, sqlite_only, stored
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE
from tests.support.servers import Answer


def days_ago(clinic, days):
    return clinic.clock() - timedelta(days=days)


def queue_history(clinic):
    source = configured_sources(clinic.settings)[0]
    return sum(store_history(clinic.db, clinic.settings, source, days_ago(clinic, 30)))


def stop_alerter(clinic):
    with clinic.db.begin() as tx:
        tx.execute(schema.processes.delete())


def test_history_is_assessed_for_review_and_what_came_after_the_first_poll_still_alerts(emr, fhir):
    fhir.add(at=days_ago(emr, 60))
    fhir.add(at=days_ago(emr, 3), sender={"reference": "Practitioner/1"})
    fhir.add(at=days_ago(emr, 3))
    fhir.add(ROUTINE, at=days_ago(emr, 2))
    fhir.add(at=days_ago(emr, 1), payload=[{"contentAttachment": {}}])
    during_downtime, pushed = fhir.add(), emr.message(CRISIS)
    emr.post(pushed)
    stop_alerter(emr)

    command = ("backfill", "--since", f"{days_ago(emr, 30):%Y-%m-%d}")
    assert "fhir: 3 new" in run(emr, *command, FHIR__BASE_URL=fhir.base)
    assert "fhir: 0 new" in run(emr, *command, FHIR__BASE_URL=fhir.base)
    history = [(m.decision, m.review_rank is not None) for m in stored(emr) if m.kind == "backfill"]
    assert sorted(history) == [("alert", True), ("review", True), ("routine", False)]
    assert emr.rows(schema.cases) == emr.rows(schema.deliveries) == []

    poll(emr)
    emr.wait(hours=2)
    emr.alerter.pollers[0].sweep()
    emr.settle()
    assert sorted(alerted(emr)) == [during_downtime["id"], pushed["id"]]


def test_a_recent_crisis_in_history_leads_the_review_list_and_keeps_its_urgency(emr, fhir):
    fhir.add(IMMINENT, at=days_ago(emr, 10))
    recent = fhir.add(IMMINENT, at=days_ago(emr, 1))
    queue_history(emr)
    emr.push("I feel hopeless")
    headers = emr.headers("specialist")
    first, second, _ = emr.http.get("/v1/review", headers=headers).json()["items"]
    assert (first["message_id"], second["text"]) == (recent["id"], "I feel hopeless")
    emr.http.post("/v1/labels", json={"message_id": recent["id"], "label": "crisis"}, headers=headers)
    assert [case.urgency for case in emr.rows(schema.cases)] == ["imminent"]


def test_a_live_message_goes_before_all_history(emr, fhir):
    for _ in range(50):
        fhir.add(at=days_ago(emr, 3))
    assert queue_history(emr) == 50
    emr.post(live := emr.message())
    emr.alerter.assessors[0].step()
    assert alerted(emr) == [live["id"]]
    emr.settle()
    assert (len(emr.rows(schema.assessments)), len(emr.slack.cards)) == (51, 1)


@sqlite_only
def test_the_command_leaves_the_work_to_an_alerter_only_while_that_gets_on_with_it(emr, fhir):
    for _ in range(9):
        fhir.add(at=days_ago(emr, 3))
    queue_history(emr)
    progress = leave_to_alerter(emr.db, emr.settings)
    assert next(progress) == 9
    emr.alerter.assessors[0].step()
    with emr.db.begin() as tx:
        pending.lease(tx, long=False, newest_first=True, limit=1)
    assert list(islice(progress, 5)) == [8] * 5
    emr.clock.advance(seconds=9)
    assert set(progress) <= {8}


@sqlite_only
def test_a_backfill_before_the_first_poll_disarms_no_message_of_that_poll(emr, fhir):
    with emr.db.begin() as tx:
        tx.execute(schema.sources.delete())
    recent = fhir.add(at=emr.clock() - timedelta(minutes=1))
    assert queue_history(emr) == 1
    emr.settle()
    poll(emr)
    assert alerted(emr) == [recent["id"]]


@sqlite_only
def test_sql_and_sms_have_history_too(clinic, twilio, tmp_path):
    with closing(sqlite3.connect(tmp_path / "emr.db")) as emr, emr:
        emr.execute("CREATE TABLE chat AS SELECT 1 id, 'p' patient_id, ? text, '2020-05-01 10:00' sent_at", [CRISIS])
    twilio.add(at=days_ago(clinic, 3))
    stop_alerter(clinic)
    settings = {f"TWILIO__{name.upper()}": value for name, value in twilio.settings().items()}
    settings["SQL_SOURCE__URL"] = f"sqlite:///{tmp_path / 'emr.db'}"
    settings["SQL_SOURCE__QUERY"] = "SELECT * FROM chat WHERE sent_at >= :since"
    run(clinic, "backfill", "--since", "2020-01-01", **settings)
    assert [(m.system, m.decision) for m in stored(clinic)] == [("emr", "alert"), ("sms", "alert")]
    assert alerted(clinic) == []


@sqlite_only
@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--since", "last week"], "--since must be"),
        (["--since", "2999-01-01"], "--since must be"),
        (["--since", "2020-01-01", "--source", "sms"], "No sms source"),
        (["--since", "2020-01-01"], "fhir source failed: HTTP 500"),
    ],
)
def test_a_backfill_that_cannot_run_says_why(clinic, fhir, options, cause):
    fhir.fault = lambda *_: Answer(500)
    with pytest.raises(CrisisAlertError, match=cause):
        run(clinic, "backfill", *options, FHIR__BASE_URL=fhir.base)
