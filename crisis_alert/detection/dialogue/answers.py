"""What a short reply says: yes, no, a frequency, a rating or a dodge."""

import re
import tomllib
from enum import Enum, auto
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crisis_alert.detection.text.lemmas import fold

_LONGEST = 200


class Says(Enum):
    # Where two fit the same words, the earlier counts.
    UNSURE = auto()
    HALF_NO = auto()
    NO = auto()
    YES = auto()
    SOME = auto()
    WHEN = auto()
    NUMBER = auto()


class Answer(NamedTuple):
    says: Says
    plain: bool
    """The reply holds nothing but words of an answer."""
    number: float = 0
    out_of: float | None = None
    qualified: bool = False
    """Its further words may turn it round: "never been this bad", "yes, for now"."""
    of_a_noun: bool = False
    """As in "no concerns", which may not be the answer "no"."""
    of_a_plan: bool = False
    """As in "no plan", which does not deny the thoughts."""


_WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"]
_NUMBER = (
    rf"(?:(?:a|an|como|un|about|around|like|maybe|solid) )*(?P<number>\d{{1,3}}(?:\.\d)?|{'|'.join(_WORDS)})"
    r"(?: ?(?:or|to|-) ?\d+)?(?: ?(?:/|out of|of|de) ?(?P<out_of>\d{1,3})| ?(?P<percent>%))?"
)
# A word ends here, unless it is Chinese or an emoji.
_END = r"(?:(?![a-z0-9])|(?<![a-z0-9]))"
_BETWEEN = re.compile(r"[\s,.;:!?…()\[\]*\"“”¡¿，。！？\ufe0f\u200d♀♂🏻-🏿–—-]*")
_LATE_YES = re.compile(r"(?<!not )\b(?:yes|yeah|yep)\W*$")
_FOR_NOW = re.compile(
    r"\b(?:for now|until|unless|if|might|maybe|hope\w*|try\w*|as long as|"
    r"(?:when|while) s?he(?: i)?s (?:not|sober|away|gone|out|asleep|at work)|"
    r"barely|gasping|shallow|(?:really|very) slow|por ahora|hasta)\b"
)
NARROWS = (
    r"(?:well\W+|i mean\W+)?(?:(?:not )?(?:until|till)|not every|than (?:usual|before)|same plan|"
    r"(?:only|just) (?:when(?! is)|at night|once|twice|a little\W*$|thoughts|the usual(?: ones|\W*$)))"
)
"""After a "no", these admit some of what was asked about."""
_NARROWED = re.compile(rf"\W*{NARROWS}(?!\w)")
_ONLY_THERE = re.compile(r"not in (?:public|front|detail|a \w+ way|the (?:face|head))")
_PLAN = re.compile(r" (?:plans?|intent\w*)\b(?!.*\b(?:(?:or|no) thoughts|either))")
_NOUN = re.compile(r" (?:safety |suicidal |more |such |other )?(?:concerns?|issues?|problems?|thoughts? (?:of|like))\b")
# These open a sentence that need not deny anything: "never been this bad", "nobody can stop me", "no puedo más".
_OPENS_A_SENTENCE = re.compile(
    r"(?:never|nunca|nothing|nada|nobody|no ?one|none) "
    r"(?!had|have|has|did|thought|ever|like|that (?:dark|bad)|of th|to report|new|today|l[oa]s? he|he |de eso|disso)\w|"
    r"(?:no|nao) (?:point|use|reason|need|longer|different|better|less|changes?|"
    r"puedo|quiero|aguanto|dejo|paro|consigo|aguento|quero)\b"
)
_EXCEPTION = re.compile(r"\b(?:but|except|although|though|pero|mas)\b|但|不过")


@cache
def _patterns() -> dict[Says | None, re.Pattern[str]]:
    """The key of the fillers is None."""
    lists = tomllib.loads(Path(__file__).with_name("answers.toml").read_text("utf-8")) | {"number": _NUMBER}
    names = {says: says.name.lower() for says in Says} | {None: "filler"}
    return {says: re.compile(f"(?:{''.join(lists[name].splitlines())}){_END}") for says, name in names.items()}


def answer_in(reply: str) -> Answer | None:
    """Going by how the reply opens. None if it does not open with an answer."""
    text = fold(reply[:_LONGEST]).replace("'", "").replace("!", ".").replace("\n", ".")
    found, rest = _opening(text)
    if not found:
        return Answer(Says.YES, False) if _LATE_YES.search(text) else None
    (says, match), plain = found[0], not any(map(str.isalnum, rest))
    kinds = {kind for kind, _ in found}
    if says is Says.WHEN and not kinds & {Says.YES, Says.NO}:
        return Answer(Says.SOME, plain) if plain else None
    if says is Says.NUMBER:
        number = _WORDS.index(match["number"]) if match["number"] in _WORDS else float(match["number"])
        out_of = 100 if match["percent"] else match["out_of"] and float(match["out_of"])
        return Answer(says, plain, number, out_of or None)
    if says is Says.NO and (_EXCEPTION.search(rest) or _LATE_YES.search(rest) or Says.UNSURE in kinds):
        return Answer(Says.HALF_NO, False)
    # "Yeah, no plan though" is a yes.
    if says is Says.YES and not plain and text[match.end() : match.end() + 1] in ",.":
        return Answer(says, False, qualified=_is_for_now(rest))
    # "Yeah no" and "no, sometimes" can go either way.
    if Says.NO in kinds and kinds & {Says.YES, Says.SOME, Says.WHEN}:
        return Answer(says if says in (Says.YES, Says.SOME) and Says.SOME in kinds else Says.HALF_NO, False)
    noes = [each for kind, each in found if kind is Says.NO]
    if says is Says.NO and any(_NARROWED.match(text, no.end()) or _ONLY_THERE.match(text, no.start()) for no in noes):
        return Answer(says, False, qualified=True)
    if says is Says.NO and re.match(r" \w", rest):
        opens = _OPENS_A_SENTENCE.match(text, found[-1][1].start())
        noun, plan = bool(_NOUN.match(rest)), len(noes) == 1 and bool(_PLAN.match(rest))
        return Answer(says, False, qualified=bool(opens), of_a_noun=noun, of_a_plan=plan)
    doubted = says is Says.YES and (Says.UNSURE in kinds or any(map(_is_for_now, (rest, text[match.end() :]))))
    return Answer(Says.YES if says is Says.WHEN else says, plain, qualified=doubted)


def _is_for_now(rest: str) -> bool:
    sentence = rest.lstrip(" .,").partition(".")[0]
    return bool(_EXCEPTION.search(sentence) or _FOR_NOW.search(sentence))


def _opening(text: str) -> tuple[list[tuple[Says, re.Match[str]]], str]:
    """The answers that follow one another from the start, and the text after them."""
    found, at = [], 0
    while between := _BETWEEN.match(text, at):
        matches = [(says, match) for says, each in _patterns().items() if (match := each.match(text, between.end()))]
        if not matches:
            break
        says, match = max(matches, key=lambda each: each[1].end())
        at = match.end()
        if says:
            found.append((says, match))
    return found, text[at:]
