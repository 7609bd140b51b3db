"""Nobody answers: each step follows on time, and nothing more is sent."""

import pytest

from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE
from tests.support.slack import CHANNEL, SECOND_CHANNEL, command, error, texts


@pytest.fixture
def laddered(open_clinic, receiver):
    return open_clinic(
        escalation={"mention": "SONCALL, UANA", "channel": SECOND_CHANNEL},
        pagerduty={"routing_key": "key", "url": receiver.url},
    )


def test_with_nothing_configured_the_channel_is_pinged_until_someone_claims(clinic):
    clinic.push()
    clinic.wait(seconds=299)
    assert clinic.slack.others == []
    for count in (1, 2, 3):
        clinic.restart()
        clinic.wait(seconds=1)
        clinic.wait(seconds=299)
        assert len(clinic.slack.others) == count
    assert all(message["text"].startswith("<!channel> 1 case") for message in clinic.slack.others)

    clinic.click(clinic.slack.cards[0], "Claim")
    clinic.wait(minutes=30)
    assert len(clinic.slack.others) == 3


def test_the_ladder_is_a_mention_a_second_channel_and_a_page(laddered, slack, receiver):
    laddered.push(CRISIS, "patient-7")
    laddered.wait(seconds=300)
    assert [m["text"][:27] for m in slack.others] == ["<!subteam^SONCALL> <@UANA> "]

    laddered.wait(seconds=300)
    assert [card["channel"] for card in slack.cards] == [CHANNEL, SECOND_CHANNEL]
    assert [m["text"][:10] for m in slack.others if m["channel"] == SECOND_CHANNEL] == ["<!channel>"]
    assert receiver.requests == []

    laddered.wait(seconds=300)
    laddered.wait(seconds=300)
    (page,) = receiver.requests
    assert (page.json["event_action"], page.json["payload"]["severity"]) == ("trigger", "critical")
    assert not any(word in page.body for word in (b"kill", b"patient-7"))

    laddered.click(slack.cards[1], "Claim")
    assert receiver.requests[1].json == {
        "routing_key": "key",
        "event_action": "resolve",
        "dedup_key": page.json["dedup_key"],
    }
    assert all("Claimed by ana" in texts(card["blocks"])[0] for card in slack.cards)


def test_a_released_case_climbs_the_ladder_again(laddered, slack, receiver):
    laddered.push()
    for _ in range(2):
        for _ in range(3):
            laddered.wait(seconds=300)
        laddered.click(slack.cards[0], "Claim")
        laddered.click(slack.cards[0], "Release")
    assert [page.json["event_action"] for page in receiver.requests] == ["trigger", "resolve"] * 2


def test_many_overdue_cases_make_one_reminder_per_interval(clinic):
    for _ in range(25):
        clinic.push()
        clinic.clock.advance(seconds=10)
    for _ in range(12):
        clinic.wait(seconds=50)

    first, second = clinic.slack.others
    assert first["text"][:18] == second["text"][:18] == "<!channel> 25 case"


def test_a_case_notifies_once_in_five_minutes_unless_its_urgency_rises(clinic):
    clinic.push(CRISIS, "p")
    clinic.click(clinic.slack.cards[0], "Claim")
    for seconds, text in ((10, f"{CRISIS}!"), (10, IMMINENT), (10, f"{IMMINENT}!")):
        clinic.clock.advance(seconds=seconds)
        clinic.push(text, "p")
    (notice,) = clinic.slack.others
    assert notice["text"].startswith("<!channel> Case 1 has a new IMMINENT alert")
    assert "thread_ts" not in notice
    assert not any("<!" in card["posted"]["text"] for card in clinic.slack.cards)

    clinic.click(clinic.slack.cards[-1], "Acknowledge")
    clinic.clock.advance(seconds=300)
    clinic.push(f"{CRISIS}, still", "p")
    assert clinic.slack.others[1]["text"].startswith("<@UANA> Case 1 has a further alert")


def test_a_dismissed_imminent_alert_does_not_quieten_the_next(clinic):
    for text in (CRISIS, IMMINENT):
        clinic.push(text, "p")
    clinic.click(clinic.slack.cards[1], "Inappropriately flagged")
    clinic.push(f"{IMMINENT}!", "p")
    assert [notice["text"][:10] for notice in clinic.slack.others] == ["<!channel>"] * 2


def test_with_no_slack_the_pager_hears_at_once_and_slack_catches_up_when_connected(open_clinic, slack, receiver):
    open_clinic(slack=None, pagerduty={"routing_key": "key", "url": receiver.url}).push()
    assert len(receiver.requests) == 1
    open_clinic().settle()
    assert len(slack.cards) == 1


def test_imminent_alerts_go_first_and_reminders_last(clinic):
    clinic.push()
    clinic.clock.advance(seconds=300)
    clinic.alerter.escalate()
    clinic.post([clinic.message(text) for text in (CRISIS, CRISIS, IMMINENT)])
    while clinic.alerter.assessors[0].step():
        pass
    clinic.settle()
    assert [m["text"].split(",")[0][:21] for m in clinic.slack.messages[1:]] == [
        "<!channel> IMMINENT: ",
        "Crisis alert",
        "Crisis alert",
        "<!channel> 4 case(s) ",
    ]


def test_a_claim_with_no_outcome_gets_a_reminder_each_hour(clinic):
    clinic.push()
    clinic.click(clinic.slack.cards[0], "Claim")
    for _ in range(5):
        clinic.wait(minutes=30)
    assert [m["text"] for m in clinic.slack.others] == ["<@UANA> 1 claimed case(s) still need an outcome."] * 2


@pytest.mark.parametrize("text", ["", "Я больше так не могу, всё очень плохо, помогите мне"])
def test_an_unreadable_message_heads_the_review_list_and_alerts_after_30_minutes(clinic, text):
    clinic.push(text)
    assert clinic.rows(schema.messages)[0].review_rank > 1
    clinic.wait(minutes=29)
    assert clinic.slack.cards == []
    clinic.wait(minutes=1)
    assert clinic.slack.cards[0]["text"].startswith("Message that could not be read")


def test_the_review_list_gets_a_periodic_digest(open_clinic):
    clinic = open_clinic(sample_share=1)
    clinic.push(ROUTINE)
    clinic.wait(minutes=239)
    assert clinic.slack.messages == []
    clinic.wait(minutes=1)
    clinic.wait(minutes=239)
    (digest,) = clinic.slack.messages
    assert digest["text"].startswith("1 message(s) wait for review. The oldest has waited 4.0 hours.")


@pytest.mark.parametrize("released", [True, False])
def test_a_standard_alert_that_waits_does_not_slow_an_imminent_case(laddered, slack, receiver, released):
    laddered.push(IMMINENT, "p")
    laddered.click(slack.cards[0], "Appropriately flagged")
    laddered.wait(minutes=14)
    laddered.push(CRISIS, "p")
    if released:
        laddered.interact(command("off", "ana"))
    for _ in range(3 if released else 4):
        laddered.wait(seconds=60)
    assert [page.json["event_action"] for page in receiver.requests] == ["trigger"]


def test_a_deleted_card_is_replaced_when_its_alert_escalates(clinic, slack):
    clinic.push()
    slack.fault = lambda method, _, proceed: error("message_not_found") if method == "chat.update" else proceed()
    clinic.wait(seconds=300)
    assert len(slack.cards) == 2
