"""An encoder in training: where it starts from, its stages, and their cross-validation."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
import transformers
from huggingface_hub import hf_hub_download
from sklearn.model_selection import StratifiedGroupKFold

from crisis_alert.detection.encoder.files import TOKENIZER, Base, BertFolder, base_folder
from crisis_alert.detection.encoder.outputs import Sentences
from crisis_alert.detection.encoder.windows import WindowCutter
from crisis_alert.errors import CrisisAlertError, describe
from crisis_alert.training.encoder import graph
from crisis_alert.training.encoder.fitting import Fitter, Progress, Schedule
from crisis_alert.training.encoder.lessons import Lesson
from crisis_alert.training.encoder.network import AdaptedEncoder
from crisis_alert.training.examples import Example

VALIDATION_PARTS = 10


class TrainableEncoder:
    """Each stage carries on from the one before."""

    def __init__(
        self, base: Base | None, encoder: Path | None = None, *, reads_context: bool = True, exits: Sequence[int] = ()
    ) -> None:
        self.languages: list[str] | None = None
        """Those that it has learnt, where that is known."""
        self._base = base
        self._files = base_folder(base, encoder)
        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        torch.manual_seed(0)
        try:
            cutter = WindowCutter(self._files / TOKENIZER, reads_context)
            self.fitter = Fitter(AdaptedEncoder(self._files, exits), cutter)
        except Exception as error:  # transformers and tokenizers have no exception family.
            raise CrisisAlertError(f"{self._files} does not hold a text encoder ({describe(error)}).") from error

    @classmethod
    def fresh(cls, encoder: str, reads_context: bool = False) -> TrainableEncoder:
        """From a folder, or from the hub, pinned to the revision that is current now."""
        if Path(encoder).is_dir():
            return cls(None, Path(encoder), reads_context=reads_context)
        try:
            revision = Path(hf_hub_download(encoder, "config.json")).parent.name
        except Exception as error:  # The hub's client passes on whatever its HTTP library raises.
            raise CrisisAlertError(
                f"{encoder} is neither a folder nor an encoder that the hub serves ({describe(error)})."
            ) from error
        return cls(Base(name=encoder, revision=revision), reads_context=reads_context)

    @classmethod
    def resume(cls, folder: Path, encoder: Path | None = None) -> TrainableEncoder:
        """From a model's quick reader. Its early exits are dropped, since their limits would no longer hold."""
        trained = BertFolder.read(folder)
        trainable = cls(trained.manifest.base, encoder, reads_context=trained.manifest.reads_context)
        trainable.languages = trained.manifest.languages
        trainable.fitter.model.set_adapter({name: torch.tensor(t) for name, t in trained.adapter.items()})
        return trainable

    def learn(
        self, examples: Sequence[Example], schedule: Schedule, progress: Progress = lambda done: None
    ) -> list[float]:
        """One stage. About a tenth of the patients choose the epoch, and their losses are returned."""
        parts = min(VALIDATION_PARTS, max(2, _fewest_groups(examples)))
        training, validation = next(splits(examples, parts, seed=0))
        lessons = list(map(Lesson.of, examples))
        return self.fitter.fit([lessons[i] for i in training], schedule, [lessons[i] for i in validation], progress)

    def held_out(
        self,
        examples: Sequence[Example],
        schedule: Schedule,
        folds: int,
        seed: int,
        progress: Progress = lambda done: None,
    ) -> list[Sentences]:
        """Each message as read after a stage that never saw its patient. The encoder is left as it was."""
        start = self.fitter.model.adapter()
        found: dict[int, Sentences] = {}
        for fold, (training, held) in enumerate(splits(examples, folds, seed)):
            self.learn([examples[i] for i in training], schedule, part_of(progress, fold, folds))
            found.update(zip(held, self.fitter.read([Lesson.of(examples[i]) for i in held]), strict=True))
            self.fitter.model.set_adapter(start)
        return [found[index] for index in range(len(examples))]

    def export(self, samples: Sequence[str] = ()) -> BertFolder:
        """`samples` are typical messages, by which the rounding to 8 bits is made finer."""
        trained = graph.export(self.fitter.model, self.fitter.cutter, self._base, self._files, samples)
        return trained.stating(languages=self.languages) if self.languages else trained


def part_of(progress: Progress, part: int, parts: int) -> Progress:
    return lambda done: progress((part + done) / parts)


def check_splittable(examples: Sequence[Example], parts: int) -> None:
    if (fewest := _fewest_groups(examples)) < parts:
        raise CrisisAlertError(
            f"Splitting in {parts} needs as many different messages (or groups) of each label, "
            f"and one label has {fewest}"
        )


def splits(examples: Sequence[Example], parts: int, seed: int) -> Iterator[tuple[list[int], list[int]]]:
    """Stratified, with a patient's messages together."""
    check_splittable(examples, parts)
    labels = [example.label for example in examples]
    splitter = StratifiedGroupKFold(parts, shuffle=True, random_state=seed)
    for rest, part in splitter.split(labels, labels, list(map(_group, examples))):
        yield rest.tolist(), part.tolist()


def _group(example: Example) -> str:
    return example.group or example.text.strip().lower()


def _fewest_groups(examples: Sequence[Example]) -> int:
    return min(len({_group(e) for e in examples if e.label == label}) for label in (True, False))
