"""The one description of a detector. The service, the commands and the Python API all load from it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Self

from crisis_alert.detection.assessment import Category, Pipeline
from crisis_alert.detection.calibration import Costs

if TYPE_CHECKING:  # The Python API reads no settings, and starts faster without pydantic.
    from crisis_alert.settings import Settings

PACKAGED_MODEL = Path(__file__).with_name("model")
BERT_FOLDER = "bert"


@dataclass(frozen=True)
class DetectorSpec:
    """Plain data, so that it can be sent to another process."""

    pipeline: Pipeline
    model: Path = PACKAGED_MODEL
    costs: Costs = field(default_factory=Costs)
    terms: Path | None = None
    """A clinic's own terms."""
    encoder: Path | None = None
    """A local copy of the base encoder."""
    without: frozenset[Category] = frozenset()
    """The categories that a clinic leaves out."""

    @classmethod
    def of(cls, settings: Settings) -> Self:
        # Absolute paths, because a Dask worker has a working directory of its own.
        model, terms, encoder = (
            path and path.absolute() for path in (settings.model_dir, settings.terms_file, settings.encoder_dir)
        )
        costs = Costs(settings.cost_ratio, settings.prevalence, settings.review_share)
        without = frozenset(map(Category, settings.categories_off))
        return cls(Pipeline(settings.pipeline), model or PACKAGED_MODEL, costs, terms, encoder, without)
