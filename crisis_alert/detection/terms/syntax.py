"""Compiles one line of a term list to a regular expression over lemmas."""

import re
from collections import deque
from collections.abc import Mapping
from functools import cache
from typing import NamedTuple

from crisis_alert.detection.text.lemmas import PAUSE, STOP, LemmaText, fold
from crisis_alert.detection.text.lexicon import COMMONEST

STEM_LETTERS = 4
GAP_WORDS = 3

_FREQUENCY = {word: 1 / rank for rank, word in reversed(list(enumerate(COMMONEST, 1)))}
_SYMBOL = re.compile(r"\.\.\.|\^\^|\$\$|[()|?+^$]|[^\s()|?+^$]+")
# Patterns run on `searchable` text, where a stop is "_". So the separator after a word takes in pauses alone.
_AFTER = r"\W++"
# People leave out full stops, so a clause also ends where the next one plainly begins.
_OPENERS = "hi|hello|hey|thank|also|anyway|btw|can you|could you|can i|i be|i have|i do|i can|hola|gracias"
_REPEATS = {"?": "?", "+": "{0,4}"}
_MARKS = {
    "...": rf"(?:(?!not |no |never |nunca )[^\W_]++{_AFTER}){{0,{GAP_WORDS}}}?",
    "^": r"(?:(?<=[,_] )|(?<=\A ))",
    "$": rf"(?:(?<=, )|(?=_|(?:{_OPENERS}) )|\Z)",
    "^^": r"(?<=\A )(?:[,_] ){0,3}",
    "$$": r"(?=(?:[ ,_]|please |help |por favor ){0,12}\Z)",
}


def searchable(tokens: list[str]) -> str:
    """The text that patterns run on. Every token has one space before and after it."""
    return f" {' '.join(tokens)} ".replace(STOP, "_")


class Phrase(NamedTuple):
    pattern: str
    needs: tuple[frozenset[str], ...] = ()
    """A text can match only if it has a word (or a `stem*`) from each of these sets."""


def parse_line(line: str, names: Mapping[str, Phrase]) -> list[Phrase]:
    """The line's alternatives. Raises ValueError with the cause."""
    if mark := re.search("[,;，；、]", line):
        raise ValueError(f"has a {mark[0]} in it. Separate terms with |, and leave punctuation out of a term")
    symbols = deque(_SYMBOL.findall(line))
    options = _alternatives(symbols, names)
    if symbols:
        raise ValueError("has a ) with no (")
    return options


def _alternatives(symbols: deque[str], names: Mapping[str, Phrase]) -> list[Phrase]:
    options = [_sequence(symbols, names)]
    while symbols and symbols[0] == "|":
        symbols.popleft()
        options.append(_sequence(symbols, names))
    return options


def any_of(options: list[Phrase]) -> Phrase:
    if len(options) == 1:
        return options[0]
    patterns = list(dict.fromkeys(option.pattern for option in options))
    if all(pattern.endswith(_AFTER) for pattern in patterns):
        joined = f"(?:{'|'.join(pattern.removesuffix(_AFTER) for pattern in patterns)}){_AFTER}"
    else:
        joined = f"(?:{'|'.join(patterns)})"
    if not all(option.needs for option in options):
        return Phrase(joined)
    # Whichever option matches, the text holds that option's rarest word, and likewise its next rarest.
    ranked = [sorted(option.needs, key=_commonness) for option in options]
    needs = (frozenset[str]().union(*(each[min(rank, len(each) - 1)] for each in ranked)) for rank in range(3))
    return Phrase(joined, tuple(dict.fromkeys(needs)))


def _commonness(words: frozenset[str]) -> float:
    return sum(map(_FREQUENCY.__getitem__, words & _FREQUENCY.keys()))


def _sequence(symbols: deque[str], names: Mapping[str, Phrase]) -> Phrase:
    parts = []
    while symbols and symbols[0] not in ("|", ")"):
        part = _part(symbols, names)
        if symbols and symbols[0] in _REPEATS:
            part = Phrase(f"(?:{part.pattern}){_REPEATS[symbols.popleft()]}")
        parts.append(part)
    if not parts:
        raise ValueError("has an empty choice")
    return Phrase("".join(part.pattern for part in parts), tuple(need for part in parts for need in part.needs))


def _part(symbols: deque[str], names: Mapping[str, Phrase]) -> Phrase:
    symbol = symbols.popleft()
    if symbol == "(":
        phrase = any_of(_alternatives(symbols, names))
        if not symbols:
            raise ValueError("has a ( with no )")
        symbols.popleft()
        return phrase
    if symbol in _MARKS:
        return Phrase(_MARKS[symbol])
    if symbol in names:
        return names[symbol]
    if symbol.startswith("@"):
        raise ValueError(f"uses {symbol} before defining it")
    return _word(symbol)


@cache
def _word(symbol: str) -> Phrase:
    if symbol.endswith("*"):
        stem = fold(symbol[:-1])
        if len(stem) < STEM_LETTERS or not stem.isalpha():
            raise ValueError(f"needs at least {STEM_LETTERS} letters before a *")
        return Phrase(f"{stem}\\w*+{_AFTER}", (frozenset([stem + "*"]),))
    words = [token for token in LemmaText(symbol).tokens if token not in (STOP, PAUSE)]
    if not words:
        raise ValueError(f"has {symbol}, which is not a word")
    return as_spelt(*words)


def as_spelt(*words: str) -> Phrase:
    return Phrase("".join(re.escape(word) + _AFTER for word in words), tuple(frozenset([word]) for word in words))
