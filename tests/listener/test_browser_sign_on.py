"""Signing on with a third party's provider, and a page left alone, in a real browser."""

import json
import os
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx
import pytest
from playwright.sync_api import expect

from tests.listener.browsing import button, enter, press
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.ports import reserved_port
from tests.support.servers import eventually

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
COUNT_TONES = "window.tones = 0; OscillatorNode.prototype.start = OscillatorNode.prototype.stop = () => tones++"
NOTE = "Rang, and her sister is with her"


def leave_alone(tab, clinic):
    """Until it locks. The page first reports the last touch."""
    with tab.expect_response(lambda answer: "x-poll" in answer.request.headers):
        pass
    clinic.clock.advance(minutes=61)
    expect(tab.get_by_role("heading", name="Locked")).to_be_visible()


def choose(providers_tab, user):
    button(providers_tab, f"Authorize as {user}").click()


@pytest.fixture
def oidc(need):
    """oidc-provider-mock 0.4.8 cannot run on Authlib 1.10, so it has a process of its own, and an older one."""
    libraries = Path(sys.prefix, "oidc-provider")
    need(libraries.is_dir(), "the provider's Authlib is not installed: run `make test`")
    users = [{"sub": "ana", "name": "Ana Silva", "roles": ["specialist"]}, {"sub": "guest"}]
    issuer = f"http://localhost:{(port := reserved_port())}"
    command = [sys.executable, "-m", "oidc_provider_mock", f"--port={port}", "--require-nonce=true"]
    command += [f"--user-claims={json.dumps(user)}" for user in users]

    def answers():
        with suppress(httpx.TransportError):
            return httpx.get(f"{issuer}/jwks", verify=False).is_success

    with subprocess.Popen(command, env=os.environ | {"PYTHONPATH": str(libraries)}) as provider:
        try:
            eventually(answers)
            yield {"issuer": issuer, "client_id": "clinic", "client_secret": "secret"}
        finally:
            provider.kill()


@pytest.fixture
def roaming_tab(chromium):
    """It may visit the provider, which is another site. The provider's page asks a CDN for styles, and gets none."""
    with chromium.new_context() as context:
        context.route(re.compile(r"^(?!http://(localhost|127\.0\.0\.1):)"), lambda route: route.abort())
        yield context.new_page()


def test_signing_on_leads_to_the_case_and_does_again_after_a_lock(open_clinic, oidc, roaming_tab):
    clinic, tab = open_clinic(oidc=oidc), roaming_tab

    def sign_on(user):
        tab.get_by_role("link", name="Use single sign-on").click()
        choose(tab, user)

    clinic.push()
    tab.goto(f"{clinic.url}/cases/1")
    sign_on("guest")
    expect(tab.get_by_role("alert")).to_contain_text("has no role")
    sign_on("ana")
    expect(tab).to_have_url(f"{clinic.url}/cases/1")
    expect(tab.locator(".who")).to_contain_text("Ana Silva")
    leave_alone(tab, clinic)
    sign_on("ana")
    expect(tab.locator("blockquote")).to_contain_text(CRISIS)
    expect(tab).to_have_url(f"{clinic.url}/cases/1")

    tab.get_by_label("New note").fill(NOTE)
    leave_alone(tab, clinic)
    with tab.expect_popup() as opened:
        tab.get_by_role("link", name="Use single sign-on").click()
    choose(opened.value, "ana")
    expect(tab.get_by_label("New note")).to_have_value(NOTE)


@pytest.mark.parametrize("returning", ["ana", "ben"])
def test_a_lock_keeps_an_unsent_note_for_its_writer_alone(clinic, tab, returning):
    clinic.push()
    clinic.token("specialist", "ana")
    enter(tab, clinic)
    tab.goto(f"{clinic.url}/cases/1")
    tab.get_by_label("New note").fill(NOTE)
    leave_alone(tab, clinic)
    expect(tab.locator("textarea, blockquote")).to_have_count(0)
    assert tab.evaluate("Object.keys({ ...localStorage, ...sessionStorage })") == ["sound"]
    tab.get_by_label("Token").fill(clinic.token("specialist", returning))
    button(tab, "Sign in").click()
    expect(tab.get_by_label("New note")).to_have_value(NOTE if returning == "ana" else "")
    expect(tab.locator(".who")).to_contain_text(returning)
    if returning == "ana":
        press(tab, "Save the note")
        expect(tab.locator("#notes blockquote")).to_have_text(NOTE)
        assert tab.context.pages == [tab]
        button(tab, "Sign out").click()
        expect(tab).to_have_url(f"{clinic.url}/sign-in")


def test_a_queue_left_alone_hides_its_text_and_still_announces_an_alert(clinic, tab, ben):
    clinic.push()
    ben.press("/alerts/1/claim")
    clinic.token("specialist", "ana")
    enter(tab, clinic)
    tab.evaluate(f"() => {{ {COUNT_TONES} }}")
    button(tab, "Sound for new alerts").click()
    tab.locator("blockquote").select_text()  # This holds back an ordinary redraw.
    clinic.clock.advance(minutes=61)
    expect(tab.get_by_text("No alert is waiting")).to_be_visible()
    expect(button(tab, "Sound for new alerts")).to_have_attribute("aria-pressed", "true")
    tab.evaluate("tones = 0")
    assert clinic.post(clinic.message(IMMINENT)).is_success
    clinic.settle()
    expect(tab.get_by_text("1 alert waiting")).to_be_visible()
    expect(tab).to_have_title(re.compile(r"\(1\) "))
    assert tab.evaluate("tones") > 0 and "kill" not in tab.content()
    tab.get_by_label("Token").fill(clinic.token("specialist", "ana"))
    button(tab, "Sign in").click()
    expect(tab.locator("#case-2 blockquote")).to_contain_text(IMMINENT)


def test_a_key_keeps_a_page_open_and_one_that_is_not_live_locks_too(clinic, tab):
    clinic.push()
    clinic.token("specialist", "ana")
    enter(tab, clinic)
    tab.goto(f"{clinic.url}/alerts")
    for _ in range(2):
        clinic.clock.advance(minutes=40)
        with tab.expect_response(
            lambda answer: "status" in answer.url and "x-poll" not in answer.request.headers
        ) as told:
            tab.keyboard.press("Shift")
        assert "<h1>Locked" not in told.value.text()
    clinic.clock.advance(minutes=61)
    expect(tab.get_by_role("heading", name="Locked")).to_be_visible()
    expect(tab.locator("main table")).to_have_count(0)
    expect(tab.locator("[name=back]")).to_have_value("/alerts")
