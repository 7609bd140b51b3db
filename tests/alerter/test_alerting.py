"""A message becomes a card, and a click becomes a label."""

import json
from datetime import timedelta

import pytest

from crisis_alert.store import schema
from crisis_alert.store.values import Kind
from crisis_alert.triage import messages
from crisis_alert.triage.incoming import Message
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE
from tests.support.slack import CHANNEL, click, error, signed, texts


def test_a_crisis_becomes_one_card_and_a_routine_message_none(open_clinic):
    clinic = open_clinic(chart_url="https://emr.example/chart/{patient_id}", page_url="https://alerts.example")
    clinic.push(ROUTINE, "p/1")
    message_id = clinic.push(CRISIS, "p/1")

    (card,) = clinic.slack.messages
    shown = texts(card["blocks"])
    assert {CRISIS, ROUTINE, "Patient: p/1", f"Message: {message_id}"} <= set(shown)
    assert {"Appropriately flagged", "Inappropriately flagged", "Claim"} <= set(shown)
    assert "<https://emr.example/chart/p%2F1|Open the chart>" in shown
    assert "<https://alerts.example/cases/1|Open the case>" in shown
    assert any(text.startswith("Reasons: ") for text in shown)
    assert any(text.startswith("Sent: <!date^") for text in shown)
    assert (card["unfurl_links"], card["unfurl_media"]) == (False, False)


def test_a_click_is_stored_and_shown_and_a_repeat_changes_nothing(clinic):
    clinic.push()
    (card,) = clinic.slack.cards
    clinic.click(card, "Appropriately flagged")
    clinic.restart()
    clinic.click(card, "Appropriately flagged")

    (label,) = clinic.rows(schema.labels)
    assert (label.label, label.actor, label.actor_name) == ("crisis", "slack:UANA", "ana")
    assert label.created_at == clinic.clock()
    assert "Appropriately flagged, says ana" in texts(card["blocks"])[0]
    assert "Claimed by ana" in texts(card["blocks"])[0]


def test_a_wrong_click_is_corrected_and_its_replay_does_not_undo_that(clinic):
    clinic.push()
    (card,) = clinic.slack.cards
    wrong = click(card, "Inappropriately flagged")
    clinic.interact(wrong)
    assert clinic.rows(schema.cases)[0].state == "resolved"
    clinic.click(card, "Appropriately flagged")
    clinic.interact(wrong)

    assert [row.label for row in clinic.rows(schema.labels)] == ["not_crisis", "crisis"]
    assert clinic.rows(schema.cases)[0].state == "claimed"


@pytest.mark.parametrize("forgery", [{"secret": "another"}, {"age": 400}, {"age": -400}])
def test_an_unsigned_or_old_click_is_refused(clinic, forgery):
    clinic.push()
    payload = click(clinic.slack.cards[0], "Inappropriately flagged")
    assert clinic.http.post("/slack/events", **signed(payload, **forgery)).status_code == 401
    garbled = {"X-Slack-Request-Timestamp": "soon", "X-Slack-Signature": "v0=0"}
    assert clinic.http.post("/slack/events", content=b"\xff", headers=garbled).status_code == 401
    assert clinic.rows(schema.labels) == []


def test_a_signed_payload_of_another_shape_gets_a_400(clinic):
    assert clinic.http.post("/slack/events", **signed({"type": "block_actions"})).status_code == 400


@pytest.mark.parametrize(
    "text",
    [
        f"{CRISIS}. I can't go on & I'm \"done\" <3 <!channel> @here *sorry* :smile: 😞",
        f"{CRISIS} <https://evil.example|click> <@UANA>",
    ],
)
def test_patient_text_reads_as_typed_and_pings_nobody(clinic, text):
    clinic.push(text, "<!here>")
    clinic.click(clinic.slack.cards[0], "Claim")
    card = clinic.slack.cards[0]
    for version in (card["posted"], card):
        assert text in texts(version["blocks"], "plain_text")
        live = " ".join([version["text"], *texts(version["blocks"], "mrkdwn")])
        assert not any(part in live for part in ("kill", "here", "channel", "evil", "<@"))
        assert "Crisis alert" in version["text"]
        assert "kill" not in json.dumps(version["blocks"][0])


@pytest.mark.parametrize("filler", [f"{ROUTINE} " * 130, "&" * 700 + ". ", "😞 " * 2000 + ". ", f"{ROUTINE} " * 2400])
def test_a_long_message_posts_and_shows_what_raised_the_alert(clinic, filler):
    clinic.push(f"{filler}{CRISIS}.")
    assert len(clinic.slack.calls("chat.postMessage")) == 1
    assert CRISIS in texts(clinic.slack.cards[0]["blocks"])[1]


@pytest.mark.parametrize(
    ("rule", "channel"),
    [
        ("none", {}),
        ("full", {"is_private": False}),
        ("full", {"is_ext_shared": True}),
        ("full", {"is_pending_ext_shared": True}),
        ("full", None),
    ],
)
def test_text_goes_only_to_a_covered_workspace_and_a_confirmed_private_channel(open_clinic, slack, rule, channel):
    if channel is None:
        slack.fault = lambda method, _, proceed: error("missing_scope") if "info" in method else proceed()
    slack.channels[CHANNEL].update(channel or {})
    clinic = open_clinic(slack=slack.settings(message_text=rule), public_url="https://alerts.example")
    clinic.push(ROUTINE, "p")
    clinic.push(CRISIS, "p")
    clinic.click(slack.cards[0], "Appropriately flagged")

    sent = b"".join(request.body for request in slack.requests).decode()
    assert not any(word in sent for word in ("kill", "myself", "Thursday"))
    assert "https://alerts.example/cases/1" in json.dumps(slack.cards[0])


def test_an_edit_raises_a_decision_but_never_withdraws_or_repeats_an_alert(clinic):
    for text in (ROUTINE, CRISIS, "never mind", CRISIS, ROUTINE):
        clinic.push(text, "p", id="same")
    (card,) = clinic.slack.messages
    assert CRISIS in texts(card["blocks"])
    assert len(clinic.rows(schema.assessments)) == 3


@pytest.mark.parametrize("field", ["edited_at", "sent_at"])
@pytest.mark.parametrize("as_one_list", [False, True])
def test_an_edit_back_to_earlier_words_counts_and_a_replay_of_any_delivery_does_not(clinic, field, as_one_list):
    wordings = [ROUTINE, "Friday, I mean", ROUTINE, "Friday, I mean", ROUTINE]
    times = [(clinic.clock() - timedelta(minutes=9 - step)).isoformat() for step in range(len(wordings))]
    sent = [
        clinic.message(text, "p", id="same", sent_at=times[0]) | {field: at}
        for text, at in zip(wordings, times, strict=True)
    ]
    for count in [len(sent)] if as_one_list else range(1, len(sent) + 1):
        for body in (sent[:count], *reversed(sent[:count]), *sent[:count]):
            assert clinic.post(body).status_code == 202
            clinic.settle()
            assert [row.text for row in clinic.rows(schema.messages)] == [wordings[count - 1]]
            assert len(clinic.rows(schema.assessments)) == count


def test_earlier_words_stay_a_replay_unless_they_are_dated_after_an_edit_that_had_no_time(clinic):
    for text, minutes, stands in [
        (ROUTINE, -9, ROUTINE),
        ("Ok", None, "Ok"),
        (ROUTINE, -8, "Ok"),
        (ROUTINE, 1, ROUTINE),
    ]:
        edited_at = minutes and (clinic.clock() + timedelta(minutes=minutes)).isoformat()
        clinic.push(text, "p", id="same", sent_at="2020-01-01T00:00Z", edited_at=edited_at)
        assert clinic.rows(schema.messages)[0].text == stands


def test_a_crisis_edited_away_before_it_was_assessed_still_alerts(clinic):
    clinic.post([clinic.message(text, "p", id="same") for text in (CRISIS, "never mind")])
    clinic.settle()
    assert CRISIS in texts(clinic.slack.cards[0]["blocks"])


def test_an_edit_to_imminent_pings_the_channel_and_waits_for_a_new_acknowledgement(clinic):
    clinic.push(CRISIS, "p", id="same")
    clinic.click(clinic.slack.cards[0], "Claim")
    clinic.push(IMMINENT, "p", id="same")

    (card,), (notice,) = clinic.slack.cards, clinic.slack.others
    assert {IMMINENT, "Acknowledge"} <= set(texts(card["blocks"]))
    assert notice["text"].startswith("<!channel>")


def test_a_dismissal_does_not_cover_words_added_later(clinic):
    clinic.push(CRISIS, "p", id="same")
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.push(f"{CRISIS}. I mean it.", "p", id="same")
    assert clinic.rows(schema.cases)[0].state == "open"
    assert "edited" in clinic.slack.others[0]["text"]


def test_one_id_used_for_two_patients_is_two_messages(clinic):
    clinic.push(ROUTINE, "first", id="1")
    clinic.push(CRISIS, "second", id="1")
    assert "Patient: second" in texts(clinic.slack.cards[0]["blocks"])


def test_a_dismissal_of_words_that_have_since_changed_is_refused(clinic):
    clinic.push(CRISIS, "p", id="same")
    stale = click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.push(IMMINENT, "p", id="same")
    clinic.interact(stale)
    assert "has edited this message" in clinic.slack.wait_for_ephemeral()[0]["text"]
    assert clinic.rows(schema.labels) == []


def test_an_unreadable_edit_of_a_dismissed_alert_reopens_it(clinic):
    clinic.push(IMMINENT, "p", id="same")
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.push("我今晚真的撑不下去了", "p", id="same")
    assert (clinic.rows(schema.cases)[0].state, clinic.rows(schema.messages)[0].decision) == ("open", "alert")


def test_history_stays_history_when_read_again_and_ranks_below_live_messages(clinic):
    old = Message("old", "p", CRISIS, clinic.clock() - timedelta(days=300))
    for kind in (Kind.BACKFILL, Kind.LIVE):
        with clinic.db.begin() as tx:
            messages.store(tx, [old], kind)
        clinic.settle()
    assert clinic.slack.messages == []
    assert clinic.rows(schema.messages)[0].review_rank <= 0
