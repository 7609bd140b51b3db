"""Takes queued texts, assesses each with the turns before it, and records the results.

No transaction is open while a scorer runs. None need be durable: a text whose lease or assessment a crash undoes is
still queued.
"""

import logging
import time
from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from sqlalchemy.exc import OperationalError

from alerter.scoring import Scoring
from crisis_alert.detection.assessment import Assessment, Decision
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.questionnaires.form import Form
from crisis_alert.errors import describe
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Record
from crisis_alert.triage import assessments, conversations, forms, pending
from crisis_alert.triage.consequences import Assessed
from crisis_alert.triage.pending import Priority

log = logging.getLogger(__name__)

_STEP_SECONDS = 0.1
"""Batches are sized to take about this long, which is then the most that a fresh message waits for a backlog."""
_BATCH_SIZES = (1, 2, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 192, 256, 384, 512)
"""Only these, since `pending.lease` compiles a statement for each size."""
GATHER_SECONDS = 0.03
"""Batches start this far apart at least, so that a stream of single messages shares its transactions."""


class Assessor:
    def __init__(self, db: Database, settings: Settings, scoring: Scoring, *, long: bool) -> None:
        self._scoring = scoring
        self._db = db
        self._settings = settings
        self._long = long
        self.topic = pending.topic(long=long)
        self._limit = 1
        self._newest_first = False

    def step(self) -> bool:
        """Assess one batch. Returns whether there was any work."""
        # From both ends in turn: the newest do not wait for a backlog, and the oldest are not starved.
        self._newest_first = not self._newest_first
        started = time.monotonic()
        with self._db.begin(lock=False, durable=False) as tx:
            taken = pending.lease(tx, long=self._long, newest_first=self._newest_first, limit=self._limit)
        if not taken:
            return False
        try:
            batch = assess(self._db, self._scoring, taken)
            with self._db.begin(durable=False) as tx:
                assessments.record(tx, taken, batch, self._settings)
        except OperationalError:
            raise
        except Exception as error:
            self._isolate(taken, error)
        else:
            fitting = int(len(taken) * _STEP_SECONDS / (time.monotonic() - started))
            self._limit = 1 if self._long else _batch_size(max(2, min(fitting, 2 * self._limit)))
        return True

    def _isolate(self, rows: Sequence[Record], error: Exception) -> None:
        """Narrow a failing batch down to its bad row, and set that one aside. The backlog alarm then shows it."""
        log.error("assessment.failed messages=%s error=%s", len(rows), describe(error))
        self._limit = _batch_size(len(rows) // 2)
        with self._db.begin() as tx:
            pending.defer(tx, [row.id for row in rows], timedelta(seconds=10 if len(rows) == 1 else 0))


def _batch_size(most: int) -> int:
    return max(size for size in _BATCH_SIZES if size <= max(1, most))


def assess(db: Database, scoring: Scoring, taken: Sequence[Record]) -> list[Assessed]:
    """Of the queued texts, those that are patients'."""
    rows = [row for row in taken if not row.from_staff]
    texts = _assess_texts(db, scoring, [row for row in rows if not row.form])
    return texts + [_assess_form(db, scoring, row) for row in rows if row.form]


def _assess_form(db: Database, scoring: Scoring, row: Record) -> Assessed:
    form = Form.model_validate(row.form)
    with db.read() as tx:
        earlier = [] if form.decision == Decision.ROUTINE else forms.earlier_forms(tx, row.message_id)
    healthy = scoring.fault is None
    by_fallback: list[bool] = []

    def read(texts: Sequence[str], before: Sequence[Sequence[Turn]]) -> list[Assessment]:
        found = scoring.assess(texts, before)
        by_fallback.extend(degraded for _, degraded in found)
        return [result for result, _ in found]

    result = form.assess(read, earlier)
    # An answer that breaks a working scorer twice would do so for ever. Its form is before a person already.
    return Assessed(row, result, any(by_fallback) and not (healthy and row.priority == Priority.REASSESS))


def _assess_texts(db: Database, scoring: Scoring, rows: Sequence[Record]) -> list[Assessed]:
    if not rows:
        return []
    with db.read() as tx:
        found = conversations.turns_before(tx, ids := [row.message_id for row in rows])
        unsure = conversations.perhaps_before(tx, ids)
    before = [found[row.message_id] for row in rows]
    healthy, weaker = scoring.fault is None, scoring.weaker
    results = scoring.assess([row.text for row in rows], [earlier.as_context() for earlier in before])
    for at, row in enumerate(rows):
        # Where the order of two turns is in doubt, it is read both ways.
        if (turn := unsure.get(row.message_id)) and results[at][0].decision != Decision.ALERT:
            otherwise = replace(before[at], turns=[*before[at].turns, turn])
            if (other := scoring.assess([row.text], [otherwise.as_context()])[0])[0].decision == Decision.ALERT:
                before[at], results[at] = otherwise, other
    batch = []
    for row, earlier, (result, degraded) in zip(rows, before, results, strict=True):
        # A text that breaks a working scorer on its second reading would do so for ever. A person reads it.
        hopeless = degraded and (healthy or result.pipeline in weaker) and row.priority == Priority.REASSESS
        context = [turn.message_row for turn in earlier.turns]
        batch.append(
            Assessed(row, _doubt(result) if row.unreadable or hopeless else result, degraded and not hopeless, context)
        )
    return batch


def _doubt(result: Assessment) -> Assessment:
    decision = Decision.REVIEW if result.decision == Decision.ROUTINE else result.decision
    return replace(result, decision=decision, unreadable=True)
