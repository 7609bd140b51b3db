import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from crisis_alert.store import schema
from tests.support.clinic import CRISIS, IMMINENT, ROUTINE


def every_page(who, path, **params):
    items, cursor = [], ""
    while cursor is not None:
        page = who.rest(path, cursor=cursor, **params).json()
        items, cursor = items + page["items"], page["next_cursor"]
    return items


def rows_of(response):
    return list(csv.DictReader(io.StringIO(response.content.decode("utf-8-sig"), newline="")))


def test_an_alert_is_listed_under_the_senders_id_with_its_label(clinic, ana):
    clinic.push(ROUTINE)
    sent = clinic.push(CRISIS, "p-1")
    clinic.alerter.watch()  # It sends the canary.
    clinic.settle()
    [alert] = ana.items("/alerts")
    assert (alert["message_id"], alert["patient_id"], alert["label"], alert["text"]) == (sent, "p-1", None, CRISIS)
    assert len(ana.items("/messages")) == 2
    clinic.click(clinic.slack.cards[0], "Appropriately flagged")
    assert ana.rest(f"/alerts/{alert['id']}").json()["label"] == "crisis"


def test_paging_gives_each_row_once_though_times_are_equal(open_clinic, person):
    clinic = open_clinic(slack=None, sample_share=1)
    clinic.post([clinic.message(text) for text in [CRISIS, ROUTINE] * 7])
    clinic.settle()
    root = person(clinic, "admin", "root")
    for path, count in {"/alerts": 7, "/cases": 7, "/messages": 14, "/review": 7}.items():
        whole = root.items(path)
        assert len(whole) == count
        for limit in (1, 3, 7):
            assert every_page(root, path, limit=limit) == whole
    assert every_page(root, "/audit", limit=4) == root.items("/audit", limit=1000)


def test_filters_narrow_the_list(open_clinic, person):
    clinic = open_clinic(slack=None, timezone="Pacific/Auckland")
    first = clinic.push(CRISIS, "a")
    clinic.clock.advance(hours=2)
    second = clinic.push(IMMINENT, "b")
    ana = person(clinic, "specialist", "ana")
    ana.rest("/alerts/1/label", {"label": "not_crisis"})
    wall_clock = clinic.clock().astimezone(clinic.settings.timezone).replace(tzinfo=None).isoformat()

    def found(**params):
        return [alert["message_id"] for alert in ana.items("/alerts", **params)]

    assert found() == [second, first]
    assert found(label="none") == found(urgency="imminent") == found(since=wall_clock) == found(case_id=2) == [second]
    assert found(label="not_crisis") == found(patient_id="a") == found(until=wall_clock) == [first]
    assert found(state="resolved") == found(message_id=first) == [first]
    assert found(label="crisis") == found(category="domestic_violence") == []
    assert "lable" in ana.rest("/alerts", lable="crisis").json()["detail"]


def test_no_parameter_breaks_a_list(clinic, admin):
    clinic.push()
    names = ["cursor", "limit", "since", "until", "patient_id", "message_id", "case_id", "actor", "format"]
    edges = ["\0", "9" * 30, "0001-01-01", "9999-12-31T23:00-12:00", "WzFlOTk5LDFd", "Wzk5OTk5OTk5OTk5OTk5OTk5OTk5XQ=="]

    @settings(max_examples=120, suppress_health_check=list(HealthCheck))
    @given(
        st.sampled_from(["/alerts", "/cases", "/messages", "/review", "/audit"]),
        st.dictionaries(st.sampled_from(names), st.sampled_from(edges) | st.text(max_size=12), min_size=1, max_size=1),
    )
    def check(path, params):
        assert admin.rest(path, **params).status_code in (200, 422)

    check()
    assert admin.rest(f"/alerts/{2**63}").status_code == 422
    assert admin.rest(f"/alerts/{2**63 - 1}").status_code == admin.rest("/cases/99").status_code == 404


def test_the_export_holds_every_page_and_no_formula(clinic, ana, monkeypatch):
    monkeypatch.setattr("listener.queries._EXPORT_PAGE", 2)
    texts = [f'=HYPERLINK("x") {CRISIS}', f'{CRISIS}, "señor"\n😞', *[CRISIS] * 3]
    for text in texts:
        clinic.push(text, "@patient")
    rows = rows_of(ana.rest("/alerts", format="csv"))[::-1]
    assert [row["text"] for row in rows] == [f"'{texts[0]}", *texts[1:]]
    assert {row["patient_id"] for row in rows} == {"'@patient"}
    assert {row["text"] for row in rows_of(ana.get("/alerts?format=csv"))} == {""}


def test_a_case_goes_from_claim_to_outcome_and_stale_acts_are_refused(clinic, ana, ben):
    clinic.push(CRISIS, "p")
    seen = ana.rest("/alerts/1/claim", {}).json()["case_version"]
    assert "ana has already claimed" in ben.rest("/alerts/1/claim", {}).json()["detail"]
    assert ana.rest("/cases/1/resolve", {"outcome": "referred", "version": seen}).status_code == 409
    clinic.push(CRISIS, "p")
    assert ana.rest("/cases/1/release", {"version": seen}).status_code == 409
    assert ben.rest("/alerts/2/acknowledge", {}).json()["owner_name"] == "ana"
    ana.rest("/alerts/1/label", {"label": "crisis"})
    assert ben.rest("/alerts/1/label", {"label": "not_crisis"}).status_code == 409
    seen = ana.rest("/alerts/2/label", {"label": "not_crisis"}).json()["case_version"]
    assert ana.rest("/cases/1/hand-over", {"to": "ingest", "version": seen}).status_code == 409
    case = ana.rest("/cases/1/hand-over", {"to": "ben", "version": seen}).json()
    case = ben.rest("/cases/1/resolve", {"outcome": "referred", "version": case["version"]}).json()
    assert (case["state"], case["owner_name"], ana.items("/queue")) == ("resolved", "ben", [])
    case = ana.rest("/cases/1/reopen", {"version": case["version"]}).json()
    assert ana.rest("/cases/1/release", {"version": case["version"]}).json()["state"] == "open"
    assert ben.rest("/alerts/1/label", {"label": "not_crisis", "overrule": True}).json()["outcome"] == "no_crisis"
    assert ana.rest("/cases/1").json()["timeline"][-1]["action"] == "case.resolved"


def test_a_reported_miss_opens_a_case_only_if_it_is_recent(clinic, ana):
    recent, old = clinic.push(ROUTINE), clinic.push(ROUTINE, sent_at="2020-01-01T00:00:00Z")
    assert ana.rest("/labels", {"message_id": old, "label": "crisis"}).json()["case_id"] is None
    assert ana.rest("/labels", {"message_id": recent, "label": "crisis"}).json()["case_id"] == 1
    assert ana.rest("/labels", {"message_id": "nope", "label": "crisis"}).status_code == 404
    assert [miss["message_id"] for miss in ana.items("/reports/misses")] == [recent]


def test_the_review_list_leads_with_the_unreadable_and_hides_which_are_sampled(open_clinic, person):
    clinic = open_clinic(sample_share=1)
    sampled, blank = clinic.push(ROUTINE), clinic.push("")
    ana = person(clinic, "specialist", "ana")
    items = ana.items("/review")
    assert [item["message_id"] for item in items] == [blank, sampled]
    assert not {"probability", "decision", "sample_share", "review_rank"} & set(items[1])
    assert "Probability" not in ana.get("/review").text
    ana.rest(f"/messages/{items[1]['message_row']}/label", {"label": "not_crisis"})
    assert [item["message_id"] for item in ana.items("/review")] == [blank]


def test_a_crowded_card_never_lets_a_claim_cover_an_alert_that_it_hides(clinic, ana):
    clinic.post([clinic.message(CRISIS, "p") for _ in range(8)])
    clinic.settle()
    [card] = ana.items("/queue")
    shown = [alert["id"] for alert in card["alerts"]]
    ana.rest(f"/alerts/{shown[-1]}/claim", {})
    assert card["more"] == 3
    assert [alert.id for alert in clinic.rows(schema.alerts) if alert.acknowledged_at] == shown
    assert [alert["id"] for alert in ana.items("/queue")[0]["alerts"]] == [6, 7, 8]


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_reports_give_the_same_figures_as_json_csv_and_a_page(clinic, ana, viewer):
    for path in ("", "/staffing", "/drift", "/misses"):
        assert ana.get(f"/reports{path}").status_code == ana.get(f"/reports{path}?format=csv").status_code == 200
    for text in (CRISIS, CRISIS, CRISIS, CRISIS, ROUTINE):
        clinic.push(text, attributes={"site": "north"})
    for alert, label in enumerate(["crisis", "crisis", "not_crisis"], 1):
        ana.rest(f"/alerts/{alert}/label", {"label": label})
    report = viewer.rest("/reports/performance", attribute="site").json()
    assert report["performance"]["model"]["ppv"]["value"] == 2 / 3
    assert (report["performance"]["unlabelled_alerts"], report["groups"][0]["name"]) == (1, "north")
    assert float(rows_of(viewer.rest("/reports/performance", format="csv"))[0]["model_ppv_value"]) == 2 / 3
    for query in ("", "?by=week", "?by=model_version", "?by=week&attribute=site"):
        assert "<strong>66.7%</strong>" in viewer.get(f"/reports{query}").text
    assert viewer.rest("/reports/staffing", target_minutes=5).json()["atrium"]["times"]["target"] == 5
    assert viewer.rest("/reports/drift").json()["drift"]["recent"]["alerts"] == 4
    assert "ends on 2020-01-01" in viewer.rest("/reports/drift", first="2021-01-01", last="2020-01-01").text


def test_the_second_of_two_crisis_clicks_hears_who_has_the_case(clinic, ana, ben):
    clinic.push()
    assert [ana.press("/alerts/1/label", label="crisis").status_code for _ in range(2)] == [200, 200]
    late = ben.press("/alerts/1/label", label="crisis")
    assert late.status_code == 409 and "ana has already claimed case 1" in late.text
    assert len(clinic.rows(schema.labels)) == 1


def test_health_names_a_failing_route(clinic, viewer):
    clinic.slack.channels.clear()
    clinic.push()
    clinic.wait(seconds=30)
    [route] = [route for route in viewer.rest("/health").json()["routes"] if route["name"] == "slack"]
    assert "channel_not_found" in route["error"] and route["undelivered"]["count"] == 1
    assert "Failing since" in viewer.get("/health").text


def test_a_miss_is_reported_with_the_whole_numbers_that_it_was_pushed_with(clinic, ana):
    clinic.push("Could I have a refill?", 42, id=4711)
    assert ana.rest("/labels", {"message_id": 4711, "patient_id": 42, "label": "crisis"}).json()["label"] == "crisis"


def test_a_blank_filter_is_refused_though_a_page_takes_one(clinic, admin):
    clinic.push(CRISIS, "p-1")
    lists = [f"{path}?patient_id=" for path in ("alerts", "cases", "messages", "audit")]
    others = ["alerts?format=csv&case_id=", "messages?message_id", "deliveries?route=", "reports/misses?first="]
    for query in (*lists, *others):
        answer = clinic.http.get(f"/v1/{query}", headers=clinic.headers())
        assert (answer.status_code, "blank" in answer.text) == (422, True), query
    assert clinic.http.get("/v1/alerts?patient_id=").status_code == 401
    assert len(admin.items("/alerts", cursor="", limit="", format="")) == 1
    assert "p-1" in admin.get("/alerts?patient_id=&label=&since=").text
    assert admin.get("/reports/misses?first=&last=").status_code == 200
