"""The pipeline in use, and its fallbacks: from every reader to the quick one, to the Lasso, and to the term list."""

import logging
import threading
from collections.abc import Callable, Sequence
from itertools import dropwhile

from crisis_alert.detection.assessment import Assessment, Decision, Pipeline, Urgency
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.scorers import Bert, Repairable
from crisis_alert.detection.text.language import load_dictionaries
from crisis_alert.errors import describe
from crisis_alert.retraining.loading import Loader, loader, tried
from crisis_alert.settings import Settings

log = logging.getLogger(__name__)

LOADING = "the model is still loading"
UNASSESSED = Assessment(0.0, Decision.REVIEW, None, Urgency.STANDARD, (), None, Pipeline.TERMS, "none", unreadable=True)
"""When even the term list fails on a text, a person reads it."""


class Scoring:
    @classmethod
    def of(cls, settings: Settings) -> Scoring:
        """On the configured model, which shares the BERT scorer in use when a rollback returns to it."""
        load = loader(settings, scorer=lambda: scoring.bert(), for_alerting=True)
        scoring: Scoring = cls(Pipeline(settings.pipeline), load)
        return scoring

    def __init__(self, pipeline: Pipeline, load: Loader) -> None:
        self.configured = pipeline
        self.configured_loader = load
        self._order = list(dict.fromkeys([pipeline, Pipeline.LASSO, Pipeline.TERMS]))
        self._load = load
        self._detectors: dict[Pipeline, Detector] = {}
        self._faults: dict[Pipeline, str] = {pipeline: LOADING}
        self.loading = True
        """The first attempt to load the configured pipeline has yet to end, so its fault is no failure."""
        self._lock = threading.Lock()

    def load_quick_pipelines(self) -> None:
        """Enough to start alerting. `full` may need a download, so it is left to `repair`."""
        for pipeline in self._order:
            if pipeline != Pipeline.FULL:
                self._try_to_load(pipeline)

    def repair(self, meanwhile: Callable[[], object] = lambda: None) -> None:
        """Load what is missing, and see whether what failed works again. `meanwhile` runs before the slow part."""
        with self._lock:
            for pipeline in self._order:
                if pipeline in self._faults or not self._complete(pipeline):
                    self._try_to_load(pipeline)
            meanwhile()
            # Last, so that the quick reader is alerting while the others download.
            if readers := _readers(self.in_use):
                readers.repair()
            if detector := self.in_use:
                load_dictionaries(detector.languages)
            self.loading = False

    def switch(self, load: Loader) -> None:
        """Take up another model, with no gap in alerting. If it fails, this raises and nothing has changed."""
        with self._lock:
            detectors: dict[Pipeline, Detector] = {}
            faults: dict[Pipeline, str] = {}
            for pipeline in self._order:
                try:
                    detectors[pipeline] = tried(load, pipeline)
                except Exception as error:
                    # With no encoder to be had, the Lasso is alerting, and a rollback must still replace it.
                    if pipeline != Pipeline.FULL or pipeline not in self._faults or self.loading:
                        raise
                    faults[pipeline] = describe(error)
            if readers := _readers(detectors.get(Pipeline.FULL)):
                readers.repair()
            self._load, self._detectors, self._faults, self.loading = load, detectors, faults, False

    def bert(self) -> Bert | None:
        """The BERT scorer, while it works."""
        detector = self.in_use
        return detector.bert if detector else None

    def _try_to_load(self, pipeline: Pipeline) -> None:
        try:
            detector = tried(self._loaded_or_new, pipeline)
        except Exception as error:
            if pipeline in self._detectors and pipeline not in self._faults:
                return  # It lacks a part, but it works.
            # Dropped, so that the next attempt loads it afresh.
            self._detectors.pop(pipeline, None)
            self._note_fault(pipeline, error)
        else:
            self._detectors[pipeline] = detector
            self._faults.pop(pipeline, None)
        if pipeline == self.configured != Pipeline.FULL:
            self.loading = False

    def _loaded_or_new(self, pipeline: Pipeline) -> Detector:
        """A scorer that failed on one text is likely sound, and a second copy of BERT would double the memory."""
        return self._complete(pipeline) or self._load(pipeline)

    def _complete(self, pipeline: Pipeline) -> Detector | None:
        detector = self._detectors.get(pipeline)
        return None if detector is None or detector.lacks else detector

    def _note_fault(self, pipeline: Pipeline, error: Exception) -> None:
        self._faults[pipeline] = describe(error)
        log.error("scorer.failed pipeline=%s error=%s", pipeline, describe(error))

    def _working(self, pipeline: Pipeline) -> Detector | None:
        return None if pipeline in self._faults else self._detectors.get(pipeline)

    @property
    def in_use(self) -> Detector | None:
        return next(filter(None, map(self._working, self._order)), None)

    @property
    def weaker(self) -> list[Pipeline]:
        """The fallbacks below the pipeline in use."""
        return list(dropwhile(lambda pipeline: not self._working(pipeline), self._order))[1:]

    @property
    def fault(self) -> str | None:
        """Why the configured pipeline is not the one in use, or is not whole."""
        detector = self.in_use
        part = _missing_part(detector)
        if (cause := self._faults.get(self.configured)) is None:
            return part and f"Alerting without {part}"
        fallback = f"on {detector.pipeline if detector else 'no pipeline'} in place of {self.configured}"
        return f"Alerting {fallback}: {cause}{f'; and without {part}' if part else ''}"

    @property
    def stand_ins(self) -> int:
        """How many of the clinic's own files the packaged ones stand in for."""
        return len(detector.lacks) if (detector := self.in_use) else 0

    def assess(
        self, texts: Sequence[str], before: Sequence[Sequence[Turn]] | None = None
    ) -> list[tuple[Assessment, bool]]:
        """Each text's assessment, read with its earlier turns, and whether a fallback made it. Never fails."""
        return self._assess(texts, before or [()] * len(texts), self._order)

    def _assess(
        self, texts: Sequence[str], before: Sequence[Sequence[Turn]], order: list[Pipeline]
    ) -> list[tuple[Assessment, bool]]:
        if not order:
            return [(UNASSESSED, True)] * len(texts)
        pipeline = order[0]
        if detector := self._detectors.get(pipeline):
            try:
                # A reader may arrive, or fail, during the batch.
                whole = pipeline == self.configured and not _missing_part(detector)
                results = detector.assess_many(texts, before)
                degraded = not whole or bool(_missing_part(detector))
                return [(result, degraded) for result in results]
            except Exception as error:
                if len(texts) > 1:
                    # One text that breaks the scorer must not cost the others their best assessment.
                    return [self._assess([text], [turns], order)[0] for text, turns in zip(texts, before, strict=True)]
                self._note_fault(pipeline, error)
        return self._assess(texts, before, order[1:])


def _readers(detector: Detector | None) -> Repairable | None:
    bert = detector.bert if detector else None
    return bert if bert and isinstance(bert, Repairable) else None


def _missing_part(detector: Detector | None) -> str | None:
    readers = _readers(detector)
    parts = [*(detector.lacks if detector else ()), readers.fault if readers else None]
    return "; and without ".join(filter(None, parts)) or None
