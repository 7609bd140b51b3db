"""Loads the configured model, or one that the registry stores."""

import logging
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from crisis_alert.detection.assessment import Pipeline
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.scorers import Bert, load_scorer
from crisis_alert.detection.spec import DetectorSpec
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
    quick_only: bool = False,
    for_alerting: bool = False,
) -> Loader:
    """`for_alerting` carries on without a faulty term file, since a slip in it must not stop every alert."""

    def load(pipeline: Pipeline) -> Detector:
        configured = DetectorSpec.of(settings)
        spec = replace(configured, pipeline=pipeline, model=model_dir or configured.model)
        terms = _terms(spec, for_alerting)
        return Detector(spec, load_scorer(spec, scorer(), quick_only=quick_only), terms)

    return load


def _terms(spec: DetectorSpec, for_alerting: bool) -> TermList:
    try:
        return TermList(spec.terms, spec.without)
    except CrisisAlertError as error:
        if not for_alerting:
            raise
        log.error("terms.failed error=%s", error)
        packaged = TermList(without=spec.without)
        packaged.fault = f"the clinic's own terms: {error}"
        return packaged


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
