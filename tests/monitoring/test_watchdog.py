"""Silence is detected."""

from datetime import timedelta
from itertools import cycle

import pytest
from typer.testing import CliRunner

from alerter.single_run import run_once
from app.commands import deliveries
from crisis_alert.integrations import direct_alarms
from crisis_alert.integrations.http import SendError
from crisis_alert.integrations.pagerduty.events import PagerDuty
from crisis_alert.monitoring import health
from crisis_alert.people import tokens
from crisis_alert.people.actor import SYSTEM
from crisis_alert.people.roles import Holder, Role
from crisis_alert.settings import PagerDutySettings
from crisis_alert.store import schema
from crisis_alert.triage import escalation
from listener.context import Context
from listener.watch import Watch
from tests.support.clinic import ROUTINE, detector
from tests.support.servers import Answer
from tests.support.slack import CHANNEL
from tests.support.watching import watch


@pytest.fixture
def watched(open_clinic, receiver):
    return open_clinic(watchdog={"heartbeat_url": receiver.url})


def push_form(clinic, answers):
    form = {"id": "f", "patient_id": "q", "instrument": "phq9", "answers": answers}
    assert clinic.http.post("/v1/questionnaires", json=form, headers=clinic.headers("ingest")).is_success
    clinic.settle()


def test_a_healthy_service_beats_and_its_canary_stays_out_of_sight(watched, receiver):
    for _ in range(3):
        assert watch(watched, minutes=5) == {"status": "ok", "pipeline": "lasso", "alarms": []}
    assert len(receiver.requests) == 6
    assert [(m.kind, m.decision) for m in watched.rows(schema.messages)] == [("canary", "alert")]
    assert watched.slack.messages == watched.rows(schema.alerts) == []


def test_a_silent_feed_raises_one_alarm_which_clears(watched):
    watched.push(ROUTINE)
    assert watch(watched, minutes=121)["alarms"] == ["silent_feed"]
    push_form(watched, {"9": 0, "Anything else?": ROUTINE})
    assert watch(watched, minutes=5)["alarms"] == ["silent_feed"]
    watched.push(ROUTINE)
    assert watch(watched)["alarms"] == []
    assert [m["text"][:19] for m in watched.slack.messages] == ["<!channel> *Alarm:*", "*Alarm cleared.* It"]


@pytest.mark.parametrize("once_tried_chat", [False, True])
def test_where_only_questionnaires_come_they_are_the_feed(clinic, once_tried_chat):
    if once_tried_chat:
        clinic.push(ROUTINE)
    assert watch(clinic, days=31)["alarms"] == ["silent_feed"]
    push_form(clinic, {"9": 0})
    assert watch(clinic, minutes=119)["alarms"] == []
    assert watch(clinic, minutes=2)["alarms"] == ["silent_feed"]


def test_an_ingest_token_raises_an_alarm_before_and_when_it_expires(open_clinic):
    clinic = open_clinic(watchdog={"silent_minutes": 1e6})

    def create(name, days, role=Role.INGEST):
        with clinic.db.begin() as tx:
            tokens.create(tx, Holder(name, role), tokens.TokenKind.BEARER, SYSTEM, tx.now + timedelta(days))

    create("emr", 90)
    create("ana", 2, Role.SPECIALIST)
    assert watch(clinic, days=82)["alarms"] == []
    assert watch(clinic, days=2)["alarms"] == ["token_expiring:emr"]
    assert "The ingest token emr expires on" in clinic.slack.messages[0]["text"]
    assert watch(clinic, days=7)["alarms"] == ["token_expired:emr"]
    create("emr", 4)
    assert watch(clinic, days=2)["alarms"] == []
    assert watch(clinic, hours=25)["alarms"] == ["token_expiring:emr"]
    with clinic.db.begin() as tx:
        tokens.revoke(tx, "emr", SYSTEM)
    assert watch(clinic)["alarms"] == []


def test_a_stuck_queue_raises_an_alarm_and_stops_the_heartbeat(watched, receiver):
    watched.post(watched.message())
    watched.clock.advance(seconds=61)
    watched.alerter.watch()
    metrics = watched.http.get("/metrics").text
    assert 'crisis_alert_alarm{name="backlog"} 1' in metrics
    assert "crisis_alert_backlog_age_seconds 61" in metrics
    assert receiver.requests == []


def test_an_undelivered_alert_raises_an_alarm_and_stops_the_heartbeat(watched, receiver):
    watched.slack.fault = lambda *_: Answer(429, headers={"Retry-After": "200"})
    watched.push()
    assert watch(watched, seconds=61)["alarms"] == ["undelivered:slack"]
    assert receiver.requests == []


@pytest.mark.parametrize(("method", "route"), [("chat.postMessage", "slack"), ("chat.update", "slack_update")])
def test_a_lasting_rate_limit_raises_an_alarm_though_no_alert_waits(watched, method, route):
    watched.push()
    usual, limited = watched.slack.fault, Answer(429, headers={"Retry-After": "20"})
    watched.slack.fault = lambda called, _, proceed: limited if called == method else proceed()
    assert watch(watched, seconds=301)["alarms"] == []  # The escalation brings a reminder and a redraw.
    assert watch(watched, seconds=61)["alarms"] == [f"undelivered:{route}"]
    watched.slack.fault = usual
    assert watch(watched, seconds=20)["alarms"] == []


def test_a_rate_limit_that_lets_redraws_through_raises_no_alarm(watched):
    for _ in range(6):
        watched.push()
    answers = cycle([None, Answer(429, headers={"Retry-After": "30"})])
    watched.slack.fault = lambda called, _, proceed: (called == "chat.update" and next(answers)) or proceed()
    assert [watch(watched, seconds=wait)["alarms"] for wait in (301, 30, 30, 30, 30)] == [[]] * 5


def test_the_canary_finds_an_archived_channel_before_an_alert_does(watched):
    watched.slack.channels[CHANNEL]["is_archived"] = True
    assert watch(watched)["alarms"] == ["undelivered:slack"]
    watched.slack.channels[CHANNEL]["is_archived"] = False
    watch(watched, seconds=30)
    assert watch(watched)["alarms"] == []


def test_a_stale_half_is_reported_by_the_other(open_clinic):
    clinic = open_clinic(watchdog={"interval_seconds": 1e-9})
    listener = Watch(Context(clinic.db, clinic.settings))
    clinic.clock.advance(seconds=61)
    for _ in range(3):
        listener.step()
    (alarm,) = clinic.slack.messages
    assert "No alerter is running" in alarm["text"]
    assert clinic.http.get("/readyz").json()["alarms"] == ["alerter_stale"]
    assert watch(clinic, seconds=61)["alarms"] == ["listener_stale"]


def test_ending_an_earlier_incident_is_tried_again_until_the_pager_takes_it(open_clinic, receiver, monkeypatch):
    monkeypatch.setattr(direct_alarms, "_RETRY_SECONDS", 0)
    clinic = open_clinic(pagerduty={"routing_key": "k", "url": receiver.url})
    answers = iter([Answer(503), Answer(202, {})])
    receiver.answer = lambda _: next(answers)
    for _ in range(3):
        clinic.alerter.watch()
    assert [request.json["event_action"] for request in receiver.requests] == ["resolve"] * 2


def test_a_healthy_start_ends_the_incident_that_an_outage_left_open(open_clinic, receiver):
    clinic = open_clinic(pagerduty={"routing_key": "k", "url": receiver.url})
    for _ in range(2):
        clinic.alerter.watch()
    sent = [(request.json["event_action"], request.json["dedup_key"]) for request in receiver.requests]
    assert sent == [("resolve", "crisis-alert:database_lost")]


def test_a_web_page_is_no_answer_from_the_pager(receiver):
    receiver.answer = lambda _: Answer(200, b"Sign in", {"Content-Type": "text/html"})
    with pytest.raises(SendError, match="a web page"):
        PagerDuty(PagerDutySettings(routing_key="k", url=receiver.url)).trigger("case", "A crisis alert")


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_a_lost_database_raises_an_alarm_without_it(open_clinic, postgres, receiver):
    urls = {"heartbeat_url": f"{receiver.url}/beat", "interval_seconds": 1e-9}
    clinic = open_clinic(watchdog=urls, pagerduty={"routing_key": "k", "url": f"{receiver.url}/page"})
    clinic.headers("ingest")
    name = clinic.db.url.database
    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    postgres.run(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = '{name}'")
    for _ in range(3):
        clinic.alerter.watch()
    assert [request.path for request in receiver.requests] == ["/page"]
    assert "cannot write to its database" in clinic.slack.messages[0]["text"]
    assert [clinic.http.get(path).status_code for path in ("/healthz", "/readyz")] == [200, 503]
    assert "crisis_alert_database_up 0" in clinic.http.get("/metrics").text
    assert clinic.post(clinic.message()).status_code == 503

    postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    clinic.alerter.watch()
    assert [request.path for request in receiver.requests] == ["/page", "/page", "/beat"]


def test_a_single_run_reports_a_step_of_escalation_that_fails(watched, receiver, monkeypatch):
    monkeypatch.setitem(escalation.STEPS, "climb", lambda tx, settings: 1 / 0)
    assert run_once(watched.alerter) == ["Escalation failed at climb."]
    assert (watched.http.get("/readyz").json()["alarms"], receiver.requests) == (["escalation"], [])


def test_a_single_run_misses_a_listener_until_it_is_retired(watched, receiver, database_url):
    with watched.db.begin() as tx:
        health.check_in(tx, "gone", health.Half.LISTENER, watched.settings)
    watched.clock.advance(minutes=-5)
    with watched.db.begin() as tx:
        tx.execute(schema.processes.update().values(seen_at=tx.now))
    watched.clock.advance(minutes=5)
    watched.restart(detector)
    run_once(watched.alerter)
    assert (watched.http.get("/readyz").json()["alarms"], receiver.requests) == (["listener_stale"], [])
    said = CliRunner().invoke(deliveries.app, ["retire"], env={"CRISIS_ALERT_DATABASE_URL": database_url}).stdout
    run_once(watched.alerter)
    assert (said, watched.http.get("/readyz").json()["alarms"]) == ("Retired: the listener.\n", [])
