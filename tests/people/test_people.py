"""One person, however they arrive."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from typer.testing import CliRunner

from alerter.single_run import run_once
from app.commands import people, token
from crisis_alert.errors import ConflictError, NotFoundError
from crisis_alert.people import directory
from crisis_alert.people.actor import SYSTEM
from crisis_alert.store import schema
from crisis_alert.triage import team
from tests.support.slack import click, command, signed, texts


@pytest.fixture
def cli(database_url):
    def run(app, *words):
        return (
            CliRunner()
            .invoke(app, words, env={"CRISIS_ALERT_DATABASE_URL": database_url}, catch_exceptions=False)
            .stdout
        )

    return run


def owners(clinic):
    return [(case.state, case.owner) for case in clinic.rows(schema.cases)]


def test_who_claims_in_slack_is_the_same_person_by_rest(clinic, cli, ana):
    cli(people.app, "add", "ana", "--email", "ana@Clinic.example", "--role", "specialist")
    clinic.push()
    clinic.click(clinic.slack.cards[0], "Appropriately flagged")
    assert owners(clinic) == [("claimed", "user:ana")]
    assert ana.rest("/alerts/1/label", {"label": "not_crisis"}).json()["case_state"] == "resolved"
    assert "ana\tspecialist\tana@clinic.example\tUANA" in cli(people.app, "list")


def test_a_member_with_no_record_can_act_and_keeps_their_cases_and_labels_once_joined(clinic, admin):
    clinic.push()
    clinic.click(clinic.slack.cards[0], "Appropriately flagged", by="ben")
    clinic.interact(command("on", by="ben"))
    admin.rest("/people", {"name": "Ben Ode", "role": "specialist", "email": "ben@clinic.example"})
    run_once(clinic.alerter)
    assert owners(clinic) == [("claimed", "user:Ben Ode")]
    assert admin.rest("/duty").json()["on_duty"] == ["Ben Ode"]
    assert [(label.actor, label.actor_name) for label in clinic.rows(schema.labels)] == [("slack:UBEN", "ben")]


@pytest.mark.parametrize("has_clicked", [True, False])
def test_removal_ends_sessions_tokens_and_clicks_and_their_cases_escalate(clinic, cli, ana, has_clicked):
    cli(people.app, "add", "ana", "--email", "ana@clinic.example", "--role", "specialist")
    clinic.push()
    clinic.click(clinic.slack.cards[0], "Claim") if has_clicked else ana.rest("/alerts/1/claim", {})
    assert cli(people.app, "remove", "ana") == "Removed. 1 case(s) went back to the queue.\n"

    clinic.wait(seconds=120)  # The command ran on the real clock, which is ahead.
    clinic.click(clinic.slack.cards[0], "Claim")
    assert (owners(clinic), ana.rest("/alerts").status_code, ana.get("/").url.path) == (
        [("open", None)],
        401,
        "/sign-in",
    )
    clinic.wait(seconds=300)
    assert "nobody has acknowledged" in clinic.slack.others[-1]["text"]


def test_someone_who_returns_is_joined_to_their_new_slack_account(clinic, cli, slack):
    add = ("add", "ana", "--email", "ana@clinic.example", "--role", "specialist")
    cli(people.app, *add)
    run_once(clinic.alerter)
    cli(people.app, "remove", "ana")
    slack._users_lookupbyemail = lambda _: {"user": {"id": "UANA2"}}
    cli(people.app, *add)
    run_once(clinic.alerter)
    assert [person.chat_id for person in clinic.rows(schema.people) if person.name == "ana"] == ["UANA2"]


def test_revoking_the_last_way_in_releases_their_cases(clinic, cli, ana):
    clinic.push()
    ana.rest("/alerts/1/claim", {})
    assert "1 case(s) went back" in cli(token.app, "revoke", "ana")
    assert owners(clinic) == [("open", None)]


def test_a_lower_role_takes_effect_at_once(clinic, admin, ana):
    clinic.push()
    ana.rest("/alerts/1/claim", {})
    admin.rest("/people", {"name": "ana", "role": "viewer", "email": "ana@clinic.example"})
    clinic.settle()
    clinic.click(clinic.slack.cards[0], "Claim")
    assert (owners(clinic), ana.rest("/alerts").status_code) == ([("open", None)], 401)


def test_a_token_makes_its_person_and_bad_records_are_refused(clinic, admin, ana):
    assert [(person["name"], person["role"]) for person in admin.items("/people")] == [
        ("ana", "specialist"),
        ("root", "admin"),
    ]
    admin.rest("/people", {"name": "ana", "role": "specialist", "email": "a@clinic.example"})
    for body, status in (({"email": "A@clinic.example"}, 409), ({"email": "nobody"}, 422), ({"name": " "}, 422)):
        assert admin.rest("/people", {"name": "bo", "role": "viewer"} | body).status_code == status
    assert [who.rest("/people/remove", {"name": "bo"}).status_code for who in (admin, ana)] == [404, 403]


@pytest.mark.parametrize("database_url", ["postgresql"], indirect=True)
def test_of_acts_at_one_moment_in_slack_on_the_page_and_by_rest_one_wins(clinic, ben, person):
    cat = person(clinic, "specialist", "cat")
    for alert in range(1, 6):
        clinic.push()
        on_page, seen = ben.form("/", f"/alerts/{alert}/claim"), cat.rest(f"/alerts/{alert}").json()["seen"]
        in_slack = signed(click(clinic.slack.cards[-1], "Claim"))
        with ThreadPoolExecutor() as pool:
            pool.submit(clinic.http.post, "/slack/events", **in_slack)
            pool.submit(on_page)
            pool.submit(cat.rest, f"/alerts/{alert}/label", {"label": "not_crisis", "seen": seen})
        timeline = [entry["action"] for entry in cat.rest(f"/cases/{alert}").json()["timeline"]]
        assert timeline.count("case.claimed") + timeline.count("case.resolved") == 1
    assert sum(entry.action == "act.refused" for entry in clinic.rows(schema.audit)) == 10


def test_a_hand_over_on_the_page_reaches_the_new_owner_in_slack(clinic, admin, ana):
    admin.rest("/people", {"name": "Ben Ode", "role": "specialist", "email": "ben@clinic.example"})
    run_once(clinic.alerter)
    clinic.push()
    ana.press("/alerts/1/claim")
    ana.press("/cases/1/hand-over", to="Ben Ode")
    clinic.settle()
    assert clinic.slack.others[0]["text"].startswith("<@UBEN> Case 1 was handed over to Ben Ode")
    clinic.click(clinic.slack.cards[0], "Acknowledge", by="ben")
    assert "Claimed by Ben Ode" in texts(clinic.slack.cards[0]["blocks"])[0]


@pytest.mark.parametrize("typed", ["Zoé Ode ", " zoé  ODE", "Zoe\u0301\u00a0Ode"])
def test_a_name_typed_another_way_is_the_same_person(clinic, cli, admin, ana, typed):
    cli(people.app, "add", "Zoé Ode ", "--role", "viewer")
    cli(people.app, "add", typed, "--role", "specialist")
    cli(token.app, "create", typed, "--role", "specialist")
    assert [person["name"] for person in admin.items("/people")] == ["ana", "root", "Zoé Ode"]
    assert "\nZoé Ode\tspecialist" in cli(token.app, "list")
    assert admin.press("/people/add", name=typed, role="viewer").status_code == 409

    clinic.push()
    ana.rest("/alerts/1/claim", {})
    version = clinic.rows(schema.cases)[0].version
    ana.rest("/cases/1/hand-over", {"version": version, "to": typed})
    assert owners(clinic)[0][1] == "user:Zoé Ode"
    assert "1 case(s) went back" in cli(token.app, "revoke", typed)
    assert cli(people.app, "remove", typed).startswith("Removed.")
    for path in ("/people/remove", "/people/change"):
        assert admin.post(path, data={"csrf": admin.csrf, "name": "Root ", "role": "viewer"}).status_code == 409


def test_two_stored_names_that_are_alike_stay_two_people(clinic, cli, ana):
    with clinic.db.begin() as tx:
        tx.execute(schema.people.insert().values(name="ana ", role="viewer", added_at=tx.now))
    with pytest.raises(ConflictError, match="'ana' or 'ana '"), clinic.db.begin() as tx:
        directory.stored_name(tx, "ANA")
    assert "'ana' is stored as another person" in cli(people.app, "remove", "ana ")
    assert cli(people.app, "list").startswith("ana\tspecialist")


def test_revoking_a_name_that_only_old_tokens_have_spares_its_namesake(clinic, ana):
    with clinic.db.begin() as tx:
        old = {"name": "Ana", "role": "viewer", "kind": "bearer", "digest": "", "revoked_at": tx.now}
        tx.execute(schema.tokens.insert().values(created_at=tx.now, **old))
    with pytest.raises(NotFoundError), clinic.db.begin() as tx:
        team.revoke_tokens(tx, "Ana", SYSTEM)
