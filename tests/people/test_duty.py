"""Those on duty are mentioned before the channel."""

from urllib.parse import parse_qs, urlsplit

from alerter.workers import guarded
from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT
from tests.support.servers import Answer
from tests.support.slack import command


def say(clinic, words, by="ana"):
    return clinic.interact(command(words, by)).json()["text"]


def pings(clinic):
    return [
        " ".join(word for word in post["posted"]["text"].split()[:3] if word[0] == "<")
        for post in clinic.slack.messages
    ]


def alarms(clinic):
    clinic.alerter.watch()
    return clinic.http.get("/readyz").json()["alarms"]


def test_cards_and_a_first_reminder_mention_those_on_duty_and_later_ones_the_channel(clinic):
    say(clinic, "on")
    assert "On duty: ana" in say(clinic, "")
    clinic.push(CRISIS)
    clinic.push(IMMINENT)
    clinic.wait(seconds=60)
    clinic.wait(seconds=60)
    assert pings(clinic) == ["<@UANA>", "<@UANA>", "<@UANA>", "<@UANA> <!channel>"]


def test_with_nobody_on_duty_the_channel_is_mentioned_and_an_alarm_raised_while_duty_is_in_use(open_clinic):
    clinic = open_clinic(watchdog={"silent_minutes": 1e6})
    assert alarms(clinic) == []
    say(clinic, "on")
    clinic.clock.advance(hours=16)
    clinic.push(CRISIS)
    assert (pings(clinic), alarms(clinic)) == (["<!channel>"], ["nobody_on_duty"])
    clinic.settle()
    clinic.clock.advance(days=7)
    assert alarms(clinic) == []


def test_going_off_duty_shares_out_ones_cases_which_escalate_until_accepted(clinic):
    for name in ("ana", "ben", "cat"):
        say(clinic, "on", name)
    for _ in range(3):
        clinic.push()
        clinic.click(clinic.slack.cards[-1], "Claim")
    assert say(clinic, "off") == "You are off duty. Case 1 goes to ben. Case 2 goes to cat. Case 3 goes to ben."
    assert say(clinic, "off @cat", "ben").count("goes to cat") == 2
    assert say(clinic, "off", "cat").count("goes to the queue") == 3
    assert all(alert.waiting_since for alert in clinic.rows(schema.alerts))


def test_duty_by_rest(clinic, ana, ben, viewer):
    assert ana.rest("/duty/on", {}).json() == viewer.rest("/duty").json() == {"in_use": True, "on_duty": ["ana"]}
    clinic.push()
    ana.rest("/alerts/1/claim", {})
    assert ana.rest("/duty/off", {"to": "ana"}).status_code == 409
    assert ana.rest("/duty/off", {"to": "ben"}).json() == {"in_use": True, "on_duty": [], "cases": {"1": "ben"}}


def test_duty_follows_a_pagerduty_schedule(open_clinic, receiver, person):
    entries = []

    def oncalls(request):
        query = parse_qs(urlsplit(request.path).query)
        assert request.headers["Authorization"] == "Token token=rest-key"
        assert (query["schedule_ids[]"], query["include[]"]) == (["P1", "P2"], ["users"])
        at = int(query["offset"][0])
        return Answer(200, {"oncalls": entries[at : at + 100], "more": at + 100 < len(entries)})

    def shift(name, start):
        return {"user": {"email": f"{name}@clinic.example"}, "start": start, "end": None}

    receiver.answer = oncalls
    clinic = open_clinic(
        pagerduty={
            "routing_key": "k",
            "schedules": "P1,P2",
            "api_key": "rest-key",
            "api_url": receiver.url,
            "url": receiver.url,
        }
    )
    admin = person(clinic, "admin", "root")
    for name in ("ana", "ben"):
        admin.rest("/people", {"name": name, "role": "specialist", "email": f"{name}@clinic.example"})

    def on_duty(minutes=1):
        clinic.clock.advance(minutes=minutes)
        for job in clinic.alerter.team_jobs:
            guarded(job)
        return admin.rest("/duty").json()["on_duty"]

    entries[:] = [*[shift("stranger", None)] * 100, shift("ana", "monday"), shift("ana", "monday"), shift("ben", None)]
    assert on_duty() == on_duty(9) == on_duty(9) == ["ana", "ben"]
    say(clinic, "off")
    assert on_duty() == ["ben"]
    entries[:] = [shift("ana", "tuesday")]
    assert on_duty() == ["ana"]
    assert "until your scheduled shift ends" in say(clinic, "on")
    assert on_duty() == ["ana"]
    receiver.answer = lambda _: Answer(500)
    assert (on_duty(9), on_duty(2)) == (["ana"], [])


def test_going_off_duty_says_so_when_it_changes_nothing(clinic):
    assert say(clinic, "off").startswith("Nothing has changed")
    assert say(clinic, "new p Imminent") == "Case 1 is yours."
    assert say(clinic, "off") == "You are off duty. Case 1 goes to the queue."
