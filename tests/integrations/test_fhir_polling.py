"""A poll of a FHIR server finds every message, once, whatever the server's quirks."""

import threading
import time
from dataclasses import replace
from datetime import timedelta
from email.utils import formatdate

import pytest

from alerter.single_run import run_once
from crisis_alert.store import schema
from tests.integrations.steps import alerted, hook, poll, sqlite_only, stored
from tests.integrations.vendors import bundle, communication, query_of
from tests.support.clinic import CRISIS, ROUTINE
from tests.support.servers import Answer, eventually
from tests.support.slack import texts


def test_a_polled_crisis_alerts_once_and_history_and_staff_do_not(emr, fhir):
    fhir.add(at=emr.clock() - timedelta(days=1))
    fhir.add(sender={"reference": "Practitioner/1"})
    fhir.add(ROUTINE)
    crisis = fhir.add(f"<p>{CRISIS}</p>", "p9", subject=None, priority="routine")
    assert (poll(emr), poll(emr)) == (None, None)

    assert alerted(emr) == [crisis["id"]]
    assert len(stored(emr)) == 2
    assert {CRISIS, "Patient: p9"} <= set(texts(emr.slack.cards[0]["blocks"]))


def test_a_message_whose_hook_never_came_is_found_after_days_of_downtime(emr, fhir):
    poll(emr)
    missed = fhir.add(at=emr.clock() + timedelta(hours=1))
    emr.clock.advance(days=5)
    emr.restart()
    poll(emr)
    assert alerted(emr) == [missed["id"]]


@sqlite_only
def test_a_commit_that_surfaces_late_is_found_by_the_overlap_or_the_sweep(emr, fhir):
    emr.clock.advance(hours=5)
    poll(emr)
    late, later = (fhir.add(patient=f"p{minutes}", at=emr.clock() - timedelta(minutes=minutes)) for minutes in (8, 200))
    poll(emr)
    assert alerted(emr) == [late["id"]]
    emr.alerter.pollers[0].sweep()
    emr.settle()
    assert alerted(emr) == [late["id"], later["id"]]


@sqlite_only
def test_a_server_whose_clock_is_slow_is_searched_by_that_clock(emr, fhir):
    fhir.fault = lambda _, proceed: replace(proceed(), headers={"Date": formatdate(time.time() - 900, usegmt=True)})
    new = fhir.add(at=emr.clock() - timedelta(minutes=15))
    poll(emr)
    assert alerted(emr) == [new["id"]]


def test_a_draft_alerts_when_it_is_sent_and_an_edit_or_retraction_repeats_nothing(emr, fhir):
    fhir.add(id="same", status="preparation")
    poll(emr)
    assert stored(emr) == []
    for text, status in [(ROUTINE, "in-progress"), (CRISIS, "in-progress"), (CRISIS, "entered-in-error")]:
        fhir.add(text, id="same", status=status)
        poll(emr)
    assert alerted(emr) == ["same"]
    assert len(emr.slack.messages) == 1


def test_a_poll_finds_an_edit_back_to_earlier_words_and_a_late_hook_does_not_undo_it(emr, fhir):
    sent, versions = emr.clock().isoformat(), []
    for text in (ROUTINE, "Friday, I mean", ROUTINE):
        emr.clock.advance(seconds=5)
        versions.append(dict(fhir.add(text, id="same", at=emr.clock(), sent=sent)))
        poll(emr)
    assert hook(emr, versions[1]).is_success
    emr.settle()
    assert [message.text for message in stored(emr)] == [ROUTINE]
    assert len(emr.rows(schema.assessments)) == 3


@sqlite_only
@pytest.mark.parametrize("paging", ["absolute links", "relative links", "no links", "no links, small pages"])
def test_250_messages_with_one_timestamp_are_each_assessed_once(emr, fhir, paging):
    fhir.link_base = {"absolute links": fhir.base, "relative links": "/fhir"}.get(paging)
    fhir.largest_page = 30 if "small" in paging else 100
    added = [fhir.add(CRISIS if place == 101 else ROUTINE, at=emr.clock()) for place in range(1, 251)]
    assert (poll(emr), poll(emr)) == (None, None)
    assert alerted(emr) == [added[100]["id"]]
    assert len(emr.rows(schema.assessments)) == 250


@sqlite_only
def test_a_server_that_caches_searches_shows_a_new_message_at_the_next_poll(emr, fhir):
    cache = {}
    fhir.fault = lambda request, proceed: (
        proceed() if request.headers["Cache-Control"] == "no-cache" else cache.setdefault(request.path, proceed())
    )
    poll(emr)
    new = fhir.add()
    poll(emr)
    assert alerted(emr) == [new["id"]]
    assert {request.headers["Prefer"] for request in fhir.requests} == {"handling=strict"}
    assert query_of(fhir.requests[0])["_sort"] == "_lastUpdated"


@pytest.mark.parametrize("quirk", ["refused", "ignored", "matches nothing"])
def test_a_server_with_no_last_updated_loses_nothing_and_its_history_pages_nobody(open_clinic, fhir, quirk):
    fhir.last_updated, fhir.largest_page = quirk, 2
    clinic = open_clinic(fhir=fhir.settings())
    start = clinic.clock()
    for _ in range(3):
        fhir.add(
            at=start - timedelta(days=30), meta=None if quirk == "ignored" else {"lastUpdated": "2020-01-01T00:00Z"}
        )
    clinic.clock.advance(days=10)
    assert poll(clinic) is None
    clinic.restart()
    backdated = fhir.add(at=start + timedelta(days=1), meta=None)
    undated = fhir.add(patient="p2", sent=None, meta=None)
    assert (poll(clinic), poll(clinic)) == (None, None)
    assert set(alerted(clinic)) == {backdated["id"], undated["id"]}
    assert len(stored(clinic)) == 2


@sqlite_only
def test_a_quiet_server_that_has_last_updated_is_never_read_in_full(emr, fhir):
    fhir.add(at=emr.clock() - timedelta(days=30))
    assert [poll(emr) for _ in range(3)] == [None] * 3
    assert ["_lastUpdated" in query_of(request) for request in fhir.requests] == [True] * 4


@sqlite_only
def test_other_entries_and_one_bad_resource_do_not_hold_up_a_page(emr, fhir):
    odd, crisis = communication(payload=7), communication(patient="p2")
    warning = {"resourceType": "OperationOutcome", "issue": [{"severity": "warning"}]}
    page = bundle(warning, {"resourceType": "Patient", "id": "p1"}, {}, odd, crisis)
    fhir.fault = lambda *_: Answer(200, page)
    assert poll(emr) is None
    assert alerted(emr) == [crisis["id"]]
    assert [m.external_id for m in stored(emr) if m.escalate_at] == [odd["id"]]


@sqlite_only
@pytest.mark.parametrize(
    "answer",
    [
        Answer(500, {"diagnostics": CRISIS}),
        Answer(400),
        Answer(200, b"<html>Sign in</html>"),
        Answer(200, bundle({"resourceType": "OperationOutcome", "issue": [{"severity": "error"}]})),
        Answer(200, bundle(link=[{"relation": "next", "url": "?_offset=20"}])),
    ],
)
def test_a_search_that_breaks_off_is_a_failure_and_the_next_poll_starts_from_the_same_place(emr, fhir, answer):
    fhir.largest_page = 20
    added = [fhir.add(text, at=emr.clock()) for text in [ROUTINE] * 20 + [CRISIS]]
    emr.clock.advance(hours=3)
    fhir.fault = lambda request, proceed: answer if "_offset" in request.path else proceed()
    error = poll(emr)
    assert error and "kill" not in error
    del fhir.fault
    assert poll(emr) is None
    assert alerted(emr) == [added[-1]["id"]]


@sqlite_only
def test_a_rate_limit_in_the_middle_of_a_poll_is_waited_out(emr, fhir):
    fhir.largest_page = 1
    added = [fhir.add(ROUTINE), fhir.add()]
    limited = Answer(429, headers={"Retry-After": "0.3"})
    fhir.fault = lambda _, proceed: limited if len(fhir.requests) == 2 else proceed()
    assert poll(emr) is None
    assert alerted(emr) == [added[1]["id"]]
    assert fhir.requests[2].at - fhir.requests[1].at >= 0.3


def test_a_single_run_alerts_on_the_first_page_while_the_next_is_awaited(emr, fhir):
    def after_a_card(request, proceed):
        if "_offset" in request.path:
            eventually(lambda: emr.slack.cards)
        return proceed()

    fhir.largest_page, fhir.fault = 1, after_a_card
    added = [fhir.add(patient=patient)["id"] for patient in ("p1", "p2")]
    assert run_once(emr.alerter) == []
    assert sorted(alerted(emr)) == sorted(added)


@sqlite_only
def test_a_server_that_never_answers_times_out_raises_an_alarm_and_stops_no_other_source(open_clinic, fhir, twilio):
    release = threading.Event()
    fhir.fault = lambda _, proceed: release.wait(30) and proceed()
    clinic = open_clinic(fhir=fhir.settings(timeout_seconds=0.3), twilio=twilio.settings())
    sms = twilio.add()
    clinic.clock.advance(minutes=2)
    faults = run_once(clinic.alerter)
    release.set()

    assert "fhir poll failed" in faults[0]
    assert alerted(clinic) == [sms["sid"]]
    assert "poll_failing:fhir" in [alarm.name for alarm in clinic.rows(schema.alarms)]


@sqlite_only
def test_credentials_follow_no_next_link_or_redirect_to_another_server(open_clinic, fhir, receiver):
    clinic = open_clinic(fhir=fhir.settings(token="secret"))
    fhir.link_base, fhir.largest_page = f"{receiver.url}/inner", 1
    added = [fhir.add(ROUTINE), fhir.add()]
    assert poll(clinic) is None
    assert alerted(clinic) == [added[1]["id"]]
    fhir.fault = lambda *_: Answer(302, headers={"Location": receiver.url})
    assert poll(clinic) == "HTTP 302"

    assert receiver.requests == []
    assert {request.headers["Authorization"] for request in fhir.requests} == {"Bearer secret"}


def test_touching_old_messages_pages_nobody_but_editing_one_does(emr, fhir):
    long_ago = (emr.clock() - timedelta(days=300)).isoformat()
    fhir.add(sent=long_ago)
    fhir.add(ROUTINE, "p2", id="edited", sent=long_ago)
    poll(emr)
    emr.wait(hours=1)
    assert ([message.kind for message in stored(emr)], alerted(emr)) == (["backfill"] * 2, [])
    fhir.add(CRISIS, "p2", id="edited", sent=long_ago)
    poll(emr)
    assert alerted(emr) == ["edited"]


@pytest.mark.parametrize("age", [0, 300])
def test_a_merge_of_patients_neither_repeats_an_old_message_nor_hides_an_edit(emr, fhir, age):
    sent = (emr.clock() - timedelta(days=age)).isoformat()
    fhir.add(CRISIS, "duplicate", id="m", at=emr.clock(), sent=sent)
    poll(emr)
    emr.clock.advance(days=90)
    fhir.add(CRISIS, "survivor", id="m", at=emr.clock(), sent=sent)
    poll(emr)
    assert [message.patient_id for message in stored(emr)] == ["duplicate"]
    fhir.add(f"{CRISIS} Still.", "survivor", id="m", at=emr.clock(), sent=sent)
    poll(emr)
    assert [message.patient_id for message in stored(emr)] == ["duplicate", "survivor"]


def test_a_fresh_message_that_is_moved_to_the_right_patient_alerts_for_them_too(emr, fhir):
    for patient in ("wrong", "right"):
        fhir.add(CRISIS, patient, id="m", at=emr.clock(), sent=(emr.clock() - timedelta(minutes=1)).isoformat())
        poll(emr)
    assert [case.patient_id for case in emr.rows(schema.cases)] == ["wrong", "right"]


@sqlite_only
def test_short_pages_with_no_link_and_no_total_are_read_to_the_end(emr, fhir):
    fhir.link_base, fhir.largest_page = None, 2
    fhir.fault = lambda _, proceed: Answer(200, proceed().body | {"total": None})
    added = [fhir.add(text) for text in (ROUTINE, ROUTINE, CRISIS)]
    assert poll(emr) is None
    assert alerted(emr) == [added[2]["id"]]
