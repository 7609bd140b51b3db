"""The background half: what its workers do, and how often."""

import logging
import math
import threading
import time
import uuid
from collections import Counter
from datetime import timedelta
from functools import partial
from itertools import chain, repeat

import httpx
from sqlalchemy.exc import SQLAlchemyError

from alerter.assessing import GATHER_SECONDS, Assessor
from alerter.delivering import Courier
from alerter.live_model import LiveModel
from alerter.polling import Poller
from alerter.retraining_schedule import RetrainingSchedule
from alerter.scoring import Scoring
from alerter.shadowing import Shadowing
from alerter.workers import Workers, guarded
from crisis_alert.errors import describe
from crisis_alert.integrations.configured import configured_routes, configured_sources, team_jobs
from crisis_alert.integrations.direct_alarms import DATABASE_LOST, DirectAlarms
from crisis_alert.integrations.fhir import fetches
from crisis_alert.integrations.fhir.fetching import Fetcher
from crisis_alert.integrations.fhir.source import FhirReader
from crisis_alert.integrations.http import SendError, request
from crisis_alert.monitoring import health
from crisis_alert.monitoring.health import Half
from crisis_alert.monitoring.watchdog import Watchdog
from crisis_alert.outbox import routes
from crisis_alert.settings import Settings
from crisis_alert.store.clock import pull_back_times
from crisis_alert.store.database import Database
from crisis_alert.store.pruning import prune
from crisis_alert.threads import MODEL_THREAD
from crisis_alert.triage import degraded, escalation, retention

log = logging.getLogger(__name__)

_REPAIR_SECONDS = 30
_LASTING_FAILURE = 3
"""A step of escalation that fails this many times in a row raises an alarm."""


class Alerter:
    def __init__(self, db: Database, settings: Settings, scoring: Scoring | None = None) -> None:
        self.db = db
        self.settings = settings
        self._workers = Workers()
        self._renewers = Workers()  # They keep the leases of the sends that a stop waits for.
        self.stopping = self._workers.stopping
        self.scoring = scoring or Scoring.of(settings)
        self.live_model = LiveModel(db, settings, self.scoring)
        self.shadowing = Shadowing(db, settings, self.scoring, self.stopping)
        self.retraining = RetrainingSchedule(db, settings, self.scoring, self.stopping)
        self.pollers = [Poller(db, settings, source, self.stopping) for source in configured_sources(settings, db)]
        self.assessors = [Assessor(db, settings, self.scoring, long=long) for long in (False, True)]
        # A slow search must not hold up a read, so each has a worker of its own.
        fetchers = [
            Fetcher(db, settings, it.poll, it.source) for it in self.pollers if isinstance(it.source, FhirReader)
        ]
        self._fetchers = [(fetches.TOPIC, step) for one in fetchers for step in (one.search, one.read)]
        self.couriers = [Courier(db, settings, *route) for route in configured_routes(db, settings).items()]
        self._watchdog = Watchdog(settings, [poller.source.name for poller in self.pollers], db.clock())
        self.team_jobs = team_jobs(db, settings)
        self._direct_alarms = DirectAlarms(settings)
        self._name = uuid.uuid4().hex
        self._failures: Counter[str] = Counter()

    def prepare(self) -> None:
        self.scoring.load_quick_pipelines()
        if self.scoring.fault is None:  # Otherwise this is left to `repair_model`, which may take long.
            self.live_model.follow()
        for poller in self.pollers:
            poller.state()
        self.check_in()

    def start(self) -> None:
        self.prepare()
        for assessor in self.assessors:
            self._workers.on_wake_up(self.db.subscribe(assessor.topic), assessor.step, GATHER_SECONDS)
        for topic, step in (*((it.route, it.step) for it in self.couriers), *self._fetchers):
            self._workers.on_wake_up(self.db.subscribe(topic), step)
        every = self._workers.every
        for courier in self.couriers:
            self._renewers.every(2, courier.renew_leases)
        for poller in self.pollers:
            every(self.settings.poll_seconds, poller.poll)
            every(60, poller.sweep)
        every(min(1, self.settings.escalation.imminent_seconds / 4), self.escalate)
        every(1, self.db.end_frozen_sessions)
        every(self.settings.watchdog.interval_seconds, self.watch)
        for job in self.team_jobs:
            every(60, job)
        every(600, self.clean_up)
        every(2, self.shadowing.catch_up)
        every(60, self.retraining.run)
        # These can block for long, on a download or a dead connection, and hold nothing that a stop must wait for.
        threading.Thread(target=self._keep_model_loaded, name=MODEL_THREAD, daemon=True).start()
        threading.Thread(target=self._follow_promotions, name=MODEL_THREAD, daemon=True).start()
        threading.Thread(target=self.db.relay_wake_ups, args=(self.stopping,), daemon=True).start()

    def stop(self) -> None:
        """Finish what is under way, and take nothing new."""
        self._workers.stop()
        for courier in self.couriers:
            courier.close()
        self._renewers.stop()

    def settle(self, deadline: float = math.inf) -> None:
        """Do, in this thread, all the fetching, assessing, escalating and delivering that is due.

        Past the monotonic `deadline`, fetches and failed deliveries are left for later.
        """
        escalated_at = self.db.clock()
        while True:
            fetched = [step() for _, step in self._fetchers if time.monotonic() < deadline]
            busy = any([*fetched, *(assessor.step() for assessor in self.assessors)])
            if not busy or abs(self.db.clock() - escalated_at) >= timedelta(seconds=1):
                self.escalate()
                escalated_at = self.db.clock()
            sent = [courier.drain() for courier in self.couriers]
            if not busy and (not any(sent) or time.monotonic() > deadline):
                return

    def escalate(self) -> None:
        for name, step in escalation.STEPS.items():
            try:
                with self.db.begin() as tx:
                    step(tx, self.settings.escalation)
            except Exception as error:
                log.error("escalation.failed step=%s error=%s", name, describe(error))
                self._failures[name] += 1
            else:
                self._failures[name] = 0

    def clean_up(self) -> None:
        """Erase the text that is past its time, and delete old working rows."""
        for step in (partial(retention.apply, settings=self.settings), prune):
            while not self.stopping.is_set():
                with self.db.begin() as tx:
                    if not step(tx):
                        break

    def failing_steps(self, times: int) -> list[str]:
        """The steps of escalation that have just failed so many times in a row."""
        return [step for step, count in self._failures.copy().items() if count >= times]

    def check_in(self, *, at_once: bool = False) -> None:
        detector = self.scoring.in_use
        with self.db.begin() as tx:
            pull_back_times(tx, self.settings)
            routes.register(tx, {courier.route: courier.sender.channels for courier in self.couriers})
            health.check_in(
                tx,
                self._name,
                Half.ALERTER,
                self.settings,
                pipeline=detector.pipeline if detector else None,
                model_version=detector.model_version if detector else None,
                degraded="; ".join(filter(None, (self.scoring.fault, self.live_model.fault))) or None,
                loading=self.scoring.loading,
                failing=" ".join(self.failing_steps(1 if at_once else _LASTING_FAILURE)),
            )

    def watch(self, *, at_once: bool = False) -> None:
        """Update the alarms, and beat the outside heartbeat while alerting works.

        `at_once` gives a fault no time to pass, for a single run, which will not look again.
        """
        try:
            self.check_in(at_once=at_once)
            with self.db.begin() as tx:
                working, writable = self._watchdog.check(tx, at_once=at_once), self.db.can_write(tx)
        except SQLAlchemyError:
            working = writable = False
        self._direct_alarms.update("database_lost", DATABASE_LOST, faulty=not writable, at_once=at_once)
        if working and writable and self.can_assess() and (url := self.settings.watchdog.heartbeat_url):
            try:
                with httpx.Client(timeout=5) as client:
                    request(client, "GET", url)
            except SendError as error:
                log.error("heartbeat.failed error=%s", error)

    def can_assess(self) -> bool:
        return self.scoring.in_use is not None and self._workers.all_alive()

    def repair_model(self) -> None:
        """Load what is missing, and assess again what was assessed without it."""
        self.live_model.follow(retry=True)
        stand_ins = self.scoring.stand_ins
        self.scoring.repair(meanwhile=partial(guarded, self._assess_again))
        self.check_in()
        self._assess_again(everything=self.scoring.stand_ins < stand_ins)

    def _assess_again(self, *, everything: bool = False) -> None:
        """While a fault lasts, only what a weaker pipeline assessed: the rest would come out the same."""
        until = self.db.clock()
        while not self.stopping.is_set():
            only_by = self.scoring.weaker if self.scoring.fault and not everything else None
            # Under a lasting fault every message is degraded, and the search must not hold SQLite's write lock.
            with self.db.read() as tx:
                ids = degraded.waiting(tx, until, only_by)
            if not ids:
                return
            with self.db.begin() as tx:
                if not degraded.queue_again(tx, ids):
                    return

    def _keep_model_loaded(self) -> None:
        # The second pass comes soon, for the batch that a fallback had in hand when the model arrived.
        for seconds in chain([2], repeat(_REPAIR_SECONDS)):
            guarded(self.repair_model)
            if self.stopping.wait(seconds):
                return

    def _follow_promotions(self) -> None:
        while not self.stopping.wait(1):
            guarded(self.live_model.follow)
