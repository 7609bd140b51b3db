"""`alerter --once` keeps nothing in memory between runs, and nothing slow holds up its alerts."""

import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from zoneinfo import ZoneInfo

from alerter.single_run import run_once
from crisis_alert.monitoring import health
from crisis_alert.store import schema
from tests.alerter.test_polling import QUERY, Emr
from tests.support.clinic import IMMINENT
from tests.support.servers import eventually


def alarms(clinic):
    with clinic.db.read() as tx:
        return [alarm.name for alarm in health.active_alarms(tx)]


def test_a_zone_that_is_lost_between_runs_hides_nothing_and_raises_its_alarm(open_clinic, tmp_path):
    emr = Emr(f"sqlite:///{tmp_path / 'emr.db'}")
    emr.zone = ZoneInfo("America/Los_Angeles")
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY, "timezone": emr.zone}, slack=None)
    emr.write("1", clinic.clock())
    clinic.clock.advance(seconds=1)
    run_once(clinic.new_alerter())
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY}, slack=None)
    for row_id in "abc":
        clinic.clock.advance(minutes=1)
        run_once(clinic.new_alerter())
        emr.write(row_id, clinic.clock())
    clinic.clock.advance(minutes=1)
    run_once(clinic.new_alerter())
    assert (len(clinic.rows(schema.alerts)), alarms(clinic)) == (4, ["time_zone:sql"])


def test_a_feed_that_never_began_is_missed(clinic):
    for _ in range(2):
        run_once(clinic.new_alerter())
        clinic.clock.advance(hours=3)
    assert alarms(clinic) == ["silent_feed"]


def test_no_alert_waits_for_a_sweep(open_clinic, tmp_path):
    emr = Emr(f"sqlite:///{tmp_path / 'emr.db'}")
    clinic = open_clinic(sql_source={"url": emr.url, "query": QUERY})
    emr.write("1", clinic.clock())
    alerter, swept = clinic.new_alerter(), threading.Event()
    alerter.pollers[0].sweep = lambda: swept.wait(30)
    with ThreadPoolExecutor() as pool:
        running = pool.submit(run_once, alerter)
        eventually(lambda: clinic.slack.cards)
        assert not running.done()
        swept.set()


def test_work_that_never_ends_holds_up_no_escalation(clinic):
    clinic.push(IMMINENT)
    started, seen = clinic.clock(), []

    def endless_backlog():
        clinic.clock.advance(seconds=30)
        seen.append(clinic.rows(schema.alerts)[0].escalations)
        return clinic.clock() - started < timedelta(minutes=2)

    clinic.alerter.assessors[0].step = endless_backlog
    clinic.settle()
    assert seen[3] > 0


def test_a_new_alerter_clears_no_alarm_whose_fault_goes_on(clinic):
    with clinic.db.begin() as tx:
        health.check_in(tx, "gone", health.Half.LISTENER, clinic.settings)
    clinic.clock.advance(seconds=70)
    for alerter in (clinic.alerter, clinic.new_alerter()):
        alerter.prepare()
        alerter.watch()
        assert alarms(clinic) == ["listener_stale"]
