"""However Slack fails, the alert reaches a person, and once where that can be known."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from alerter.service import Alerter
from alerter.single_run import run_once
from crisis_alert.outbox import deliveries
from crisis_alert.store import schema
from tests.support.clinic import CRISIS
from tests.support.servers import DROP, Answer, eventually
from tests.support.slack import CHANNEL, SECOND_CHANNEL, click, error, signed, texts

one_database = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


def fail_posts(slack, answer, *, times=1, stored=False, channel=CHANNEL):
    left = [times]

    def fault(method, arguments, proceed):
        if method != "chat.postMessage" or arguments["channel"] != channel or not left[0]:
            return proceed()
        left[0] -= 1
        if stored:
            proceed()
        return answer

    slack.fault = fault


def unsent(clinic):
    return [(row.route, row.event) for row in clinic.rows(schema.deliveries) if row.sent_at is None]


@one_database
@pytest.mark.parametrize(
    "answer",
    [
        error("service_unavailable"),
        error("fatal_error"),
        error("ratelimited"),
        error("rate_limited"),
        Answer(503),
        DROP,
    ],
)
def test_a_failed_post_is_retried_for_as_long_as_it_takes(clinic, answer):
    fail_posts(clinic.slack, answer, times=8)
    clinic.push()
    for _ in range(8):
        assert clinic.slack.cards == []
        clinic.wait(seconds=30)
    assert len(clinic.slack.cards) == 1
    assert unsent(clinic) == []


@pytest.mark.parametrize(
    "answer", [Answer(429, headers={"Retry-After": "2"}), error("ratelimited", **{"Retry-After": "2"})]
)
def test_a_surge_waits_out_each_429_and_all_of_it_arrives(clinic, slack, answer):
    allowed = [5]

    def fault(method, _arguments, proceed):
        allowed[0] -= method == "chat.postMessage"
        return proceed() if allowed[0] >= 0 else answer

    slack.fault = fault
    clinic.post([clinic.message() for _ in range(40)])
    clinic.settle()
    clinic.restart()
    clinic.wait(seconds=1.9)
    assert len(slack.calls("chat.postMessage")) == 6
    allowed[0] = 100
    clinic.wait(seconds=0.1)
    assert len({card["text"] for card in slack.cards}) == len(slack.cards) == 40


@pytest.mark.parametrize("answer", [DROP, Answer(500), error("internal_error"), Answer(200, b"<html>")])
@pytest.mark.parametrize("in_thread", [False, True])
@one_database
def test_a_post_that_slack_stored_without_saying_so_is_found_and_not_repeated(clinic, answer, in_thread):
    if in_thread:
        clinic.push(f"{CRISIS}!", "p")
    fail_posts(clinic.slack, answer, stored=True)
    clinic.push(CRISIS, "p")
    clinic.wait(seconds=1)
    assert (len(clinic.slack.cards), unsent(clinic)) == (1 + in_thread, [])
    clinic.click(clinic.slack.cards[-1], "Appropriately flagged")
    assert "says ana" in texts(clinic.slack.cards[-1]["blocks"])[0]


def test_when_the_history_cannot_be_read_the_alert_is_posted_again(clinic, slack):
    fail_posts(slack, DROP, stored=True)
    clinic.push()
    slack.fault = lambda method, _, proceed: error("missing_scope") if "history" in method else proceed()
    clinic.wait(seconds=1)
    assert len(slack.cards) == 2


def test_a_dead_senders_delivery_is_taken_over_when_its_lease_ends(clinic):
    clinic.post(clinic.message())
    clinic.alerter.assessors[0].step()
    with clinic.db.begin() as tx:
        deliveries.claim(tx, "slack")
    clinic.wait(seconds=7)
    assert clinic.slack.cards == []
    clinic.wait(seconds=1)
    assert (len(clinic.slack.calls("conversations.history")), len(clinic.slack.cards)) == (1, 1)


@one_database
@pytest.mark.parametrize(("refusals", "shows"), [(1, "not shown in this channel"), (2, CRISIS), (3, None)])
def test_a_refused_card_is_resent_at_once_in_a_simpler_form(clinic, refusals, shows):
    fail_posts(clinic.slack, error("invalid_blocks"), times=refusals)
    clinic.push(CRISIS, "p9")
    (message,) = clinic.slack.messages
    assert shows in texts(message["blocks"])[1] if shows else "Patient p9" in message["text"]


@pytest.mark.parametrize("code", ["not_authed", "is_archived", "channel_not_found", "a_new_error"])
def test_a_dead_channel_falls_over_at_once_raises_an_alarm_and_keeps_trying(open_clinic, slack, code):
    clinic = open_clinic(escalation={"channel": SECOND_CHANNEL})
    fail_posts(slack, error(code), times=-1)
    clinic.push()
    clinic.alerter.watch()
    clinic.settle()
    assert [card["channel"] for card in slack.cards] == [SECOND_CHANNEL]
    assert ("slack", "alert.created") in unsent(clinic)
    assert code in slack.others[0]["text"]
    ready = clinic.http.get("/readyz")
    assert (ready.status_code, ready.json()["status"], ready.json()["alarms"]) == (
        200,
        "degraded",
        ["undelivered:slack"],
    )

    fail_posts(slack, None, times=0)
    clinic.wait(seconds=30)
    clinic.alerter.watch()
    assert [card["channel"] for card in slack.cards] == [SECOND_CHANNEL, CHANNEL]
    assert clinic.http.get("/readyz").json()["status"] == "ok"


def test_when_all_of_slack_is_down_for_a_minute_the_pager_is_used(open_clinic, slack, receiver):
    clinic = open_clinic(escalation={"channel": SECOND_CHANNEL}, pagerduty={"routing_key": "k", "url": receiver.url})
    slack.fault = lambda *_: Answer(503)
    clinic.push()
    clinic.wait(seconds=59)
    assert receiver.requests == []
    clinic.wait(seconds=1)
    assert [page.json["event_action"] for page in receiver.requests] == ["trigger"]


def test_one_failing_delivery_holds_up_no_other(clinic, slack):
    slack.fault = lambda _, arguments, proceed: Answer(500) if "case 1" in arguments.get("text", "") else proceed()
    clinic.push()
    clinic.push()
    assert [card["text"] for card in slack.cards] == ["Crisis alert, case 2"]


def test_a_hanging_post_holds_up_no_other_and_a_click_during_it_is_shown(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings(timeout_seconds=60))
    clinic.clock.running = True
    released = threading.Event()

    def fault(method, arguments, proceed):
        answer = proceed()
        if method == "chat.postMessage" and "case 1" in arguments["text"]:
            released.wait(60)
        return answer

    slack.fault = fault
    clinic.alerter.start()
    try:
        for count in (1, 2):
            clinic.post(clinic.message())
            eventually(lambda count=count: len(slack.cards) == count)
        clinic.http.post("/slack/events", **signed(click(slack.cards[0], "Claim")))
        released.set()
        eventually(lambda: "Claimed by ana" in texts(slack.cards[0]["blocks"])[0])
    finally:
        released.set()
        clinic.alerter.stop()
    assert len(slack.cards) == 2


def test_a_deleted_card_is_not_updated_for_ever(clinic, slack):
    clinic.push()
    slack.fault = lambda method, _, proceed: error("message_not_found") if method == "chat.update" else proceed()
    clinic.click(slack.cards[0], "Claim")
    assert unsent(clinic) == []


def test_four_alerters_post_each_alert_once(clinic):
    alerters = [clinic.new_alerter() for _ in range(4)]
    for alerter in alerters:
        alerter.prepare()
    batch = [clinic.message(f"{CRISIS} {number}", f"p{number % 5}") for number in range(30)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(clinic.post, [batch, batch[::-1]] * 2))
        list(pool.map(Alerter.settle, alerters))
    clinic.settle()
    assert len(clinic.rows(schema.assessments)) == len(clinic.slack.cards) == 30
    assert sum("thread_ts" not in card for card in clinic.slack.cards) == 5


def test_a_fresh_crisis_waits_for_no_backlog(clinic):
    clinic.post([clinic.message() for _ in range(60)])
    for _ in range(3):
        clinic.alerter.assessors[0].step()
    clinic.post(clinic.message(CRISIS, "fresh"))
    clinic.alerter.assessors[0].step()
    clinic.alerter.couriers[0].step()
    assert "Patient: fresh" in texts(clinic.slack.cards[0]["blocks"])


def test_one_delivery_that_keeps_failing_raises_one_alarm(clinic, slack):
    slack.fault = lambda _, arguments, proceed: Answer(500) if "blocks" in arguments else proceed()
    clinic.push()
    for _ in range(12):
        clinic.alerter.watch()
        clinic.wait(seconds=20)
    assert [message["text"][:19] for message in slack.messages] == ["<!channel> *Alarm:*"]


@one_database
def test_a_single_run_ends_though_slack_stays_slow_and_uses_the_pager(open_clinic, slack, receiver):
    clinic = open_clinic(escalation={"fall_over_seconds": 0.5}, pagerduty={"routing_key": "k", "url": receiver.url})
    slack.fault = lambda *_: clinic.clock.advance(seconds=5) or DROP
    clinic.post([clinic.message() for _ in range(8)])
    assert run_once(clinic.alerter) == ["8 alert(s) are unsent on the slack route."]
    assert sum("case:" in page.json["dedup_key"][13:] for page in receiver.requests) == 8


def test_a_card_posted_while_the_channel_could_not_be_checked_gets_its_text_later(clinic, slack):
    slack.fault = lambda method, _, proceed: Answer(503) if method == "conversations.info" else proceed()
    clinic.push()
    assert CRISIS not in texts(slack.cards[0]["blocks"])
    slack.fault = lambda _method, _arguments, proceed: proceed()
    clinic.restart()
    clinic.wait(seconds=1)
    assert CRISIS in texts(slack.cards[0]["blocks"])


@one_database
def test_a_channel_may_be_given_by_name(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings(channel="#c0alerts"))
    clinic.push()
    clinic.click(slack.cards[0], "Claim")
    assert texts(slack.cards[0]["blocks"])[:2] == ["*Crisis alert, case 1*\nClaimed by ana", CRISIS]


@one_database
def test_a_card_that_was_posted_twice_is_found_later_so_that_its_text_can_expire(open_clinic, slack):
    clinic = open_clinic(retention_days=30)
    fail_posts(slack, DROP, stored=True)
    clinic.push()
    slack.fault = lambda method, _, proceed: Answer(503) if "history" in method else proceed()
    clinic.wait(seconds=1)
    assert [CRISIS in texts(card["blocks"]) for card in slack.cards] == [True, True]
    slack.fault = lambda method, _, proceed: proceed()
    clinic.wait(seconds=15)
    clinic.click(slack.cards[1], "Inappropriately flagged")
    clinic.clock.advance(days=31)
    clinic.alerter.clean_up()
    clinic.settle()
    assert (CRISIS in str([card["blocks"] for card in slack.messages]), unsent(clinic)) == (False, [])
