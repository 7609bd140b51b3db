"""What the Lasso sees. Training and serving both take it from here, so they cannot drift apart."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping
from operator import attrgetter
from sys import intern
from typing import Any, NamedTuple

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.terms.term_list import Hit, Level
from crisis_alert.detection.text.lemmas import PAUSE, STOP, sentence_bounds

MAX_NGRAM = 5
TERM_PREFIX = "#"

_WINDOW_TOKENS = 80
_SENTENCE_HANDICAP = 1.25
_START = attrgetter("start")
_TERM_FEATURES = {
    (level, category): [f"{TERM_PREFIX}{kind} {level.name.lower()}" for kind in ("any", category)]
    for level in Level
    for category in Category
}


class Passage(NamedTuple):
    offset: int
    tokens: list[str]
    hits: list[Hit]
    handicap: float = 0.0


def passages(tokens: list[str], hits: list[Hit]) -> list[Passage]:
    """The stretches of a text that are scored. It scores as its worst one, so routine text cannot dilute it.

    They are overlapping windows, and each sentence that holds a term. A sentence is read without its context,
    which might have explained it, so it has a handicap unless its term is a strong one.
    """
    length, step = len(tokens), _WINDOW_TOKENS // 2
    if length <= _WINDOW_TOKENS and not hits:
        return [Passage(0, tokens, hits)]
    windows = {(at, min(length, at + _WINDOW_TOKENS)): 0.0 for at in range(0, max(1, length - step), step)}
    sentences = {
        sentence_bounds(tokens, hit.start, hit.end): _SENTENCE_HANDICAP if hit.level < Level.REVIEW else 0.0
        for hit in reversed(hits)  # The strongest comes last, and settles a sentence that holds several.
    }
    tokens = without_denials(tokens, hits)
    ordered = sorted(hits, key=_START)
    starts = list(map(_START, ordered))
    return [
        Passage(start, tokens[start:end], ordered[bisect_left(starts, start) : bisect_left(starts, end)], handicap)
        for (start, end), handicap in (sentences | windows).items()
    ]


def without_denials(tokens: list[str], hits: list[Hit]) -> list[str]:
    """A denied term counts as a denial, and its words for nothing: n-grams cannot see a distant "not"."""
    tokens = tokens.copy()
    for hit in hits:
        if hit.level is Level.DENIED:
            tokens[hit.start : hit.end] = [PAUSE] * (hit.end - hit.start)
    return tokens


def length_scale(length: int) -> float:
    """Stands in for TF-IDF's Euclidean norm, which would need the n-grams that the Lasso dropped."""
    return float(((length + 10) / 25) ** -0.5)


def ngrams(tokens: list[str], longest: int = MAX_NGRAM) -> Iterator[str]:
    """Word 1- to 5-grams. None spans punctuation."""
    for start in range(len(tokens)):
        ngram = ""
        for token in tokens[start : start + longest]:
            if token in (STOP, PAUSE):
                break
            ngram = f"{ngram} {token}" if ngram else token
            yield ngram


def term_features(hits: Iterable[Hit]) -> set[str]:
    """Hits count by level and category, not by term, so a clinic's new term needs no retraining."""
    return {name for hit in hits for name in _TERM_FEATURES[hit.level, hit.category]}


class Finder[Value]:
    """Finds the features that a model kept, without making all of a passage's n-grams."""

    def __init__(self, values: Mapping[str, Value]) -> None:
        self._values = values
        # Each token leads to the value of the n-gram that ends with it, if that has one, and to longer n-grams.
        self._trie: dict[str, Any] = {}
        for feature in values:
            level, words = self._trie, feature.split(" ")
            for length, word in enumerate(words, 1):
                if word not in level:
                    level[intern(word)] = values.get(" ".join(words[:length])), {}
                level = level[word][1]

    def find(self, passage: Passage) -> dict[Value, int]:
        """The value of each feature in the passage, with the position at which it last starts."""
        found: dict[Value, int] = {}
        if passage.hits:
            found = {self._values[name]: 0 for name in term_features(passage.hits) if name in self._values}
        tokens = [*passage.tokens, STOP]  # No n-gram holds a stop, so no walk runs off the end.
        for start, node in enumerate(map(self._trie.get, tokens)):
            end = start
            while node:
                value, longer = node
                if value is not None:
                    found[value] = start
                end += 1
                node = longer and longer.get(tokens[end])
        return found
