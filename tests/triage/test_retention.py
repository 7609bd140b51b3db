"""What is erased stays nowhere: not in a table, an attribute or a Slack post."""

import json
import sqlite3

from crisis_alert.store import schema
from tests.support.clinic import CRISIS, ROUTINE


def everything(clinic):
    stored = [[tuple(row) for row in clinic.rows(table)] for table in schema.metadata.sorted_tables]
    return repr(stored) + json.dumps([message.get("blocks") for message in clinic.slack.messages])


def expire(clinic, **wait):
    clinic.clock.advance(**wait)
    clinic.alerter.clean_up()
    clinic.settle()


def test_no_post_keeps_or_gains_text_that_is_erased(open_clinic, slack):
    clinic = open_clinic(retention_days=30)
    clinic.push("How is the zebra?", "p", sender="nurse")
    clinic.push("The zebra is well", "p")
    clinic.clock.advance(days=2)
    clinic.push(f"{CRISIS} giraffe", "p")
    clinic.push("and the giraffe too", "p")
    clinic.wait(seconds=2)
    clinic.click(slack.cards[0], "Inappropriately flagged")
    assert "zebra" in str(slack.cards[0]["blocks"])
    clinic.clock.advance(days=20)
    clinic.push("My newest okapi", "p")

    expire(clinic, days=9)
    assert "zebra" not in everything(clinic) and "giraffe" in str(slack.cards[0]["blocks"])
    expire(clinic, days=2)
    assert "giraffe" not in everything(clinic)
    assert not any(b"okapi" in request.body for request in slack.requests)


def test_erasing_a_patient_reaches_staff_turns(clinic, admin):
    clinic.push("How is the zebra?", "p", sender="nurse")
    clinic.push(ROUTINE, "p")
    assert admin.rest("/erasures", {"patient_id": "p"}).json() == {"messages": 1}
    assert "zebra" not in everything(clinic)


def test_a_query_keeps_only_the_columns_that_a_setting_names(open_clinic, tmp_path):
    with sqlite3.connect(tmp_path / "emr.db") as emr:
        emr.execute("CREATE TABLE chat AS SELECT 1 id, 'p' patient_id, 'zebra' body, datetime() sent_at, 'north' site")
    query = "SELECT c.*, body AS text FROM chat c WHERE sent_at >= :since"
    clinic = open_clinic(sql_source={"url": f"sqlite:///{tmp_path / 'emr.db'}", "query": query, "attributes": "site"})
    clinic.alerter.pollers[0].poll()
    assert [message.attributes for message in clinic.rows(schema.messages)] == [{"site": "north"}]


def test_columns_stored_before_they_had_to_be_named_are_hidden_and_expire(open_clinic, person):
    source = {"url": "sqlite://", "query": ":since", "attributes": "site"}
    clinic = open_clinic(retention_days=30, sql_source=source)
    clinic.post([clinic.message(ROUTINE, attributes={"body": "zebra", "site": "north"}) for _ in range(6)])
    clinic.settle()
    with clinic.db.begin() as tx:
        tx.execute(schema.messages.update().values(raw_attributes=True))
    viewer = person(clinic, "viewer", "vic")

    def groups(attribute):
        return [group["name"] for group in viewer.rest("/reports/performance", attribute=attribute).json()["groups"]]

    assert (groups("body"), groups("site")) == (["(none)"], ["north"])
    assert 'value="body"' not in viewer.get("/reports").text
    expire(clinic, days=31)
    assert [message.attributes for message in clinic.rows(schema.messages)] == [{"site": "north"}] * 6


def test_old_clicks_sessions_and_deliveries_are_pruned_unless_a_case_needs_them(clinic, ana):
    clinic.push(CRISIS, "closed")
    clinic.push(CRISIS, "open")
    clinic.click(clinic.slack.cards[0], "Inappropriately flagged")
    clinic.click(clinic.slack.cards[1], "Claim")
    expire(clinic, days=1)
    assert (len(clinic.rows(schema.clicks)), {row.case_id for row in clinic.rows(schema.deliveries)} >= {1, 2}) == (
        2,
        True,
    )

    expire(clinic, days=91)
    assert clinic.rows(schema.clicks) == []
    assert {row.kind for row in clinic.rows(schema.tokens)} == {"bearer"}
    assert {row.case_id for row in clinic.rows(schema.deliveries)} - {None} == {2}
    assert len(clinic.slack.cards) == 2


def test_an_erased_fragment_does_not_live_on_in_the_next_messages_reasons(open_clinic, slack):
    clinic = open_clinic(retention_days=30)
    clinic.push("i just want to", "p")
    clinic.clock.advance(hours=1)
    clinic.push("die", "p")
    clinic.click(slack.cards[-1], "Inappropriately flagged")
    assert "want to" in str(clinic.rows(schema.assessments)[-1].reasons)
    expire(clinic, days=29, hours=23, minutes=30)
    assert "want to" not in everything(clinic) and clinic.rows(schema.messages)[1].text == "die"


def test_an_erasure_that_slack_refuses_is_on_record(clinic, slack, admin):
    clinic.push(CRISIS, "p")
    clinic.click(slack.cards[0], "Inappropriately flagged")
    slack.channels[slack.cards[0]["channel"]]["is_archived"] = True
    admin.rest("/erasures", {"patient_id": "p"})
    clinic.settle()
    assert admin.items("/audit", action="text.left_in_slack")[0]["detail"]["cause"] == "is_inactive"


def test_a_note_that_is_added_to_an_erased_message_does_not_bring_it_back(open_clinic, slack):
    clinic = open_clinic(retention_days=30)
    sent = clinic.push(text := f"{CRISIS}\n\nzebra", "p")
    clinic.click(slack.cards[0], "Inappropriately flagged")
    expire(clinic, days=31)
    for note in ("Filed to chart.", "Reviewed.", "Reviewed."):
        clinic.push(text := text.removesuffix(f"\n{note}") + f"\n{note}", "p", id=sent)
        assert "zebra" not in everything(clinic) and note in everything(clinic)
    assert [case.state for case in clinic.rows(schema.cases)] == ["resolved"]
    clinic.push(f"{text}\n\nI want to die", "p", id=sent)
    assert [case.state for case in clinic.rows(schema.cases)] == ["open"]
