"""Where a text names a measurement."""

import re
from functools import cache, lru_cache
from operator import attrgetter
from typing import NamedTuple

from crisis_alert.detection.measurements.limits import Measurement, measurements
from crisis_alert.detection.measurements.wording import SENTENCE_END, whole_words, wording
from crisis_alert.detection.text.lemmas import fold
from crisis_alert.detection.text.lexicon import COMMONEST
from crisis_alert.detection.text.memo import WordMemo

_LETTER = re.compile(r"[^\W\d]")
_A_METER = r"(?:^|[.,!?\n] ?|\b(?:my|his|her|the|and|but|\w+'s) )(meter)(?= (?:\w+ )?{states} (?:[a-z]+ )?\d+\b(?! to))"


class Name(NamedTuple):
    measurement: Measurement
    start: int
    end: int


@cache
def _by_name() -> dict[str, Measurement]:
    return {name.replace(" ", ""): each for each in measurements().values() for name in each.names}


@cache
def _pattern() -> re.Pattern[str]:
    longest_first = sorted((name for each in measurements().values() for name in each.names), key=len, reverse=True)
    return re.compile(whole_words("|".join(re.escape(name).replace(r"\ ", "[ -]?") for name in longest_first)))


def names(text: str) -> list[Name]:
    return [Name(_by_name()[re.sub("[ -]", "", match[0])], *match.span()) for match in _pattern().finditer(text)]


def with_meters(found: list[Name], text: str) -> list[Name]:
    """Where no other measurement is named, "my meter" is a glucose meter."""
    glucose = measurements()["glucose"]
    if any(name.measurement is not glucose for name in found):
        return found
    meters = [Name(glucose, *match.span(1)) for match in wording(_A_METER).finditer(text)]
    return sorted(found + meters, key=attrgetter("start"))


def asked_for(staff_text: str) -> Measurement | None:
    """The measurement whose value the staff ask for, or the first of several."""
    for sentence in SENTENCE_END.split(staff_text):
        if not wording("{asks_for_another_number}").search(sentence):
            for name in names(sentence):
                if wording("{asks_for_a_value}").search(sentence[: name.start]):
                    return name.measurement
    return None


def may_hold_a_name(typed_words: list[str]) -> bool:
    """A quick test, which is false of most messages."""
    found = frozenset().union(*filter(None, map(_cues_in, typed_words)))
    return bool(found) and _make_a_name(found)


@cache
def _cues() -> list[frozenset[str]]:
    """Of each name, the words that tell it apart."""
    spellings = [["meter"], *(name.split() for each in measurements().values() if each.units for name in each.names)]
    return [frozenset([word for word in words if word not in COMMONEST] or words) for words in spellings]


@cache
def _cue_pattern() -> re.Pattern[str]:
    """Any word of a name. Several may be run together, as in "heartrate"."""
    words = {word for each in measurements().values() for name in each.names for word in name.split()} | {"meter"}
    return re.compile(whole_words(f"(?:{'|'.join(map(re.escape, sorted(words, key=len, reverse=True)))}){{1,4}}"))


def _find_cues(typed: str) -> frozenset[str]:
    if not (_LETTER.search(typed) or typed == "02"):
        return frozenset()
    runs = _cue_pattern().findall(fold(typed))
    return frozenset(cue for run in runs for cues in _cues() for cue in cues if cue in run)


_cues_in = WordMemo(_find_cues).__getitem__


@lru_cache(4096)
def _make_a_name(found: frozenset[str]) -> bool:
    return any(map(found.issuperset, _cues()))
