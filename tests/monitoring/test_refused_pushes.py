"""A way in that refuses every push raises an alarm, and a stray request does not."""

from datetime import UTC, datetime, timedelta

import httpx
import pytest

from crisis_alert.monitoring import health
from listener.context import Context
from listener.refused_pushes import RefusedPushes
from listener.service import create_app
from listener.watch import Watch
from tests.integrations.steps import sqlite_only
from tests.integrations.vendors import AUTH_TOKEN, sms_form, twilio_signature
from tests.support.clinic import ROUTINE
from tests.support.servers import serving


class Door:
    """A listener whose watch the test steps."""

    def __init__(self, clinic, context, http):
        self.clinic, self.http, self._watch = clinic, http, Watch(context)

    def alarms_after(self, *pushes):
        for push in pushes:
            self.clinic.clock.advance(minutes=3)
            push()
        self._watch.step()
        self.clinic.settle()
        self.clinic.alerter.watch(at_once=True)
        self.clinic.settle()
        with self.clinic.db.read() as tx:
            return {row.name: row.detail for row in health.active_alarms(tx) if row.name.startswith("pushes")}


@pytest.fixture
def door(open_clinic):
    clinic = open_clinic(twilio={"auth_token": AUTH_TOKEN, "pseudonym_key": "p" * 32})
    context = Context(clinic.db, clinic.settings)
    with serving(create_app(context)) as url, httpx.Client(base_url=url) as http:
        yield Door(clinic, context, http)


def test_texts_signed_with_another_key_raise_an_alarm_though_chat_still_arrives(door):
    def text(**signing):
        form = sms_form(ROUTINE)
        signature = twilio_signature(str(door.http.base_url.join("/v1/twilio")), form, **signing)
        return door.http.post("/v1/twilio", data=form, headers={"X-Twilio-Signature": signature})

    def chat():
        door.http.post("/v1/messages", json=door.clinic.message(ROUTINE), headers=door.clinic.headers("ingest"))

    def refused():
        assert text(key="the new key").status_code == 403

    assert door.alarms_after(refused, chat, refused, chat) == {}
    detail = "Pushes to /v1/twilio keep being refused, with HTTP 403. The audit trail gives the reason."
    assert door.alarms_after(refused, chat) == {"pushes_refused:twilio": detail}
    assert any(detail in message["text"] for message in door.clinic.slack.messages)
    assert door.alarms_after(text) == {}


@sqlite_only
@pytest.mark.parametrize(
    ("method", "path", "role", "expected"),
    [
        ("POST", "/v1/messages", "ingest", {"pushes_refused:messages": "HTTP 422"}),
        ("POST", "/v1/questionnaires", "viewer", {"pushes_refused:questionnaires": "HTTP 403"}),
        ("PUT", "/v1/fhir/Communication/7", "viewer", {"pushes_refused:fhir": "HTTP 403"}),
        ("POST", "/v1/messages", None, {}),
        ("GET", "/v1/messages", "ingest", {}),
        ("POST", "/v1/messages/7/label", "viewer", {}),
    ],
)
def test_only_pushes_that_carry_a_token_or_signature_count(door, method, path, role, expected):
    def send():
        headers = door.clinic.headers(role) if role else {}
        assert door.http.request(method, path, json={"renamed": "fields"}, headers=headers).status_code >= 400

    alarms = door.alarms_after(send, send, send)
    assert alarms.keys() == expected.keys() and all(expected[name] in alarms[name] for name in expected)


@pytest.mark.parametrize(
    ("answers", "later", "expected"),
    [
        ([(0, 401), (1, 401), (5, 422)], 0, {"messages": 422}),
        ([(0, 307), (1, 503), (2, 307), (5, 307)], 0, {"messages": 307}),
        ([(0, 401), (1, 401), (2, 401), (4, 401)], 60, {}),
        ([(0, 401), (5, 401), (6, 202), (7, 401)], 0, {}),
        ([(0, 401), (1, 401), (5, 401)], 1440, {}),
        ([(0, 401), (1440, 401), (2880, 401)], 0, {}),
    ],
)
def test_refusals_must_repeat_and_last_with_no_accepted_push_between(answers, later, expected):
    refused, start = RefusedPushes(), datetime(2027, 1, 4, tzinfo=UTC)
    for minute, status in answers:
        refused.note("messages", status, start + timedelta(minutes=minute))
    assert refused.lasting(start + timedelta(minutes=minute + later)) == expected
