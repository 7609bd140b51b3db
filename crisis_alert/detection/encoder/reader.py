"""A reader is one adapted encoder. It judges each sentence of a message in its context."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from crisis_alert.detection.encoder.files import TOKENIZER, BertFolder
from crisis_alert.detection.encoder.fusion import BertInput
from crisis_alert.detection.encoder.outputs import CRISIS, ENGLISH, OUTPUTS, Sentences
from crisis_alert.detection.encoder.runtime import Encoder, Floats
from crisis_alert.detection.encoder.windows import Window, WindowCutter
from crisis_alert.errors import CrisisAlertError, describe

# Rounding to 8 bits moves an output by a few tenths; another encoder moves it by several units.
CHECK_TOLERANCE = 1.0
# The tokens' states are held between one part of the encoder and the next.
TOKENS_AT_ONCE = 16_000

Spans = set[tuple[int, int]]


class _Job(NamedTuple):
    window: Window
    evidence: float


class Reader:
    """Safe to share between threads."""

    def __init__(self, trained: BertFolder, base: Path, *, gives_states: bool = False) -> None:
        checks = trained.manifest.checks
        self._exits = trained.manifest.exits
        self._gives_states = gives_states
        try:
            self._cutter = WindowCutter(base / TOKENIZER, trained.manifest.reads_context)
            self._encoder = Encoder(trained, base)
            jobs = [_Job(self._cutter.cut(text)[0], evidence=np.inf) for text in checks]
            found = [rows[0][:OUTPUTS] for rows in self._pooled(jobs)]
        except Exception as error:  # tokenizers, safetensors and onnxruntime all raise plain Exceptions.
            raise CrisisAlertError(
                f"Cannot load the model on the encoder in {base} ({describe(error)}): "
                "a file is damaged, or the model was trained on another encoder."
            ) from error
        if not np.allclose(found, list(checks.values()), rtol=0.1, atol=CHECK_TOLERANCE):
            raise CrisisAlertError(f"The encoder in {base} is not the one that the model was trained on.")

    def read(self, inputs: Sequence[BertInput], wanted: Sequence[Spans] | None = None) -> list[Sentences]:
        """With `wanted`, only the windows that hold those sentences are read."""
        cuts = [self._cutter.cut(each.text, each.earlier) for each in inputs]
        found = self._sentences(cuts if wanted is None else list(map(_holding, cuts, wanted, strict=True)), inputs)
        # A full window can drown one sentence, so a long text's highest is also read alone. The second
        # reading counts for half, since the context may have been a denial, and it can only raise the score.
        long = {index: each for index, each in enumerate(found) if cuts[index][1:] and each.spans}
        highest = [self._cutter.cut(inputs[index].text[slice(*each.spans[each.top])]) for index, each in long.items()]
        for first, second in zip(long.values(), self._sentences(highest, [inputs[i] for i in long]), strict=True):
            first.outputs[first.top, CRISIS] = max(first.logit, (first.logit + second.logit) / 2)
        return found

    def _sentences(self, cuts: Sequence[list[Window]], inputs: Sequence[BertInput]) -> list[Sentences]:
        jobs = [_Job(window, each.evidence) for cut, each in zip(cuts, inputs, strict=True) for window in cut]
        pooled = iter([rows for group in _groups(jobs) for rows in self._pooled(group)])
        return [
            Sentences(
                [sentence.span for window in cut for sentence in window.sentences],
                np.array([row for _ in cut for row in next(pooled)], np.float64),
            )
            for cut in cuts
        ]

    def _pooled(self, jobs: list[_Job]) -> list[list[Floats]]:
        """For each window, its sentences' outputs, from the first part of the encoder that is sure of them all."""
        pooled: dict[int, list[Floats]] = {}
        unsure = dict(enumerate(jobs))
        states = self._encoder.embed({job.window.ids for job in jobs})
        for part, below in zip(self._encoder.parts, [*self._exits, None], strict=True):
            tokens = part.run(states)
            for index, (window, _) in unsure.items():
                rows = np.hstack(tokens[window.ids]) if self._gives_states else tokens[window.ids][0]
                pooled[index] = [rows[each.tokens].mean(axis=0) for each in window.sentences]
            if below is not None:
                unsure = {i: job for i, job in unsure.items() if not _is_harmless(pooled[i], below - job.evidence)}
                states = {job.window.ids: tokens[job.window.ids][1] for job in unsure.values()}
        return list(pooled.values())


def _is_harmless(sentences: list[Floats], below: float) -> bool:
    """The lower layers judge other languages too poorly to be trusted with them."""
    return all(row[CRISIS] < below and row[ENGLISH] > 0 for row in sentences)


def _holding(cut: list[Window], spans: Spans) -> list[Window]:
    return [window for window in cut if any(sentence.span in spans for sentence in window.sentences)]


def _groups(jobs: list[_Job]) -> list[list[_Job]]:
    groups: list[list[_Job]] = []
    tokens = TOKENS_AT_ONCE
    for job in jobs:
        if tokens >= TOKENS_AT_ONCE:
            groups.append([])
            tokens = 0
        groups[-1].append(job)
        tokens += len(job.window.ids)
    return groups
