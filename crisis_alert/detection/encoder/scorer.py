"""The BERT scorer. The screen reads plain English first, and the quick reader everything else.

The medium reader re-reads all that the screen cannot clear, and the large one any English that is still in doubt.
"""

from collections.abc import Sequence
from pathlib import Path

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.encoder.files import (
    LARGE,
    MEDIUM,
    OPTIONAL_READERS,
    SCREEN,
    BertFolder,
    base_folder,
    scorer_version,
)
from crisis_alert.detection.encoder.fusion import BertInput
from crisis_alert.detection.encoder.optional import OptionalReader
from crisis_alert.detection.encoder.outputs import ENGLISH, BertScore
from crisis_alert.detection.encoder.reader import Reader
from crisis_alert.detection.encoder.rereading import reread

__all__ = ["BertScore", "BertScorer"]

PLAINLY_ENGLISH = 3.0
"""The screen's logit, which is near 0 for a sentence that is half in another language."""


class BertScorer:
    """Safe to share between threads."""

    def __init__(self, folder: Path, encoder: Path | None = None) -> None:
        """Ready to score with the quick reader alone, until `repair` has loaded the others."""
        trained = BertFolder.read(folder)
        names = [name for name in OPTIONAL_READERS if (folder / name).is_dir()]
        self._others = {name: OptionalReader(folder / name, encoder) for name in names}
        self._quick = Reader(trained, base_folder(trained.manifest.base, encoder))
        self.version = scorer_version(trained, *(each.trained for each in self._others.values()))
        self.languages = frozenset(trained.manifest.languages)
        self.reads_context = trained.manifest.reads_context

    @classmethod
    def load(cls, folder: Path, encoder: Path | None = None) -> BertScorer:
        """With every reader. `folder` is a model's `bert/`, and `encoder` holds the bases, in place of the hub."""
        scorer = cls(folder, encoder)
        for reader in scorer._others.values():
            reader.load()
        return scorer

    @property
    def fault(self) -> str | None:
        """The first reader that is not reading, and why."""
        return next((f"the {name} reader: {each.fault}" for name, each in self._others.items() if each.fault), None)

    def repair(self) -> None:
        for reader in self._others.values():
            reader.repair()

    def score(self, inputs: Sequence[BertInput], without: frozenset[Category] = frozenset()) -> list[BertScore]:
        """The categories in `without` count as harmless."""
        scores = self._score_plain_english(inputs, without)
        rest = [each for at, each in enumerate(inputs) if at not in scores]
        quick = [each.without(without) for each in self._quick.read(rest)]
        others = iter(reread(self._readers(LARGE), rest, quick, without))
        return [scores[at] if at in scores else next(others) for at in range(len(inputs))]

    def _score_plain_english(self, inputs: Sequence[BertInput], without: frozenset[Category]) -> dict[int, BertScore]:
        """By position, the messages in which neither the word lists nor the screen find another language."""
        if not self._screens:
            return {}
        places = [at for at, each in enumerate(inputs) if not each.foreign_words]
        first = {
            at: read.without(without)
            for at, read in zip(places, self._others[SCREEN].read([inputs[at] for at in places]), strict=False)
            if read.spans and read.outputs[:, ENGLISH].min() > PLAINLY_ENGLISH
        }
        scores = reread(self._readers(MEDIUM, LARGE), [inputs[at] for at in first], list(first.values()), without)
        # The medium reader may have failed just now.
        return dict(zip(first, scores, strict=True)) if self._screens else {}

    def _readers(self, *names: str) -> list[OptionalReader]:
        return [self._others[name] for name in names if name in self._others]

    @property
    def _screens(self) -> bool:
        """The screen is too small to judge anything but the plainly harmless, so it needs the medium reader."""
        return all(name in self._others and not self._others[name].fault for name in (SCREEN, MEDIUM))
