"""One pass over every duty, for cron or Lambda. Polls, sweeps and downloads run beside the alerting."""

import threading
import time
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import Any

from alerter.polling import Poller
from alerter.service import Alerter
from alerter.workers import POLL_SECONDS, guarded
from crisis_alert.monitoring import health
from crisis_alert.outbox import deliveries
from crisis_alert.threads import MODEL_THREAD

LOADING_SECONDS = 30
"""It waits this long for its model. Past that it is a download, and a fallback alerts meanwhile."""


def run_once(alerter: Alerter) -> list[str]:
    """Returns what failed."""
    alerter.prepare()
    loading = threading.Thread(target=guarded, args=(alerter.repair_model,), name=MODEL_THREAD, daemon=True)
    loading.start()
    loading.join(LOADING_SECONDS)
    while loading.is_alive():
        _poll_while_settling(alerter)
        alerter.settle(time.monotonic() + POLL_SECONDS)
        loading.join(alerter.settings.poll_seconds)
    faults = [f"The {it.source.name} poll failed: {it.state().error}." for it in _poll_while_settling(alerter)]
    # A surge meets Slack's rate limit, and a slow route must have time to fall over, before the run ends.
    deadline = time.monotonic() + 1.5 * alerter.settings.escalation.fall_over_seconds
    alerter.settle(deadline)
    while _alerts_wait(alerter) and time.monotonic() < deadline:
        time.sleep(POLL_SECONDS)
        alerter.settle(deadline)
    alerter.clean_up()
    guarded(alerter.shadowing.catch_up)
    alerter.watch(at_once=True)
    alerter.settle(deadline)
    with alerter.db.read() as tx:
        unsent = {route: waiting.count for route, waiting in health.undelivered(tx).items() if waiting.count}
    faults += [f"Escalation failed at {step}." for step in alerter.failing_steps(1)]
    return faults + [f"{count} alert(s) are unsent on the {route} route." for route, count in unsent.items()]


def _poll_while_settling(alerter: Alerter) -> list[Poller]:
    """No alert waits for a later page, a sweep or another source. Returns the pollers that failed."""
    with ThreadPoolExecutor() as pool:
        polls = {pool.submit(_poll_and_sweep, poller): poller for poller in alerter.pollers}
        jobs: list[Future[Any]] = [*polls, *(pool.submit(guarded, job) for job in alerter.team_jobs)]
        try:
            while wait(jobs, POLL_SECONDS).not_done:
                alerter.settle(time.monotonic() + POLL_SECONDS)
        except BaseException:
            alerter.stopping.set()  # Or the polls would hold up the exit.
            raise
    alerter.settle(time.monotonic())
    return [poller for poll, poller in polls.items() if not poll.result()]


def _poll_and_sweep(poller: Poller) -> bool:
    polled = poller.poll()
    guarded(poller.sweep)
    return polled


def _alerts_wait(alerter: Alerter) -> bool:
    with alerter.db.read() as tx:
        failing = deliveries.failing_routes(tx)
        return any(waiting.count and route not in failing for route, waiting in health.undelivered(tx).items())
