"""Numbers that are written in words, such as "one eighty" or "三十八度六", put into digits.

A number below ten stays as it is, since "one" is seldom a value.
"""

import re
import tomllib
from collections.abc import Set
from functools import cache
from pathlib import Path

from crisis_alert.detection.measurements.wording import whole_words
from crisis_alert.detection.text.draft import Draft
from crisis_alert.detection.text.lemmas import LemmaText

_TABLES = tomllib.loads(Path(__file__).with_name("numerals.toml").read_text("utf-8"))
_VALUES = {word: int(value) for value, words in _TABLES["values"].items() for word in words.split()}
_DECADES = {word: f"{value}s" for value, words in _TABLES["decades"].items() for word in words.split()}
_TEN, _HUNDRED = "十", ("hundred", "百")
_CLOCK = re.compile(r"(?![a-z]+ty)[a-z]+[ -](?:oh|ten|fifteen|twenty|thirty|forty|fifty)(?:[ -][a-z]+)?")
_AT = re.compile(r"(?<!\bis )(?<!'s )(?<!\bwas )\b(?:at|around|by|since|until|before|after) $")


def may_hold_a_numeral(words: Set[str]) -> bool:
    """A quick test of a text's lemmas."""
    return not _cues().isdisjoint(words)


@cache
def _cues() -> Set[str]:
    from_ten = [word for word, value in _VALUES.items() if not 0 < value < 10]  # With the "oh" of "one oh five".
    return LemmaText(" ".join([*from_ten, *_DECADES, _TABLES["point"].replace("|", " ")])).words


@cache
def _patterns() -> tuple[re.Pattern[str], re.Pattern[str]]:
    """One word of a number, and a whole number."""
    word = whole_words("|".join(sorted([*_VALUES, *_DECADES], key=len, reverse=True)))
    digit = whole_words("|".join(word for word, value in _VALUES.items() if value < 10))
    whole = rf"(?P<whole>(?:\ba (?=hundred))?{word}(?:(?:[ -]|(?<=hundred) and | [ye] )?{word}){{0,4}})"
    tenth = rf"(?P<point>{_TABLES['point']})(?P<tenth>{digit})(?![十刻分])"  # 七点二十 is a time.
    not_a_number = whole_words(_TABLES["not_a_number"].replace("WORD", word))
    return re.compile(word), re.compile(rf"{not_a_number}|(?:百分之)?{whole}(?:{tenth})?")


def put_in_digits(draft: Draft) -> None:
    """The draft's text is folded."""
    draft.sub(_patterns()[1], _digits)


def _digits(number: re.Match[str]) -> str:
    if not number["whole"]:
        return number[0]
    words = _patterns()[0].findall(number["whole"])
    if words[0] in _DECADES:
        return _DECADES[words[0]] if len(words) == 1 else number[0]
    if (amount := _amount(words)) is None or (amount < 10 and not number["tenth"]):
        return number[0]
    if not number["tenth"]:
        return number[0] if _is_a_time(number) else str(amount)
    return f"{amount}{'度' if number['point'] == '度' else '.'}{_VALUES[number['tenth']]}"


def _is_a_time(number: re.Match[str]) -> bool:
    """As in "I check my sugar at five thirty", but not "it is at five thirty"."""
    before = number.string[max(0, number.start() - 20) : number.start()]
    return bool(_CLOCK.fullmatch(number[0]) and _AT.search(before))


def _amount(words: list[str]) -> int | None:
    """None if the words make no one number, as in "forty fifty"."""
    total, room = 0, 1000
    for word in words:
        if (value := _VALUES.get(word)) is None:
            return None
        last_digit = total % 10
        if word in _HUNDRED and total < 10:
            total, room = 100 * (total or 1), 100
        elif word == _TEN and last_digit:
            total, room = total + 9 * last_digit, 10
        elif 0 < total < 10 and (10 <= value < 100 or value == 0):  # "One eighty", and "one oh five".
            total, room = 100 * total + value, 10 if value % 10 == 0 else 0
        elif value < room:
            total, room = total + value, 100 if value >= 100 else 10 if value % 10 == 0 else 0
        else:
            return None
    # Chinese leaves out a last "ten": 一百八 is 180.
    return total + 9 * (total % 10) if words[-2:-1] == ["百"] else total
