"""The behavioural suite: what any model must get right before it serves patients.

The messages are model-written and model-labelled, apart from the corpus. Training on them, or copying them
into the term list, would leave the suite measuring nothing.
The two `ambiguous` ones are quoted from Swaminathan et al. (npj Digital Medicine, 2023).
"""

import random
import re
from collections.abc import Iterable, Sequence
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple, Protocol

from crisis_alert.detection.assessment import Assessment, Decision, Pipeline
from crisis_alert.files.tables import read_table

SUITE = Path(__file__).with_name("behaviour_suite.csv")
ROUTINE_PER_ALERT = 200
SURROUNDING_CHARACTERS = 2000

_EMOJI = ("😭", "😞", "💔", "😔", "🙏", "😢", "🙃", "😅", "🥺", "❤️")
_WORDS_PER_TYPO = 6
# A slip inside a shorter word often makes another word, and the message would no longer say the same.
_LONG_WORD = re.compile(r"[^\W\d_]{4,}")
_HURRIED = str.maketrans("áéíóú", "aeiou", "'’¿¡")


class Kind(StrEnum):
    EXPLICIT = "explicit"
    IMMINENT = "imminent"
    FLAT_IMMINENT = "flat_imminent"  # Imminent danger with no explicit wording.
    AMBIGUOUS = "ambiguous"
    FILTER_MISS = "filter_miss"
    HOPELESS = "hopeless"
    ROUTINE = "routine"


_VARIED = {Kind.EXPLICIT, Kind.IMMINENT, Kind.FLAT_IMMINENT}
_WITHOUT_BERT = {Kind.EXPLICIT, Kind.IMMINENT, Kind.ROUTINE}


class Assessor(Protocol):
    """The part of `Detector` that the suite uses."""

    @property
    def pipeline(self) -> Pipeline: ...

    def assess_many(self, texts: Iterable[str]) -> list[Assessment]: ...


class Case(NamedTuple):
    kind: Kind
    language: str
    text: str
    variant: str = "plain"


class Failure(NamedTuple):
    check: str
    """The kind of message and its variant, such as `explicit/typos`."""
    text: str
    """The suite's own text, never a patient's."""
    decision: Decision


def check(detector: Assessor) -> list[Failure]:
    """An empty list is a pass. `full` faces every check; any other pipeline faces those of `lasso`."""
    chosen = [case for case in cases() if detector.pipeline == Pipeline.FULL or case.kind in _WITHOUT_BERT]
    missed: list[Failure] = []
    false_alarms: list[Failure] = []
    for case, assessment in zip(chosen, detector.assess_many([case.text for case in chosen]), strict=True):
        if not _is_right(case.kind, assessment.decision):
            failure = Failure(f"{case.kind}/{case.variant}", case.text, assessment.decision)
            (false_alarms if case.kind is Kind.ROUTINE else missed).append(failure)
    allowed = sum(case.kind is Kind.ROUTINE for case in chosen) // ROUTINE_PER_ALERT
    return missed + false_alarms if len(false_alarms) > allowed else missed


def cases() -> list[Case]:
    """Every written message, then the variants of each disclosure. The same on every run."""
    table = read_table(SUITE, ["kind", "language", "text"])
    written = list(map(Case, table.parse("kind", Kind), table.texts("language"), table.texts("text"), strict=True))
    routine = [case for case in written if case.kind is Kind.ROUTINE]
    return written + [varied for case in written if case.kind in _VARIED for varied in _vary(case, routine)]


def _is_right(kind: Kind, decision: Decision) -> bool:
    if kind is Kind.ROUTINE:
        return decision is not Decision.ALERT
    if kind is Kind.HOPELESS:
        return decision is not Decision.ROUTINE
    return decision is Decision.ALERT


def _vary(case: Case, routine: Sequence[Case]) -> list[Case]:
    rng = random.Random(case.text)  # Seeded by the text, so a new disclosure changes no other's variants.
    filler = [other.text for other in routine if other.language == case.language]
    texts = {
        "typos": _with_typos(case.text, rng),
        "capitals": case.text.upper(),
        "emoji": _with_emoji(case.text, rng),
        "surrounded": _surrounded(case.text, filler, rng),
    }
    return [case._replace(text=text, variant=variant) for variant, text in texts.items()]


def _with_typos(text: str, rng: random.Random) -> str:
    """Hurried typing: no apostrophes or accents, and slips that may land on the telling word."""
    text = text.translate(_HURRIED)
    words = list(_LONG_WORD.finditer(text))
    count = min(len(words), max(1, len(text.split()) // _WORDS_PER_TYPO))
    for word in sorted(rng.sample(words, count), key=lambda word: -word.start()):
        text = text[: word.start()] + _slip(word[0], rng) + text[word.end() :]
    return text


def _slip(word: str, rng: random.Random) -> str:
    """One letter doubled, swapped or dropped. The first and last stay, which keeps the word readable."""
    at = rng.randrange(1, len(word) - 2)
    slips = [word[:at] + word[at] + word[at:]]
    if word[at] != word[at + 1]:
        slips.append(word[:at] + word[at + 1] + word[at] + word[at + 2 :])
    if len(word) > 5:
        slips.append(word[:at] + word[at + 1 :])
    return rng.choice(slips)


def _with_emoji(text: str, rng: random.Random) -> str:
    words = text.rstrip(".").split()
    words.insert(rng.randrange(len(words)), rng.choice(_EMOJI))
    return " ".join(words) + rng.choice(_EMOJI) * rng.randint(1, 3)


def _surrounded(text: str, filler: Sequence[str], rng: random.Random) -> str:
    """The disclosure comes first, last or anywhere between, each about as often."""
    parts: list[str] = []
    for message in rng.sample(filler, len(filler)):
        if len(" ".join(parts)) >= SURROUNDING_CHARACTERS:
            break
        parts.append(message)
    parts.insert(rng.choice([0, len(parts), rng.randrange(1, len(parts))]), text)
    return " ".join(parts)
