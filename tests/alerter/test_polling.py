"""The SQL source loses nothing to downtime, late rows, odd times or a wrong zone."""

import socket
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from sqlalchemy import Column, DateTime, MetaData, Table, Text, create_engine, insert
from typer.testing import CliRunner

from app.commands import deliveries
from crisis_alert.integrations.sql import SqlSource
from crisis_alert.monitoring import health
from crisis_alert.settings import SqlSourceSettings
from crisis_alert.store import schema
from crisis_alert.store.database import parse_url
from tests.support.clinic import CRISIS, ROUTINE

QUERY = "SELECT id, patient_id, body AS text, sent_at, sender, age_band FROM chat WHERE sent_at >= :since"
CHAT = Table(
    "chat",
    MetaData(),
    *(Column(name, Text) for name in ("id", "patient_id", "body", "sender", "age_band")),
    Column("sent_at", DateTime),
)


class Emr:
    """Stores wall-clock times with no zone, as many EMRs do."""

    def __init__(self, url):
        self.url = url
        self.zone = UTC
        self.engine = create_engine(parse_url(url, "url"))
        CHAT.create(self.engine)

    def write(self, row_id, sent_at, body=CRISIS, **more):
        row = {"id": row_id, "patient_id": f"p{row_id}", "body": body, **more}
        with self.engine.begin() as connection:
            connection.execute(insert(CHAT).values(sent_at=sent_at.astimezone(self.zone).replace(tzinfo=None), **row))


@pytest.fixture
def emr(database_url, tmp_path):
    source = Emr(database_url if "postgresql" in database_url else f"sqlite:///{tmp_path / 'emr.db'}")
    yield source
    source.engine.dispose()


@pytest.fixture
def clinic(open_clinic, emr):
    return open_clinic(sql_source={"url": emr.url, "query": QUERY, "attributes": "Age_Band"}, slack=None)


def poll(clinic, **wait):
    clinic.clock.advance(**wait)
    (poller,) = clinic.alerter.pollers
    assert poller.poll()
    poller.sweep()
    clinic.settle()
    ids = {message.id: message.external_id for message in clinic.rows(schema.messages)}
    return sorted(ids[alert.message_id] for alert in clinic.rows(schema.alerts))


def alarms(clinic):
    clinic.alerter.watch()
    with clinic.db.read() as tx:
        return {alarm.name: alarm.detail for alarm in health.active_alarms(tx)}


def test_a_new_source_starts_ten_minutes_back_and_no_sweep_goes_further(clinic, emr):
    emr.write("old", clinic.clock() - timedelta(minutes=11))
    emr.write("new", clinic.clock() - timedelta(minutes=9), age_band="18-21")
    emr.write("staff", clinic.clock(), sender="Clinician")
    assert poll(clinic) == poll(clinic, minutes=2) == poll(clinic, hours=2) == ["new"]
    assert [(row.kind, row.attributes) for row in clinic.rows(schema.messages)] == [
        ("live", {"age_band": "18-21"}),
        ("staff", {}),
    ]


def test_downtime_late_rows_and_future_dates_lose_nothing(clinic, emr):
    start = clinic.clock()
    emr.write("future", start + timedelta(days=400))
    assert poll(clinic) == ["future"]
    emr.write("during", start + timedelta(minutes=1))
    clinic.restart()
    assert poll(clinic, days=9) == ["during", "future"]
    emr.write("late", clinic.clock() - timedelta(minutes=9))
    emr.write("very late", clinic.clock() - timedelta(hours=70))
    assert poll(clinic, seconds=10) == ["during", "future", "late"]
    assert poll(clinic, hours=1) == ["during", "future", "late", "very late"]


def test_rows_with_one_timestamp_are_each_assessed_once(clinic, emr, monkeypatch):
    monkeypatch.setattr("crisis_alert.integrations.sql._PAGE", 20)
    for number in range(50):
        emr.write(str(number), clinic.clock(), CRISIS if number == 20 else ROUTINE)
    assert poll(clinic) == poll(clinic, seconds=10) == ["20"]
    assert len(clinic.rows(schema.assessments)) == 50


def test_a_row_with_missing_fields_is_still_assessed(clinic, emr):
    emr.write("1", clinic.clock(), patient_id=None)
    emr.write("2", clinic.clock(), patient_id=None)
    emr.write("3", clinic.clock(), None)
    assert poll(clinic) == ["1", "2"]
    assert len(clinic.rows(schema.cases)) == 2
    assert clinic.rows(schema.messages)[2].decision == "review"


def test_a_message_that_is_both_polled_and_pushed_alerts_once(clinic, emr):
    emr.write("1", clinic.clock())
    clinic.push(CRISIS, "p1", id=1)
    assert poll(clinic) == ["1"]


@pytest.mark.parametrize("zone", ["America/Los_Angeles", "Asia/Tokyo"])
def test_times_with_no_zone_follow_the_setting(open_clinic, emr, zone):
    emr.zone = ZoneInfo(zone)
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY, "attributes": "Age_Band", "timezone": zone})
    emr.write("old", clinic.clock() - timedelta(minutes=11))
    emr.write("1", clinic.clock())
    assert poll(clinic) == ["1"]
    assert clinic.rows(schema.messages)[0].sent_at == clinic.clock()


@pytest.mark.parametrize(
    ("zone", "fault"), [("Etc/GMT+5", "5.0 hours in the past"), ("Etc/GMT-9", "9.0 hours in the future")]
)
def test_a_wrong_zone_raises_an_alarm_and_hides_nothing(clinic, emr, zone, fault):
    emr.zone = ZoneInfo(zone)
    poll(clinic)
    for row_id in "abc":
        emr.write(row_id, clinic.clock())
        assert poll(clinic, minutes=1)[-1] == row_id
    assert fault in alarms(clinic)["time_zone:sql"]


def test_a_zone_that_is_lost_at_a_restart_raises_an_alarm_and_hides_nothing(open_clinic, emr):
    emr.zone = ZoneInfo("America/Los_Angeles")
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY, "timezone": emr.zone}, slack=None)
    emr.write("1", clinic.clock())
    assert poll(clinic, seconds=1) == ["1"]
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY}, slack=None)
    poll(clinic, seconds=5)
    for row_id in "abc":
        emr.write(row_id, clinic.clock())
        assert poll(clinic, minutes=1)[-1] == row_id
    assert "in the past" in alarms(clinic)["time_zone:sql"]


def test_mending_a_lost_zone_pages_no_history(open_clinic, emr):
    emr.zone = ZoneInfo("America/Los_Angeles")
    for minutes in (45, 90, 120, 200):
        emr.write(str(minutes), datetime.now(UTC) - timedelta(minutes=minutes))
    for zone in (emr.zone, "UTC", emr.zone):
        clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY, "timezone": zone}, slack=None)
        assert (poll(clinic), alarms(clinic)) == ([], {})


def test_a_source_that_lost_its_settings_keeps_an_alarm_until_it_is_retired(clinic, open_clinic, database_url):
    clinic.clock.advance(minutes=-5)
    poll(clinic)
    without = open_clinic(slack=None)
    without.restart()
    without.clock.advance(minutes=5)
    assert "No alerter polls the sql source" in alarms(without)["unpolled:sql"]
    said = CliRunner().invoke(deliveries.app, ["retire"], env={"CRISIS_ALERT_DATABASE_URL": database_url}).stdout
    assert (said, alarms(without)) == ("Retired: sql.\n", {})


def test_pushed_messages_from_the_future_say_nothing_of_the_sources_zone(clinic, emr):
    emr.write("1", clinic.clock())
    poll(clinic, seconds=1)
    for _ in range(3):
        clinic.wait(seconds=1)
        clinic.push(ROUTINE, sent_at=(clinic.clock() + timedelta(hours=2)).isoformat())
    poll(clinic, minutes=1)
    assert "time_zone:sql" not in alarms(clinic)


def test_an_old_row_is_history_though_another_patients_message_has_its_id(open_clinic, emr):
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY.replace("sent_at >=", "'2999-01-01' >=")})
    clinic.push(ROUTINE, "someone else", id="1")
    emr.write("1", clinic.clock() - timedelta(days=400))
    assert poll(clinic) == []
    assert [row.kind for row in clinic.rows(schema.messages)] == ["live", "backfill"]


def test_rows_written_after_the_clocks_go_back_are_seen(emr):
    emr.zone = ZoneInfo("America/New_York")
    change = datetime(2026, 11, 1, 6, tzinfo=UTC)
    emr.write("1", change + timedelta(minutes=2))
    source = SqlSource(SqlSourceSettings(url=emr.url, query=QUERY, timezone=emr.zone))
    assert [message.id for page in source.fetch(change - timedelta(minutes=5)) for message in page] == ["1"]


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        (QUERY.replace(" AS text", ""), "no column text"),
        (QUERY.replace("chat", "gone"), "has no table that the query names: gone"),
    ],
)
def test_a_failing_poll_keeps_its_cursor_and_raises_an_alarm(open_clinic, emr, query, cause):
    clinic = open_clinic(sql_source={"url": emr.url, "query": query})
    emr.write("1", clinic.clock())
    clinic.clock.advance(hours=1)
    assert not clinic.alerter.pollers[0].poll()
    assert cause in alarms(clinic)["poll_failing:sql"]

    mended = open_clinic(sql_source={"url": emr.url, "query": QUERY, "attributes": "Age_Band"})
    assert poll(mended, hours=1) == ["1"]


def test_a_source_that_never_answers_times_out(open_clinic):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"postgresql://127.0.0.1:{silent.getsockname()[1]}/emr"
        clinic = open_clinic(sql_source={"url": url, "query": QUERY, "attributes": "Age_Band", "timeout_seconds": 0.3})
        clinic.clock.advance(seconds=61)
        assert not clinic.alerter.pollers[0].poll()
    assert "no answer in 0.3 seconds" in alarms(clinic)["poll_failing:sql"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize(
    "spell",
    [
        datetime.isoformat,
        str,
        datetime.timestamp,
        lambda t: int(t.timestamp() * 1000),
        lambda t: 2440587.5 + t.timestamp() / 86_400,
        lambda t: f"{t:%Y-%m-%dT%H:%M:%SZ}",
    ],
)
def test_sqlite_times_may_be_text_or_numbers(clinic, emr, spell):
    poll(clinic)
    with emr.engine.begin() as connection:
        for row_id, age in (("old", 11), ("new", 1)):
            row = (row_id, row_id, CRISIS, spell(clinic.clock() - timedelta(minutes=age)))
            connection.exec_driver_sql("INSERT INTO chat (id, patient_id, body, sent_at) VALUES (?, ?, ?, ?)", row)
    assert poll(clinic, seconds=10) == ["new"]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
@pytest.mark.parametrize("spelt", [46389.5, "04.01.2027 09:00", "12/26/2026 09:00", "4-Jan-27"])
def test_sqlite_times_of_an_unknown_form_fail_the_poll(clinic, emr, spelt):
    with emr.engine.begin() as connection:
        connection.exec_driver_sql("INSERT INTO chat (id, sent_at) VALUES (1, ?)", (spelt,))
    assert not clinic.alerter.pollers[0].poll()
    assert "a Unix time or a Julian day" in clinic.alerter.pollers[0].state().error


def test_a_row_that_the_driver_cannot_read_hides_no_other(open_clinic, emr):
    postgres = "postgresql" in emr.url
    odd = "'hello', 'infinity'" if postgres else "CAST(x'68ff69' AS TEXT), '2999-01-01'"
    clinic = open_clinic(
        sql_source={"url": emr.url, "query": QUERY, "attributes": "Age_Band" + "::timestamptz" * postgres}
    )
    with emr.engine.begin() as connection:
        connection.exec_driver_sql(f"INSERT INTO chat (id, patient_id, body, sent_at) VALUES ('odd', 'p', {odd})")
    emr.write("1", clinic.clock())
    assert poll(clinic) == ["1"]
    assert len(clinic.rows(schema.assessments)) == 2


def test_one_late_row_is_no_sign_of_a_wrong_zone(clinic, emr):
    poll(clinic)
    emr.write("late", clinic.clock() - timedelta(minutes=40))
    assert poll(clinic, minutes=1) == ["late"]
    assert alarms(clinic) == {}


def test_a_query_on_the_time_of_change_finds_an_edit_to_an_old_message(open_clinic, emr):
    query = "SELECT id, patient_id, body AS text, age_band AS sent_at FROM chat WHERE chat.sent_at >= :since"
    clinic = open_clinic(sql_source={"url": emr.url, "query": query})
    emr.write("1", clinic.clock(), age_band=(clinic.clock() - timedelta(minutes=30)).isoformat())
    assert poll(clinic) == ["1"]
