"""The crisis terms, ours and a clinic's, and where they occur in a text."""

import re
from collections.abc import Iterable, Iterator
from copy import copy
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.terms.assertion import Stance, is_not_now, stance
from crisis_alert.detection.terms.sieve import Sieve
from crisis_alert.detection.terms.spellings import Spellings
from crisis_alert.detection.terms.syntax import Phrase, any_of, parse_line, searchable
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.detection.text.lexicon import TERM_FILES
from crisis_alert.errors import CrisisAlertError


class Level(IntEnum):
    """What a hit does on its own, whatever a model says."""

    DENIED = 0  # A stronger term that its context denies. It still passes the filter.
    FILTER = 1
    REVIEW = 2
    ALERT = 3
    IMMINENT = 4


class Hit(NamedTuple):
    level: Level
    category: Category
    start: int
    end: int


@dataclass(eq=False)
class Term:
    phrase: Phrase
    meaning: tuple[Category, Level] | None
    """None for an idiom, which cancels the hits that it overlaps."""
    place: str
    """The file's name and the line's number."""
    line: str
    own: bool = False
    """It is from a clinic's file."""

    @cached_property
    def pattern(self) -> re.Pattern[str]:
        # Compiled on first use: most terms never meet a text that holds all their words.
        return re.compile(" " + self.phrase.pattern)


# "To take my life, seriously" is no idiom.
_PAUSED = re.compile(r"\b(?:myself|life|me) , \w")


class Matcher:
    def __init__(self, terms: list[Term]) -> None:
        self.terms = terms
        self._sieve = Sieve([(term, term.phrase.needs) for term in terms])

    def candidates(self, lemmas: LemmaText) -> list[Term]:
        """The terms whose words all occur. No other can match."""
        return self._sieve.sift(lemmas.words)

    def may_match(self, words: Iterable[str], least: Level) -> bool:
        """False if no term of this level or above can be made of these words."""
        return any(term.meaning and term.meaning[1] >= least for term in self._sieve.sift(words))

    def matches(self, lemmas: LemmaText) -> tuple[list[Hit], set[int]]:
        """Where the terms occur, whatever stands around them, and the positions that idioms cover."""
        hits: list[Hit] = []
        idioms: list[tuple[int, int, bool]] = []
        terms = self.candidates(lemmas)
        line = searchable(lemmas.tokens) if terms else ""
        for term in terms:
            match = term.pattern.search(line)
            position = counted = 0
            while match:
                position += line.count(" ", counted, counted := match.start())
                end = position + match[0].rstrip(" ,").count(" ")
                if term.meaning:
                    hits.append(Hit(term.meaning[1], term.meaning[0], position, end))
                elif not _PAUSED.search(match[0]):
                    idioms.append((position, end, term.own))
                match = term.pattern.search(line, counted + 1)
        idiomatic: set[int] = set()
        for start, end, own in idioms:
            # A clinic's idiom that adds no word to an explicit term is a term under the wrong heading.
            if not (own and any(hit.level >= Level.ALERT and hit.start <= start and end <= hit.end for hit in hits)):
                idiomatic.update(range(start, end))
        return hits, idiomatic


class TermList(Matcher):
    def __init__(self, extra: Path | None = None, without: frozenset[Category] = frozenset()) -> None:
        """`extra` is a clinic's own file. The terms of the categories in `without` are left out."""
        names: dict[str, Phrase] = {}
        terms = [term for path in TERM_FILES for term in read_terms(path, names)]
        self._spellings = Spellings()
        terms += (replace(term, own=True) for term in read_terms(extra, names, self._spellings)) if extra else ()
        self._every_term = terms
        self._leave_out(without)

    def _leave_out(self, without: frozenset[Category]) -> None:
        super().__init__([term for term in self._every_term if not (term.meaning and term.meaning[0] in without)])
        self.without = without

    def leaving_out(self, without: frozenset[Category]) -> TermList:
        """The same files' terms, less these categories in place of its own."""
        twin = copy(self)
        twin._leave_out(without)
        return twin

    def as_the_clinic_spells(self, lemmas: LemmaText) -> list[LemmaText]:
        """Further readings of a text that holds one of the clinic's own words."""
        return self._spellings.readings(lemmas) if self._spellings else []

    def may_match(self, words: Iterable[str], least: Level) -> bool:
        return bool(self._spellings) or super().may_match(words, least)

    def find(self, lemmas: LemmaText) -> list[Hit]:
        """Every hit, strongest first and then in the order of the text."""
        hits, idiomatic = self.matches(lemmas)
        for spelt in self.as_the_clinic_spells(lemmas):
            more_hits, more_idiomatic = self.matches(spelt)
            hits, idiomatic = list(dict.fromkeys(hits + more_hits)), idiomatic | more_idiomatic
        if len(hits) < 2 and not idiomatic:
            return hits and [in_context(hits[0], lemmas)]
        kept = {in_context(hit, lemmas) for hit in hits if hit.end - 1 not in idiomatic}
        # A denial covers the weaker terms inside it, which were not checked for one.
        denied = {at for hit in kept if hit.level is Level.DENIED for at in range(hit.start, hit.end)}
        kept = {hit for hit in kept if hit.level is not Level.FILTER or hit.end - 1 not in denied}
        return sorted(kept, key=rank)


def precedence(level: Level, category: Category) -> tuple[int, bool]:
    """Lowest first. An overdose that was meant is `suicide`, so a medical emergency comes after its equals."""
    return -level, category is Category.MEDICAL_EMERGENCY


def rank(hit: Hit) -> tuple[tuple[int, bool], int, int, Category]:
    return precedence(hit.level, hit.category), hit.start, -hit.end, hit.category


_OF_SUICIDE = ("suicidal", "suicide")
_IN_DOUBT = (Stance.IMPLIED, Stance.UNDONE)


def in_context(hit: Hit, lemmas: LemmaText) -> Hit:
    if hit.level is Level.FILTER:
        # No stronger term matches "I wasn't suicidal last week. I am now".
        doubtful = lemmas.tokens[hit.end - 1] in _OF_SUICIDE and stance(lemmas, hit.start, hit.end) in _IN_DOUBT
        return hit._replace(level=Level.REVIEW) if doubtful else hit
    match stance(lemmas, hit.start, hit.end):
        case Stance.DENIED:
            return hit._replace(level=Level.DENIED)
        case Stance.IMPLIED:
            return hit._replace(level=Level.REVIEW)
        case Stance.HEDGED:
            return hit._replace(level=Level(min(hit.level - 1, Level.REVIEW)))
        case _ if hit.category is Category.MEDICAL_EMERGENCY and is_not_now(lemmas, hit.start, hit.end):
            return hit._replace(level=Level(hit.level - 1))
        case _:
            return hit


def read_terms(path: Path, names: dict[str, Phrase], spellings: Spellings | None = None) -> Iterator[Term]:
    try:
        lines = path.read_text("utf-8-sig").splitlines()
    except (OSError, UnicodeDecodeError) as error:
        raise CrisisAlertError(f"Cannot read the term file {path}: {getattr(error, 'strerror', 'not UTF-8')}") from None
    heading = None
    for number, line in enumerate(lines, 1):
        line = line.partition("#")[0].strip()
        if spellings is not None and not line.startswith("["):
            names |= spellings.learn(line)
        try:
            if definition := re.fullmatch(r"(@\w+)\s*=(.*)", line):
                names[definition[1]] = any_of(parse_line(definition[2], names))
            elif line.startswith("["):
                _meaning(heading := line)
            elif line:
                yield from _terms(line, f"{path.name}:{number}", heading, names)
        except ValueError as error:
            raise CrisisAlertError(f"{path}: line {number} {error}") from None


def _terms(line: str, place: str, heading: str | None, names: dict[str, Phrase]) -> list[Term]:
    if heading is None:
        raise ValueError("needs a heading above it, such as [suicide alert]")
    phrases = parse_line(line, names)
    if not all(phrase.needs for phrase in phrases):
        raise ValueError("needs at least one word that is not optional")
    return [Term(phrase, _meaning(heading), place, line) for phrase in phrases]


@cache
def _meaning(heading: str) -> tuple[Category, Level] | None:
    match heading.strip("[]").lower().split():
        case ["idioms"]:
            return None
        case [category, "filter" | "review" | "alert" | "imminent" as level] if category in list(Category):
            return Category(category), Level[level.upper()]
    raise ValueError(
        f"must be [idioms] or [CATEGORY LEVEL]. The categories are {', '.join(Category)}; "
        "the levels are filter, review, alert, imminent"
    )
