"""Notes, contact attempts, follow-ups and cases opened by hand; and how an imminent case is kept moving."""

from datetime import timedelta

import pytest

from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.slack import SECOND_CHANNEL, command, texts, type_note


@pytest.fixture
def clinic(open_clinic, receiver):
    pager = {"routing_key": "k", "url": receiver.url}
    return open_clinic(escalation={"channel": SECOND_CHANNEL}, pagerduty=pager, retention_days=30)


def choose(value):
    return {"selected_option": {"value": value}}


def minutes_until_a_page(clinic, receiver, most=40):
    def pages():
        return sum(request.json["event_action"] == "trigger" for request in receiver.requests)

    before = pages()
    for minute in range(1, most + 1):
        clinic.wait(minutes=1)
        if pages() > before:
            return minute
    return None


def claimed(clinic, text):
    clinic.push(text, "p")
    clinic.click(clinic.slack.cards[0], "Appropriately flagged")
    return clinic.slack.cards[0]


def test_an_imminent_alert_climbs_a_step_a_minute(clinic, receiver):
    clinic.push(IMMINENT)
    assert minutes_until_a_page(clinic, receiver) == 3


def test_a_claimed_imminent_case_with_no_activity_escalates_again(clinic, receiver):
    card = claimed(clinic, IMMINENT)
    assert minutes_until_a_page(clinic, receiver, 10) is None
    clinic.click(card, "Log a contact attempt", **choose("no_answer"))
    assert minutes_until_a_page(clinic, receiver) == 15 + 3
    assert any(post["text"].startswith("<@UANA> Case 1 is imminent, and nothing") for post in clinic.slack.others)

    clinic.interact(type_note(card, "On the phone with her now"))
    assert receiver.requests[-1].json["event_action"] == "resolve"


def test_a_follow_up_reminds_its_owner_and_then_escalates(clinic, receiver):
    card = claimed(clinic, CRISIS)
    clinic.click(card, "Follow up", **choose("15"))
    assert any(text.startswith("*Follow up*") for text in texts(card["blocks"]))
    clinic.wait(minutes=14)
    assert clinic.slack.others == []
    assert minutes_until_a_page(clinic, receiver) == 1 + 15
    assert clinic.slack.others[0]["text"].startswith("<@UANA> The follow-up on case 1 is due")


def test_an_old_follow_up_does_not_excuse_a_new_imminent_alert(clinic, receiver, ana):
    claimed(clinic, CRISIS)
    ana.rest("/cases/1/follow-up", {"at": (due := clinic.clock() + timedelta(days=7)).isoformat()})
    clinic.wait(seconds=1)
    clinic.push(IMMINENT, "p")
    clinic.click(clinic.slack.cards[1], "Appropriately flagged")
    assert minutes_until_a_page(clinic, receiver) == 15 + 3
    assert clinic.rows(schema.cases)[0].follow_up_at == due


def test_a_false_alarm_leaves_an_imminent_cases_follow_up_in_force(clinic, receiver, ana):
    claimed(clinic, IMMINENT)
    ana.rest("/cases/1/follow-up", {"at": (clinic.clock() + timedelta(days=1)).isoformat()})
    clinic.wait(seconds=1)
    clinic.push(CRISIS, "p")
    clinic.click(clinic.slack.cards[1], "Inappropriately flagged")
    assert minutes_until_a_page(clinic, receiver, 20) is None


def test_a_follow_up_is_not_answered_by_dismissing_a_newer_alert(clinic, receiver):
    clinic.click(claimed(clinic, CRISIS), "Follow up", **choose("15"))
    clinic.wait(minutes=14)
    clinic.push(f"{CRISIS}, still", "p")
    clinic.wait(minutes=2)
    clinic.click(clinic.slack.cards[1], "Inappropriately flagged", by="ben")
    assert minutes_until_a_page(clinic, receiver) in (15, 16)


def test_a_dismissed_imminent_alert_neither_sets_the_pace_nor_absorbs_the_next_page(clinic, receiver):
    clinic.push(CRISIS, "p")
    for text in (IMMINENT, f"{IMMINENT}, really"):
        clinic.push(text, "p")
        assert minutes_until_a_page(clinic, receiver) == 3
        clinic.click(next(card for card in clinic.slack.cards if text in str(card)), "Inappropriately flagged")
    clinic.click(clinic.slack.cards[0], "Appropriately flagged")
    clinic.click(clinic.slack.cards[0], "Follow up", **choose("15"))
    assert minutes_until_a_page(clinic, receiver) == 15 + 15


def test_follow_up_arranged_does_not_cancel_the_follow_up(clinic):
    clinic.click(card := claimed(clinic, CRISIS), "Follow up", **choose("15"))
    clinic.click(card, "Resolve with an outcome", **choose("follow_up_arranged"))
    assert [(case.state, bool(case.follow_up_at)) for case in clinic.rows(schema.cases)] == [("claimed", True)]


@pytest.mark.parametrize(("text", "state"), [(IMMINENT, "claimed"), (CRISIS, "resolved")])
def test_could_not_reach_keeps_an_imminent_case_open_with_a_follow_up(clinic, text, state):
    clinic.click(claimed(clinic, text), "Resolve with an outcome", **choose("could_not_reach"))
    (case,) = clinic.rows(schema.cases)
    assert (case.state, case.follow_up_at) == (
        state,
        clinic.clock() + timedelta(minutes=15) if text == IMMINENT else None,
    )


def test_the_record_is_the_same_in_slack_and_by_rest_and_notes_are_patient_text(clinic, ana, viewer, admin):
    card = claimed(clinic, CRISIS)
    stale = type_note(card, "her zebra <!channel>")
    ana.rest("/cases/1/notes", {"text": "a zebra"})
    ana.rest("/cases/1/contact-attempts", {"result": "reached"})
    clinic.interact(stale)
    clinic.click(card, "Correct the category", **choose("self_harm"))

    record = ana.rest("/cases/1").json()
    assert [note["text"] for note in record["notes"]] == ["a zebra", "her zebra <!channel>"]
    assert (record["case"]["category"], record["contact_attempts"][0]["result"]) == ("self_harm", "reached")
    assert {"Note by ana: her zebra <!channel>", "Category: Self harm"} <= set(texts(card["blocks"], "plain_text"))
    assert "zebra" not in viewer.rest("/cases/1").text + admin.rest("/audit").text + ana.rest("/messages").text
    assert len(record["conversation"]) == 1 and len(admin.items("/audit", action="text.read")) == 3

    clinic.click(card, "Resolve with an outcome", **choose("referred"))
    clinic.clock.advance(days=31)
    clinic.alerter.clean_up()
    clinic.settle()
    assert "zebra" not in str([card["blocks"], *(clinic.rows(table) for table in schema.metadata.sorted_tables)])


def test_where_cards_hold_no_text_they_show_and_take_no_notes(open_clinic, slack, person):
    clinic = open_clinic(slack=slack.settings(message_text="none"))
    card = claimed(clinic, CRISIS)
    person(clinic, "specialist", "ben").rest("/cases/1/notes", {"text": "zebra"})
    clinic.settle()
    assert "zebra" not in str(card) and "input" not in {block["type"] for block in card["blocks"]}


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_a_faulty_entry_is_refused(clinic, ana):
    claimed(clinic, CRISIS)
    past = (clinic.clock() - timedelta(minutes=1)).isoformat()
    for path, body in (("notes", {"text": " "}), ("notes", {"text": "x" * 10_001}), ("follow-up", {"at": past})):
        assert ana.rest(f"/cases/1/{path}", body).status_code == 422
    assert ana.rest("/cases/9/notes", {"text": "x"}).status_code == 404


def test_a_case_opened_by_hand_is_its_openers_and_counts_for_no_model(clinic, ana):
    case = ana.rest("/cases", {"patient_id": "p", "category": "suicide", "text": "She rang the desk"}).json()
    clinic.settle()
    assert (case["state"], case["owner_name"], case["category"]) == ("claimed", "ana", "suicide")
    assert "She rang the desk" in texts(clinic.slack.cards[0]["blocks"])
    report = ana.rest("/reports/performance").json()
    assert (report["unassessed"], ana.items("/reports/misses")) == (0, [])

    assert "which ana has" in clinic.interact(command("new p imminent", by="ben")).json()["text"]
    assert clinic.rows(schema.alerts)[1].waiting_since is not None
    assert clinic.interact(command("new q", by="ben")).json()["text"] == "Case 2 is yours."
