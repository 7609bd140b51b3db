"""What the report pages and commands say, on cases that could mislead."""

import re
from datetime import timedelta
from html import unescape

import pytest
from typer.testing import CliRunner

from app.cli import cli
from tests.reports.history import NOON, add, add_alert, message

pytestmark = pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
WEEK = {"first": "2026-03-08", "last": "2026-03-14"}
MONTH = {"first": "2026-03-01", "last": "2026-03-31"}


@pytest.fixture
def clinic(open_clinic):
    clinic = open_clinic(slack=None)
    clinic.clock.advance(seconds=(NOON + timedelta(days=23) - clinic.clock()).total_seconds())
    return clinic


def words(page):
    return " ".join(unescape(re.sub(r"<[^>]+>", " ", page.text)).split())


def printed(database_url, name, period, *more):
    arguments = ["report", name, "--from", period["first"], "--to", period["last"], *more]
    result = CliRunner().invoke(cli, arguments, env={"CRISIS_ALERT_DATABASE_URL": database_url}, catch_exceptions=False)
    return " ".join(result.stdout.split())


def traffic(db, messages, alerts, sent_at):
    add(db, *(message("alert" if number < alerts else "routine", sent_at=sent_at) for number in range(messages)))


@pytest.mark.parametrize(
    ("baseline", "recent", "verdict"),
    [
        ((800, 0), (200, 10), "Drifted"),
        ((40, 4), (4, 3), "Too few to tell"),
        ((40, 10), (4, 1), "Too few to tell"),
        ((800, 160), (200, 41), "Steady"),
    ],
)
def test_the_alert_rate_has_one_verdict_everywhere(clinic, viewer, database_url, baseline, recent, verdict):
    traffic(clinic.db, *baseline, NOON - timedelta(days=28))
    traffic(clinic.db, *recent, NOON)
    page = words(viewer.get("/reports/drift", params=WEEK))
    assert f"Alert rate {verdict}" in page and (recent[0] > 4 or "Steady" not in page)
    assert re.search(rf"Alert rate \S+ \S+ \S+ {verdict}", printed(database_url, "drift", WEEK))
    shift = viewer.rest("/reports/drift", **WEEK).json()["drift"]["alert_rate"]
    assert (shift["verdict"], shift["drifted"]) == (verdict.lower().replace(" ", "_"), verdict == "Drifted")


@pytest.mark.parametrize("usual", [0, 1, 9])
def test_one_very_late_label_does_not_swing_staffing(clinic, viewer, usual):
    add(clinic.db, message("alert", "crisis"), *(message() for _ in range(20)))
    for _ in range(usual):
        add_alert(clinic.db, message("alert", "crisis"), triaged=300)
    before = viewer.rest("/reports/staffing", **MONTH).json()["atrium"]
    add_alert(clinic.db, message("alert", "not_crisis", probability=0.1), triaged=23 * 86400)
    after = viewer.rest("/reports/staffing", **MONTH).json()["atrium"]
    assert (after["times"], after["model"]) == (before["times"], before["model"]) and after["model"]
    assert ("the median of 10" if usual == 9 else "assumed") in words(viewer.get("/reports/staffing", params=MONTH))


def test_more_staff_never_means_longer_waits(clinic, viewer):
    for _ in range(5):
        add_alert(clinic.db, message("alert", "crisis"), triaged=86400)
    report = viewer.rest("/reports/staffing", **MONTH).json()
    assert {round(point["model"]) for point in report["atrium"]["curve"]} == {1440}
    assert "gains nothing" in " ".join(report["assumptions"])
    assert viewer.rest("/reports/staffing", urgent_minutes=20, routine_minutes=10).status_code == 422


def test_response_times_name_the_alerts_that_still_wait(clinic, viewer, database_url):
    add_alert(clinic.db, message("alert", "crisis"), posted=1, triaged=1200)
    for _ in range(2):
        add_alert(clinic.db, message("alert"), posted=1)
    assert "20.0 min 2 still waiting, up to 23.0 days" in words(viewer.get("/reports", params=MONTH))
    assert "2 still waiting, up to" in printed(database_url, "performance", MONTH)


def test_labels_can_be_read(clinic, viewer, database_url):
    sites = ["North Riverside Clinic", "North Lakeside Clinic"]
    add(clinic.db, *(message(attributes={"site": site}) for site in sites for _ in range(5)))
    drift = words(viewer.get("/reports/drift", params=WEEK))
    assert "0.01% to 0.03%" in drift and "<0.1% to" not in drift and "8 Feb 2026 to 7 Mar 2026" in drift
    by_site = viewer.get("/reports", params=MONTH | {"attribute": "site"}).text
    assert "…" not in by_site and all(site in by_site.split("</figure>")[-2] for site in sites)
    by_week = words(viewer.get("/reports", params=MONTH | {"by": "week"}))
    assert re.findall(r"(\d+ \w+ 2026) \(part\): 0 ", by_week)[:1] == ["4 Apr 2026"]
    parts = re.findall(r"(\S+) \(part\)", printed(database_url, "performance", MONTH, "--by", "week"))
    assert parts[:2] == ["2026-03-14", "2026-04-04"]  # The feed's first week, and the period's last.
    assert re.search(r">\d+ Dec 2025</text>", viewer.get("/reports?first=2025-12-01&last=2026-01-10").text)


def test_the_dates_go_from_tab_to_tab_and_a_fault_stays_beside_the_form(ana):
    page = ana.get("/reports", params=MONTH)
    tabs = re.findall(r'href="(/reports[/a-z]*)\?first=2026-03-01&amp;last=2026-03-31"', page.text)
    assert len(set(tabs)) == 5
    for tab in tabs:
        page = ana.get(tab, params={"first": "2026-03-31", "last": "2026-03-01"})
        assert page.status_code == 422 and 'value="2026-03-31"' in page.text and "after it ends" in page.text


@pytest.mark.parametrize(
    ("name", "header"), [("misses", "id,message_id,"), ("staffing", "capacity,model,"), ("drift", "low,high,")]
)
def test_an_empty_export_has_its_header(ana, name, header):
    for answer in (ana.get(f"/reports/{name}?format=csv"), ana.rest(f"/reports/{name}", format="csv")):
        assert answer.text.lstrip("\ufeff").startswith(header)
