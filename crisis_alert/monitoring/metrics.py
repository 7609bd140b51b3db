"""Prometheus gauges. They are read from the database, so every replica gives the same figures."""

from collections.abc import Iterator

from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector
from sqlalchemy import func, select
from sqlalchemy.exc import SQLAlchemyError

from crisis_alert.monitoring import health
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Transaction
from crisis_alert.store.schema import alerts, cases
from crisis_alert.store.values import CaseState
from crisis_alert.triage import escalation, sources


def _gauge(name: str, meaning: str, values: float | dict[str, float], label: str = "") -> Metric:
    family = GaugeMetricFamily(f"crisis_alert_{name}", meaning, labels=[label] if label else [])
    for key, value in values.items() if isinstance(values, dict) else [("", values)]:
        family.add_metric([key] if label else [], value)
    return family


class Metrics(Collector):
    def __init__(self, db: Database, settings: Settings) -> None:
        self._db = db
        self._settings = settings

    def collect(self) -> Iterator[Metric]:
        try:
            with self._db.read(patience=health.PROBE_SECONDS) as tx:
                families, writable = [*self._system(tx), *_work(tx)], self._db.can_write(tx)
        except SQLAlchemyError:
            families, writable = [], False
        yield _gauge("database_up", "Whether this process can write to the database.", float(writable))
        yield from families

    def _system(self, tx: Transaction) -> Iterator[Metric]:
        status = health.status(tx, self._settings)
        yield _gauge("alarm", "1 for each active alarm.", dict.fromkeys(status.alarms, 1.0), "name")
        yield _gauge("processes", "Running processes.", {**status.running}, "half")
        yield _gauge("pipeline", "1 for the pipeline in use.", {status.pipeline or "none": 1}, "pipeline")
        ages = {row.name: (tx.now - row.cursor).total_seconds() for row in sources.states(tx)}
        yield _gauge("poll_age_seconds", "Time since the last successful poll began.", ages, "source")
        if latest := health.last_message_at(tx):
            yield _gauge("message_age_seconds", "Time since the last message.", (tx.now - latest).total_seconds())


def _work(tx: Transaction) -> Iterator[Metric]:
    backlog = health.backlog(tx)
    yield _gauge("backlog", "Messages that wait to be assessed.", backlog.count)
    yield _gauge("backlog_age_seconds", "How long the oldest has waited.", backlog.seconds)
    unsent = health.undelivered(tx).items()
    yield _gauge("undelivered", "Alerts that wait to be sent.", {name: w.count for name, w in unsent}, "route")
    yield _gauge(
        "undelivered_age_seconds",
        "How long the oldest has waited.",
        {n: w.seconds for n, w in unsent},
        "route",
    )
    states = select(cases.c.state, func.count()).where(cases.c.resolved_at.is_(None)).group_by(cases.c.state)
    counts = {
        CaseState.OPEN.value: 0.0,
        CaseState.CLAIMED.value: 0.0,
        **{row[0]: row[1] for row in tx.execute(states)},
    }
    yield _gauge("cases", "Unresolved cases.", counts, "state")
    waiting = select(func.count(), func.min(alerts.c.created_at)).where(alerts.c.waiting_since.is_not(None))
    count, oldest = tx.execute(waiting).one()
    yield _gauge("unacknowledged", "Alerts that nobody has acknowledged.", count)
    yield _gauge("unacknowledged_age_seconds", "The age of the oldest.", (tx.now - (oldest or tx.now)).total_seconds())
    yield _gauge("review", "Messages on the review list.", escalation.review_counts(tx)[0])
