"""Every kind of Subscription hook leads to an assessment, or to a person."""

import hmac
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from crisis_alert.store import schema
from tests.integrations.steps import alerted, hook, poll, sqlite_only, stored
from tests.integrations.vendors import bundle, communication, notification
from tests.support.clinic import CRISIS, ROUTINE
from tests.support.servers import Answer, eventually


def backport(*focuses):
    parts = [[{"name": "focus", "valueReference": {"reference": focus}}] for focus in focuses]
    events = [{"name": "notification-event", "part": part} for part in parts]
    return {"resourceType": "Parameters", "parameter": [{"name": "type", "valueCode": "event-notification"}, *events]}


def test_one_message_sent_19_times_at_once_in_every_form_and_polled_raises_one_alert(emr, fhir):
    resource = fhir.add()
    name, headers = resource["id"], emr.headers("ingest")
    forms = [
        (resource, "PUT", f"/Communication/{name}"),
        ({key: value for key, value in resource.items() if key != "id"}, "PUT", f"/Communication/{name}"),
        (resource, "POST", ""),
        (resource, "POST", "/"),
        (resource, "POST", "/Communication"),
        (bundle(resource, kind="transaction"), "POST", ""),
        (bundle(notification(), resource, {"resourceType": "Patient"}, kind="subscription-notification"), "POST", ""),
        (bundle(backport(f"Communication/{name}"), resource, kind="history"), "POST", ""),
    ]
    assert emr.http
    with ThreadPoolExecutor(19) as pool:
        answers = pool.map(lambda form: hook(emr, *form, headers), (forms * 3)[:19])
        poll(emr)
        assert {answer.status_code for answer in answers} == {200}
    emr.push(CRISIS, "p1", id=name)

    assert alerted(emr) == [name]
    assert len(stored(emr)) == len(emr.slack.messages) == 1


@sqlite_only
@pytest.mark.parametrize("body", [b"", bundle(notification()), bundle(notification("heartbeat")), bundle(backport())])
def test_an_empty_ping_or_a_heartbeat_starts_a_poll(emr, fhir, body):
    resource = fhir.add()
    assert [hook(emr, body).status_code for _ in range(3)] == [200] * 3
    emr.settle()
    assert alerted(emr) == [resource["id"]]
    assert sum("Communication" in request.path for request in fhir.requests) == 1


@pytest.mark.parametrize("form", ["r5", "backport", "entry", "put"])
def test_an_id_is_fetched_from_the_configured_server_whatever_host_it_names(emr, fhir, receiver, form):
    fhir.add(id="named")
    fhir.fault = lambda request, proceed: Answer(200, bundle()) if "?" in request.path else proceed()
    link = f"{receiver.url}/fhir/Communication/named"
    bodies = {"r5": notification("event-notification", link), "backport": backport(link), "entry": {"fullUrl": link}}
    hook(emr, b"", "PUT", "/Communication/named") if form == "put" else hook(emr, bundle(bodies[form]))
    emr.restart()
    emr.settle()

    assert alerted(emr) == ["named"]
    assert receiver.requests == emr.rows(schema.fetches) == []


@sqlite_only
def test_a_running_alerter_answers_a_ping_without_waiting_for_its_next_poll(open_clinic, fhir):
    clinic = open_clinic(fhir=fhir.settings(), poll_seconds=3600)
    clinic.clock.running = True
    clinic.alerter.start()
    try:
        eventually(lambda: fhir.requests)
        resource = fhir.add()
        hook(clinic, b"")
        assert eventually(lambda: alerted(clinic)) == [resource["id"]]
    finally:
        clinic.alerter.stop()


def test_a_fetch_is_retried_and_one_that_never_works_is_raised_to_a_person(emr, fhir):
    hook(emr, bundle({"fullUrl": "Communication/slow"}, {"fullUrl": "Communication/gone"}))
    emr.settle()
    fhir.add(id="slow")
    emr.wait(seconds=2)
    assert alerted(emr) == ["slow"]

    emr.wait(minutes=5)
    assert "Communication/gone" in stored(emr)[1].text
    emr.wait(minutes=30)
    emr.wait(minutes=1)
    assert [alert.origin for alert in emr.rows(schema.alerts)] == ["model", "unreadable"]
    assert emr.rows(schema.fetches) == []


@sqlite_only
def test_a_ping_with_no_server_to_ask_is_raised_to_a_person(clinic):
    for body in (b"", b"", bundle({"fullUrl": "Communication/7"}), {}, bundle(notification("handshake"))):
        assert hook(clinic, body).status_code == 200
    clinic.settle()
    assert [("FHIR__BASE_URL" in m.text, bool(m.escalate_at)) for m in stored(clinic)] == [(True, True)] * 2


@sqlite_only
def test_a_deletion_a_draft_and_a_staff_message_are_acknowledged_and_not_assessed(emr):
    deletion = bundle({"fullUrl": "Communication/1", "request": {"method": "DELETE", "url": "Communication/1"}})
    staff = communication(sender={"reference": "Practitioner/1"})
    for body in ({}, deletion, communication(status="preparation"), staff):
        assert hook(emr, body).status_code == 200
    emr.wait(minutes=10)
    assert stored(emr) == []


def test_an_attachment_with_no_text_heads_the_review_list_and_then_escalates(clinic):
    hook(clinic, communication(payload=[{"contentAttachment": {"contentType": "image/png", "data": "AAAA"}}]))
    clinic.settle()
    (message,) = stored(clinic)
    assert (message.decision, alerted(clinic)) == ("review", [])
    clinic.wait(minutes=30)
    assert alerted(clinic) == [message.external_id]


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (f"<Communication><contentString value='{ROUTINE}'/></Communication>".encode(), 400),
        (f'{{"resourceType": "Communication", "payload": "{ROUTINE}\0'.encode() + b"\xff", 400),
        ({"note": ROUTINE}, 400),
        ([ROUTINE], 400),
        ({"resourceType": "Observation", "valueString": ROUTINE}, 200),
        (bundle({"resourceType": "Observation", "valueString": ROUTINE}), 200),
    ],
    ids=range(6),
)
def test_an_authenticated_payload_that_makes_no_sense_is_kept_once_for_a_person(clinic, body, status):
    answer, _ = hook(clinic, body), hook(clinic, body)
    clinic.settle()
    assert (answer.status_code, answer.json()["resourceType"]) == (status, "OperationOutcome")
    assert "kept" in answer.text and ROUTINE not in answer.text
    (message,) = stored(clinic)
    assert ROUTINE in message.text and message.escalate_at


@sqlite_only
def test_a_crisis_inside_a_payload_that_makes_no_sense_alerts_at_once(clinic):
    hook(clinic, {"message": CRISIS})
    clinic.settle()
    assert len(alerted(clinic)) == 1


@sqlite_only
def test_a_transaction_is_answered_with_a_transaction_response(clinic):
    answer = hook(clinic, bundle(communication(), communication(), kind="transaction")).json()
    assert (answer["type"], len(answer["entry"])) == ("transaction-response", 2)


@sqlite_only
def test_only_an_ingest_token_or_medplums_signature_gets_in(open_clinic, fhir):
    clinic = open_clinic(fhir=fhir.settings(hook_secret="shared"))
    body = json.dumps(communication()).encode()
    signed = {key: {"X-Signature": hmac.digest(key.encode(), body, "sha256").hex()} for key in ("shared", "other")}
    refusals = [{}, {"Authorization": "Bearer no"}, signed["other"], {"X-Signature": "é".encode()}]
    for headers, status in [*((headers, 401) for headers in refusals), (clinic.headers("viewer"), 403)]:
        answer = hook(clinic, body, headers=headers)
        assert (answer.status_code, answer.json()["resourceType"]) == (status, "OperationOutcome")
        assert answer.headers["Content-Type"] == "application/fhir+json"
    assert stored(clinic) == []
    assert hook(clinic, body, headers=signed["shared"]).status_code == 200
    assert len(stored(clinic)) == 1


def test_a_read_that_is_refused_for_an_hour_makes_a_note_however_seldom_it_is_tried(emr, fhir):
    fhir.fault = lambda request, proceed: Answer(403) if "/Communication/" in request.path else proceed()
    hook(emr, bundle({"fullUrl": "Communication/a"}))
    for _ in range(11):
        emr.wait(minutes=5)
    assert stored(emr) == []
    emr.wait(minutes=5)
    assert "could not be fetched" in stored(emr)[0].text


def test_an_outage_makes_no_note_and_a_note_goes_when_its_message_arrives(emr, fhir):
    hook(emr, bundle({"fullUrl": "Communication/late"}))
    fhir.fault = lambda *_: Answer(429)
    for _ in range(5):
        emr.wait(minutes=6)
    assert stored(emr) == []
    del fhir.fault
    emr.wait(minutes=1)
    assert stored(emr)[0].escalate_at
    fhir.add(ROUTINE, id="late")
    for minutes in (1, 40):
        emr.wait(minutes=minutes)
    assert [message.review_rank for message in stored(emr)] == [None, None]
    assert alerted(emr) == emr.rows(schema.fetches) == []
