"""Signed events out, and an admin's list and replay of deliveries."""

import pytest
from pydantic import ValidationError
from standardwebhooks import Webhook

from crisis_alert.outbox import deliveries
from crisis_alert.people.actor import Actor
from crisis_alert.settings import WebhookSettings
from crisis_alert.store import schema
from crisis_alert.store.values import Label, Outcome
from crisis_alert.triage import acts
from crisis_alert.triage.checks import Act
from tests.integrations.steps import run, sqlite_only
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.servers import DROP, Answer

SECRET = "whsec_" + "c2VjcmV0" * 4
OLD_SECRET = "whsec_" + "b2xkZXIh" * 4
ANA = Actor("user:ana", "ana")


@pytest.fixture
def open_hooked(open_clinic, receiver):
    return lambda **more: open_clinic(webhook={"url": receiver.url, "secret": SECRET, **more})


def verified(receiver, secret=SECRET):
    return [Webhook(secret).verify(request.body, dict(request.headers)) for request in receiver.requests]


def event_ids(receiver):
    return [request.headers["webhook-id"] for request in receiver.requests]


def test_a_cases_life_is_four_signed_events_with_no_patient_text(open_hooked, receiver):
    clinic = open_hooked(previous_secret=OLD_SECRET)
    message_id = clinic.push(CRISIS, "p1")
    clinic.wait(seconds=301)
    with clinic.db.begin() as tx:
        acts.label_alert(tx, Act(ANA), 1, Label.CRISIS)
        acts.resolve(tx, Act(ANA), 1, Outcome.SAFETY_PLAN)
    clinic.settle()

    events = verified(receiver)
    assert events == verified(receiver, OLD_SECRET)
    assert [event["type"] for event in events] == ["alert.created", "case.escalated", "alert.labelled", "case.resolved"]
    created, escalated, labelled, resolved = (event["data"] for event in events)
    assert (created["alert"]["message_id"], created["case"]["patient_id"]) == (message_id, "p1")
    assert (escalated["step"], labelled["label"], resolved["outcome"]) == (1, "crisis", "safety_plan")
    assert len(set(event_ids(receiver))) == 4
    assert not any(word in request.body for request in receiver.requests for word in (b"kill", b"myself"))


@pytest.mark.parametrize("dismissed", [True, False])
def test_an_edit_that_reopens_a_case_or_makes_it_imminent_is_told(open_hooked, receiver, dismissed):
    clinic = open_hooked()
    sent = clinic.push(CRISIS, "p")
    if dismissed:
        clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.push(IMMINENT, "p", id=sent)
    last = verified(receiver)[-1]
    assert (last["type"], last["data"]["case"]["state"], last["data"]["case"]["urgency"]) == (
        "case.raised",
        "open",
        "imminent",
    )


@sqlite_only
def test_text_is_sent_once_it_is_configured(open_hooked, receiver):
    open_hooked(message_text="full").push(f"{CRISIS} 😞")
    (event,) = verified(receiver)
    assert event["data"]["alert"]["text"] == f"{CRISIS} 😞" and event["data"]["alert"]["reasons"]


@sqlite_only
@pytest.mark.parametrize(
    "failure", [Answer(500), Answer(410), Answer(400), Answer(307, headers={"Location": "/b"}), DROP]
)
def test_a_failed_event_is_retried_under_the_same_id_and_delays_no_card(open_hooked, receiver, failure):
    clinic = open_hooked()
    receiver.answer = lambda _: failure if len(receiver.requests) < 3 else Answer(200)
    clinic.push()
    assert len(clinic.slack.cards) == 1
    for _ in range(4):
        clinic.restart()
        clinic.wait(seconds=5)
    assert len(verified(receiver)) == 3
    assert len(set(event_ids(receiver))) == 1
    assert {request.path for request in receiver.requests} == {"/"}


@sqlite_only
def test_retry_after_is_honoured(open_hooked, receiver):
    clinic = open_hooked()
    receiver.answer = lambda _: Answer(429, headers={"Retry-After": "20"})
    clinic.push()
    clinic.wait(seconds=19)
    assert len(receiver.requests) == 1
    clinic.wait(seconds=2)
    assert len(receiver.requests) == 2


def test_an_admin_lists_a_failing_delivery_hurries_it_and_replays_it(open_hooked, receiver):
    clinic, failing = open_hooked(), [Answer(503)]
    receiver.answer = lambda _: failing.pop() if failing else Answer(200)
    clinic.push()
    (stuck,) = clinic.http.get("/v1/deliveries?route=webhook&unsent=true", headers=clinic.headers()).json()["items"]
    assert (stuck["event"], stuck["error"], stuck["attempts"]) == ("alert.created", "HTTP 503", 1)

    replayed = [stuck["id"]]
    for _ in range(3):
        answer = clinic.http.post(f"/v1/deliveries/{replayed[-1]}/replay", headers=clinic.headers())
        assert answer.status_code == 202
        replayed.append(answer.json()["id"])
        clinic.wait(seconds=0.1)
    assert len(set(replayed)) == 3
    assert len(receiver.requests) == 4
    assert len(set(event_ids(receiver))) == len({event["timestamp"] for event in verified(receiver)}) == 1
    assert [row.action for row in clinic.rows(schema.audit)].count("delivery.replayed") == 3


@sqlite_only
def test_the_list_pages_and_only_an_admin_may_list_or_replay(open_hooked):
    clinic = open_hooked()
    clinic.push()
    first = clinic.http.get("/v1/deliveries?limit=1", headers=clinic.headers()).json()
    rest = clinic.http.get(f"/v1/deliveries?limit=99&cursor={first['next_cursor']}", headers=clinic.headers()).json()
    listed = first["items"] + rest["items"]
    assert [item["id"] for item in listed] == [row.id for row in reversed(clinic.rows(schema.deliveries))]
    assert rest["next_cursor"] is None

    card = next(item["id"] for item in listed if item["route"] == "slack")
    assert clinic.http.get("/v1/deliveries", headers=clinic.headers("specialist")).status_code == 403
    for delivery, role, status in [(card, "specialist", 403), (card, "admin", 409), (999, "admin", 404)]:
        assert clinic.http.post(f"/v1/deliveries/{delivery}/replay", headers=clinic.headers(role)).status_code == status


@sqlite_only
def test_the_command_line_lists_and_replays(open_hooked, receiver):
    clinic = open_hooked()
    clinic.push()
    _, row = run(clinic, "deliveries", "list", "--route", "webhook").splitlines()
    assert row.split("\t")[2:] == ["webhook", "alert.created", "1", "1", "sent"]
    run(clinic, "deliveries", "replay", row.split("\t")[0])
    clinic.wait(minutes=2)
    assert len(receiver.requests) == 2


@pytest.mark.parametrize("secret", ["", "whsec_", "short", "not base64, but long enough!"])
def test_a_secret_that_a_receiver_could_not_use_is_refused(secret):
    with pytest.raises(ValidationError, match="openssl"):
        WebhookSettings(url="https://emr.example", secret=secret)


def test_discarding_a_refused_event_ends_its_retries_and_its_alarm(open_hooked, receiver):
    clinic = open_hooked()
    receiver.answer = lambda _: Answer(422)
    clinic.push()
    clinic.wait(minutes=2)
    ids = {row.route: row.id for row in clinic.rows(schema.deliveries)}
    with clinic.db.read() as tx:
        assert "webhook" in deliveries.failing_routes(tx)
    assert clinic.http.post(f"/v1/deliveries/{ids['slack']}/discard", headers=clinic.headers()).status_code == 409
    run(clinic, "deliveries", "discard", str(ids["webhook"]))
    assert clinic.http.post(f"/v1/deliveries/{ids['webhook']}/discard", headers=clinic.headers()).status_code == 409
    clinic.wait(minutes=1)
    with clinic.db.read() as tx:
        assert deliveries.failing_routes(tx) == {}
    assert len(receiver.requests) == 2
    assert "delivery.discarded" in [row.action for row in clinic.rows(schema.audit)]
