"""A clinic's own words, which must match as they are typed. Its "yeet" is no slip for "yet"."""

import re

from crisis_alert.detection.terms.syntax import Phrase, as_spelt
from crisis_alert.detection.text.lemmas import LemmaText, fold
from crisis_alert.detection.text.lexicon import is_word, lemmas
from crisis_alert.detection.text.memo import WordMemo

_WORD = re.compile(r"(?<![^\s(|])[^\W\d_]+\*?(?![^\s)|?+$])")
_STRETCH = re.compile(r"(.)\1{2,}")
_ENDING = re.compile(r"(?<=....)(?:s|ed|ing)$")
_ENDINGS = ("", "s", "es", "d", "ed", "ing")


class Spellings:
    def __init__(self) -> None:
        self._by_form: dict[str, str] = {}
        self._stems: tuple[str, ...] = ()
        self._own_words = WordMemo(self._find).__getitem__

    def __bool__(self) -> bool:
        return bool(self._by_form or self._stems)

    def learn(self, line: str) -> dict[str, Phrase]:
        """The phrases for those words of a term file's line that would be taken for another word."""
        phrases = {}
        for symbol in _WORD.findall(line):
            if (word := fold(symbol)).endswith("*"):
                self._stems += (word[:-1],)
            elif word.isascii() and not is_word(word) and lemmas(word) not in ([word], [base := _ENDING.sub("", word)]):
                self._by_form |= {base + ending: base for ending in _ENDINGS if not is_word(base + ending)}
                phrases[symbol] = as_spelt(base)
        return phrases

    def readings(self, text: LemmaText) -> list[LemmaText]:
        """The text with the clinic's words in place of their lemmas, and with the words of its stems too."""
        words, with_stems = zip(*map(self._own_words, text.chunks), strict=True) if text.chunks else ((), ())
        return [text.with_words(each) for each in dict.fromkeys([words, with_stems]) if any(each)]

    def _find(self, chunk: str) -> tuple[str | None, str | None]:
        typed = re.findall(r"\w+", _STRETCH.sub(r"\1\1", fold(chunk)))
        own = next(filter(None, map(self._by_form.get, typed)), None)
        return own, own or next((word for word in typed if word.startswith(self._stems)), None)
