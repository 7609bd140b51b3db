"""One stage of fine-tuning, with the schedules of Burkhardt et al. (JAMIA, 2023)."""

import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits, cross_entropy, softplus

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.detection.encoder.outputs import CATEGORIES, CRISIS, ENGLISH, IMMINENT, Sentences
from crisis_alert.detection.encoder.windows import Window, WindowCutter
from crisis_alert.training.encoder.lessons import Lesson
from crisis_alert.training.encoder.network import AdaptedEncoder

BATCH_TOKENS = 512
BATCH_MESSAGES = 32
WARM_UP = 0.1
SIDE_TASK_WEIGHT = 0.3
EXIT_WEIGHT = 0.3
CHECKPOINT_STEPS = 50

Progress = Callable[[float], None]


@dataclass(frozen=True, slots=True)
class Schedule:
    epochs: int = 12
    rate: float = 1e-3
    """The top layer's peak learning rate."""
    layer_decay: float = 0.9
    """Each layer learns at this share of the rate of the one above. 1 turns it off."""
    triangular: bool = True
    unfreezing: bool = False
    """The top layer learns alone in the first epoch, and one more joins it in each epoch after."""
    frozen: int = 0
    """This many of the lowest layers never learn, which saves their backward pass."""
    class_weights: bool = True

    def rate_at(self, done: float, layers_above: int) -> float:
        slant = min(done / WARM_UP, (1 - done) / (1 - WARM_UP)) if self.triangular else 1
        return self.rate * self.layer_decay**layers_above * max(slant, 1 / 32)


@dataclass(frozen=True, slots=True)
class _Cut:
    lesson: Lesson
    windows: list[Window]

    def spans(self) -> list[tuple[int, int]]:
        return [sentence.span for window in self.windows for sentence in window.sentences]


class Fitter:
    def __init__(self, model: AdaptedEncoder, cutter: WindowCutter, seed: int = 0) -> None:
        self.model = model
        self.cutter = cutter
        self._seed = seed

    def fit(
        self,
        lessons: Sequence[Lesson],
        schedule: Schedule,
        validation: Sequence[Lesson] = (),
        progress: Progress = lambda done: None,
    ) -> list[float]:
        """Train, and return the validation loss at the start and after each epoch. The least is kept."""
        stage = _Stage(self.model, self._cut(lessons), schedule, self._seed)
        held = self._cut(validation)
        losses = [stage.mean_loss(held)] if held else []
        best = self.model.adapter()
        for epoch in range(schedule.epochs):
            for done, batch in stage.steps(epoch):
                stage.learn(done, batch)
                progress(done)
            if held:
                losses.append(stage.mean_loss(held))
            if not held or losses[-1] == min(losses):
                best = self.model.adapter()
        self.model.set_adapter(best)
        return losses

    def fit_resumably(
        self, lessons: Sequence[Lesson], schedule: Schedule, checkpoint: Path, progress: Progress = lambda done: None
    ) -> None:
        """Train with no validation. Called again with the same arguments, it carries on from its checkpoint."""
        stage = _Stage(self.model, self._cut(lessons), schedule, self._seed)
        reached = stage.restore(checkpoint) if checkpoint.exists() else 0.0
        steps = (step for epoch in range(schedule.epochs) for step in stage.steps(epoch))
        for count, (done, batch) in enumerate(steps, 1):
            if done > reached:
                stage.learn(done, batch)
                if count % CHECKPOINT_STEPS == 0:
                    stage.store(checkpoint, done)
                    progress(done)
        stage.store(checkpoint, 1.0)

    def read(self, lessons: Sequence[Lesson]) -> list[Sentences]:
        """As a reader would, but for the early exits and the second reading of a long message."""
        found = {}
        for batch in _batches(self._cut(lessons)):
            with torch.no_grad():
                for cut, outputs in zip(batch, _sentence_outputs(self.model, batch), strict=True):
                    found[cut.lesson] = Sentences(cut.spans(), outputs[:, -1].double().numpy())
        return [found.get(lesson, Sentences([], np.empty(0))) for lesson in lessons]

    def _cut(self, lessons: Sequence[Lesson]) -> list[_Cut]:
        cuts = (_Cut(lesson, self.cutter.cut(lesson.text, lesson.earlier)) for lesson in lessons)
        return [cut for cut in cuts if cut.windows]


def is_finished(checkpoint: Path) -> bool:
    return checkpoint.exists() and torch.load(checkpoint, weights_only=True)["done"] == 1


class _Stage:
    def __init__(self, model: AdaptedEncoder, cuts: list[_Cut], schedule: Schedule, seed: int) -> None:
        self._model = model
        self._cuts = cuts
        self._schedule = schedule
        self._random = random.Random(seed)
        share = sum(cut.lesson.label for cut in cuts) / len(cuts)
        self._weights = (0.5 / (1 - share), 0.5 / share) if schedule.class_weights else (1.0, 1.0)
        self._layers = model.layers()[::-1]
        self._optimiser = torch.optim.AdamW([{"params": layer} for layer in self._layers], fused=True)
        self._batch_size = 1.0

    def steps(self, epoch: int) -> Iterator[tuple[float, list[_Cut]]]:
        """The epoch's batches, each with the share of the stage that is done by then."""
        learning = len(self._layers) - self._schedule.frozen
        for above, layer in enumerate(self._layers):
            for parameter in layer:
                parameter.requires_grad_(above < learning and (not self._schedule.unfreezing or above <= epoch))
        batches = list(_batches(self._random.sample(self._cuts, len(self._cuts))))
        self._random.shuffle(batches)
        self._batch_size = len(self._cuts) / len(batches)
        for step, batch in enumerate(batches):
            yield (epoch + (step + 0.5) / len(batches)) / self._schedule.epochs, batch

    def learn(self, done: float, batch: list[_Cut]) -> None:
        for above, group in enumerate(self._optimiser.param_groups):
            group["lr"] = self._schedule.rate_at(done, above)
        # Batches differ in size; dividing by the mean size gives every message the same weight.
        (self._loss(batch) / self._batch_size).backward()
        torch.nn.utils.clip_grad_norm_([parameter for layer in self._layers for parameter in layer], 1.0)
        self._optimiser.step()
        self._optimiser.zero_grad()

    def mean_loss(self, cuts: list[_Cut]) -> float:
        with torch.no_grad():
            total: float = sum(self._loss(batch).item() for batch in _batches(cuts))
        return total / len(cuts)

    def store(self, checkpoint: Path, done: float) -> None:
        draft = checkpoint.with_suffix(".draft")
        torch.save({"adapter": self._model.adapter(), "optimiser": self._optimiser.state_dict(), "done": done}, draft)
        draft.replace(checkpoint)

    def restore(self, checkpoint: Path) -> float:
        stored = torch.load(checkpoint, weights_only=True)
        self._model.set_adapter(stored["adapter"])
        self._optimiser.load_state_dict(stored["optimiser"])
        return float(stored["done"])

    def _loss(self, batch: list[_Cut]) -> Tensor:
        losses = []
        for cut, outputs in zip(batch, _sentence_outputs(self._model, batch), strict=True):
            *early, top = (_message_loss(cut, head) for head in outputs.unbind(1))
            losses.append(self._weights[cut.lesson.label] * (top + EXIT_WEIGHT * sum(early)))
        return torch.stack(losses).sum()


def _sentence_outputs(model: AdaptedEncoder, batch: list[_Cut]) -> tuple[Tensor, ...]:
    """For each message, the outputs by sentence and head."""
    windows = [window for cut in batch for window in cut.windows]
    sentences = [(row, sentence) for row, window in enumerate(windows) for sentence in window.sentences]
    lengths = torch.tensor([len(window.ids) for window in windows])
    ids = torch.nn.utils.rnn.pad_sequence([torch.tensor(w.ids) for w in windows], batch_first=True)
    tokens = model(ids, (torch.arange(ids.shape[1]) < lengths[:, None]).long())
    pooled = torch.stack([tokens[row, sentence.tokens].mean(0) for row, sentence in sentences])
    return tuple(pooled.split([sum(len(window.sentences) for window in cut.windows) for cut in batch]))


def _batches(cuts: list[_Cut]) -> Iterator[list[_Cut]]:
    """Messages of like length go together, since padding costs as much as text."""
    batch: list[_Cut] = []
    tokens = 0
    for cut in sorted(cuts, key=lambda cut: sum(len(window.ids) for window in cut.windows)):
        batch.append(cut)
        tokens += sum(len(window.ids) for window in cut.windows)
        if tokens >= BATCH_TOKENS or len(batch) == BATCH_MESSAGES:
            yield batch
            batch, tokens = [], 0
    if batch:
        yield batch


def _message_loss(cut: _Cut, outputs: Tensor) -> Tensor:
    """The label belongs to the message, so it is laid on whichever sentences now score highest."""
    lesson = cut.lesson
    side = outputs.new_zeros(())
    if lesson.language:
        side = _yes_or_no(outputs[:, ENGLISH], lesson.language == "en")
    if lesson.label and lesson.span:
        start, end = lesson.span
        inside = torch.tensor([first < end and last > start for first, last in cut.spans()])
        if not inside.all():
            # Without this the whole window would learn to score high, and point at no sentence.
            side = side + softplus(outputs[~inside, CRISIS].max())
        outputs = outputs[inside]
    pooled = outputs[:, CRISIS].detach().softmax(0) @ outputs
    if lesson.label and lesson.urgency:
        side = side + _yes_or_no(pooled[IMMINENT], lesson.urgency is Urgency.IMMINENT)
    if lesson.label and lesson.category:
        side = side + cross_entropy(pooled[CATEGORIES], torch.tensor(list(Category).index(lesson.category)))
    return _yes_or_no(pooled[CRISIS], lesson.label) + SIDE_TASK_WEIGHT * side


def _yes_or_no(logits: Tensor, truth: bool) -> Tensor:
    return binary_cross_entropy_with_logits(logits, torch.full_like(logits, float(truth)))
