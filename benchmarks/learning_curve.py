"""How cost falls with a clinic's labels: `python -m benchmarks.learning_curve MODEL [lasso] [full]`.

Two public sources play the clinic, and the starting Lasso is fitted without them. The packaged readers have trained
on both, so MODEL should be one from before that stage: `make model STAGES=2 READERS="quick large" OUT=MODEL`.
The patients are dealt into five parts. Each is judged, on its true labels, after retraining on the other four.
"""

import random
import sys
import time
from collections import Counter
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from joblib import parallel_config

from benchmarks.dev_data import DATA
from benchmarks.public_data import public_examples
from crisis_alert.detection.adjustment import Adjustment
from crisis_alert.detection.assessment import Assessment, Decision, Pipeline
from crisis_alert.detection.calibration import Costs
from crisis_alert.detection.detector import Detector
from crisis_alert.detection.encoder.fusion import Fusion
from crisis_alert.detection.lasso.model import LassoModel
from crisis_alert.detection.scorers import FusedScorer, LassoScorer
from crisis_alert.detection.spec import BERT_FOLDER, PACKAGED_MODEL, DetectorSpec
from crisis_alert.detection.terms.term_list import TermList
from crisis_alert.evaluation.statistics import expected_cost
from crisis_alert.retraining.adjusting import Adjuster, strongest_that_behaves
from crisis_alert.retraining.label_weights import Labelled, weigh
from crisis_alert.retraining.score_cache import ScoreCache
from crisis_alert.training import behaviour
from crisis_alert.training.examples import Example
from crisis_alert.training.lasso.fitting import Setting, fit_lasso
from crisis_alert.training.lasso.shipped import default_examples

SOURCES = ("diasafety", "mts_dialog")
PARTS = 5
COSTS = Costs()
# The chance of a label, by decision, and the numbers of labels to try. The clinic has too few alerts for 1,000.
HABITS = {
    "selective": ({Decision.ALERT: 1, Decision.REVIEW: 0.5, Decision.ROUTINE: 0.25}, (100, 300, 1000)),
    "alerts only": ({Decision.ALERT: 1, Decision.REVIEW: 0, Decision.ROUTINE: 0}, (100, 300)),
}
_NO_DATE = datetime.fromtimestamp(0, UTC)

Build = Callable[[Adjustment | None], Detector]


def starting_lasso(clinic: Sequence[Example]) -> LassoModel:
    theirs, tuned = {example.text for example in clinic}, LassoModel.load(PACKAGED_MODEL).training
    others = [example for example in default_examples(DATA) if example.text not in theirs]
    texts, labels, _, _, groups, _ = zip(*others, strict=True)
    with parallel_config(backend="sequential"):
        return fit_lasso(texts, labels, groups, settings=[Setting(tuned["c"], tuned["min_messages"])]).model


class Clinic:
    def __init__(self, messages: list[Example], build: Build) -> None:
        self.messages = messages
        self.base = build(None)
        self.start = self.base.assess_many([message.text for message in messages])
        self._build = build
        self._adjuster = Adjuster(self.base.pipeline, TermList())
        patients = sorted({message.group for message in messages})
        random.Random(0).shuffle(patients)
        part_of = {patient: place % PARTS for place, patient in enumerate(patients)}
        self._parts = np.array([part_of[message.group] for message in messages])

    def retrained(self, habit: dict[Decision, float], size: int) -> tuple[list[Assessment], int]:
        """Each message's assessment by a candidate that never saw its patient, and how many passed the suite."""
        results, passes = list(self.start), 0
        for part in range(PARTS):
            candidate, passed = self._candidate(part, habit, size)
            rows = np.flatnonzero(self._parts == part)
            for row, result in zip(rows, candidate.assess_many([self.messages[r].text for r in rows]), strict=True):
                results[row] = result
            passes += passed
        return results, passes

    def _candidate(self, part: int, habit: dict[Decision, float], size: int) -> tuple[Detector, bool]:
        chance, traffic, labelled, start = random.Random(part), Counter(), [], []
        arrivals = np.flatnonzero(self._parts != part).tolist()
        chance.shuffle(arrivals)
        while len(labelled) < size:
            message, seen = self.messages[row := arrivals.pop()], self.start[row]
            traffic[seen.decision] += 1
            if chance.random() < (share := habit[seen.decision]):
                labelled.append(Labelled(message.group, _NO_DATE, message.text, message.label, seen.decision, share))
                start.append(seen.probability)
        fitted = self._adjuster.fit(self.base, labelled, start, weigh(labelled, traffic, COSTS))
        outcomes = []

        def behaves(tried: Adjustment) -> bool:
            outcomes.append(not behaviour.check(self._build(tried)))
            return outcomes[-1]

        return self._build(strongest_that_behaves(fitted, behaves)), any(outcomes)


def line(name: str, clinic: Clinic, results: Sequence[Assessment], first_source: int, suite: str) -> str:
    crisis = np.array([message.label for message in clinic.messages])
    alerts, before = (np.array([each.decision == Decision.ALERT for each in run]) for run in (results, clinic.start))
    cost, change = expected_cost(crisis, alerts, COSTS), alerts.astype(int) - before
    prices = ((crisis, COSTS.cost_ratio * COSTS.prevalence), (~crisis, 1 - COSTS.prevalence))
    margin = 1.96 * 10_000 * np.sqrt(sum(price**2 * change[side].var() / side.sum() for side, price in prices))
    alone = expected_cost(crisis[:first_source], alerts[:first_source], COSTS)
    figures = f"{cost:6.0f}{cost - expected_cost(crisis, before, COSTS):+8.0f} ±{margin:<4.0f}"
    return f"{name:20}{figures}{alerts[crisis].mean():12.3f}{alerts[~crisis].mean():14.2%}{alone:11.0f}{suite:>8}"


def report(pipeline: Pipeline, model: Path, messages: list[Example], lasso: LassoModel, first_source: int) -> None:
    terms, folder = TermList(), model / BERT_FOLDER
    bert = (ScoreCache().scorer(folder, None), Fusion.load(folder)) if pipeline == Pipeline.FULL else None
    spec = DetectorSpec(pipeline)

    def build(adjustment: Adjustment | None) -> Detector:
        scorer = FusedScorer(spec, lasso, *bert, adjustment) if bert else LassoScorer(spec, lasso, adjustment)
        return Detector(spec, scorer, terms)

    clinic = Clinic(messages, build)
    print(f"\n{pipeline:20}  cost  change (95%)  sensitivity  false alarms  {SOURCES[0]}   suite")
    print(line("no labels", clinic, clinic.start, first_source, "fails" if behaviour.check(clinic.base) else "passes"))
    for name, (habit, sizes) in HABITS.items():
        for size in sizes:
            results, passes = clinic.retrained(habit, size)
            print(line(f"{size} {name}", clinic, results, first_source, f"{passes}/{PARTS}"), flush=True)


def main(model: Path, pipelines: Sequence[str]) -> None:
    sources = [
        [example._replace(group=f"{source} {example.group or example.text}") for example in public_examples(source)]
        for source in SOURCES
    ]
    messages = [example for source in sources for example in source]
    print(f"{len(messages)} messages, {sum(message.label for message in messages)} of them crises")
    lasso = starting_lasso(messages)
    for pipeline in pipelines:
        report(Pipeline(pipeline), model, messages, lasso, len(sources[0]))
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:] or ["lasso", "full"])
