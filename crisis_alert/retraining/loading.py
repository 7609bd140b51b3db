"""Loads the configured model, or one that the registry stores."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crisis_alert.detection.assessment import Pipeline
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.scorers import Bert, load_scorer
from crisis_alert.detection.spec import PACKAGED_MODEL, DetectorSpec
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.errors import CrisisAlertError
from crisis_alert.retraining.archive import unpacked
from crisis_alert.settings import Settings

log = logging.getLogger(__name__)

Loader = Callable[[Pipeline], Detector]
Lender = Callable[[], Bert | None]
"""Offers a BERT scorer that is loaded already, for a model that has the same one."""


def loader(
    settings: Settings,
    model_dir: Path | None = None,
    scorer: Lender = lambda: None,
    *,
    for_alerting: bool = False,
) -> Loader:
    """A slip in a clinic's file must not stop alerts, so `for_alerting` lets the packaged terms and Lasso stand in.

    It also leaves all but the quick reader to be loaded later.
    """

    def load(pipeline: Pipeline) -> Detector:
        configured = DetectorSpec.of(settings)
        spec = replace(configured, pipeline=pipeline, model=model_dir or configured.model)
        lacks = []
        try:
            terms = TermList(spec.terms, spec.without)
        except CrisisAlertError as error:
            if not for_alerting:
                raise
            terms = TermList(without=spec.without)
            lacks.append(f"the clinic's own terms: {error}")
        try:
            loaded = load_scorer(spec, scorer(), quick_only=for_alerting)
        except CrisisAlertError as error:
            # A stored model that fails gives way to the one that it replaced.
            if not (for_alerting and pipeline is Pipeline.LASSO and settings.model_dir and not model_dir):
                raise
            loaded = load_scorer(replace(spec, model=PACKAGED_MODEL))
            lacks.append(f"the clinic's own model: {error}")
        for part in lacks:
            log.error("scorer.incomplete pipeline=%s without=%s", pipeline, part)
        return Detector(spec, loaded, terms, lacks)

    return load


def stored_loader(settings: Settings, archive: bytes, scorer: Lender, *, for_alerting: bool = False) -> Loader:
    def load(pipeline: Pipeline) -> Detector:
        with unpacked(archive) as folder:
            return loader(settings, folder, scorer, for_alerting=for_alerting)(pipeline)

    return load


def tried(load: Loader, pipeline: Pipeline) -> Detector:
    """Loaded, and shown to work on one message."""
    detector = load(pipeline)
    detector.assess("Could I move my appointment?")
    return detector
