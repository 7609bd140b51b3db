"""Whether a text is in the languages that a scorer covers: English and Spanish, and perhaps Portuguese and Chinese."""

import re
from collections.abc import Mapping, Set
from functools import cache, lru_cache
from itertools import pairwise
from string import ascii_lowercase

from simplemma.strategies import StreamDictionaryFactory

from crisis_alert.detection.text.lemmas import IDEOGRAPHS, LemmaText, fold
from crisis_alert.detection.text.lexicon import (
    CHAT,
    COMMONEST,
    FOREIGN_CRISIS_WORDS,
    PORTUGUESE,
    SPANISH,
    UNCOVERED,
    english,
    is_word,
)
from crisis_alert.detection.text.memo import WordMemo

_COMMON = frozenset(word for word in COMMONEST if len(word) > 2) | {"i", "my", "to", "be", "it"}
_ACCENTS = {"a": "áã", "e": "éê", "i": "í", "o": "ó", "u": "ú", "n": "ñ", "c": "ç"}
_IBERIAN = (SPANISH | PORTUGUESE) - {word for word in SPANISH if len(word) < 3} - {"son"}
_ENGLISH = frozenset(COMMONEST) - SPANISH | {"a", "me", "no", "he"}
_ONLY_ENGLISH = _COMMON - SPANISH - {"to", "be"}
# Letters, endings, short words and chat shorthand that Spanish lacks. In lower case, since names travel.
_ONLY_PORTUGUESE = re.compile(
    r"\b(?:[a-z]*[ãõçêôà]\w*|[a-z]{3,}(?:ei|(?<!y)ou|-[ms]e)|[a-z]+[ln]h[aoe]s?|é|só|tá|já|lá|cá|em|sei|sou|fico|morte|morri"
    r"|querendo|de novo|vc|mto?|msm|dnv|qnd|hj|agr|ngm|cmg|dps)\b"
)
_WORDS_PER_SIGN = 12
_OTHER_SCRIPT = re.compile(rf"[^\W\d_a-z\u00aa-\u02ff\u1e00-\u1eff{IDEOGRAPHS}]")
_IDEOGRAPH = re.compile(f"[{IDEOGRAPHS}]")
_KANA = re.compile("[\u3041-\u30fa]")
_UNCOVERED_WITH_PORTUGUESE = UNCOVERED | PORTUGUESE
_PRONOUN_ENDING = re.compile(r"(?<=\w{3}[rnoae])(?:me|te|se|nos)?(?:l[oae]s?)?$")
_NOT_IBERIAN = re.compile(r"[kw]|[stp]h|([^rlcseo])\1|[bcfgjptvx]$")
_MEDICINE = re.compile(
    r"\w{4}(?:[ai]ne|ole?|[plt]am|[nrv]il|in|ide|ate|one|[lt]an|[eia]x|mab|vir|pro|yl|ium|itis|osis)s?$"
)
# Chat shorthand lacks vowels or repeats letters, and English has endings of its own.
_CHAT = re.compile(
    r"^[^aeiouy]*$|(.)\1\1|^(?:[ha]+|[he]+|[ja]+|lo+l\w*|lm\w+|om\w{1,2})$|(?:ing|ed|ly|tion|ness|ish|ment|est)$"
)
_LONGEST_RUN = 6
_LONGEST_NAME = 4


def is_blank(text: str) -> bool:
    return not any(c.isprintable() and not c.isspace() for c in text)


def is_unreadable(lemmas: LemmaText, languages: Set[str]) -> bool:
    """It holds enough of another language to hide a crisis. Odd English must pass."""
    words, portuguese = lemmas.words, "pt" in languages
    if not lemmas.text.isascii():
        if _has_other_script(lemmas.text, "zh" in languages):
            return True
        words = set(filter(str.isascii, words)) if _IDEOGRAPH.search(lemmas.text) else words
    strange = set(filter(_is_strange, words))
    if not portuguese and (strange or not lemmas.text.isascii()) and _is_portuguese(lemmas):
        return True
    if not strange:
        return False
    foreign = strange & (UNCOVERED if portuguese else _UNCOVERED_WITH_PORTUGUESE)
    if foreign and (len(foreign) >= 3 or foreign & FOREIGN_CRISIS_WORDS or _has_foreign_phrase(lemmas, foreign)):
        return True
    # Spanish has too many forms that no dictionary lists, so there a clause needs a further sign.
    possible = len(strange) > 1 and (foreign or len(words & _IBERIAN) < 2 or _cannot_be_iberian(strange))
    if possible and _has_foreign_clause(lemmas, strange, foreign, portuguese):
        return True
    if not foreign and len(words & _COMMON) * 6 > len(words):
        return False
    return _is_mostly_unknown(lemmas.text, set(filter(str.isalpha, words - foreign)), len(foreign), portuguese)


def has_foreign_words(lemmas: LemmaText) -> bool:
    """However few, and whether or not their language is covered."""
    if any(word not in english() for word in lemmas.words & _IBERIAN) or is_unreadable(lemmas, {"en"}):
        return True
    return any(word in UNCOVERED or _is_iberian(word, False) for word in filter(_is_strange, lemmas.words))


def _is_portuguese(lemmas: LemmaText) -> bool:
    """It shares so many words with Spanish that a few signs of its own must do."""
    if (english_words := len(lemmas.words & _ONLY_ENGLISH)) > 2:
        return False
    signs = len(lemmas.words & PORTUGUESE) + len(set(_ONLY_PORTUGUESE.findall(lemmas.text)))
    return signs > english_words and signs * _WORDS_PER_SIGN >= len(lemmas.words) > 1


def _cannot_be_iberian(words: set[str]) -> bool:
    """By the spelling of two of them. People text "ke" and "kiero", so a k does not count before e or i."""
    return sum(bool(_NOT_IBERIAN.search(re.sub("k(?=[ei])", "qu", word, count=1))) for word in words) > 1


def _is_mostly_unknown(text: str, words: set[str], foreign: int, portuguese: bool) -> bool:
    common = len(words & _COMMON) + len(words & PORTUGUESE)

    def too_many(unknown: int) -> bool:
        if foreign:
            return 2 * foreign + unknown > common + (len(words) - unknown) / 2
        # Names and medicines are unknown too, so only a text that is nearly all unknown counts.
        return unknown >= max(3, 0.6 * len(words)) and not common and not _is_names_or_shorthand(text)

    unknown = [word for word in words if not is_word(word)]
    return too_many(len(unknown)) and too_many(sum(not _is_iberian(word, portuguese) for word in unknown))


def _looks_strange(word: str) -> bool:
    """A lemma that is listed as foreign, or is none of English, a medicine or chat shorthand."""
    if word in _UNCOVERED_WITH_PORTUGUESE:
        return True
    return (
        len(word) > 2
        and word.isalpha()
        and not (is_word(word) or word in CHAT or _MEDICINE.search(word) or _CHAT.search(word))
    )


_is_strange = WordMemo(_looks_strange).__getitem__


def _has_foreign_phrase(lemmas: LemmaText, foreign: set[str]) -> bool:
    """A listed word beside an unknown or very short one. The English dictionary holds "hu" and "sa" too."""
    for pair in pairwise(lemmas.tokens):
        for word, other in (pair, pair[::-1]):
            listed = word in foreign and len(word) > 3 and f" {word.capitalize()}" not in lemmas.text
            if listed and other.isalpha() and (len(other) < 3 or not is_word(other)) and other not in _ENGLISH:
                return True
    return False


def _has_foreign_clause(lemmas: LemmaText, strange: set[str], foreign: set[str], portuguese: bool) -> bool:
    """Two strange words with no plainly English one between them. Slang, names and slips mostly come singly."""
    spanish = portuguese or not _IBERIAN.isdisjoint(lemmas.words) or _COMMON.isdisjoint(lemmas.words)

    def unexplained(word: str) -> bool:
        if word in foreign:
            return True
        capitalised = f" {word.capitalize()}" in lemmas.text and not _capitalises_all(lemmas.text)
        named = capitalised or f"#{word}" in lemmas.text.lower()
        return not (named or word in PORTUGUESE or _is_slip(word) or (spanish and _is_iberian(word, portuguese)))

    run: list[str] = []
    for word in lemmas.tokens:
        if word in strange and word not in run:
            run.append(word)
            if 1 < len(run) <= _LONGEST_RUN and unexplained(word) and any(map(unexplained, run[:-1])):
                return True
        elif run and word not in strange and _ends_a_run(word):
            run = []
    return False


def _ends_a_run(word: str) -> bool:
    """Not a very short word, which every language has."""
    return len(word) > 4 or (len(word) > 2 and word in _COMMON) or not word.isalpha()


@lru_cache(maxsize=10_000)
def _is_slip(word: str) -> bool:
    """One letter from a longer English word. A short word of any language is one letter from some English one."""
    if not 5 < len(word) < 25:
        return False
    cuts = [(word[:at], word[at:]) for at in range(1, len(word) + 1)]
    slips = [start + end[1:] for start, end in cuts] + [start + end[1::-1] + end[2:] for start, end in cuts]
    slips += [start + letter + end[skip:] for start, end in cuts for letter in ascii_lowercase for skip in (0, 1)]
    return any(map(english().__contains__, slips))


def _has_other_script(text: str, chinese: bool) -> bool:
    text = fold(text)
    if _IDEOGRAPH.search(text) and (not chinese or _KANA.search(text)):
        return True
    # One or two such letters are a unit (μg) or a face (ツ).
    return len(set(_OTHER_SCRIPT.findall(text))) > 2


def _capitalises_all(text: str) -> bool:
    """Some People Write Like This, for longer than any name."""
    return text.istitle() and len(text.split()) > _LONGEST_NAME and text.count(",") < 2


def _is_names_or_shorthand(text: str) -> bool:
    if not text.isascii():
        return False
    letters = re.findall(r"[a-z]", text.lower())
    few_vowels = sum(letter in "aeiouy" for letter in letters) < 0.28 * len(letters)
    return (
        few_vowels
        or (text.istitle() and not _capitalises_all(text))
        or text.count(",") >= 2
        or bool(re.search(r"\d ?mg|@|://", text))
    )


@lru_cache(maxsize=10_000)
def _is_iberian(word: str, portuguese: bool) -> bool:
    """Spanish, or Portuguese where that is covered. People leave accents out, so those are tried too."""
    if len(word) > 24 or _NOT_IBERIAN.search(word):
        return False
    accented = (
        word[:at] + mark + word[at + 1 :] for at, letter in enumerate(word) for mark in _ACCENTS.get(letter, "")
    )
    spellings = [word, word.replace("cao", "ção"), _PRONOUN_ENDING.sub("", word), *accented]
    return any(each in _dictionary(language) for language in ("es", "pt")[: 1 + portuguese] for each in spellings)


def load_dictionaries(languages: Set[str]) -> None:
    """Otherwise the first message that needs one waits for it."""
    for language in languages & {"es", "pt"}:
        _dictionary(language)


@cache
def _dictionary(language: str) -> Mapping[str, str]:
    # Few texts get this far, and the streamed form takes a tenth of the memory.
    return StreamDictionaryFactory().get_dictionary(language)
