"""Makes candidates, from the clinic's labels or from a folder, and judges them against the current model."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from crisis_alert.detection import adjustment
from crisis_alert.detection.assessment import Assessment, Pipeline
from crisis_alert.detection.conversation import Context
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.spec import BERT_FOLDER, DetectorSpec
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.errors import ConflictError, describe
from crisis_alert.people import audit
from crisis_alert.people.actor import Actor
from crisis_alert.retraining import evidence, registry
from crisis_alert.retraining.adjusting import Adjuster, check_enough, strongest_that_behaves
from crisis_alert.retraining.archive import pack, unpacked
from crisis_alert.retraining.comparing import Scored, compare, hold_out_from
from crisis_alert.retraining.label_weights import Labelled, weigh
from crisis_alert.retraining.loading import loader
from crisis_alert.retraining.registry import Model, Report, State
from crisis_alert.retraining.score_cache import ScoreCache
from crisis_alert.retraining.verdict import LEAST_CRISES, Result, Verdict
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Record
from crisis_alert.store.values import Label
from crisis_alert.training import behaviour
from crisis_alert.triage.conversations import contexts

Progress = Callable[[int, int], object]
_BATCH = 200


class Retrainer:
    """No transaction stays open while a model works."""

    def __init__(
        self,
        db: Database,
        settings: Settings,
        actor: Actor,
        scores: ScoreCache | None = None,
        progress: Progress = lambda done, total: None,
    ) -> None:
        self._db = db
        self._settings = settings
        self._actor = actor
        self._scores = scores or ScoreCache()
        self._progress = progress
        self._spec = DetectorSpec.of(settings)

    def retrain(self, *, from_configured: bool = False) -> Model:
        """The current model's scorers, with an adjustment that is fitted afresh to all the unerased labels."""
        with self._audited("retrain"):
            live = self._live()
            examples, traffic, before = self._earlier_labels(live)
            with unpacked(self._archive(None if from_configured else live)) as folder:
                shutil.rmtree(folder / adjustment.FOLDER, ignore_errors=True)
                self._adjust(folder, examples, weigh(examples, traffic, self._spec.costs))
                crises = sum(example.crisis for example in examples)
                return self._add(folder, Report("retrained", before, len(examples), crises))

    def import_folder(self, source: Path, trained_before: datetime) -> Model:
        """A folder with no BERT part takes the current model's, if the pipeline needs one."""
        with self._audited("import"), unpacked(pack(source)) as folder:
            if self._spec.pipeline == Pipeline.FULL and not (folder / BERT_FOLDER).is_dir():
                with unpacked(self._archive(self._live())) as current:
                    if (current / BERT_FOLDER).is_dir():
                        shutil.copytree(current / BERT_FOLDER, folder / BERT_FOLDER)
            return self._add(folder, Report("imported", trained_before))

    def compare(self, name: str) -> Model:
        with self._db.read() as tx:
            model = registry.find(tx, name)
        with self._audited("compare"), unpacked(self._archive(model)) as folder:
            return self._judge(model, self._load(folder))

    @contextmanager
    def _audited(self, act: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            with self._db.begin() as tx:
                audit.record(tx, self._actor, "model.failed", "models", act=act, cause=describe(error))
            raise

    def _earlier_labels(self, live: Model | None) -> tuple[list[Labelled], dict[str, int], datetime]:
        with self._db.read() as tx:
            labelled = evidence.labelled(tx)
            before = hold_out_from(labelled) or tx.now
            # The held-out patients must be new to the current model too, or it would have an unfair lead.
            before = max(before, live.report.trained_before) if live else before
            examples = [example for example in labelled if example.sent_at < before]
            check_enough(examples)
            since = min(example.sent_at for example in examples)
            return examples, evidence.decisions(tx, since, before), before

    def _adjust(self, folder: Path, examples: list[Labelled], weights: list[float]) -> None:
        base = self._load(folder)
        start = [found.probability for found in self._assess(base, [(each.text, each.before) for each in examples])]
        fitted = Adjuster(base.pipeline, TermList(self._spec.terms, self._spec.without)).fit(
            base, examples, start, weights
        )

        def behaves(tried: adjustment.Adjustment) -> bool:
            tried.save(folder)
            return not behaviour.check(self._load(folder))

        strongest_that_behaves(fitted, behaves).save(folder)

    def _add(self, folder: Path, report: Report) -> Model:
        candidate, live = self._load(folder), self._live()
        if candidate.model_version == self._current(live).model_version:
            raise ConflictError("The result is the model that is in use already.")
        with self._db.begin() as tx:
            registry.add(tx, candidate.model_version, pack(folder), report, self._actor)
            model = registry.find(tx, candidate.model_version)
        return self._judge(model, candidate)

    def _judge(self, model: Model, candidate: Detector) -> Model:
        if model.state == State.LIVE:
            raise ConflictError("That model is live, so there is nothing to compare it with.")
        if candidate.model_version != model.version:
            raise ConflictError(f"That model was not made for the {self._settings.pipeline} pipeline. Retrain.")
        live = self._live()
        current = self._current(live)
        with self._db.read() as tx:
            since = max(each.report.trained_before for each in (model, live) if each)
            until = _period_awaiting_labels(model, current, since) or tx.now
            last_label, now = evidence.last_label(tx), tx.now
            rows = evidence.held_out(tx, since, until)
            before = contexts(tx, [row.id for row in rows])
        messages = [(row.text, before[row.id]) for row in rows]
        held_out = list(
            map(_scored, rows, self._assess(current, messages), self._assess(candidate, messages), strict=True)
        )
        comparison = compare(held_out, behaviour.check(candidate), self._spec.costs)
        conditions = (self._settings.pipeline, self._settings.cost_ratio, self._settings.prevalence)
        against = live.version if live else current.model_version
        verdict = Verdict(comparison, against, bool(live), *conditions, since, until, last_label, now)
        with self._db.begin() as tx:
            registry.record_verdict(tx, model.version, verdict, self._actor)
            return registry.find(tx, model.version)

    def _live(self) -> Model | None:
        with self._db.read() as tx:
            return registry.in_state(tx, State.LIVE)

    def _archive(self, model: Model | None) -> bytes:
        """None stands for the configured model."""
        if model is None:
            return pack(self._spec.model)
        with self._db.read() as tx:
            return registry.archive(tx, model.version)

    def _current(self, live: Model | None) -> Detector:
        with unpacked(self._archive(live)) as folder:
            return self._load(folder)

    def _load(self, folder: Path) -> Detector:
        bert = folder / BERT_FOLDER
        fused = self._spec.pipeline == Pipeline.FULL and bert.is_dir()
        scorer = self._scores.scorer(bert, self._settings.encoder_dir) if fused else None
        return loader(self._settings, folder, lambda: scorer)(self._spec.pipeline)

    def _assess(self, detector: Detector, messages: Sequence[tuple[str, Context]]) -> list[Assessment]:
        results: list[Assessment] = []
        for start in range(0, len(messages), _BATCH):
            results += detector.assess_many(*zip(*messages[start : start + _BATCH], strict=True))
            self._progress(len(results), len(messages))
        return results


def _period_awaiting_labels(model: Model, current: Detector, since: datetime) -> datetime | None:
    """Where the last comparison's period ended, if it lacked only labels.

    That period is used again, since a longer one would hold new unlabelled disagreements, and never be decided.
    """
    last = model.report.verdict
    if last is None or (last.against, last.since) != (current.model_version, since):
        return None
    found = last.comparison
    awaiting = found.result == Result.INSUFFICIENT and found.crises >= LEAST_CRISES and found.to_label
    return last.until if awaiting else None


def _scored(row: Record, current: Assessment, candidate: Assessment) -> Scored:
    crisis = None if row.label is None else row.label == Label.CRISIS
    return Scored(row.id, crisis, current.decision, candidate.decision, max(current.probability, candidate.probability))
