"""Times one poll of a FHIR server, to the last stored assessment, against fetching the pages and running `score`.

python -m benchmarks.fhir_poll [MESSAGES [PIPELINE [sqlite|postgresql]]]
"""

import csv
import json
import os
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import psutil
from sqlalchemy import func, select

from benchmarks.score_speed import write_inbox
from crisis_alert.store.database import Database
from crisis_alert.store.schema import assessments
from tests.integrations.vendors import bundle, communication, query_of
from tests.support.postgres import Postgres
from tests.support.program import environment
from tests.support.servers import Answer, Server

PAGE = 100
PROGRAM = [sys.executable, "-m", "app"]
FETCH = """
import httpx, sys
url = sys.argv[1]
with httpx.Client() as http:
    while url:
        url = next((link["url"] for link in http.get(url).json()["link"]), None)
"""


def fill(server: Server, inbox: Path) -> None:
    """The pages are made beforehand, so the server costs both sides next to nothing."""
    with inbox.open(newline="", encoding="utf-8") as file:
        texts = [row["text"] for row in csv.DictReader(file)]
    # In the future, so that no run is slow enough for these to pass for history.
    at = datetime.now(UTC) + timedelta(days=1)
    pages = []
    for start in range(0, len(texts), PAGE):
        found = [communication(text, f"p{n // 5}", at) for n, text in enumerate(texts[start : start + PAGE], start)]
        more = [{"relation": "next", "url": f"{server.url}/Communication?page={len(pages) + 1}"}]
        page = bundle(*found, total=len(texts), link=more if start + PAGE < len(texts) else [])
        pages.append(json.dumps(page).encode())

    def answer(request):
        # The poll also searches for questionnaires, of which this server has none.
        asked = request.path.startswith("/Communication")
        return Answer(200, pages[int(query_of(request).get("page", 0))] if asked else bundle(total=0))

    server.answer = answer


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    """Of the process and its workers. A PostgreSQL server's are not counted."""
    megabytes: float


def children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def run(command: list[str], folder: str, **settings: str) -> Cost:
    """The process sees none of this shell's settings."""
    started, cpu, peak = time.perf_counter(), children_cpu(), 0
    with Path(folder, "output").open("w") as output:
        process = psutil.Popen(command, cwd=folder, env=environment(settings), stdout=output, stderr=output)
        while process.poll() is None:
            with suppress(psutil.Error):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
    if process.returncode:
        raise SystemExit(Path(folder, "output").read_text()[-1000:])
    return Cost(time.perf_counter() - started, children_cpu() - cpu, peak / 1e6)


def assessed(url: str) -> int:
    db = Database(url)
    with db.read() as tx:
        count = tx.scalar(select(func.count()).select_from(assessments))
    db.close()
    return count


def measure(count: int, pipeline: str, postgres: Postgres | None) -> None:
    with tempfile.TemporaryDirectory() as folder, Server() as server:
        write_inbox(inbox := Path(folder, "inbox.csv"), count)
        fill(server, inbox)
        url = postgres.create_database() if postgres else f"sqlite:///{folder}/alerts.db"
        settings = {"DATABASE_URL": url, "PIPELINE": pipeline, "FHIR__BASE_URL": server.url}
        run([*PROGRAM, "migrate"], folder, **settings)
        fetch = run([sys.executable, "-c", FETCH, f"{server.url}/Communication"], folder)
        score = run([*PROGRAM, "score", str(inbox)], folder, PIPELINE=pipeline)
        poll = run([*PROGRAM, "alerter", "--once"], folder, **settings)
        assert assessed(url) >= count
    print(
        f"{count:>9,} messages: fetch {fetch.seconds:.1f} s + score {score.seconds:.1f} s; poll {poll.seconds:.1f} s, "
        f"{poll.seconds / (fetch.seconds + score.seconds):.2f}x the time, "
        f"{poll.cpu_seconds / (fetch.cpu_seconds + score.cpu_seconds):.2f}x the CPU, peak {poll.megabytes:.0f} MB",
        flush=True,
    )


def main(count: str = "100000", pipeline: str = "lasso", database: str = "sqlite") -> None:
    with ExitStack() as stack:
        postgres = stack.enter_context(Postgres(durable=True)) if database == "postgresql" else None
        for size in (int(count) // 10, int(count)):
            measure(size, pipeline, postgres)


if __name__ == "__main__":
    main(*sys.argv[1:])
