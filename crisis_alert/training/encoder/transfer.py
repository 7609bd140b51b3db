"""Staged transfer (Burkhardt et al., JAMIA, 2023): fine-tune on public posts, then on a clinic's messages."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median

import numpy as np
from sklearn.metrics import f1_score, roc_auc_score

from crisis_alert.detection.calibration import Calibration, Costs
from crisis_alert.detection.encoder.files import LARGE, OPTIONAL_READERS, scorer_version
from crisis_alert.detection.encoder.fusion import LASSO_WEIGHT, Fusion, fuse
from crisis_alert.detection.encoder.optional import OptionalReader
from crisis_alert.detection.encoder.outputs import Sentences
from crisis_alert.detection.encoder.rereading import reread
from crisis_alert.detection.reading import MessageReader
from crisis_alert.detection.scorers import bert_input
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.evaluation.accuracy import Accuracy
from crisis_alert.training.calibrating import calibrate, probabilities
from crisis_alert.training.encoder.fitting import Progress, Schedule
from crisis_alert.training.encoder.trainable import TrainableEncoder, check_splittable, part_of
from crisis_alert.training.examples import Example
from crisis_alert.training.lasso.fitting import LassoFit


@dataclass(frozen=True)
class Plan:
    posts: Sequence[Example]
    """For the first stage. The packaged encoder has had one already."""
    epochs: int
    folds: int
    repeats: int
    terms: TermList
    large: OptionalReader | None = None
    """It is kept as it is, and only the quick reader learns. Further readers would outvote what it learnt."""
    lasso_weight: float = LASSO_WEIGHT

    def keeping(self, folder: Path, encoder: Path | None) -> Plan:
        """With the large reader and the Lasso's weight of a model's `bert/`."""
        large = OptionalReader(folder / LARGE, encoder) if (folder / LARGE).is_dir() else None
        if large:
            large.load()
        usable = large if large and not large.fault else None
        return replace(self, large=usable, lasso_weight=Fusion.load(folder).lasso_weight)


@dataclass(frozen=True)
class Figures:
    """Medians over the repeats of a cross-validation."""

    f1: float
    auc: float

    @classmethod
    def measure(cls, examples: Sequence[Example], held_out: Sequence[Sequence[Sentences]]) -> Figures:
        labels = [example.label for example in examples]
        repeats = [[each.logit for each in repeat] for repeat in held_out]
        return cls(
            median(f1_score(labels, np.array(logits) > 0) for logits in repeats),
            median(roc_auc_score(labels, logits) for logits in repeats),
        )


@dataclass(frozen=True)
class Transfer:
    trainable: TrainableEncoder
    plan: Plan
    figures: Figures
    calibration: Calibration
    accuracy: Accuracy

    def save(self, folder: Path) -> None:
        quick = self.trainable.export().write(folder)
        for name in OPTIONAL_READERS:
            shutil.rmtree(folder / name, ignore_errors=True)
        large = [self.plan.large.trained.write(folder / LARGE)] if self.plan.large else []
        Fusion(self.calibration, scorer_version(quick, *large), self.plan.lasso_weight).save(folder)

    def __str__(self) -> str:
        return (
            f"BERT alone, median of {self.plan.repeats} x {self.plan.folds} folds: "
            f"F1 {self.figures.f1:.3f}, AUC {self.figures.auc:.3f}\n\n"
            f"Both scorers fused, held out:\n{self.accuracy}"
        )


def transfer(
    trainable: TrainableEncoder,
    examples: Sequence[Example],
    lasso: LassoFit,
    plan: Plan,
    costs: Costs,
    progress: Progress = lambda done: None,
) -> Transfer:
    """Cross-validate the second stage, calibrate on its held-out scores, then run it on every message."""
    check_splittable(examples, plan.folds)
    parts = plan.repeats + 2
    if plan.posts:
        trainable.learn(plan.posts, Schedule(plan.epochs), part_of(progress, 0, parts))
    schedule = Schedule(plan.epochs, unfreezing=True)
    repeats = [
        trainable.held_out(examples, schedule, plan.folds, seed, part_of(progress, 1 + seed, parts))
        for seed in range(plan.repeats)
    ]
    trainable.learn(examples, schedule, part_of(progress, parts - 1, parts))
    # One repeat, since the mean of several would be surer than the one encoder that is served.
    fused = np.array(_fused(examples, repeats[0], lasso, plan, trainable.fitter.cutter.reads_context))
    labels = [example.label for example in examples]
    calibration = calibrate(fused, labels)
    accuracy = Accuracy.measure(labels, probabilities(fused, calibration, costs), costs.threshold, costs)
    return Transfer(trainable, plan, Figures.measure(examples, repeats), calibration, accuracy)


def _fused(
    examples: Sequence[Example], quick: list[Sentences], lasso: LassoFit, plan: Plan, reads_context: bool
) -> list[float]:
    read = MessageReader(plan.terms).read
    pairs = zip(examples, lasso.held_out, strict=True)
    inputs = [bert_input(read(each.text, each.before), words, lasso.model, reads_context) for each, words in pairs]
    scores = reread([plan.large] if plan.large else [], inputs, quick)
    return [fuse(score, each.evidence, plan.lasso_weight) for score, each in zip(scores, inputs, strict=True)]
