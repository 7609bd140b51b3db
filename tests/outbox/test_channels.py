"""Channels change, get archived and lose their settings. Every case stays in front of someone."""

import pytest
from typer.testing import CliRunner

from app.commands import deliveries
from crisis_alert.integrations.slack import client
from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.slack import CHANNEL, SECOND_CHANNEL, command, error, texts
from tests.support.watching import watch

NAME = f"#{CHANNEL.lower()}"


def unsent(clinic):
    return [row.route for row in clinic.rows(schema.deliveries) if row.sent_at is None]


def test_after_a_change_of_channel_unresolved_cases_get_cards_there(open_clinic, slack):
    clinic = open_clinic()
    for _ in range(3):
        clinic.push()
    clinic.click(slack.cards[1], "Claim")
    clinic.click(slack.cards[2], "Inappropriately flagged")
    slack.channels[CHANNEL]["is_archived"] = True

    clinic = open_clinic(slack=slack.settings(channel=SECOND_CHANNEL))
    clinic.settle()
    moved = slack.cards[3:]
    assert [(card["channel"], card["text"][-6:]) for card in moved] == [(SECOND_CHANNEL, f"case {n}") for n in (1, 2)]
    clinic.wait(seconds=301)
    assert f"archives/{SECOND_CHANNEL}/" in texts(slack.others[-1]["blocks"])[1]

    clinic.click(moved[0], "Claim")
    assert "Claimed by ana" in texts(moved[0]["blocks"])[0]
    assert unsent(clinic) == []


def test_naming_the_same_channel_another_way_posts_nothing_again(open_clinic, slack):
    open_clinic(slack=slack.settings(channel="#c0backup")).push()
    open_clinic(slack=slack.settings(channel=SECOND_CHANNEL)).settle()
    assert len(slack.cards) == 1


@pytest.mark.parametrize("restarts", [False, True])
def test_cards_follow_a_channel_that_is_renamed(open_clinic, slack, restarts):
    by_name = slack.settings(channel=NAME)
    clinic = open_clinic(slack=by_name)
    clinic.push(patient="one")
    slack.channels[CHANNEL]["name"] = "crisis-team"
    clinic = open_clinic(slack=by_name) if restarts else clinic
    clinic.push(patient="two")
    assert [(card["channel"], CRISIS in texts(card["blocks"])) for card in slack.cards] == [(CHANNEL, True)] * 2
    clinic.click(slack.cards[1], "Claim")
    assert "Claimed by ana" in texts(slack.cards[1]["blocks"])[0]


@pytest.mark.parametrize("private", [False, True])
def test_a_channel_that_takes_over_the_name_gets_text_only_if_it_is_private(open_clinic, slack, monkeypatch, private):
    monkeypatch.setattr(client, "PRIVACY_SECONDS", 0)
    clinic = open_clinic(slack=slack.settings(channel=NAME))
    clinic.push(patient="one")
    take_over_the_name(slack, is_private=private)
    clinic.push(patient="two")
    clinic.push(patient="three")
    later = slack.cards[1:]
    assert [(card["channel"], CRISIS in texts(card["blocks"])) for card in later] == [(SECOND_CHANNEL, private)] * 3
    assert [CRISIS in texts(card["posted"]["blocks"]) for card in later] == [False, private, private]


def take_over_the_name(slack, **namesake):
    slack.channels[CHANNEL]["name"] = "old-crisis-team"
    slack.channels[SECOND_CHANNEL] |= {"name": CHANNEL.lower(), **namesake}


def test_only_the_members_of_the_channel_that_gets_the_cards_may_act(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings(channel=NAME))
    clinic.push(patient="one")
    clinic.interact(command())
    take_over_the_name(slack, members=["UNEW"])
    clinic.push(patient="two")
    clinic.click(slack.cards[0], "Inappropriately flagged")
    assert [case.state for case in clinic.rows(schema.cases)] == ["open", "open"]
    refused = ["only for members" in clinic.interact(command(by=name)).json()["text"] for name in ("ana", "new")]
    assert refused == [True, False]


@pytest.mark.parametrize("patient", ["one", "two"])
def test_an_open_case_gets_a_thread_in_the_channel_that_took_the_name(open_clinic, slack, patient):
    clinic = open_clinic(slack=slack.settings(channel=NAME))
    clinic.push(patient="one")
    take_over_the_name(slack)
    clinic.push(IMMINENT, patient=patient)
    heads = [card["channel"] for card in slack.cards if not card.get("thread_ts") and "case 1" in card["text"]]
    assert heads == [CHANNEL, SECOND_CHANNEL]


def test_a_card_is_updated_while_slack_lists_no_channels(open_clinic, slack):
    by_name = slack.settings(channel=NAME, message_text="none")
    open_clinic(slack=by_name).push()
    slack.fault = lambda method, _, proceed: error("ratelimited") if method == "conversations.list" else proceed()
    open_clinic(slack=by_name).click(slack.cards[0], "Claim")
    assert "Claimed by ana" in texts(slack.cards[0]["blocks"])[0]


def test_a_channel_that_takes_the_name_without_the_app_stops_no_card(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings(channel=NAME))
    clinic.push(patient="one")
    take_over_the_name(slack)
    slack.fault = lambda _, arguments, proceed: (
        error("not_in_channel") if arguments.get("channel") == NAME else proceed()
    )
    clinic.push(patient="two")
    assert [card["channel"] for card in slack.cards] == [CHANNEL, CHANNEL]


def test_a_renamed_channel_raises_an_alarm_that_gives_its_id(open_clinic, slack):
    clinic = open_clinic(slack=slack.settings(channel=NAME))
    assert watch(clinic)["alarms"] == []
    slack.channels[CHANNEL]["name"] = "crisis-team"
    assert watch(clinic, minutes=6)["alarms"] == [f"channel:{NAME}"]
    assert f"Put its id, {CHANNEL}, in the settings" in slack.others[-1]["text"]


@pytest.mark.parametrize("change", [{"is_private": False}, {"is_ext_shared": True}])
def test_a_channel_that_is_opened_to_others_raises_an_alarm_and_loses_its_text(clinic, slack, monkeypatch, change):
    monkeypatch.setattr(client, "PRIVACY_SECONDS", 0)
    clinic.push(patient="one")
    clinic.push(patient="two")
    clinic.click(slack.cards[0], "Inappropriately flagged")
    clinic.click(slack.cards[1], "Claim")
    slack.channels[CHANNEL] |= change
    assert watch(clinic)["alarms"] == [f"channel:{CHANNEL}"]
    clinic.wait(seconds=10)
    assert [CRISIS in texts(card["blocks"]) for card in slack.cards] == [False, False]
    updates = len(slack.calls("chat.update"))
    watch(clinic, minutes=6)
    clinic.wait(seconds=10)
    assert len(slack.calls("chat.update")) == updates

    slack.channels[CHANNEL] |= {"is_private": True, "is_ext_shared": False}
    assert watch(clinic, minutes=6)["alarms"] == []
    clinic.wait(seconds=10)
    assert [CRISIS in texts(card["blocks"]) for card in slack.cards] == [False, True]


def test_a_channel_that_was_dropped_from_the_settings_gets_no_more_text(open_clinic, slack):
    open_clinic().push(patient="one", id="m")
    clinic = open_clinic(slack=slack.settings(channel=SECOND_CHANNEL))
    clinic.push(IMMINENT, patient="one", id="m")
    shown = {card["channel"]: IMMINENT in texts(card["blocks"]) for card in slack.cards}
    assert shown == {CHANNEL: False, SECOND_CHANNEL: True}


def test_a_deleted_card_is_posted_again(clinic, slack, ana):
    clinic.push()
    slack.delete(slack.cards[0])
    ana.rest("/alerts/1/claim", {})
    clinic.settle()
    assert ["Claimed by ana" in texts(card["blocks"])[0] for card in slack.cards] == [True]


def test_a_route_that_lost_its_settings_keeps_its_alarm_until_it_is_retired(open_clinic, slack, receiver, database_url):
    open_clinic()
    clinic = open_clinic(slack=None, watchdog={"heartbeat_url": receiver.url})
    clinic.clock.advance(minutes=-11)
    with clinic.db.begin() as tx:
        tx.execute(schema.routes.update().values(seen_at=tx.now))
    clinic.clock.advance(minutes=11)
    clinic.push()
    clinic.alerter.watch()
    assert (clinic.http.get("/readyz").json()["alarms"], receiver.requests) == (["undelivered:slack"], [])

    said = CliRunner().invoke(deliveries.app, ["retire"], env={"CRISIS_ALERT_DATABASE_URL": database_url}).stdout
    clinic.alerter.watch()
    assert said == "Retired: slack, slack_update.\n"
    assert (clinic.http.get("/readyz").json()["alarms"], len(receiver.requests), unsent(clinic)) == ([], 1, [])


def test_after_a_fall_over_further_messages_and_notices_follow_the_card(open_clinic, slack):
    clinic = open_clinic(escalation={"channel": SECOND_CHANNEL})
    slack.channels[CHANNEL]["is_archived"] = True
    clinic.push(CRISIS, "p", id="same")
    clinic.click(slack.cards[0], "Claim")
    clinic.push("nobody called", "p")
    clinic.wait(seconds=2)
    clinic.push(IMMINENT, "p", id="same")
    further, notice = slack.others
    assert "nobody called" in texts(further["blocks"]) and "new IMMINENT alert" in notice["text"]


def test_where_no_card_can_be_edited_they_are_not_replaced_without_end(clinic, slack):
    faults = {"chat.update": "cant_update_message", "conversations.info": "service_unavailable"}
    slack.fault = lambda method, _, proceed: error(faults[method]) if method in faults else proceed()
    clinic.push(IMMINENT)
    assert len(slack.cards) == 2


def test_a_channel_whose_members_cannot_be_listed_raises_an_alarm(clinic, slack):
    slack.fault = lambda method, _, proceed: error("missing_scope") if method.startswith("conv") else proceed()
    for _ in range(2):
        clinic.alerter.watch()
        clinic.settle()
    assert clinic.http.get("/readyz").json()["alarms"] == [f"channel:{CHANNEL}"]


def test_a_card_is_mended_and_not_replaced_when_the_app_is_invited_back(clinic, slack):
    clinic.push()
    slack.fault = lambda method, _, proceed: error("not_in_channel") if method == "chat.update" else proceed()
    clinic.click(slack.cards[0], "Claim")
    clinic.wait(seconds=20)
    slack.fault = lambda method, _, proceed: proceed()
    clinic.wait(seconds=20)
    (card,) = slack.cards
    assert any("Claimed by" in text for text in texts(card["blocks"]))
