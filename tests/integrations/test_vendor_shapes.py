"""Messages as vendors really send them."""

import json
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from crisis_alert.integrations.twilio.sms import message_from_webhook
from crisis_alert.people.actor import SYSTEM, Actor
from crisis_alert.store import schema
from crisis_alert.store.values import Label, Outcome
from crisis_alert.triage import acts, messages, retention
from crisis_alert.triage.checks import Act
from crisis_alert.triage.incoming import Message
from tests.integrations.steps import alerted, hook, poll, sqlite_only, stored
from tests.integrations.vendors import (
    PHONE,
    CanvasStandIn,
    CernerStandIn,
    communication,
    medplum_sms,
    sms_form,
    twilio_signature,
)
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE
from tests.support.servers import DROP, Answer
from tests.support.slack import texts

ANA = Act(Actor("user:ana", "ana"))
HTML = "<p>I don&#39;t want to be here anymore.&nbsp;I want to die</p>"
WORDS = "I don't want to be here anymore. I want to die"
PICTURE = '<p><img src="photo.png"></p>'
OUTREACH = "Thinking of you this week. If you are having thoughts of suicide, call or text 988."


def outcomes(clinic):
    return [("unreadable" if row.escalate_at else row.decision, row.text) for row in stored(clinic)]


@sqlite_only
@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        pytest.param({"text": HTML}, [("alert", WORDS)], id="healthie_html"),
        pytest.param({"text": PICTURE}, [("unreadable", "[attachment]")], id="healthie_image_only"),
        pytest.param({"text": f"<p>{OUTREACH}</p>", "sender": "admin", "sent_at": 1798877004}, [], id="intercom_reply"),
        pytest.param(
            {"id": 88123456790, "sent_at": 1798877004877, "sender": {"user_id": "sb2", "nickname": "doctor"}},
            [("alert", CRISIS)],
            id="sendbird_sender_object",
        ),
        pytest.param({"sent_at": "Sat, 02 Jan 2027 08:00:00 +0000"}, [("alert", CRISIS)], id="twilio_rfc2822_date"),
        ({"sender": 7}, [("alert", CRISIS)]),
        ({"sender": {"type": "admin", "id": 7}}, []),
        ({"text": ["Hello", CRISIS]}, [("alert", f"Hello\n{CRISIS}")]),
        ({"text": "i <3 you\n\nsee you at 2 > 1"}, [("routine", "i <3 you\n\nsee you at 2 > 1")]),
        ({"text": ROUTINE, "attachments": 1}, [("unreadable", f"{ROUTINE}\n[attachment]")]),
        ({"text": None, "attachments": [{"url": "https://x.example/a"}]}, [("unreadable", "[attachment]")]),
        *(({"text": ROUTINE, "attachments": none}, [("routine", ROUTINE)]) for none in (0, [], None)),
    ],
)
def test_a_lone_pushed_message(clinic, fields, expected):
    assert clinic.post(clinic.message() | fields).json() == {"accepted": 1, "rejected": []}
    clinic.settle()
    assert outcomes(clinic) == expected
    if "Jan" in str(fields):
        assert stored(clinic)[0].sent_at == datetime(2027, 1, 2, 8, tzinfo=UTC)


@sqlite_only
@pytest.mark.parametrize(
    ("odd", "status"), [({"sent_at": "soon"}, 202), ({"attributes": 3}, 202), ({"text": f"{CRISIS} " * 5000}, 422)]
)
def test_a_lone_message_with_a_bad_field_is_assessed_and_its_resend_repeats_nothing(clinic, odd, status):
    message = clinic.message(system="chat")
    answer = clinic.post(message | odd)
    clinic.settle()
    assert (answer.status_code, next(iter(odd)) in answer.text, len(alerted(clinic))) == (status, True, 1)
    clinic.post(message)
    clinic.settle()
    assert len(alerted(clinic)) == 1


@pytest.fixture
def mailbox(open_clinic, tmp_path):
    """OpenEMR keeps a copy of each message for its sender and one for its recipient."""
    query = (
        "SELECT id, sender_id AS patient_id, body AS text, date AS sent_at, files AS attachments "
        "FROM onsite_mail WHERE updated >= :since AND owner = recipient_id"
    )
    with closing(sqlite3.connect(tmp_path / "emr.db", isolation_level=None)) as emr:
        emr.execute(
            "CREATE TABLE onsite_mail (id PRIMARY KEY, owner, body, sender_id, recipient_id, files, date, updated)"
        )

        def write(name, body, owner="drx", files=0, age="0 days"):
            row = "(?, ?, ?, 'p' || ?, 'drx', ?, datetime('now', '-' || ?), datetime('now'))"
            emr.execute(f"REPLACE INTO onsite_mail VALUES {row}", (name, owner, body, name, files, age))

        yield open_clinic(sql_source={"url": f"sqlite:///{tmp_path / 'emr.db'}", "query": query}), write


@sqlite_only
def test_openemr_onsite_mail(mailbox):
    clinic, write = mailbox
    for row in [(1, HTML, "p1"), (2, HTML), (3, PICTURE), (4, "", "drx", "scan.pdf")]:
        write(*row)
    assert poll(clinic) is None
    assert outcomes(clinic) == [("alert", WORDS), *[("unreadable", "[attachment]")] * 2]


def test_touching_an_old_row_pages_nobody_but_editing_it_does(mailbox):
    clinic, write = mailbox
    write(1, CRISIS, age="2 years")
    write(2, ROUTINE, age="2 years")
    assert (poll(clinic), poll(clinic), alerted(clinic)) == (None, None, [])
    write(2, CRISIS, age="2 years")
    poll(clinic)
    assert alerted(clinic) == ["2"]


@sqlite_only
def test_contact_fields_are_on_the_card_and_in_no_attribute(open_clinic, tmp_path):
    query = f"SELECT 1 id, 'p' patient_id, '{CRISIS}' text, NULL sent_at, '555 0101' Phone WHERE :since IS NOT NULL"
    source = {"url": f"sqlite:///{tmp_path / 'emr.db'}", "query": query, "attributes": "phone"}
    clinic = open_clinic(sql_source=source, contact_fields="Phone,city")
    poll(clinic)
    clinic.push(attributes={"City": "Salem", "phone": 5550102, "age_band": "55+"})
    assert [row.attributes for row in stored(clinic)] == [{}, {"age_band": "55+"}]
    shown = {text for card in clinic.slack.cards for text in texts(card["blocks"])}
    assert {"Contact: phone: 555 0101", "Contact: phone: 5550102; city: Salem"} <= shown


def as_the_release_stored(clinic, *incoming):
    with clinic.db.begin() as tx:
        messages.store(tx, incoming)
        tx.execute(update(schema.messages).values(arrival=0))
    clinic.settle()


def test_what_the_release_settled_with_its_html_neither_alerts_again_nor_comes_back(mailbox):
    clinic, write = mailbox
    bodies = {"1": f"<p>{CRISIS}</p>", "2": f"<b>{CRISIS}</b>", "3": f"<p>{ROUTINE}</p>", "4": PICTURE}
    as_the_release_stored(clinic, Message("1", "p1", bodies["1"]), Message("2", "p2", ROUTINE))
    as_the_release_stored(clinic, *(Message(name, f"p{name}", body) for name, body in bodies.items()))
    with clinic.db.begin() as tx:
        for alert in (1, 2):
            acts.label_alert(tx, ANA, alert, Label.NOT_CRISIS)
        retention.erase_patient(tx, "p3", SYSTEM)
    for row in bodies.items():
        write(*row)
    poll(clinic)
    assert [case.state for case in clinic.rows(schema.cases)] == ["resolved"] * 2
    assert outcomes(clinic)[2:] == [("routine", ""), ("unreadable", "[attachment]")]
    write("1", f"<p>{IMMINENT}</p>")
    poll(clinic)
    assert clinic.rows(schema.cases)[0].state == "open"


@pytest.fixture
def cerner():
    with CernerStandIn() as server:
        yield server


@sqlite_only
def test_cerner_is_searched_by_received_and_its_binaries_are_read(open_clinic, cerner):
    clinic = open_clinic(fhir=cerner.settings())
    cerner.add(HTML, topic={"text": "Question"})
    cerner.add("%PDF", "p2", content_type="application/pdf")
    assert (poll(clinic), poll(clinic)) == (None, None)
    assert outcomes(clinic) == [("alert", f"Question\n\n{WORDS}"), ("unreadable", "[attachment: application/pdf]")]
    assert sum("Binary" in request.path for request in cerner.requests) == 2


@pytest.mark.parametrize(("text", "decision"), [(CRISIS, "alert"), (ROUTINE, "review")])
def test_a_binary_goes_to_a_person_until_its_words_are_fetched(open_clinic, cerner, text, decision):
    clinic, sent = open_clinic(fhir=cerner.settings()), cerner.add(text)
    cerner.fault = lambda request, proceed: Answer(503) if "Binary" in request.path else proceed()
    hook(clinic, sent)
    clinic.settle()
    assert outcomes(clinic)[0][0] == "unreadable"
    del cerner.fault
    for _ in range(2):
        hook(clinic, sent)
        clinic.settle()
    assert (outcomes(clinic), stored(clinic)[0].review_rank) == ([(decision, text)], None)


@sqlite_only
def test_an_error_page_does_not_take_a_binarys_place(open_clinic, cerner):
    clinic, page = open_clinic(fhir=cerner.settings()), Answer(200, b"<p>Back soon</p>", {"Content-Type": "text/html"})
    cerner.add(CRISIS)
    cerner.fault = lambda request, proceed: page if "Binary" in request.path else proceed()
    poll(clinic)
    del cerner.fault
    poll(clinic)
    assert outcomes(clinic) == [("alert", CRISIS)]


@sqlite_only
def test_a_binary_with_no_server_to_fetch_it_from_goes_to_a_person(clinic, cerner):
    hook(clinic, cerner.add(topic={"text": "Question"}))
    clinic.settle()
    assert [outcome for outcome, _ in outcomes(clinic)] == ["unreadable"]


def test_a_medplum_sms_shows_its_number_and_is_one_message_when_a_bot_names_the_patient(clinic):
    crisis, routine = medplum_sms(), medplum_sms(ROUTINE)
    for named in ({}, {"subject": {"reference": "Patient/p1"}}, {}):
        for sms in (crisis, routine):
            hook(clinic, sms | named)
        clinic.settle()
    assert alerted(clinic) == [crisis["id"]]
    assert f"Contact: {PHONE}" in texts(clinic.slack.cards[0]["blocks"])
    assert [row.patient_id == "p1" for row in stored(clinic)] == [False, True]


@sqlite_only
def test_outbound_texts_and_thread_headers_are_not_the_patients_words(clinic):
    patient, to = [{"reference": "Patient/p1"}], medplum_sms(direction="outbound")["extension"][1:]
    for resource in (
        medplum_sms(OUTREACH, "outbound", subject=patient[0]),
        medplum_sms(OUTREACH, category=None, extension=to),
        communication(OUTREACH, sender=None, subject=None, recipient=patient),  # ISACC
        communication(payload=None, status="in-progress"),
        communication(payload=None, recipient=[*patient, {"reference": "Practitioner/1"}]),
    ):
        assert hook(clinic, resource).status_code == 200
    assert stored(clinic) == []


def text_in(clinic, form):
    signature = twilio_signature(f"{clinic.url}/v1/twilio", form)
    assert clinic.http.post("/v1/twilio", data=form, headers={"X-Twilio-Signature": signature}).status_code == 200
    clinic.settle()


def test_redacted_numbers_merge_no_patients_and_repeat_no_alert(open_clinic, twilio):
    clinic, redacted = open_clinic(twilio=twilio.settings()), {"from": f"{PHONE[:-4]}XXXX"}
    text_in(clinic, first := sms_form())
    text_in(clinic, pictured := sms_form(NumMedia="1"))
    twilio.add(sid=first["MessageSid"], **redacted)
    twilio.add("", sid=pictured["MessageSid"], num_media="1", **redacted)
    late, _ = twilio.add(**redacted), twilio.add(**redacted)
    poll(clinic)
    text_in(clinic, sms_form(MessageSid=late["sid"], From="+15005550102"))
    assert (len(alerted(clinic)), len(clinic.rows(schema.cases)), clinic.rows(schema.revisions)) == (4, 3, [])
    assert "Contact: +15005550102" in json.dumps(clinic.slack.cards)


@sqlite_only
def test_twilio_conversations(open_clinic, twilio):
    clinic = open_clinic(twilio=twilio.settings())
    event = {"EventType": "onMessageAdded", "ConversationSid": "CH1", "Source": "SMS", "Index": "3"}
    text_in(clinic, event | {"MessageSid": "IM1", "Author": PHONE, "Body": CRISIS})
    text_in(clinic, event | {"MessageSid": "IM2", "Author": "nurse", "Body": OUTREACH})
    text_in(clinic, event | {"MessageSid": "IM3", "Author": PHONE, "Media": json.dumps([{"Sid": "ME1"}])})
    text_in(clinic, event | {"EventType": "onParticipantAdded"})
    assert outcomes(clinic) == [("alert", CRISIS), ("unreadable", "[attachment]")]
    by_sms = message_from_webhook(list(sms_form().items()), clinic.settings.twilio)
    assert (stored(clinic)[0].patient_id, stored(clinic)[0].contact) == (by_sms.patient_id, PHONE)


@sqlite_only
@pytest.mark.parametrize("system", ["emr", "chat"])
def test_canvas_gets_one_task_that_follows_its_case(open_clinic, system):
    with CanvasStandIn() as canvas:
        clinic, lost = open_clinic(fhir=canvas.settings(tasks=True, canvas_requester="Practitioner/a1")), [DROP]
        canvas.fault = lambda request, go: (go(), lost.pop())[1] if lost and request.method == "POST" else go()
        clinic.push(IMMINENT, "p1", system=system)
        canvas.tasks["t0"] |= {"note": [{"text": "called"}], "owner": {"reference": "Practitioner/b2"}}
        clinic.wait(seconds=10)
        with clinic.db.begin() as tx:
            acts.label_alert(tx, ANA, 1, Label.CRISIS)
        clinic.settle()
        assert (canvas.tasks["t0"]["status"], canvas.tasks["t0"]["description"][:8]) == ("requested", "IMMINENT")
        with clinic.db.begin() as tx:
            acts.resolve(tx, ANA, 1, Outcome.SAFETY_PLAN)
        clinic.settle()
        (task,) = canvas.tasks.values()
        assert (task["status"], len(task["note"]), task["owner"]) == ("completed", 1, {"reference": "Practitioner/b2"})
        assert ("for" in task, "Safety plan, ana" in task["description"]) == (system == "emr", True)
        assert clinic.alerter.couriers[-1].sender.send_test()


def test_a_further_attachment_on_a_dismissed_message_goes_to_a_person(clinic):
    clinic.push("my rash", "p", id="m", attachments=["a.jpg"])
    clinic.http.post("/v1/labels", json={"message_id": "m", "label": "not_crisis"}, headers=clinic.headers())
    clinic.push("my rash", "p", id="m", attachments=["a.jpg", "b.jpg"])
    clinic.wait(minutes=31)
    assert len(clinic.slack.cards) == 1


def test_an_edit_brings_its_contact_details_and_a_replay_does_not(open_clinic):
    clinic = open_clinic(contact_fields="phone")
    for text, phone, kept in (("hello", None, None), ("hello", "1", "1"), (CRISIS, "2", "2"), ("hello", "1", "2")):
        clinic.push(text, "p", id="m", attributes={"phone": phone} if phone else {})
        assert [row.contact for row in stored(clinic)] == [kept and f"phone: {kept}"]


@pytest.mark.parametrize("first", [["system"], [PHONE, "system"], [PHONE, "frontdesk"]])
def test_a_conversations_question_is_not_put_to_another_of_the_clinics_authors(open_clinic, twilio, first):
    clinic = open_clinic(twilio=twilio.settings())
    turns = [*((author, "Hello") for author in first), ("nurse", "Can you stay safe?"), (PHONE, "no")]
    for number, (author, body) in enumerate(turns):
        clinic.wait(seconds=1)
        sent = {"MessageSid": f"IM{number}", "Author": author, "Body": body}
        text_in(clinic, {"EventType": "onMessageAdded", "ConversationSid": "CH1"} | sent)
    assert ("alert", "no") in outcomes(clinic)


@pytest.mark.parametrize("step", [1, -1])
def test_a_conversations_staff_turn_is_the_patients_context_and_is_erased_with_them(open_clinic, twilio, step):
    clinic = open_clinic(twilio=twilio.settings())
    turns = [("nurse", "Are you thinking of killing yourself?", 9), (PHONE, "Yes", 5)]
    for author, body, age in turns[::step]:
        sent = {"MessageSid": f"IM{age}", "DateCreated": (clinic.clock() - timedelta(seconds=age)).isoformat()}
        text_in(
            clinic, {"EventType": "onMessageAdded", "ConversationSid": "CH1", "Author": author, "Body": body} | sent
        )
    assert outcomes(clinic) == [("alert", "Yes")]
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.wait(days=4)
    late = {"EventType": "onMessageAdded", "ConversationSid": "CH1", "MessageSid": "IM1", "Author": "nurse"}
    text_in(clinic, late | {"Body": "How are you now?"})
    with clinic.db.begin() as tx:
        retention.erase_patient(tx, stored(clinic)[0].patient_id, SYSTEM)
    assert [row.text for row in clinic.rows(schema.messages)] == ["", "", ""]
