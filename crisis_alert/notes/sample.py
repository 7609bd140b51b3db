"""Some patients with all of their notes. Every split is made here, so no patient is ever on both sides."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import StratifiedKFold

from crisis_alert.notes.cohort import Cohort
from crisis_alert.notes.features import Block, Indexes, NoteFeatures, Scores, membership

FOLDS = 5
TOP_FEATURES = 25


@dataclass(frozen=True)
class Sample:
    cohort: Cohort
    features: NoteFeatures
    patients: Indexes
    """Ascending. Whatever is given for each patient is in this order."""

    @cached_property
    def rows(self) -> Indexes:
        return np.flatnonzero(np.isin(self.cohort.patients, self.patients))

    @cached_property
    def owners(self) -> Indexes:
        """For each note, its patient's position in `patients`."""
        return np.searchsorted(self.patients, self.cohort.patients[self.rows])

    @property
    def labels(self) -> NDArray[np.bool_]:
        return self.cohort.labels[self.patients]

    @property
    def note_labels(self) -> NDArray[np.bool_]:
        return self.labels[self.owners]

    def note_weights(self, power: float) -> Scores:
        """At a power of 0 each note counts the same, and at 1 each patient does."""
        weights = np.bincount(self.owners)[self.owners] ** -float(power)
        return np.asarray(weights / weights.mean())

    def common(self, block: Block, min_notes: int = 0, max_share: float = 1) -> list[str]:
        return block.common(self.rows, self.owners, min_notes, max_share)

    def notes(self, block: Block, names: Sequence[str]) -> Any:
        return block.take(self.rows, names)

    def sums(self, notes: Any) -> Any:
        return membership(self.owners) @ notes

    def means(self, values: Scores) -> Scores:
        return np.bincount(self.owners, values) / np.bincount(self.owners)

    def folds(self, seed: int = 0) -> Iterator[tuple[Sample, Sample]]:
        """The patients to learn from and those held out, stratified by label."""
        for parts in StratifiedKFold(FOLDS, shuffle=True, random_state=seed).split(self.patients, self.labels):
            learn, held = (Sample(self.cohort, self.features, self.patients[part]) for part in parts)
            yield learn, held

    def positions(self, part: Sample) -> Indexes:
        return np.searchsorted(self.patients, part.patients)


class Fitted(Protocol):
    """A dataclass of plain data, which JSON stores."""

    def score(self, sample: Sample) -> Scores:
        """From 0 to 1, for each patient."""

    @property
    def importances(self) -> dict[str, float]: ...

    @property
    def choices(self) -> dict[str, float]:
        """What was tuned."""


def strongest(names: Sequence[str], weights: Any) -> dict[str, float]:
    """The features of most weight, as shares of the total. A negative one speaks against risk."""
    total = float(np.abs(weights).sum()) or 1
    order = np.argsort(-np.abs(weights), kind="stable")[: 4 * TOP_FEATURES]
    return {names[index]: float(weights[index]) / total for index in order if weights[index]}
