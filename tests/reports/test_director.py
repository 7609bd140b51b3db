"""The director's report, on work done through the running service."""

import csv
import json
import re
from contextlib import nullcontext
from datetime import UTC, datetime, timedelta

import pytest
from typer.testing import CliRunner

from app.cli import cli
from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.people.actor import SYSTEM, Actor, person_actor
from crisis_alert.people.roles import Holder, Role
from crisis_alert.reports.flat import flat
from crisis_alert.store.values import Label, Outcome
from crisis_alert.triage import acts, case_record, team
from crisis_alert.triage.checks import Act
from tests.support.clinic import CRISIS, IMMINENT

MARCH = {"first": "2026-03-01", "last": "2026-03-31"}
MONDAY_AT_NINE = datetime(2026, 3, 9, 13, tzinfo=UTC)
ANA, BEN = person_actor("ana"), person_actor("ben")
on_sqlite = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)


@pytest.fixture
def clinic(open_clinic):
    clinic = open_clinic(slack=None, timezone="America/New_York")
    clinic.clock.advance(seconds=(MONDAY_AT_NINE - clinic.clock()).total_seconds())
    return clinic


def do(clinic, who, act, *arguments):
    with clinic.db.begin() as tx:
        act(tx, Act(who), *arguments)


def follow_up(clinic, who, case_id, **span):
    do(clinic, who, case_record.set_follow_up, case_id, clinic.clock() + timedelta(**span))


def get(clinic, **parameters):
    return clinic.http.get("/v1/reports/director", params=MARCH | parameters, headers=clinic.headers("viewer"))


def column(report, by, name):
    return {row["name"]: row["figures"][name] for row in report["by"][by]}


def a_morning(clinic):
    """Five alerts, answered in 30 s, 2 min, 10 min, at once, and never."""
    clinic.push(CRISIS)
    clinic.wait(seconds=30)
    do(clinic, ANA, acts.label_alert, 1, Label.NOT_CRISIS)
    clinic.push(IMMINENT)
    clinic.wait(minutes=2)
    do(clinic, BEN, acts.label_alert, 2, Label.CRISIS)
    do(clinic, BEN, acts.resolve, 2, Outcome.EMERGENCY_SERVICES)
    clinic.push(CRISIS)
    clinic.wait(minutes=10)
    do(clinic, ANA, acts.label_alert, 3, Label.CRISIS)
    do(clinic, ANA, case_record.correct_category, 3, Category.SELF_HARM)
    follow_up(clinic, ANA, 3, hours=1)
    clinic.wait(hours=1)
    clinic.wait(minutes=20)
    do(clinic, BEN, case_record.add_note, 3, "Rang her for Ana, zebra")
    do(clinic, BEN, acts.resolve, 3, Outcome.SAFETY_PLAN)
    with clinic.db.begin() as tx:
        case_record.open_by_hand(tx, BEN, "caller", Urgency.STANDARD, "zebra", Category.DOMESTIC_VIOLENCE)
    follow_up(clinic, BEN, 4, days=1)
    form = {"id": "f", "patient_id": "q", "instrument": "phq9", "answers": {"9": 2}}
    assert clinic.http.post("/v1/questionnaires", json=form, headers=clinic.headers("ingest")).is_success
    clinic.settle()
    clinic.wait(days=23)


def test_a_worked_month(clinic):
    a_morning(clinic)
    report = get(clinic).json()
    total = report["total"]
    assert report["target_minutes"] == {"standard": 5, "imminent": 1}
    assert [total[name] for name in ("alerts", "in_target", "late", "share_in_target", "waiting")] == [5, 2, 3, 0.4, 1]
    assert total["median"] == {"seconds": 120, "at_least": False}
    assert total["p90"] == {"seconds": 0.4 * 600 + 0.6 * 23 * 86400, "at_least": True}
    assert total["longest"] == {"seconds": 23 * 86400, "at_least": True}
    assert (total["follow_ups_due"], total["follow_ups_overdue"]) == (2, 2)
    assert column(report, "origin", "alerts") == {"by_hand": 1, "model": 3, "questionnaire": 1}
    assert column(report, "urgency", "late") == {"imminent": 1, "standard": 2}
    assert column(report, "category", "resolved") == {"domestic_violence": 0, "self_harm": 1, "suicide": 2}
    assert column(report, "hour", "alerts") == {"Mon 09:00": 3, "Mon 10:00": 2, "Tue 10:00": 0}
    # Ben's note was the last answer to Ana's alert, and she was the first.
    assert column(report, "person", "alerts") == {"ana": 2, "ben": 2, "(nobody)": 1}
    assert column(report, "person", "follow_ups_overdue") == {"ana": 1, "ben": 1, "(nobody)": 0}
    assert column(report, "person", "escalations") == {"ana": 1, "ben": 0, "(nobody)": 2}
    ended = column(report, "person", "outcomes")
    assert (ended["ana"]["no_crisis"], ended["ben"]["safety_plan"], ended["ben"]["emergency_services"]) == (1, 1, 1)
    for by in report["by"]:
        for name in ("alerts", "late", "escalations", "follow_ups_due", "resolved"):
            assert sum(column(report, by, name).values()) == total[name]
    assert get(clinic, target_minutes=10, imminent_target_minutes=2).json()["total"]["in_target"] == 4

    april = get(clinic, first="2026-04-01", last="2026-04-30").json()
    assert (april["total"]["alerts"], april["total"]["escalations"]) == (0, 1)
    assert april["alerts_waiting"] == {"count": 1, "longest_seconds": 23 * 86400}
    assert april["follow_ups_waiting"] == {"count": 1, "longest_seconds": 22 * 86400}
    assert april["alerts_waiting_again"] == 1


@on_sqlite
def test_the_page_rest_the_command_and_csv_agree(clinic, person, database_url, monkeypatch):
    a_morning(clinic)
    monkeypatch.setattr("app.commands.reporting.open_database", lambda _: nullcontext(clinic.db))

    def command(*more):
        settings = {"CRISIS_ALERT_DATABASE_URL": database_url, "CRISIS_ALERT_TIMEZONE": "America/New_York"}
        words = ["report", "director", "--from", MARCH["first"], "--to", MARCH["last"], *more]
        return CliRunner().invoke(cli, words, env=settings, catch_exceptions=False).stdout

    viewer = person(clinic, "viewer", "vic")
    report, page, table = get(clinic).json(), viewer.get("/reports/director", params=MARCH).text, command()
    export = get(clinic, format="csv").text
    assert json.loads(command("--json")) == report
    assert export == viewer.get("/reports/director", params=MARCH | {"format": "csv"}).text
    assert export.lstrip("\ufeff").splitlines() == command("--csv").splitlines()
    figures = [report["total"], *(row["figures"] for rows in report["by"].values() for row in rows)]
    for line, each in zip(csv.DictReader(export.splitlines()), figures, strict=True):
        assert {name: "" if value is None else str(value) for name, value in flat(each).items()}.items() <= line.items()
    for text in (page, table):
        assert re.search(r"\b5\W.*40\.0%.*2\.0 min.*≥ 13\.8 days", text) and "1 still waiting, up to 23.0 days" in text
    assert "counts 1 questionnaire, with 1 alert" in viewer.get("/reports", params=MARCH).text
    assert not re.search("zebra|caller|myself", page + table + export + json.dumps(report))


@on_sqlite
def test_an_alert_that_waits_within_its_target_is_not_yet_judged(clinic):
    clinic.push(CRISIS)
    clinic.wait(minutes=4)
    total = get(clinic).json()["total"]
    assert (total["share_in_target"], total["median"]) == (None, {"seconds": 240, "at_least": True})
    clinic.wait(minutes=2)
    assert get(clinic).json()["total"]["share_in_target"] == 0


@on_sqlite
def test_a_follow_up_is_overdue_only_if_it_fell_due_and_went_unanswered(clinic):
    def counts():
        report = get(clinic).json()
        total = report["total"]
        return total["follow_ups_due"], total["follow_ups_overdue"], report["follow_ups_waiting"]["count"]

    clinic.push(CRISIS)
    do(clinic, ANA, acts.claim, 1)
    follow_up(clinic, ANA, 1, hours=1)
    follow_up(clinic, ANA, 1, hours=3)
    clinic.wait(hours=2)
    do(clinic, ANA, case_record.add_note, 1, "Early")
    assert counts() == (0, 0, 0)
    clinic.wait(minutes=61)
    assert counts() == (1, 0, 1)
    do(clinic, ANA, acts.label_alert, 1, Label.CRISIS)
    clinic.wait(hours=1)
    assert counts() == (1, 0, 0)
    follow_up(clinic, ANA, 1, hours=1)
    do(clinic, ANA, case_record.set_follow_up, 1, None)
    clinic.wait(hours=2)
    assert counts() == (1, 0, 0)
    follow_up(clinic, ANA, 1, hours=1)
    clinic.clock.advance(hours=2)  # No alerter runs.
    assert counts() == (2, 1, 1)


def follow_ups(clinic):
    report = get(clinic).json()
    return report["total"]["follow_ups_overdue"], report["follow_ups_waiting"]["count"]


@on_sqlite
def test_a_label_on_another_alert_does_not_answer_a_follow_up(clinic):
    clinic.push(CRISIS, "p")
    do(clinic, ANA, acts.label_alert, 1, Label.CRISIS)
    follow_up(clinic, ANA, 1, hours=1)
    clinic.wait(minutes=61)
    clinic.push(CRISIS, "p")
    do(clinic, BEN, acts.label_alert, 2, Label.NOT_CRISIS)
    clinic.wait(hours=3)
    assert follow_ups(clinic) == (1, 1)
    do(clinic, ANA, case_record.add_note, 1, "Rang")
    assert follow_ups(clinic) == (1, 0)


@on_sqlite
def test_a_follow_up_that_a_label_answered_stays_answered_when_the_case_goes_idle(clinic):
    clinic.push(IMMINENT)
    do(clinic, ANA, acts.claim, 1)
    follow_up(clinic, ANA, 1, minutes=10)
    clinic.wait(minutes=10, seconds=20)
    do(clinic, ANA, acts.label_alert, 1, Label.CRISIS)
    clinic.wait(minutes=17)
    assert get(clinic).json()["alerts_waiting_again"] == 1
    assert follow_ups(clinic) == (0, 0)


@on_sqlite
def test_an_outage_shows_though_the_team_answered_at_once(clinic, database_url):
    clinic.push("See you on Monday", "p", id="edited")
    clinic.wait(hours=5)
    clinic.push(CRISIS, "p", id="edited")
    assert get(clinic).json()["alerts_raised_late"] == {"count": 0, "longest_seconds": None}
    clinic.post(clinic.message())
    clinic.wait(hours=3)
    report = get(clinic).json()
    assert report["total"]["alerts"] == 2
    assert report["alerts_raised_late"] == {"count": 1, "longest_seconds": 3 * 3600}
    printed = CliRunner().invoke(
        cli,
        ["report", "director", "--from", MARCH["first"], "--to", MARCH["last"]],
        env={"CRISIS_ALERT_DATABASE_URL": database_url},
    )
    assert "raised 1 alert late, up to 3.0 h" in printed.stdout


@on_sqlite
def test_a_person_is_one_row_across_accounts_and_moved_alerts(clinic):
    account = Actor("slack:UANA", "Ana R")
    clinic.push(CRISIS, "p")
    do(clinic, account, acts.label_alert, 1, Label.NOT_CRISIS)
    with clinic.db.begin() as tx:
        team.save_person(tx, Holder("ana", Role.SPECIALIST), "ana@example.org", SYSTEM)
        team.join_chat_account(tx, "ana@example.org", "UANA", account)
    clinic.wait(hours=1)
    clinic.push(CRISIS, "p")
    do(clinic, ANA, acts.claim, 2)
    clinic.wait(minutes=1)
    do(clinic, BEN, acts.label_alert, 1, Label.CRISIS)
    do(clinic, BEN, acts.acknowledge, 1)
    assert column(get(clinic).json(), "person", "alerts") == {"ana": 2}


@on_sqlite
def test_an_answer_is_judged_by_the_urgency_that_the_alert_then_had(clinic):
    sent = clinic.push(CRISIS, "p")
    clinic.wait(seconds=70)
    do(clinic, ANA, acts.label_alert, 1, Label.CRISIS)
    clinic.wait(minutes=1)
    clinic.push(IMMINENT, "p", id=sent)
    report = get(clinic).json()
    assert (column(report, "person", "late"), column(report, "urgency", "in_target")["standard"]) == ({"ana": 0}, 1)
