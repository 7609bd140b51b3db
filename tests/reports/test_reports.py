import subprocess
import sys
from dataclasses import astuple
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter
from pytest import approx
from scipy.stats import binomtest
from sklearn.metrics import confusion_matrix, roc_auc_score

from crisis_alert.errors import CrisisAlertError
from crisis_alert.people.actor import SYSTEM
from crisis_alert.reports.drift import drift_report
from crisis_alert.reports.grouping import By
from crisis_alert.reports.misses import misses
from crisis_alert.reports.period import DAY, Period
from crisis_alert.reports.staffing import staffing_report
from crisis_alert.reports.subgroups import MOST_VALUES, attribute_names
from crisis_alert.reports.summary import Report, summary_report
from crisis_alert.reports.weekly import weekly_alerts
from crisis_alert.store.values import Label
from crisis_alert.triage import acts
from crisis_alert.triage.checks import Act
from crisis_alert.triage.messages import find
from tests.reports.history import MARCH, NEW_YORK, NOON, NOW, add, add_alert, message, random_month
from tests.support.clinic import CRISIS, ROUTINE


def assert_matches_scikit_learn(performance, rows):
    judged = [row for row in rows if row["label"] or row["decision"] != "alert"]
    assert (performance.messages, performance.unlabelled_alerts) == (len(rows), len(rows) - len(judged))
    crisis = [row["label"] == "crisis" for row in judged]
    for screen, flagged in [
        (performance.model, [row["decision"] == "alert" for row in judged]),
        (performance.with_review, [row["decision"] != "routine" for row in judged]),
        (performance.filter_alone, [row["passed_filter"] for row in judged]),
    ]:
        tn, fp, fn, tp = confusion_matrix(crisis, flagged, labels=[False, True]).ravel().tolist()
        assert astuple(screen.confusion) == (tp, fp, fn, tn)
        assert screen.npv == approx((tn / (tn + fn), *binomtest(tn, tn + fn).proportion_ci()))
    if any(crisis):
        assert performance.auc.value == approx(roc_auc_score(crisis, [row["probability"] for row in judged]))


def test_every_group_matches_scikit_learn(db, ask):
    add(db, *(rows := random_month()))
    for row in rows:
        day = row["sent_at"].astimezone(NEW_YORK).date()
        saturday = next(later for gap in range(7) if f"{(later := day + gap * DAY):%a}" == "Sat")
        row |= {"day": str(day), "week": str(saturday), "attribute": row["attributes"].get("age_band", "(none)")}
    rows = [row for row in rows if row["day"].startswith("2026-03")]
    for by in By:
        result = ask(summary_report, MARCH, by, "age_band" if by == By.ATTRIBUTE else None)
        assert_matches_scikit_learn(result.performance, rows)
        assert [group.name for group in result.groups] == sorted({row[by] for row in rows})
        for group in result.groups:
            assert_matches_scikit_learn(group.performance, [row for row in rows if row[by] == group.name])


def test_a_day_is_the_clinics_also_when_the_clocks_change(db, ask):
    edges = ["2026-03-08T04:59:59.999999Z", "2026-03-08T05:00Z", "2026-03-09T03:59:59Z", "2026-03-09T04:00Z"]
    add(db, *(message(sent_at=datetime.fromisoformat(edge)) for edge in edges))
    days = ask(summary_report, Period(date(2026, 3, 6), date(2026, 3, 9), NEW_YORK), By.DAY).groups
    assert [day.performance.messages for day in days] == [0, 1, 2, 1]


@given(st.sampled_from(sorted(available_timezones())), st.datetimes(datetime(2020, 1, 1), datetime(2030, 1, 1)))  # noqa: DTZ001
def test_every_moment_lies_in_its_own_day(zone, moment):
    moment = moment.replace(tzinfo=UTC)
    today = Period.chosen(moment, ZoneInfo(zone), days=1)
    assert today.start <= moment < today.end


def test_canaries_and_waiting_messages_are_in_no_figure(db, ask):
    add(db, message("alert", "crisis", kind="canary"), message("routine", "crisis", kind="canary"), message(None))
    result = ask(summary_report, MARCH)
    assert (result.performance.messages, result.unassessed, result.performance.auc.value) == (0, 1, None)
    assert ask(misses, MARCH) == ask(staffing_report, MARCH).atrium.curve == []


def test_a_reported_miss_stays_a_miss_when_a_later_assessment_would_have_alerted(db, ask):
    add_alert(db, message("alert", "crisis"), posted=2, triaged=60)
    add_alert(db, plain := message("routine", "crisis"), "reported", posted=9000)
    add_alert(db, late := message("alert", "crisis"), "reported", posted=9000)
    result = ask(summary_report, MARCH)
    assert astuple(result.performance.model.confusion) == (1, 0, 2, 0)
    assert (result.response_times.sent_to_posted.longest, result.response_times.posted_to_triaged.median) == (2, 58)
    assert [miss.id for miss in ask(misses, MARCH)] == [late["id"], plain["id"]]
    assert [miss.id for miss in ask(misses, MARCH, before=late["id"], limit=1)] == [plain["id"]]


def test_backfill_counts_for_accuracy_and_has_no_response_time(db, ask):
    add(db, message("alert", "crisis", kind="backfill"), message("alert", kind="backfill"))
    add_alert(db, message("alert", "crisis", kind="backfill"), "reported", posted=9000)
    result = ask(summary_report, MARCH)
    assert (astuple(result.performance.model.confusion), result.performance.unlabelled_alerts) == ((2, 0, 0, 0), 1)
    assert result.response_times.sent_to_alerted.count == 0


def test_the_running_service_feeds_the_report(clinic):
    hit, _, miss, _ = (clinic.push(text) for text in (CRISIS, CRISIS, ROUTINE, ROUTINE))
    clinic.clock.advance(seconds=90)
    with clinic.db.begin() as tx:
        for name in (hit, miss):
            acts.label_message(tx, Act(SYSTEM), find(tx, name), Label.CRISIS)
    with clinic.db.read() as tx:
        period = Period.chosen(tx.now, NEW_YORK)
        result, missed = summary_report(tx, period), misses(tx, period)
    assert astuple(result.performance.model.confusion) == (1, 0, 1, 1)
    assert astuple(result.performance.filter_alone.confusion) == (1, 0, 1, 1)
    assert (result.performance.unlabelled_alerts, result.response_times.untriaged) == (1, 1)
    assert result.response_times.posted_to_triaged.median == 90
    assert [(each.message_id, each.case_id) for each in missed] == [(miss, 3)]


@pytest.mark.parametrize("name", ["age_band", "país", 'a"b.c[0]', "'; DROP TABLE messages; --", "%s :x {0}", "0"])
def test_any_attribute_name_groups(db, ask, name):
    add(db, *(message(attributes={name: "18–21"}) for _ in range(5)), message())
    groups = ask(summary_report, MARCH, attribute=name).groups
    assert [(group.name, group.performance.messages) for group in groups] == [("(none)", 1), ("18–21", 5)]
    assert ask(attribute_names, MARCH) == [name]


def test_a_value_that_could_name_a_patient_is_never_shown(db, ask):
    add(db, *(message(patient_id="p", attributes={"who": "Ana Ruiz"}) for _ in range(20)))
    add(db, *(message(attributes={"who": f"clinic {number % 60}"}) for number in range(300)))
    result = ask(summary_report, MARCH, attribute="who")
    assert (result.groups[0].name, result.groups[0].performance.messages) == ("(other)", 70)
    assert len(result.groups) == MOST_VALUES + 1
    assert b"Ruiz" not in TypeAdapter(Report).dump_json(result)


def test_staffing_takes_the_urgent_time_from_the_clinics_own_triage(db, ask):
    for seconds in (60, 240, 9000):
        add_alert(db, message("alert", "not_crisis", probability=0.1), triaged=seconds)
    add_alert(db, message("alert", "crisis", probability=0.9), triaged=120)
    add_alert(db, message("alert", "crisis", probability=0.5), triaged=360)
    add(db, message("alert", probability=0.7), message(), message())
    result = ask(staffing_report, MARCH, routine_minutes=104, target_minutes=5, capacities=[0, 1, 2, 3])
    assert (result.urgent_measured, result.unlabelled_alerts) == (True, 1)
    assert [point.model for point in result.atrium.curve] == [104, 54, 54, 4]
    assert (result.atrium.model.capacity, result.atrium.human.capacity) == (3, 2)
    assert [sentence.rpartition(": ")[2] for sentence in result.assumptions[1:3]] == ["as given.", "assumed."]
    with pytest.raises(CrisisAlertError, match="the median of 5 triaged alerts"):
        ask(staffing_report, MARCH, routine_minutes=3)


def test_the_week_in_which_the_feed_began_is_a_part_week(db, ask):
    thursday = datetime(2026, 3, 5, 17, tzinfo=UTC)
    add(db, message(sent_at=thursday), message(sent_at=thursday + 7 * DAY))
    groups = ask(summary_report, MARCH, By.WEEK).groups
    assert [(group.name, group.partial) for group in groups[:2]] == [("2026-03-07", True), ("2026-03-14", False)]


def test_a_young_database_and_an_unfinished_day_are_not_drift(db, ask):
    add(db, *(message(sent_at=NOW - timedelta(minutes=5 * step)) for step in range(1, 1200)))
    add(db, message(sent_at=NOW - 400 * DAY))
    today = Period.chosen(NOW, NEW_YORK, days=1)
    assert astuple(ask(drift_report, today).drift.volume) == (approx(1, abs=0.02), False, "steady")
    add(db, *(message("alert", sent_at=NOW - timedelta(hours=1), model_version="v2") for _ in range(200)))
    result = ask(drift_report, today)
    assert (result.drift.volume.drifted, result.drift.alert_rate.drifted, result.drift.scores.drifted) == (True,) * 3
    assert (result.baseline_model_versions, result.model_versions) == (["v1"], ["v1", "v2"])


def test_weekly_alerts_hold_whole_weeks_and_leave_a_gap_in_the_feed_blank(db, ask):
    saturday_night = datetime(2026, 3, 22, 3, 59, tzinfo=UTC)
    add(db, message("alert"), message("alert", sent_at=NOW - DAY), message(sent_at=NOON + 28 * DAY))
    add(db, *(message("alert", sent_at=saturday_night, kind=kind) for kind in ("live", "backfill", "canary")))
    add(db, message("alert", sent_at=saturday_night + timedelta(minutes=1)))
    weeks = ask(weekly_alerts, Period.chosen(NOW, NEW_YORK, days=3660))
    assert [(f"{week.week:%m-%d}", week.crisis_alerts) for week in weeks] == [
        *[("03-21", 2), ("03-28", 1), ("04-04", None), ("04-11", 0)]
    ]


@pytest.mark.parametrize(
    ("first", "last", "cause"),
    [
        (date(2026, 3, 2), date(2026, 3, 1), "after it ends"),
        (date(2000, 1, 1), None, "at most 3,660 days"),
        (None, date.min, "between the years"),
        (date.max, date.max, "between the years"),
    ],
)
def test_an_impossible_period_is_refused(first, last, cause):
    with pytest.raises(CrisisAlertError, match=cause):
        Period.chosen(NOW, NEW_YORK, first, last)


def test_the_service_can_load_the_reports_without_the_training_libraries():
    code = "import sys, crisis_alert.reports.summary, crisis_alert.reports.misses; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert not {"sklearn", "scipy.stats", "pandas"} & set(loaded)
