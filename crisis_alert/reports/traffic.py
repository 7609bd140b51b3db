"""A stretch of assessed messages, most of them unlabelled, as parallel arrays."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import PlainSerializer, WithJsonSchema

from crisis_alert.evaluation.statistics import Estimate

Mask = NDArray[np.bool_]
Floats = NDArray[np.float64]

_FIGURE_SCHEMA = {
    "type": "object",
    "description": "A value with its 95% interval. Null where the data cannot give one.",
    "properties": {name: {"type": ["number", "null"]} for name in Estimate._fields},
    "required": list(Estimate._fields),
}
Figure = Annotated[Estimate, PlainSerializer(Estimate._asdict), WithJsonSchema(_FIGURE_SCHEMA)]
"""An `Estimate` that pydantic writes as `{value, low, high}`, where it would write a bare tuple as a list."""


@dataclass(frozen=True)
class Traffic:
    probability: Floats
    alerted: Mask
    reviewed: Mask
    """In the review band."""
    passed_filter: Mask
    labelled: Mask
    crisis: Mask
    sample_share: NDArray[np.float32]
    """The chance of being drawn, for a routine message that was drawn at random. Otherwise 0."""

    def __len__(self) -> int:
        return len(self.probability)

    @property
    def judged(self) -> Mask:
        """An unlabelled alert may be right or wrong. Any other unlabelled message is presumed not to be a crisis."""
        return self.labelled | ~self.alerted

    @property
    def routine(self) -> Mask:
        return ~self.alerted & ~self.reviewed

    @property
    def fairly_labelled(self) -> Mask:
        """Labelled because of its score or the random sample. Reported misses would bias a rate, and are left out."""
        if not (self.routine & ~self.labelled).any():
            return self.labelled
        return self.labelled & (~self.routine | (self.sample_share > 0))


def count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))
