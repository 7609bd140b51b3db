"""Lists, reports and pushes on PostgreSQL, with a year of 1.2 million messages and with a tenth of that.

Usage: python -m benchmarks.reports_at_scale [MESSAGES]
"""

import io
import math
import subprocess
import sys
import tempfile
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from statistics import median, quantiles

import httpx
import pandas as pd
import psutil
from scipy.special import logit
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, roc_auc_score

from benchmarks.year_of_history import fill
from crisis_alert.people import tokens
from crisis_alert.people.actor import SYSTEM
from crisis_alert.people.roles import Holder
from crisis_alert.reports.drift import drift_report
from crisis_alert.reports.grouping import By
from crisis_alert.reports.period import Period
from crisis_alert.reports.staffing import staffing_report
from crisis_alert.reports.summary import summary_report
from crisis_alert.reports.weekly import weekly_alerts
from crisis_alert.settings import UTC_ZONE
from crisis_alert.store.database import Database, utc_now
from tests.support.ports import reserved_port
from tests.support.postgres import Postgres
from tests.support.program import environment

LISTS = ["/", "/review", *(f"/v1/{name}" for name in ("queue", "alerts", "review", "messages", "cases", "audit"))]
MONTH, YEAR = (Period.chosen(utc_now(), UTC_ZONE, days=days) for days in (30, 365))
IN_MONTH = f"sent_at >= '{MONTH.start}' AND sent_at < '{MONTH.end}' AND kind <> 'canary'"
# The alternative loads only the columns that it needs, and no text.
ROWS = f"SELECT sent_at, probability, decision, label, passed_filter FROM messages WHERE {IN_MONTH}"
TIMES = f"SELECT sent_at, posted_at, labelled_at FROM alerts JOIN messages m ON m.id = message_id WHERE {IN_MONTH}"


def race(contenders: list[Callable[[], object]], rounds: int) -> list[float]:
    """Each one's median milliseconds. They take turns, so that noise falls on all alike."""
    times: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds + 1):
        for run, taken in zip(contenders, times, strict=True):
            start = time.perf_counter()
            run()
            taken.append(1000 * (time.perf_counter() - start))
    return [median(taken[1:]) for taken in times]


def read_sql(db: Database, query: str) -> pd.DataFrame:
    return pd.read_sql(query, db.engine)


def copy_csv(db: Database, query: str) -> pd.DataFrame:
    statement = f"COPY ({query}) TO STDOUT CSV HEADER"
    with db.engine.connect() as connection, connection.connection.cursor().copy(statement) as copy:
        frame = pd.read_csv(io.BytesIO(b"".join(copy)), true_values=["t"], false_values=["f"])
    return frame.assign(**{name: pd.to_datetime(frame[name], format="ISO8601") for name in frame if "_at" in name})


def with_pandas(db: Database, load: Callable[[Database, str], pd.DataFrame], by_day: bool) -> tuple[list[int], float]:
    """The report's point values alone: no intervals, and no estimated sensitivity."""
    rows, times = load(db, ROWS), load(db, TIMES)
    rows = rows.assign(crisis=rows.label == "crisis", alerted=rows.decision == "alert", seen=rows.decision != "routine")
    rows = rows[rows.label.notna() | ~rows.alerted]
    spans = pd.DataFrame({"post": times.posted_at - times.sent_at, "triage": times.labelled_at - times.sent_at})
    spans = spans.assign(between=spans.triage - spans.post)

    def accuracy(part: pd.DataFrame) -> tuple[list[int], float]:
        tables = [confusion_matrix(part.crisis, part[flag]) for flag in ("alerted", "seen", "passed_filter")]
        return tables[0].ravel().tolist(), roc_auc_score(part.crisis, part.probability)

    spans.quantile([0.25, 0.5, 0.75])
    LogisticRegression(alpha=0).fit(logit(rows[["probability"]].clip(1e-6, 1 - 1e-6)), rows.crisis)
    calibration_curve(rows.crisis, rows.probability, n_bins=10, strategy="uniform")
    if by_day:
        spans.groupby(times.sent_at.dt.floor("D")).quantile([0.25, 0.5, 0.75])
        for _, day in rows.groupby(rows.sent_at.dt.floor("D")):
            if day.crisis.any():
                accuracy(day)
    return accuracy(rows)


def ours(db: Database, function: Callable, *arguments: object, **options: object):
    with db.read() as tx:
        return function(tx, *arguments, **options)


def time_reports(db: Database) -> None:
    mine = ours(db, summary_report, MONTH).performance
    (tn, fp, fn, tp), auc = with_pandas(db, read_sql, by_day=False)
    if list(vars(mine.model.confusion).values()) != [tp, fp, fn, tn] or not math.isclose(mine.auc.value, auc):
        sys.exit("The report and scikit-learn disagree")
    print(f"\nA month's report, {mine.messages:,} messages; the counts and AUC equal scikit-learn's")
    for by in (None, By.DAY):
        others = [partial(with_pandas, db, load, bool(by)) for load in (read_sql, copy_csv)]
        own, plain, copied = race([partial(ours, db, summary_report, MONTH, by), *others], 7)
        print(
            f"  {f'by {by}' if by else 'overall':8} {own:5.0f} ms   read_sql {plain:5.0f} ms ({plain / own:.1f}x)"
            f"   COPY {copied:5.0f} ms ({copied / own:.1f}x)"
        )
    for name, run in {
        "month by attribute": partial(ours, db, summary_report, MONTH, attribute="age_band"),
        "month's staffing": partial(ours, db, staffing_report, MONTH),
        "week's drift": partial(ours, db, drift_report, Period.chosen(utc_now(), UTC_ZONE, days=7)),
        "year by week": partial(ours, db, summary_report, YEAR, By.WEEK),
        "year's weekly alerts": partial(ours, db, weekly_alerts, YEAR),
    }.items():
        print(f"  {name:22} {race([run], 3)[0]:5.0f} ms")


@contextmanager
def listener(url: str) -> Iterator[tuple[httpx.Client, psutil.Process]]:
    """The real HTTP half in a process of its own, and a client that is signed in as an admin."""
    with closing(Database(url)) as db, db.begin() as tx:
        token = tokens.create(tx, Holder("bench", tokens.Role.ADMIN), tokens.TokenKind.BEARER, SYSTEM)
    env = environment({"database_url": url})
    command = [sys.executable, "-m", "app", "listener", "--port", str(port := reserved_port())]
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        # Its log would only repeat that no alerter is running.
        output = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(subprocess.Popen(command, env=env, cwd=folder, **output))
        stack.callback(process.terminate)
        process.stdout.readline()
        http = stack.enter_context(httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120))
        http.post("/sign-in", data={"token": token})
        http.headers["Authorization"] = f"Bearer {token}"
        yield http, psutil.Process(process.pid)


def get(http: httpx.Client, path: str) -> None:
    http.get(path).raise_for_status()


def time_pushes(http: httpx.Client, report: str | None, seconds: float = 5) -> tuple[list[float], int]:
    """The latencies of 50 pushes a second, while the same process answers one report after another."""
    stop, latencies, answered = threading.Event(), [], []

    def keep_reporting() -> None:
        while report and not stop.is_set():
            answered.append(get(http, report))

    (reporter := threading.Thread(target=keep_reporting)).start()
    deadline = time.perf_counter() + seconds
    while (start := time.perf_counter()) < deadline:
        http.post("/v1/messages", json={"id": uuid.uuid4().hex, "patient_id": "p1", "text": "Hi"}).raise_for_status()
        latencies.append(1000 * (taken := time.perf_counter() - start))
        time.sleep(max(0, 0.02 - taken))
    stop.set()
    reporter.join()
    return latencies, len(answered)


def compare_pushes(http: httpx.Client, process: psutil.Process) -> None:
    route = "/v1/reports/performance"
    loads = {
        "no report": None,
        "month by day": f"{route}?by=day",
        "year by week": f"{route}?by=week&first={YEAR.first}",
    }
    rounds = [[time_pushes(http, report) for report in loads.values()] for _ in range(3)]
    print("\nPush latency in ms, with reports back to back in the same process")
    for name, runs in zip(loads, zip(*rounds, strict=True), strict=True):
        cuts = quantiles([each for latencies, _ in runs for each in latencies], n=100)
        answered = sum(count for _, count in runs)
        print(f"  {name:14} p50 {cuts[49]:5.1f}   p95 {cuts[94]:5.1f}   p99 {cuts[98]:5.1f}   {answered} reports")
    print(f"  the listener then holds {process.memory_info().rss / 1e6:.0f} MB")


def measure(small: str, large: str) -> None:
    with listener(small) as (few, _), listener(large) as (many, process):
        print(f"\n{'Lists, median ms':18} {'tenth':>6} {'whole':>6}")
        for path in LISTS:
            tenth, whole = race([partial(get, http, path) for http in (few, many)], 40)
            print(f"  {path:16} {tenth:6.1f} {whole:6.1f}   {whole / tenth:.2f}x")
        with closing(Database(large)) as db:
            time_reports(db)
        compare_pushes(many, process)


def main(size: int = 1_200_000) -> None:
    with Postgres(durable=True) as postgres:
        small, large = postgres.create_database(), postgres.create_database()
        print(f"Writing {size // 10:,} and {size:,} messages", flush=True)
        fill(small, size // 10)
        fill(large, size)
        measure(small, large)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
