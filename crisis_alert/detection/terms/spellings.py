"""A clinic's own words, which must match as they are typed. Its "yeet" is no slip for "yet"."""

import re

from crisis_alert.detection.terms.syntax import Phrase, as_spelt
from crisis_alert.detection.text.lemmas import LemmaText, fold
from crisis_alert.detection.text.lexicon import is_word, lemmas
from crisis_alert.detection.text.memo import WordMemo

_WORD = re.compile(r"(?<![^\s(|])[^\W\d_]+\*?(?![^\s)|?+$])")
_TYPED = re.compile(r"\W*(\w+)\W*")
_ENDINGS = ("", "s", "es", "d", "ed", "ing")


class Spellings:
    def __init__(self) -> None:
        self._by_form: dict[str, str] = {}
        self._stems: tuple[str, ...] = ()
        self._own_word = WordMemo(self._find).__getitem__

    def learn(self, line: str) -> dict[str, Phrase]:
        """The phrases for those words of a term file's line that would be taken for another word."""
        phrases = {}
        for symbol in _WORD.findall(line):
            if (word := fold(symbol)).endswith("*"):
                self._stems += (word[:-1],)
            elif word.isascii() and not is_word(word) and lemmas(word) != [word]:
                self._by_form |= {word + ending: word for ending in _ENDINGS if not is_word(word + ending)}
                phrases[symbol] = as_spelt(word)
        return phrases

    def restored(self, text: LemmaText) -> LemmaText | None:
        """The text with those words in place of their lemmas. None if it has none."""
        has_any = (self._by_form or self._stems) and any(map(self._own_word, text.chunks))
        return text.with_words(map(self._own_word, text.chunks)) if has_any else None

    def _find(self, chunk: str) -> str | None:
        typed = match[1] if (match := _TYPED.fullmatch(fold(chunk))) else ""
        return self._by_form.get(typed) or (typed if typed.startswith(self._stems) else None)
