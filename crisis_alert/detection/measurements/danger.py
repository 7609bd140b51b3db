"""A vital sign or laboratory result that is dangerous by its number alone, which no scorer can judge."""

import re
from collections.abc import Callable, Sequence
from functools import cache

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.measurements.digits import InDigits
from crisis_alert.detection.measurements.doubts import (
    in_clause,
    is_explained,
    is_in_the_present,
    is_only_spoken_of,
    is_past,
    is_supposed,
)
from crisis_alert.detection.measurements.mentions import NAMELESS_PAIR, Mention, mentions
from crisis_alert.detection.measurements.names import asked_for, may_hold_a_name, names, with_meters
from crisis_alert.detection.measurements.numerals import may_hold_a_numeral
from crisis_alert.detection.measurements.wording import wording
from crisis_alert.detection.terms.term_list import Hit, Level
from crisis_alert.detection.text.lemmas import LemmaText, fold

_DIGIT = re.compile(r"\d")
_INFANTS = ("baby", "newborn")


def dangerous_measurement(lemmas: LemmaText, before: Sequence[Turn]) -> Hit | None:
    """The worst in a message. `before` holds the earlier turns."""
    if not (_DIGIT.search(lemmas.text) or may_hold_a_numeral(lemmas.words)):
        return None
    asked = next((asked_for(fold(turn.text)) for turn in reversed(before) if turn.from_staff), None)
    if not (asked or may_hold_a_name(lemmas.chunks) or NAMELESS_PAIR.search(lemmas.text)):
        return None  # As for most messages.
    digits = InDigits(lemmas)
    named = names(digits.text)
    found = list(mentions(digits.text, named if asked else with_meters(named, digits.text), asked))
    if found and not (named or asked) and _speaks_of_another_meter(digits.text, before):
        found = [each._replace(sure=False) if each.measurement.key == "glucose" else each for each in found]
    told = "\n".join([*(fold(turn.text) for turn in before if not turn.from_staff), digits.text])
    tells_of = cache(lambda people: bool(wording(f"{{{people}}}").search(told)))
    worst = _worst(found, tells_of)
    return worst and Hit(worst[0], Category.MEDICAL_EMERGENCY, *digits.place(worst[1]))


def _speaks_of_another_meter(text: str, before: Sequence[Turn]) -> bool:
    return any(map(wording("{another_meter}").search, [text, *(fold(turn.text) for turn in before)]))


def _worst(found: list[Mention], tells_of: Callable[[str], bool]) -> tuple[Level, tuple[int, int]] | None:
    """A value counts one level less if it is in doubt, or a later one has corrected it."""
    worst = None
    corrected: set[str] = set()
    for mention in reversed(found):
        level, key = _level(mention, tells_of), mention.measurement.key
        if level is None:
            if in_clause(mention, "{corrected}") and not (is_supposed(mention) or is_past(mention)):
                corrected.add(key)
            continue
        over = key in corrected and not is_in_the_present(mention)
        doubts = (is_past, is_explained, is_supposed, is_only_spoken_of)
        doubtful = over or not mention.sure or any(doubt(mention) for doubt in doubts)
        if level is Level.ALERT and not doubtful:
            return Level.ALERT, mention.span
        if level is Level.ALERT or not doubtful:
            worst = Level.REVIEW, mention.span
    return worst


def _level(mention: Mention, tells_of: Callable[[str], bool]) -> Level | None:
    """With no unit written, the more dangerous meaning counts."""
    limits = next(
        limits
        for people, limits in mention.measurement.limits.items()
        if not people or (tells_of(people) and not (people in _INFANTS and in_clause(mention, "{not_an_infants}")))
    )
    levels = (limits.level(value, low=mention.may_be_low, high=mention.may_be_high) for value in mention.values)
    return max(filter(None, levels), default=None)
