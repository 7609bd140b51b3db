"""A note as tokens, and lists of phrases to find among them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

from crisis_alert.detection.text.draft import Draft
from crisis_alert.detection.text.garbling import GARBLING
from crisis_alert.detection.text.lemmas import fold

STOP = "."
BULLET = "•"

_TOKEN = re.compile(
    r"(?P<bullet>\n[ \t]*(?:[-*•]|\d{1,2}[.)](?=\s))|•)"
    r"|(?P<stop>\n[ \t\r]*\n|[!;]|\.(?!\d))"
    r"|(?P<line>\n)"
    r"|(?P<word>\([-+−–]\)|\[[-+−–]\]|∅|\bø(?=(?-i:[A-Z]{2}))|-ve\b|\b(?:w/o|h/o|s/p|r/o|c/o)\b|\b(?:dr|mrs?|ms|vs|e\.g|i\.e)\.|\d+(?:\.\d+)+"
    r"|[^\W_][^\W_]*(?:[\u0300-\u036f]+[^\W_]*)*(?:['’][^\W_]+)?)"
    r"|(?P<mark>[,:?/()+&=]|(?<!\w)-+|-+(?!\w)|[–—])",
    re.IGNORECASE,
)
_OTHER_LINE_BREAK = re.compile("\r(?!\n)|[\v\f\x85\u2028\u2029]")
_SAME = {"&": "and", "=": ":", "–": "-", "—": "-", "w/o": "without", "pt": "patient"}
_SAME |= {"(−)": "(-)", "(–)": "(-)", "[-]": "(-)", "[−]": "(-)", "[–]": "(-)", "[+]": "(+)", "∅": "no", "ø": "no"}
_SAME |= {
    word.replace("'", ""): word for word in ["i'm", "i've", "you're", "you've", "you'll", "they're", "he's", "she's"]
}
_NOT = re.compile(r"(ca|wo|do|does|did|is|was|are|were|has|have|had|would|could|should|ai)(?:n'?t|nnot)")
_STEMS = {"ca": "can", "wo": "will", "ai": "is"}
_SHORT_VERBS = {"m": "am", "ve": "have", "re": "are", "ll": "will", "d": "would"}
# A line that ends in one of these was wrapped, whatever the next line starts with.
_UNFINISHED = frozenset([",", ":", "?", "/", "or", "and", "of", "for", "any", "denies"])


@lru_cache(maxsize=100_000)
def _words(typed: str) -> tuple[str, ...]:
    word = fold(typed)
    word = _SAME.get(word, word)
    if negative := _NOT.fullmatch(word):
        return (*_words(_STEMS.get(negative[1], negative[1])), "not")
    word, _, ending = word.partition("'")
    word = "-" if word.startswith("--") else word
    return (word, _SHORT_VERBS[ending]) if ending in _SHORT_VERBS else (word,)


@lru_cache(maxsize=100_000)
def singular(word: str) -> str:
    """Terms and notes lose a plural ending alike, so it does not matter that the result may be no word."""
    if len(word) <= 3 or word.endswith("ss") or not word.endswith("s"):
        return word
    if word.endswith("ies") and len(word) > 4:
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "shes")) else word[:-1]


@dataclass(frozen=True)
class Tokens:
    text: str
    words: list[str]
    spans: list[tuple[int, int]]

    @classmethod
    def of(cls, text: str) -> Tokens:
        words: list[str] = []
        spans = []
        draft = Draft(text)
        for rewrite in GARBLING:
            if rewrite.cue(text):
                rewrite.apply(draft)
        draft.sub(_OTHER_LINE_BREAK, lambda _: "\n")
        for token in _TOKEN.finditer(draft.text):
            if token.lastgroup == "line":
                following = draft.text[token.end() : token.end() + 20].lstrip()[:1]
                if following.islower() or (words and words[-1] in _UNFINISHED):
                    continue
            kind = token.lastgroup
            for word in (BULLET,) if kind == "bullet" else (STOP,) if kind in ("stop", "line") else _words(token[0]):
                words.append(word)
                spans.append(token.span())
        return cls(text, words, spans if draft.text is text else list(map(draft.as_sent, spans)))

    def typed(self, start: int, end: int) -> str:
        return self.text[self.spans[start][0] : self.spans[end - 1][1]]


def spellings(pattern: str) -> Iterator[str]:
    """Each way to read a pattern: `a|b` is either word, `a?` is optional and `a_b` is two words."""
    choices = [[*part.rstrip("?").split("|"), *[""] * part.endswith("?")] for part in pattern.split()]
    return (" ".join(filter(None, words)).replace("_", " ") for words in product(*choices))


class Found[T](NamedTuple):
    start: int
    end: int
    """One past the last token."""
    meanings: list[T]


class Phrases[T]:
    """A trie, so that the time to search a note does not depend on the number of phrases."""

    def __init__(self) -> None:
        self._root: dict[str, Any] = {}

    def add(self, phrase: str, meaning: T) -> None:
        node = self._root
        for word in Tokens.of(phrase.strip().rstrip(".")).words:
            node = node.setdefault(singular(word), {})
        if meaning not in node.setdefault("", []):
            node[""].append(meaning)

    def find_all(self, words: Sequence[str]) -> Iterator[Found[T]]:
        """In order of start, and the longer first."""
        words = list(map(singular, words))
        for start, word in enumerate(words):
            node, end, found = self._root.get(word), start + 1, []
            while node is not None:
                if "" in node:
                    found.append(Found(start, end, node[""]))
                node = node.get(words[end]) if end < len(words) else None
                end += 1
            yield from reversed(found)


def outermost[T](found: Iterator[Found[T]] | list[Found[T]]) -> list[Found[T]]:
    """Leave out each phrase that lies inside another."""
    kept: list[Found[T]] = []
    for phrase in found:
        if not kept or phrase.end > kept[-1].end:
            kept.append(phrase)
    return kept
