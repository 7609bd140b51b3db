"""Scores each message with BERT once, however many models that share the scorer are being fitted or compared."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.encoder.fusion import BertInput, Fusion
from crisis_alert.detection.scorers import Bert

if TYPE_CHECKING:
    from crisis_alert.detection.encoder.scorer import BertScore


class _Cached:
    def __init__(self, bert: Bert) -> None:
        self.version, self.languages, self.reads_context = bert.version, bert.languages, bert.reads_context
        self._bert = bert
        self._known: dict[frozenset[Category], dict[BertInput, BertScore]] = {}

    def score(self, inputs: Sequence[BertInput], without: frozenset[Category] = frozenset()) -> list[BertScore]:
        known = self._known.setdefault(without, {})
        if new := [each for each in dict.fromkeys(inputs) if each not in known]:
            known.update(zip(new, self._bert.score(new, without), strict=True))
        return [known[each] for each in inputs]


class ScoreCache:
    def __init__(self, lent: Bert | None = None) -> None:
        """`lent` runs elsewhere, and so need not be loaded."""
        self._scorers = {lent.version: _Cached(lent)} if lent else {}

    def scorer(self, folder: Path, encoder: Path | None) -> Bert:
        """For a model's `bert/`."""
        version = Fusion.load(folder).encoder_version
        if version not in self._scorers:
            from crisis_alert.detection.encoder.scorer import BertScorer

            self._scorers[version] = _Cached(BertScorer.load(folder, encoder))
        return self._scorers[version]
