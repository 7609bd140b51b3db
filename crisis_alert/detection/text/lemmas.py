"""A text as lemmas and punctuation marks, with the way back to what was typed."""

import html
import re
import unicodedata
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from copy import copy
from functools import reduce
from itertools import accumulate, chain, islice, takewhile
from operator import iadd
from sys import intern

from crisis_alert.detection.text.lexicon import SHORTHAND, SIMPLIFIED, is_word, lemmas
from crisis_alert.detection.text.memo import WordMemo

STOP = "."
"""Ends a sentence. No term matches across it."""
PAUSE = ","
"""A comma, dash, ellipsis, emoji or line break. It ends a clause, but a term may match across it."""

# A chunk is what lies between spaces. Its length is bounded so that looking one up takes bounded time.
_MAX_CHUNK = 500
_CHUNK = re.compile(rf"\S{{1,{_MAX_CHUNK}}}\w{{0,32}}(?:[ \t\r]{{0,8}}\n)?")
_MARKUP = re.compile(r"</?[a-z]{1,6}/?>|\x1b\[[\d;]*m")
_APOSTROPHES = re.compile("[’‘ʼ`´′]")
IDEOGRAPHS = "\u3400-\u9fff"
"""Chinese has no spaces, so each of these is a token."""
_LETTERS = rf"[^\W_{IDEOGRAPHS}]+"
_PIECE = re.compile(
    rf"(?P<word>[{IDEOGRAPHS}]|w/(?![a-z])|dr\.|{_LETTERS}(?:['*@$!/]{_LETTERS})*)"
    r"|(?P<pause>\.{2,}|[,;:()\n–—、]|^-+$)|(?P<stop>[.!?。])|\S"
)
_PLAIN = re.compile(r"(?![dD][rR]\.)([a-zA-Z0-9]+)([.!?,:)]?)")
_PLAIN_ENDINGS: dict[str, tuple[str, ...]] = {"": ()}
_PLAIN_ENDINGS |= dict.fromkeys(".!?", (STOP,)) | dict.fromkeys(",:)", (PAUSE,))
_SENTENCE_REACH = 40
MAX_QUOTE = 120


def fold(text: str) -> str:
    """Lower case, with one kind of apostrophe, no accents, ligatures or full-width letters, and Chinese simplified."""
    text = _APOSTROPHES.sub("'", text)
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text).casefold().translate(SIMPLIFIED)
    return "".join(c for c in letters if not unicodedata.combining(c))


def _tokens(chunk: str) -> tuple[str, ...]:
    """Interned, so that each later look-up of a token compares no letters."""
    if plain := _PLAIN.fullmatch(chunk):  # Most chunks; the rest of this function gives the same answer.
        return (*map(intern, lemmas(plain[1].lower())), *_PLAIN_ENDINGS[plain[2]])
    chunk = fold(html.unescape(chunk))
    tokens: list[str] = []
    for piece in _PIECE.finditer(_visible(_MARKUP.sub(" ", chunk))):
        if piece.lastgroup == "word" or piece[0] in SHORTHAND:
            tokens += lemmas(piece[0])
        elif tokens and tokens[-1] in (STOP, PAUSE):
            continue
        elif piece.lastgroup == "stop":
            tokens.append(STOP)
        elif piece.lastgroup == "pause" or unicodedata.category(piece[0]) == "So":
            tokens.append(PAUSE)
    return tuple(map(intern, tokens))


def _visible(chunk: str) -> str:
    """An invisible character may sit inside a word or stand for a space: take the reading with more words."""
    if chunk.rstrip().isprintable():
        return chunk
    joined, spaced = ("".join(c if c.isprintable() or c == "\n" else gap for c in chunk) for gap in ("", " "))
    return joined if all(map(is_word, re.findall(r"[\w']+", joined))) else spaced


def sentence_bounds(tokens: list[str], start: int, end: int) -> tuple[int, int]:
    """The sentence around some tokens. A run-on is cut to the part near them."""
    earliest, latest = max(0, start - _SENTENCE_REACH), min(len(tokens), end + _SENTENCE_REACH)
    while start > earliest and tokens[start - 1] != STOP:
        start -= 1
    while end < latest and tokens[end - 1] != STOP:
        end += 1
    return start, end


_tokens_of = WordMemo(_tokens).__getitem__


def _chunks(text: str) -> list[str]:
    if "\n" not in text:
        chunks = text.split()  # The same chunks, faster, unless one is too long.
        if len(text) <= _MAX_CHUNK or max(map(len, chunks), default=0) <= _MAX_CHUNK:
            return chunks
    return _CHUNK.findall(text)


def unfinished_words(text: str) -> set[str]:
    """The tokens after the last stop."""
    backwards = chain.from_iterable(map(reversed, map(_tokens_of, reversed(_chunks(text)))))
    return set(takewhile(STOP.__ne__, backwards))


class LemmaText:
    """Positions are indexes into `tokens`, and an end is one past the last token."""

    __slots__ = ("_ends", "chunks", "text", "tokens", "words")

    def __init__(self, text: str) -> None:
        self.text = text
        self.chunks = _chunks(text)
        self._ends: list[int] = []
        self.tokens: list[str] = reduce(iadd, map(_tokens_of, self.chunks), [])
        self.words = set(self.tokens)

    def with_words(self, words: Iterable[str | None]) -> LemmaText:
        """A copy in which each chunk that is given a word reads as that word. Positions stay the same."""
        other = copy(self)
        other.tokens = list(self.tokens)
        for chunk, word in enumerate(words):
            places = range(*self.positions_of_chunks(chunk, chunk)) if word else ()
            for at in (at for at in places if self.tokens[at] not in (STOP, PAUSE)):
                other.tokens[at], word = word or PAUSE, None
        other.words = set(other.tokens)
        return other

    def as_typed(self, start: int, end: int) -> str:
        """The patient's own spelling of some tokens, in lower case."""
        first, last = self._chunk_at(start), self._chunk_at(end - 1)
        typed = " ".join(map(str.rstrip, self.chunks[first : last + 1])).lower()
        if not typed.isprintable():
            typed = "".join(filter(str.isprintable, typed))
        return typed.strip('.,;:!?()[]"*_-+=@ ')

    def quote(self, places: Sequence[tuple[int, int]]) -> tuple[str, ...]:
        """Each place as it was typed, but for those that lie inside another."""
        quotes: dict[str, None] = {}
        for start, end in places:
            for other in places:
                if other[0] <= start and end <= other[1] and other != (start, end):
                    break
            else:
                quotes[self.as_typed(start, end)[:MAX_QUOTE]] = None
        return tuple(quotes)

    def sentence_span(self, start: int, end: int) -> tuple[int, int]:
        """Where in the text the sentence around some tokens lies."""
        start, end = sentence_bounds(self.tokens, start, end)
        chunks = list(islice(_CHUNK.finditer(self.text), self._chunk_at(start), self._chunk_at(end - 1) + 1))
        return chunks[0].start(), chunks[-1].start() + len(chunks[-1][0].rstrip())

    def positions_of_chunks(self, first: int, last: int) -> tuple[int, int]:
        ends = self._chunk_ends()
        return ends[first - 1] if first else 0, ends[last]

    def _chunk_at(self, position: int) -> int:
        return bisect_right(self._chunk_ends(), position)

    def _chunk_ends(self) -> list[int]:
        if not self._ends:
            self._ends = list(accumulate(map(len, map(_tokens_of, self.chunks))))
        return self._ends
