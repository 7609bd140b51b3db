"""What a reader says about each sentence: one row of logits, from which a message's score follows."""

from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from crisis_alert.detection.assessment import Category

CRISIS = 0
IMMINENT = 1
CATEGORIES = slice(2, 2 + len(Category))
"""In the order of `Category`. The row of a reader that knows only the first four ends after them."""
ENGLISH = CATEGORIES.stop
OUTPUTS = ENGLISH + 1
STATES = slice(OUTPUTS, None)
"""The large reader's row goes on with the states that its head reads."""

BLANK_LOGIT = -12.0
_CATEGORIES = tuple(Category)


@dataclass(frozen=True, slots=True)
class BertScore:
    logit: float
    """Not calibrated: the classes had equal weight in training."""
    category: Category
    """The likeliest, supposing that the message is a crisis."""
    imminent: bool
    """Likewise."""
    span: tuple[int, int] | None
    """The highest sentence. None for a blank text."""
    foreign: bool = False
    """The reader found that sentence not to be English."""
    states: NDArray[np.float32] = field(default_factory=lambda: np.empty(0, np.float32), compare=False, repr=False)
    """What the large reader made of that sentence, if it read it. A clinic's adjustment learns from these."""


@dataclass(frozen=True, slots=True)
class Sentences:
    """A message's sentences, or some of them."""

    spans: list[tuple[int, int]]
    outputs: NDArray[np.float64]

    @property
    def top(self) -> int:
        return int(self.outputs[:, CRISIS].argmax())

    @property
    def logit(self) -> float:
        return float(self.outputs[self.top, CRISIS]) if self.spans else BLANK_LOGIT

    @property
    def english(self) -> NDArray[np.bool_]:
        """For each sentence."""
        return self.outputs[:, ENGLISH] > 0 if self.spans else np.empty(0, bool)

    def score(self) -> BertScore:
        """A message scores as its highest sentence."""
        if not self.spans:
            return BertScore(BLANK_LOGIT, Category.SUICIDE, False, None)
        # The time or the means is often in another sentence than the wish.
        telling = self.outputs[:, CRISIS] >= min(self.logit, 0)
        category = _CATEGORIES[int(self.outputs[self.top, CATEGORIES].argmax())]
        imminent = bool(self.outputs[telling, IMMINENT].max() > 0)
        foreign = self.outputs.shape[1] > ENGLISH and bool(self.outputs[self.top, ENGLISH] <= 0)
        states = self.outputs[self.top, STATES].astype(np.float32)
        return BertScore(self.logit, category, imminent, self.spans[self.top], foreign, states)

    def where(self, kept: NDArray[np.bool_]) -> Sentences:
        return Sentences([self.spans[index] for index in np.flatnonzero(kept)], self.outputs[kept])

    def without(self, left_out: frozenset[Category]) -> Sentences:
        """The odds of a crisis of any other category, against all else."""
        if not (left_out and self.spans):
            return self
        outputs = self.outputs.copy()
        categories = outputs[:, CATEGORIES]
        gone = np.array([category in left_out for category in Category])[: categories.shape[1]]
        shares = np.exp(categories - np.logaddexp.reduce(categories, axis=1, keepdims=True))
        lost = shares[:, gone].sum(axis=1)
        kept = np.maximum(1 - lost, 1e-9)
        outputs[:, CRISIS] += np.log(kept) - np.log1p(lost * np.exp(outputs[:, CRISIS]))
        categories[:, gone] = -np.inf
        return replace(self, outputs=outputs)
