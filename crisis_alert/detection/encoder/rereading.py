"""The English that its first reader finds doubtful or alarming is read again, by the medium and the large reader."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.encoder.files import Rereading
from crisis_alert.detection.encoder.fusion import BertInput
from crisis_alert.detection.encoder.optional import OptionalReader
from crisis_alert.detection.encoder.outputs import CRISIS, BertScore, Sentences
from crisis_alert.detection.encoder.reader import Spans


class _Joined(NamedTuple):
    """What the readers so far make of a message's English."""

    first: Sentences
    latest: Sentences
    logit: float


def reread(
    readers: Sequence[OptionalReader],
    inputs: Sequence[BertInput],
    first: Sequence[Sentences],
    without: frozenset[Category] = frozenset(),
) -> list[BertScore]:
    """From the first reader's sentences for each message. A reader that cannot read leaves the score as it was."""
    if not readers:
        return [each.score() for each in first]
    joined = [_Joined(english := each.where(each.english), english, english.logit) for each in first]
    for reader in readers:
        rule = reader.trained.manifest.rereading
        assert rule, "checked when the reader was opened"
        wanted = {at: spans for at, each in enumerate(joined) if (spans := _worth_rereading(rule, inputs[at], each))}
        for at, read in zip(wanted, reader.read([inputs[at] for at in wanted], list(wanted.values())), strict=False):
            if read.spans:
                joined[at] = _with_say(rule, joined[at], read.without(without))
    return list(map(_score, first, joined, strict=True))


def _worth_rereading(rule: Rereading, message: BertInput, joined: _Joined) -> Spans:
    above = rule.above - rule.evidence_weight * message.evidence
    if not joined.first.spans or joined.logit <= above:
        return set()
    doubtful = joined.latest.where(joined.latest.outputs[:, CRISIS] > above)
    highest = np.argsort(-doubtful.outputs[:, CRISIS], kind="stable")[: rule.sentences]
    return {joined.first.spans[joined.first.top], *(doubtful.spans[index] for index in highest)}


def _with_say(rule: Rereading, joined: _Joined, read: Sentences) -> _Joined:
    logit = rule.weight * max(read.logit + rule.shift, rule.least) + (1 - rule.weight) * joined.logit
    return joined._replace(latest=read, logit=logit)


def _score(first: Sentences, joined: _Joined) -> BertScore:
    """Only the quick reader has a say on a sentence in another language."""
    if joined.latest is joined.first:
        return first.score()
    foreign = first.where(~first.english)
    if foreign.spans and foreign.logit > joined.logit:
        return foreign.score()
    return replace(joined.latest.score(), logit=joined.logit, foreign=False)
