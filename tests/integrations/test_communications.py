"""Each vendor's shape of a Communication becomes the right message."""

import json
from base64 import b64encode
from datetime import UTC, datetime
from html import escape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.dev_data import DATA
from crisis_alert.integrations.fhir.communications import message_from_communication
from crisis_alert.integrations.fhir.hooks import read_hook
from crisis_alert.integrations.fhir.resources import changed_before
from crisis_alert.integrations.html import plain_text
from tests.integrations.vendors import bundle, communication
from tests.support.clinic import CRISIS


def read(*arguments, **fields):
    return message_from_communication(communication(*arguments, **fields), UTC)


def attachment(data, kind):
    return {"contentAttachment": {"contentType": kind, "data": b64encode(data).decode()}}


@pytest.mark.parametrize("status", ["completed", "in-progress", "entered-in-error", "on-hold", "unknown", "new", None])
def test_whatever_may_have_been_sent_is_read(status):
    assert read(status=status).text == CRISIS


@pytest.mark.parametrize("status", ["preparation", "not-done"])
def test_what_was_never_sent_is_not(status):
    assert read(status=status) is None


def test_several_payloads_of_r4_and_r5_are_one_text():
    payload = [
        {"contentString": "one"},
        {"contentCodeableConcept": {"text": "two"}},
        attachment("três".encode("latin-1"), "text/plain; charset=ISO-8859-1"),
        attachment(b"<p>four</p>", "text/html"),
    ]
    message = read(payload=payload)
    assert (message.text, message.unreadable) == ("one\n\ntwo\n\ntrês\n\nfour", False)


@pytest.mark.parametrize(
    "part",
    [
        attachment(b"\x89PNG", "image/png"),
        attachment(b"\xff\xfe\xfd", "text/plain"),
        attachment(b"hello", "text/plain; charset=nonsense"),
        {"contentAttachment": {"contentType": "text/plain", "url": "https://files.example/1?signed=abc"}},
        {"contentAttachment": {}},
        {"contentReference": {"reference": "DocumentReference/1"}},
        {"contentString": '<p><img src="a.png"></p>'},
    ],
)
def test_a_part_with_no_text_marks_the_message_unreadable_and_keeps_the_rest(part):
    message = read(payload=[{"contentString": "see this"}, part])
    assert message.unreadable
    assert message.text.startswith("see this\n\n[attachment")
    assert "signed" not in message.text


@pytest.mark.parametrize("payload", [CRISIS, [{"content": CRISIS}], [{"contentString": [CRISIS]}]])
def test_a_payload_of_an_unknown_shape_is_kept_with_its_patient(payload):
    message = read(payload=payload)
    assert message.unreadable and CRISIS in message.text and message.patient_id == "p1"


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<p>I can&#39;t go on</p><p>I want to&nbsp;<b>d</b>ie</p>", "I can't go on\nI want to die"),
        ("<div class=\"a>b\" style='x'>kill\n  myself<br/>now</div>", "kill myself\nnow"),
        ("I can&rsquo;t", "I can’t"),
        ("<p>&lt;b&gt; &amp;lt;</p>", "<b> &lt;"),
        ('<p>I want to <span class="a" data-x _ngcontent-c1>die</span></p>', "I want to die"),
        ("<!DOCTYPE html><style>p {margin: 0}</style>I want to <!--StartFragment-->die<!---->", "I want to die"),
        ("<label>Reason</label>Suicidal", "Reason\nSuicidal"),
        ("<section>I want to</section><section>die</section>", "I want to\ndie"),
        ('<p>look</p><img src="https://emr.example/a.jpg" alt>', "look\n[attachment]"),
        ("<p>ok</p><!-- i want to die --><i self-harm>", "ok\n<!-- i want to die --><i self-harm>"),
        ("<p>ok</p><i want to die>", "ok\n<i want to die>"),
        ("a < b & c > d <3 <!channel>\n\n  R&D &copy", "a < b & c > d <3 <!channel>\n\n  R&D &copy"),
    ],
)
def test_html_is_read_and_plain_text_stays_as_typed(body, text):
    assert read(body).text == text


@given(st.text(st.characters(exclude_categories=["Cs", "Cc", "Z"]), min_size=1))
def test_no_word_is_lost_from_an_html_body(word):
    assert plain_text(f"<p>{escape(word)}</p>") == (word, False)


@pytest.mark.parametrize(
    ("subject", "sender", "patient", "role"),
    [
        (None, {"reference": "Patient/7"}, "7", "patient"),
        ({"reference": "https://emr.example/fhir/Patient/7/_history/2"}, None, "7", None),
        ({"reference": "Patient/7"}, {"reference": "RelatedPerson/mum"}, "7", "related_person"),
        ({"reference": "Patient/7"}, {"reference": "Patient/mum"}, "7", "patient"),
        (None, {"reference": "RelatedPerson/mum"}, "RelatedPerson/mum", "related_person"),
        ({"reference": "Group/g"}, {"reference": "Patient/7"}, "7", "patient"),
        ({"identifier": {"value": "mrn7"}}, {"display": "Practitioner"}, "|mrn7", None),
        ({"reference": "Patient/7"}, {"reference": "Device/phone"}, "7", "device"),
        ({"identifier": {"system": "urn:mrn", "value": "7"}}, None, "urn:mrn|7", None),
    ],
)
def test_the_patient_and_the_sender_are_found_wherever_they_are_named(subject, sender, patient, role):
    message = read(subject=subject, sender=sender)
    assert (message.patient_id, message.sender) == (patient, role)


def test_messages_with_no_patient_do_not_share_one():
    assert read(subject=None, sender=None).patient_id != read(subject=None, sender=None).patient_id


def test_the_same_words_with_no_id_and_no_time_are_not_taken_for_a_repeat():
    assert read(id=None, sent=None, meta=None).id != read(id=None, sent=None, meta=None).id


@pytest.mark.parametrize("sender", [{"reference": "PractitionerRole/1"}, {"type": "CareTeam"}, {"reference": "#doc"}])
def test_staff_are_known_whatever_the_settings(sender):
    assert read(sender=sender, contained=[{"resourceType": "Practitioner", "id": "doc"}]).from_staff


@pytest.mark.parametrize(
    ("sender", "recipients", "from_staff"),
    [
        (None, ["Patient/p1"], True),
        ("Organization/clinic", ["Patient/p1"], True),
        ("Device/bot", ["Patient/p1"], True),
        ("Patient/p1", ["Patient/p1"], False),
        ("RelatedPerson/mother", ["Patient/p1"], False),
        ("urn:uuid:53fefa32", ["Patient/p1"], False),
        (None, ["Patient/p1", "Practitioner/1"], False),
        (None, [], False),
    ],
)
def test_what_is_addressed_to_the_patient_is_not_theirs(sender, recipients, from_staff):
    message = read(sender=sender and {"reference": sender}, recipient=[{"reference": it} for it in recipients])
    assert (message.from_staff, message.patient_id) == (from_staff, "p1")


def test_a_staff_turn_with_no_subject_belongs_to_its_recipient():
    assert (
        read(sender={"reference": "Practitioner/1"}, subject=None, recipient=[{"reference": "Patient/p7"}]).patient_id
        == "p7"
    )


def test_a_subject_line_and_the_patients_notes_are_assessed_with_the_payload():
    notes = [{"text": "mine"}, {"text": "the nurse's", "authorReference": {"reference": "Practitioner/1"}}]
    assert read("call me", topic={"text": CRISIS}, note=notes, sender=None).text == f"{CRISIS}\n\ncall me\n\nmine"
    assert read("thanks", topic={"text": CRISIS}, inResponseTo=[{"reference": "Communication/1"}]).text == "thanks"


def test_with_no_payload_only_a_plain_header_is_left_out():
    assert read(payload=None, sender=None) is None
    assert read(payload=None, sender=None, topic={"text": CRISIS}).text == CRISIS
    assert read(payload=None).unreadable
    assert read(payload=None, sender=None, partOf=[{"reference": "Communication/header"}]).unreadable
    assert CRISIS in read(payload=None, sender=None, extension=[{"valueString": CRISIS}]).text


def test_a_payload_that_is_kept_whole_is_filed_under_the_one_patient_it_names():
    note = {"resourceType": "DocumentReference", "subject": {"reference": "Patient/p1"}}
    assert read_hook(note, UTC).messages[0].patient_id == "p1"
    assert read_hook(note | {"author": {"reference": "Patient/p2"}}, UTC).messages[0].patient_id.startswith("unknown")


def test_the_time_of_reading_is_not_the_time_of_sending():
    message = read(sent=None, received="2030-01-01T00:00:00Z", meta={"lastUpdated": "2026-01-01T09:00:00+01:00"})
    assert message.sent_at == datetime(2026, 1, 1, 8, tzinfo=UTC)


def test_a_date_with_no_time_is_not_history_on_its_own_day():
    noon = datetime(2026, 1, 5, 12, tzinfo=UTC)
    assert not changed_before({"sent": "2026-01-05"}, noon, UTC)
    assert changed_before({"sent": "2026-01-01"}, noon, UTC)


_KEYS = [
    "resourceType",
    "id",
    "meta",
    "lastUpdated",
    "status",
    "sent",
    "subject",
    "sender",
    "reference",
    "identifier",
    "value",
    "type",
    "payload",
    "partOf",
    "note",
    "contentString",
    "contentAttachment",
    "contentType",
    "data",
    "contained",
    "entry",
    "resource",
    "fullUrl",
    "request",
    "url",
    "method",
    "topic",
    "text",
    "parameter",
    "name",
    "part",
    "valueCode",
    "notificationEvent",
    "focus",
]
_WORDS = ["Communication", "Bundle", "Parameters", "SubscriptionStatus", "Patient/1", "#", "text/plain", "type"]
_json = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=4) | st.sampled_from(_WORDS),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(_KEYS), inner, max_size=4),
    max_leaves=8,
)


@given(st.dictionaries(st.sampled_from([key for key in _KEYS if key != "payload"][1:]), _json, max_size=5), _json)
def test_no_odd_field_or_neighbour_loses_a_messages_words(fields, neighbour):
    resource = communication() | fields
    entries = [{"resource": neighbour}, neighbour, {"resource": resource}]
    assert any(CRISIS in message.text for message in read_hook(bundle() | {"entry": entries}, UTC).messages)
    assert changed_before(resource, datetime(1971, 1, 1, tzinfo=UTC), UTC) is False


@pytest.mark.skipif(not (DATA / "payloads").exists(), reason="HL7's example payloads are not here")
@pytest.mark.parametrize(
    ("name", "messages", "search"),
    [
        ("r4/Communication-example", ["Patient 1 has a very high serum potassium"], False),
        ("r5/Communication-example", ["Patient 1 has a very high serum potassium"], False),
        ("r4/Communication-fm-attachment", ["[attachment: accident notes"], False),
        ("r4/Communication-fm-solicited", ["[attachment: accident notes"], False),
        ("r5/notification-handshake", [], True),
        ("r5/notification-heartbeat", [], True),
        ("r5/notification-empty", [], True),
        # These two are about an Encounter, so they are kept whole.
        ("r5/notification-id-only", ['{"resourceType": "Bundle"'], True),
        ("r5/notification-full-resource", ['{"resourceType": "Bundle"'], True),
    ],
)
def test_hl7s_own_examples(name, messages, search):
    hook = read_hook(json.loads((DATA / f"payloads/fhir-{name}.json").read_text()), UTC)
    assert all(message.text.startswith(start) for message, start in zip(hook.messages, messages, strict=True))
    assert hook.search == search


def test_a_sender_known_only_by_name_may_be_the_patient():
    assert not read(sender={"display": "Jane Roe"}, recipient=[{"reference": "Patient/p1"}]).from_staff
    assert not read(sender={"reference": "Person/1"}, recipient=[{"reference": "Patient/p1"}]).from_staff
    assert read(sender={"display": "Dr Lee"}, recipient=[{"reference": "Patient/p1"}]).from_staff


@pytest.mark.parametrize(
    ("record", "patient"),
    [({"id": "x7"}, "x7"), ({"identifier": [{"system": "mrn", "value": "7"}]}, "mrn|7"), ({}, "urn:uuid:1")],
)
def test_a_transaction_names_its_people_by_temporary_urls(record, patient):
    people = [{"resourceType": "Patient", **record}, {"resourceType": "Practitioner"}]
    entries = [{"fullUrl": f"urn:uuid:{number}", "resource": it} for number, it in enumerate(people, 1)]
    for sender in ("urn:uuid:1", "urn:uuid:2", "Practitioner?identifier=http://npi.example/Id/1|2"):
        entries.append({"resource": communication(subject={"reference": "urn:uuid:1"}, sender={"reference": sender})})
    found = read_hook({"resourceType": "Bundle", "entry": entries}, UTC).messages
    assert [(it.patient_id, it.from_staff) for it in found] == [(patient, False), (patient, True), (patient, True)]


def test_a_patient_found_by_a_search_has_the_id_that_their_identifier_gives():
    assert read(subject={"reference": "Patient?identifier=mrn%7C7"}).patient_id == "mrn|7"
