"""One typed word to its dictionary form, through shorthand, stretching and slips of the thumb."""

import re
import tomllib
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path

from simplemma.strategies import DefaultDictionaryFactory

_LISTS = tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text("utf-8"))

TERM_FILES = [
    Path(__file__).parents[1] / "terms" / f"{name}.txt"
    for name in ("english", "spanish", "dependants", "emergencies", "portuguese", "chinese")
]

COMMONEST: list[str] = _LISTS["english_common"].split() + _LISTS["spanish_common"].split()
CHAT = frozenset(_LISTS["chat"].split())
SHORTHAND: dict[str, str] = _LISTS["shorthand"]
KEYWORDS: list[str] = _LISTS["english_keywords"].split() + _LISTS["spanish_keywords"].split()
PORTUGUESE = frozenset(_LISTS["portuguese"].split())
FOREIGN_CRISIS_WORDS = frozenset(_LISTS["foreign_crisis_words"].split())
UNCOVERED = FOREIGN_CRISIS_WORDS.union(*map(str.split, _LISTS["uncovered"].values())) - PORTUGUESE
SIMPLIFIED = str.maketrans(_LISTS["chinese"]["traditional"], _LISTS["chinese"]["simplified"])

MEDICINES: list[str] = _LISTS["medicines"].split()
SPANISH = frozenset(_LISTS["spanish_common"].split() + _LISTS["spanish_keywords"].split())
# Spanish stays as typed, because its verb endings say who is meant.
_KEPT = SPANISH.union(UNCOVERED, PORTUGUESE, MEDICINES, _LISTS["kept"].split(), _LISTS["spanish_lookalikes"].split())
_TARGETS: list[str] = KEYWORDS + _LISTS["english_common"].split()
_CLITICS = {"n't": "not", "'ll": "will", "'ve": "have", "'re": "be", "'m": "be", "'d": "would", "'s": "be"}
_TAKES_IS = frozenset(["he", "she", "it", "that", "there", "what", "who", "here", "life", "everyone", "nothing"])
_LOOKALIKES = str.maketrans("013457@$!", "oieastasi")
_REPEAT = re.compile(r"(.)\1+")
_MAX_MENDED = 40
_SOUNDS = [
    (re.compile(letters), sound)
    for letters, sound in (
        ("ph", "f"),
        ("c(?=[eiy])|z", "s"),
        ("c", "k"),
        ("le$", "el"),
        ("e$", ""),
        ("[aeiouyw]+", "a"),
    )
] + [(_REPEAT, r"\1")]


@cache
def english() -> Mapping[str, str]:
    return DefaultDictionaryFactory().get_dictionary("en")


def is_word(word: str) -> bool:
    return word in SHORTHAND or word in _KEPT or word in english()


@cache
def vocabulary() -> dict[str, None]:
    """The words that a disguised one is taken for, the likeliest first."""
    return dict.fromkeys([*KEYWORDS, *COMMONEST, "kms", "wanna", "gonna", "dont", "cant", "im", "ive", *_term_words(3)])


def lemmas(word: str) -> list[str]:
    """The dictionary forms that a folded word stands for: "wanna" is ["want", "to"]."""
    if word in SHORTHAND:
        return SHORTHAND[word].split()
    if word in _KEPT:
        return [word]
    if "'" in word and len(word) <= _MAX_MENDED:
        return _uncontract(word)
    if word.isdecimal():
        return [_number(word)]
    if word[-2:] in ("am", "pm") and word[:-2].isdecimal():
        return ["0", word[-2:]]
    if lemma := english().get(word):
        return [lemma.lower() if lemma.isalpha() and lemma.isascii() else word]
    if (mended := _mend(word)) and mended != word:
        return lemmas(mended)
    parts = re.split(r"[*@$!/']", word)
    return [word] if len(parts) == 1 else [lemma for part in parts if part for lemma in lemmas(part)]


def _number(digits: str) -> str:
    """Numbers could identify someone, so all read alike, but for years, help lines and "2" for "to"."""
    if len(digits) == 4 and "1950" <= digits <= "2049":
        return "2000"
    return digits if digits in ("2", "911", "988") else "0"


def _uncontract(word: str) -> list[str]:
    for ending, meaning in _CLITICS.items():
        if stem := word.endswith(ending) and word.removesuffix(ending):
            possessive = ending == "'s" and stem not in _TAKES_IS
            return lemmas(stem) + ([] if possessive else [meaning])
    return lemmas(word.replace("'", ""))


def _mend(word: str) -> str | None:
    if len(word) > _MAX_MENDED:
        word = _REPEAT.sub(r"\1\1", word)
    if not 3 <= len(word) <= _MAX_MENDED or word.isdecimal():
        return None
    doubled, single = _REPEAT.sub(r"\1\1", word), _REPEAT.sub(r"\1", word)
    slips = _slips()
    if target := slips.get(word) or slips.get(single) or slips.get(word.translate(_LOOKALIKES)):
        return target
    for guess in (doubled, single, word + "g" if word.endswith("in") else ""):
        if len(guess) > 1 and is_word(guess):
            return guess
    if len(word) <= 3:
        return None
    return _by_spanish_sound().get(_spanish_sound(word)) or _mend_one_letter(word) or _by_sound().get(_sound(word))


def _sound(word: str) -> str:
    """A key that a word shares with its spellings by ear: "suicide" and "sooiside", "purpose" and "perpus"."""
    for letters, sound in _SOUNDS:
        word = letters.sub(sound, word)
    return word


@cache
def _by_sound() -> dict[str, str]:
    return {_sound(word): word for word in _LISTS["by_ear"].split()}


def _spanish_sound(word: str) -> str:
    """The same for Spanish, in which several letters sound alike: "suisidarme", "bivir", "aorcarme"."""
    return re.sub("(?<!c)h", "", re.sub("c(?=[ei])|z", "s", word)).replace("v", "b").replace("ll", "y")


@cache
def _by_spanish_sound() -> dict[str, str]:
    words = [*SPANISH, *(word for word in _term_words(5) if word not in english())]
    return {_spanish_sound(word): word for word in sorted(words) if len(word) >= 5}


def _mend_one_letter(word: str) -> str | None:
    """Undo one wrong or one extra letter."""
    slips = _slips()
    for at in range(1, len(word)):
        if target := slips.get(f"{word[:at]}?{word[at + 1 :]}"):
            return target
    for at in range(len(word)):
        shorter = word[:at] + word[at + 1 :]
        if len(shorter) > 3 and slips.get(shorter) == shorter:
            return shorter
    return None


@cache
def _slips() -> dict[str, str]:
    """Each target under its likely slips. An earlier target wins a clash, so the crisis words come first."""
    others = list(_term_words(4))
    slips = {target: target for target in _TARGETS + others}
    for target in _TARGETS:
        for slip in _slips_of(target):
            slips.setdefault(slip, target)
    for target in others:
        for slip in _slips_of(target):
            if "?" not in slip and slip[0] + slip[-1] == target[0] + target[-1]:
                slips.setdefault(slip, target)
    return slips


def _term_words(shortest: int) -> Iterator[str]:
    """The words of the main English and Spanish terms, with their regular English endings, and the longer shorthand."""
    lines = re.sub(r"#.*|\[.*\]|@\w+|\w+\*", "", "\n".join(path.read_text("utf-8") for path in TERM_FILES[:2]))
    dictionary = english()
    for word in dict.fromkeys([*re.findall(r"[a-z]{3,}", lines), *filter(str.isalpha, SHORTHAND)]):
        if len(word) >= shortest:
            yield word
        if word in dictionary:
            stem = word.removesuffix("e")
            yield from (form for form in (f"{word}s", f"{stem}ed", f"{stem}ing") if form in dictionary)


def _slips_of(word: str) -> Iterator[str]:
    yield _REPEAT.sub(r"\1", word)
    for at in range(len(word)):
        yield word[:at] + word[at + 1 : at + 2] + word[at] + word[at + 2 :]
        if len(word) > 3 and at:
            yield word[:at] + word[at + 1 :]
            # One changed letter in Spanish is usually another word: "matarse" is not "matarme".
            if word not in SPANISH:
                yield f"{word[:at]}?{word[at + 1 :]}"
