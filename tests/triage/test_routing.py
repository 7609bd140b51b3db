"""Rules choose a case's channel and who is mentioned. Whatever they miss, or cannot reach, goes to the default."""

import pytest

from app.settings import load_settings
from crisis_alert.errors import CrisisAlertError
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.slack import CHANNEL, SECOND_CHANNEL, command

ABUSE = "My husband hit me again last night"
RULES = [
    {"urgency": "imminent", "channel": SECOND_CHANNEL},
    {"attributes": {"state": ["CA", "OR"], "age_band": "13-17"}, "channel": SECOND_CHANNEL, "mention": "STEENS"},
    {"category": "domestic_violence", "mention": "UCAT"},
]


@pytest.fixture
def clinic(open_clinic):
    return open_clinic(routing=RULES)


def posts(clinic, since=0):
    return [(post["channel"], post["posted"]["text"].split()[0]) for post in clinic.slack.messages[since:]]


def test_the_first_matching_rule_decides_cards_and_reminders(clinic):
    clinic.push(CRISIS, attributes={"State": "ca", "age_band": "13-17"})
    clinic.push(CRISIS, attributes={"state": "CA"})
    clinic.push(ABUSE)
    assert posts(clinic) == [(SECOND_CHANNEL, "<!subteam^STEENS>"), (CHANNEL, "Crisis"), (CHANNEL, "<@UCAT>")]
    clinic.wait(seconds=300)
    assert [(post["channel"], post["text"].partition(" have")[0]) for post in clinic.slack.others] == [
        (SECOND_CHANNEL, "<!subteam^STEENS> 1 case(s)"),
        (CHANNEL, "<@UCAT> <!channel> 2 case(s)"),
    ]


def test_a_case_that_turns_imminent_follows_its_new_rule_and_members_there_can_act(clinic, slack):
    slack.channels[SECOND_CHANNEL]["members"] = ["UDAN"]
    for text in (CRISIS, IMMINENT, f"{CRISIS}, still"):
        clinic.push(text, "p")
    _, head, reply = slack.cards
    assert (head["channel"], reply["channel"], reply["thread_ts"]) == (SECOND_CHANNEL, SECOND_CHANNEL, head["ts"])
    clinic.click(head, "Claim", by="dan")
    assert all("Claimed by dan" in str(card["blocks"]) for card in slack.cards)


def test_a_broken_channel_falls_to_the_default_and_raises_an_alarm(clinic, slack):
    clinic.push(IMMINENT, "before")
    slack.channels[SECOND_CHANNEL]["is_archived"] = True
    clinic.push(IMMINENT, "after")
    clinic.push("nobody called", "before")
    for _ in range(3):
        clinic.wait(seconds=2)
    assert {post["channel"] for post in slack.messages[1:]} == {CHANNEL}
    assert (len(slack.cards), "nobody called" in str(slack.others)) == (3, True)

    clinic.alerter.watch()
    assert clinic.http.get("/readyz").json()["alarms"] == [f"channel:{SECOND_CHANNEL}"]
    slack.channels[SECOND_CHANNEL]["is_archived"] = False
    clinic.settle()
    clinic.alerter.watch()
    assert clinic.http.get("/readyz").json()["alarms"] == []


@pytest.mark.parametrize(
    ("rule", "cause"),
    [('category = "sadness"\nchannel = "C1"', "a category is one of"), ('urgency = "imminent"', "needs a channel")],
)
def test_a_faulty_rule_stops_the_program(tmp_path, monkeypatch, rule, cause):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "crisis-alert.toml").write_text(f"[[routing]]\n{rule}\n")
    with pytest.raises(CrisisAlertError, match=cause):
        load_settings()


def test_an_edit_that_turns_a_case_imminent_moves_it_too(clinic):
    sent = clinic.push(CRISIS, "p")
    clinic.push(IMMINENT, "p", id=sent)
    assert posts(clinic) == [(CHANNEL, "Crisis"), (SECOND_CHANNEL, "<!channel>")]


def test_its_owner_hears_of_that_in_the_first_channel(clinic, slack):
    sent = clinic.push(CRISIS, "p")
    clinic.click(slack.cards[0], "Claim")
    clinic.push(IMMINENT, "p", id=sent)
    assert {(CHANNEL, "<@UANA>"), (SECOND_CHANNEL, "<!channel>")} <= set(posts(clinic))


def test_a_rules_own_channel_is_mentioned_since_those_on_duty_may_not_be_in_it(clinic):
    clinic.interact(command("on", "ana"))
    clinic.push(CRISIS)
    clinic.push(IMMINENT)
    assert posts(clinic) == [(CHANNEL, "<@UANA>"), (SECOND_CHANNEL, "<!channel>")]


@pytest.mark.parametrize("step", [1, -1])
def test_a_broken_default_channel_neither_stops_nor_floods_the_reminders_in_another(clinic, slack, step):
    for attributes in [{"state": "CA", "age_band": "13-17"}, {}][::step]:
        clinic.push(CRISIS, attributes=attributes)
    slack.channels[CHANNEL]["is_archived"] = True
    for seconds in (300, 20, 20, 20):
        clinic.wait(seconds=seconds)
    assert [post["channel"] for post in slack.others] == [SECOND_CHANNEL]
