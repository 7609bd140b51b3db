"""An overdose that is told only by a count: "I took 30 of my pills"."""

import re
from collections.abc import Sequence
from functools import cache

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.measurements.digits import InDigits
from crisis_alert.detection.measurements.numerals import may_hold_a_numeral
from crisis_alert.detection.measurements.wording import SENTENCE_END, whole_words, wording
from crisis_alert.detection.terms.term_list import Hit, Level, in_context, rank
from crisis_alert.detection.text.lemmas import LemmaText, fold
from crisis_alert.detection.text.lexicon import MEDICINES

_REVIEW_FROM, _ALERT_FROM, _LARGEST_BOTTLE = 10, 15, 150
"""A weekly dose, or the preparation for a colonoscopy, can be a dozen tablets."""
_REACH = 160
_SHORT_REPLY = 10
_VERBS = LemmaText("took swallowed downed popped ate tome tomo tomado tomei tomou trague engoli 吃 吞").words


def counted_overdose(lemmas: LemmaText, terms: Sequence[Hit]) -> Hit | None:
    """The worst in a message. `terms` are its hits, strongest first, and an explicit one gives the category."""
    if _VERBS.isdisjoint(lemmas.words) or not ("0" in lemmas.words or may_hold_a_numeral(lemmas.words)):
        return None
    digits = InDigits(lemmas)
    if not (found := [match for match in _pattern().finditer(digits.text) if int(match["count"]) >= _REVIEW_FROM]):
        return None
    if terms and terms[0].level >= Level.ALERT:
        category = terms[0].category
    else:
        category = Category.MEDICAL_EMERGENCY if wording("{by_accident}").search(digits.text) else Category.SUICIDE
    hits = []
    for match in found:
        hit = in_context(Hit(Level.IMMINENT, category, *digits.place(match.span())), lemmas)
        if hit.level is not Level.DENIED:
            hits.append(hit if _were_taken_together(match) else hit._replace(level=Level.REVIEW))
    return min(hits, key=rank, default=None)


def count_in_reply(lemmas: LemmaText, before: Sequence[Turn]) -> Hit | None:
    """As in "about 30", to "How many did you take?"."""
    if not (before and before[-1].from_staff and len(lemmas.tokens) <= _SHORT_REPLY):
        return None
    if not (asked := wording("(?P<how_many>{how_many_taken})|{did_you_take}").search(fold(before[-1].text))):
        return None
    around = r"(?:{roughly}|{hedges}|\W)*+"
    reply = wording(rf"{around}(?:(?P<count>\d{{{{2,3}}}})|{{the_whole_supply}}){around}").fullmatch(
        InDigits(lemmas).text
    )
    if not reply or (count := int(reply["count"] or _ALERT_FROM)) < _REVIEW_FROM:
        return None
    # To "Did you take it?", a number may be the dose, and to "How much?" too.
    is_a_count = asked["how_many"] and "much" not in asked[0] and _ALERT_FROM <= count <= _LARGEST_BOTTLE
    return Hit(Level.IMMINENT if is_a_count else Level.REVIEW, Category.SUICIDE, 0, len(lemmas.tokens))


@cache
def _pattern() -> re.Pattern[str]:
    """A number just before a medicine's name is more often its dose in milligrams."""
    whose = r"(?:of (?:my|his|her|the|these|those|\w+'s) |de mis |dos meus )"
    pills = r"(?:(?!{other_units}|milli|micro)[a-z]+ ){{0,2}}?{pills}"
    medicine = f"(?:{{medicine}}|{{never_a_dose}}|{whole_words('|'.join(MEDICINES))})"
    things = rf"(?:(?P<counted>{whose}?{pills}|{whose}{medicine}|{{never_a_dose}})|(?:of )?{medicine})"
    return wording(rf"{{took}} ?(?:{{roughly}} )?(?P<count>\d{{{{2,3}}}}) ?{things}")


def _were_taken_together(match: re.Match[str]) -> bool:
    """Any further words may make it a dose or a course, unless they say otherwise."""
    is_a_count = match["counted"] or wording("{swallowed}").match(match[0])
    if not (is_a_count and _ALERT_FROM <= int(match["count"]) <= _LARGEST_BOTTLE):
        return False
    before = SENTENCE_END.split(match.string[max(0, match.start() - _REACH) : match.start()])[-1]
    after = SENTENCE_END.split(match.string[match.end() : match.end() + _REACH])[0]
    if wording("{not_at_once}|{long_past}").search(before + match[0]):
        return bool(wording(" at once").match(after)) and not wording("{supposed}").search(before)
    return bool(wording(r"\W*(?:$|{at_once})").match(after))
