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

_REVIEW_FROM, _ALERT_FROM = 10, 15
"""A weekly dose, or the preparation for a colonoscopy, can be a dozen tablets."""
_LARGEST_COUNT = 150
"""Above this, a number before a painkiller's name is its dose in milligrams."""
_REACH = 160
_SHORT_REPLY = 10
_VERBS = LemmaText("took swallowed downed popped ate tome tomo tomado tomei tomou trague engoli 吃 吞").words


def counted_overdose(lemmas: LemmaText, terms: Sequence[Hit]) -> Hit | None:
    """The worst in a message. `terms` are its hits, strongest first, and an explicit one gives the category."""
    if _VERBS.isdisjoint(lemmas.words) or not _a_number_follows_a_verb(lemmas.tokens):
        return None
    digits = InDigits(lemmas)
    explicit = terms[0].category if terms and terms[0].level >= Level.ALERT else None
    hits = []
    for match in _pattern().finditer(digits.text):
        if int(match["count"]) < _REVIEW_FROM:
            continue
        before = SENTENCE_END.split(digits.text[max(0, match.start() - _REACH) : match.start()])[-1]
        after = SENTENCE_END.split(digits.text[match.end() : match.end() + _REACH])[0]
        category = explicit or (Category.MEDICAL_EMERGENCY if is_an_accident(before, after) else Category.SUICIDE)
        hit = in_context(Hit(Level.IMMINENT, category, *digits.place(match.span())), lemmas)
        if hit.level is not Level.DENIED:
            hits.append(hit if _is_an_overdose(match, before, after) else hit._replace(level=Level.REVIEW))
    return min(hits, key=rank, default=None)


def count_in_reply(lemmas: LemmaText, before: Sequence[Turn]) -> Hit | None:
    """As in "about 30", to "How many did you take?"."""
    if not (before and before[-1].from_staff and len(lemmas.tokens) <= _SHORT_REPLY):
        return None
    if not (asked := wording("(?P<how_many>{how_many_taken})|{did_you_take}").search(fold(before[-1].text))):
        return None
    around = r"(?:{roughly}|{hedges}|{took}|\W)*+"
    pattern = wording(rf"{around}(?:(?P<count>\d{{{{2,3}}}})|{{the_whole_supply}}){around}")
    reply = pattern.fullmatch(InDigits(lemmas).text)
    if not reply or (count := int(reply["count"] or _ALERT_FROM)) < _REVIEW_FROM:
        return None
    # To "Did you take it?", a number may be the dose, as to "How much?". "Have you taken" may span weeks.
    is_a_count = asked["how_many"] and not re.search("much|have|has", asked[0]) and count >= _ALERT_FROM
    return Hit(Level.IMMINENT if is_a_count else Level.REVIEW, Category.SUICIDE, 0, len(lemmas.tokens))


def _a_number_follows_a_verb(tokens: list[str]) -> bool:
    """A quick test, which is false of most messages."""
    near = {word for at, token in enumerate(tokens) if token in _VERBS for word in tokens[at + 1 : at + 5]}
    return "0" in near or may_hold_a_numeral(near)


@cache
def _pattern() -> re.Pattern[str]:
    whose = r"(?:of (?:my|his|her|the|these|those|\w+'s) |de mis |dos meus |of )"
    pills = r"(?:(?!{other_units}|milli|micro)[a-z]+ ){{0,2}}?{pills}"
    things = f"(?P<pills>{pills})|(?P<never_a_dose>{{never_a_dose}})|{{medicine}}|{whole_words('|'.join(MEDICINES))}"
    return wording(rf"{{took}} ?(?:{{roughly}} )?(?P<count>\d{{{{2,3}}}}) ?{whose}?(?:{things})")


def is_an_accident(before: str, after: str) -> bool:
    """`before` and `after` are the rest of the count's sentence."""
    by_a_dependant = wording("{a_dependant}").search(before) and not re.search(r"\bi\b", before)
    return bool(by_a_dependant or wording("{by_accident}").search(before + after))


def _is_an_overdose(match: re.Match[str], before: str, after: str) -> bool:
    """A number before a medicine's name may be milligrams, and further words may make any count a course."""
    count = int(match["count"])
    if count < _ALERT_FROM or wording("{supposed}|{long_past}").search(before):
        return False
    if wording(r"\W*{at_once}").match(after):
        return True
    is_a_count = match["pills"] or wording("{swallowed}").match(match[0])
    if not (is_a_count or (match["never_a_dose"] and count <= _LARGEST_COUNT)):
        return False
    says_no_more = wording(r"\W*(?:$|{just_taken})").match(after)
    return bool(says_no_more) and not wording("{not_at_once}").search(before + match[0])
