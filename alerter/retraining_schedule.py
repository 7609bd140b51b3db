"""Retrains every RETRAINING__EVERY_DAYS, in a process of its own at the lowest priority.

That process loads no BERT scorer, since two would pass the alerter's memory limit. It sends each text to the
alerter, which scores it when no live work waits.
"""

import logging
import multiprocessing
import os
import signal
import threading
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from multiprocessing.connection import Connection
from pathlib import Path
from typing import TYPE_CHECKING

from alerter.idle_work import IdleWork
from alerter.scoring import Scoring
from crisis_alert.detection.assessment import Category
from crisis_alert.detection.encoder.fusion import BertInput
from crisis_alert.detection.scorers import Bert
from crisis_alert.errors import describe
from crisis_alert.people import audit
from crisis_alert.people.actor import SYSTEM
from crisis_alert.retraining import registry
from crisis_alert.retraining.registry import State
from crisis_alert.retraining.verdict import Result
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Transaction
from crisis_alert.store.periodic import take_turn

if TYPE_CHECKING:
    from crisis_alert.detection.encoder.scorer import BertScore

log = logging.getLogger(__name__)

_LOWEST_PRIORITY = 19
_BETWEEN_COMPARISONS = timedelta(minutes=10)


class RetrainingSchedule:
    def __init__(self, db: Database, settings: Settings, scoring: Scoring, stopping: threading.Event) -> None:
        self._db = db
        self._settings = settings
        self._scoring = scoring
        self._stopping = stopping

    def run(self) -> None:
        """Retrain if that is due. Otherwise compare a candidate again, once it has the labels that it asked for."""
        if (days := self._settings.retraining.every_days) is None or self._scoring.fault:
            return
        with self._db.begin() as tx:
            due = take_turn(tx, "retraining", timedelta(days=min(days, 36_500)))
            answered = None if due else _answered(tx)
            if not due and not (answered and take_turn(tx, "comparing", _BETWEEN_COMPARISONS)):
                return
        if exit_code := self._in_a_process(answered):
            cause = "the alerter stopped" if self._stopping.is_set() else f"its process ended with code {exit_code}"
            log.error("retraining.failed error=%s", cause)
            with self._db.begin() as tx:
                act = "compare" if answered else "retrain"
                audit.record(tx, SYSTEM, "model.failed", "models", act=act, cause=cause)

    def _in_a_process(self, version: str | None) -> int | None:
        context, bert = multiprocessing.get_context("spawn"), self._scoring.bert()
        ours, theirs = context.Pipe()
        arguments = (self._settings, version, theirs, bert and _Borrowed(bert, theirs))
        process = context.Process(target=_work, args=arguments, daemon=True)
        process.start()
        theirs.close()
        try:
            _lower_priority(process.pid or 0)
            with ours, suppress(EOFError, ConnectionError):
                self._lend(bert, ours)
            process.join(0 if self._stopping.is_set() else 30)
        finally:
            process.kill()
            process.join()
        return process.exitcode

    def _lend(self, bert: Bert | None, pipe: Connection) -> None:
        """Scores for the process until it ends, one text at a time, so that no live message waits behind a batch."""
        idle = IdleWork(self._db, self._stopping)
        while not self._stopping.is_set():
            if not pipe.poll(0.25):
                continue
            if idle.is_free():
                request = pipe.recv()
                pipe.send(bert and idle.spend(bert.score, *request)[0])
            else:
                self._stopping.wait(0.25)


class _Borrowed:
    """The alerter's BERT scorer, as the retraining process reaches it."""

    def __init__(self, bert: Bert, pipe: Connection) -> None:
        self.version, self.languages, self.reads_context = bert.version, bert.languages, bert.reads_context
        self._pipe = pipe

    def score(self, inputs: Sequence[BertInput], without: frozenset[Category] = frozenset()) -> list[BertScore]:
        scores = []
        for each in inputs:
            self._pipe.send(([each], without))
            scores.append(self._pipe.recv())
        return scores


def _answered(tx: Transaction) -> str | None:
    for model in filter(None, (registry.in_state(tx, state) for state in (State.SHADOW, State.CANDIDATE))):
        found = model.report.verdict and model.report.verdict.comparison
        asked = found and found.result == Result.INSUFFICIENT and found.to_label
        # An imported model may bring a BERT scorer of its own, for which there is no room here.
        if asked and model.report.origin == "retrained" and not registry.to_label(tx, model):
            return model.version
    return None


def _lower_priority(pid: int) -> None:
    """The lowest CPU priority. On Linux it is also the first process to be killed if memory runs out."""
    os.setpriority(os.PRIO_PROCESS, pid, _LOWEST_PRIORITY)
    with suppress(OSError):
        Path(f"/proc/{pid}/oom_score_adj").write_text("1000")


def _work(settings: Settings, version: str | None, pipe: Connection, bert: Bert | None) -> None:
    """The pipe is held open until the process ends, which is how the alerter learns that it has."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The alerter ends this process itself.
    from crisis_alert.retraining.candidates import Retrainer
    from crisis_alert.retraining.score_cache import ScoreCache

    db = Database(settings.database_url.get_secret_value())
    retrainer = Retrainer(db, settings, SYSTEM, ScoreCache(bert))
    try:
        retrainer.compare(version) if version else retrainer.retrain()
    except Exception as error:  # It is on the audit trail. A traceback could quote patient text.
        log.warning("retraining.failed error=%s", describe(error))
    finally:
        db.close()
