"""An overdose that is told only by a count: "I took 30 of my pills"."""

import re
from functools import cache

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.measurements.digits import InDigits
from crisis_alert.detection.measurements.numerals import may_hold_a_numeral
from crisis_alert.detection.measurements.wording import SENTENCE_END, whole_words, wording
from crisis_alert.detection.terms.term_list import Hit, Level, in_context, rank
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.detection.text.lexicon import MEDICINES

_REVIEW_FROM, _ALERT_FROM = 10, 15
"""A weekly dose, or the preparation for a colonoscopy, can be a dozen tablets."""
_REACH = 160
_VERBS = LemmaText("took swallowed downed popped ate tome tomo tomado tomei tomou trague engoli 吃 吞").words


def counted_overdose(lemmas: LemmaText) -> Hit | None:
    """The worst in a message."""
    if _VERBS.isdisjoint(lemmas.words) or not ("0" in lemmas.words or may_hold_a_numeral(lemmas.words)):
        return None
    digits = InDigits(lemmas)
    found = (match for match in _pattern().finditer(digits.text) if int(match["count"]) >= _REVIEW_FROM)
    hits = []
    for match in found:
        level, category = _meaning(match)
        hit = in_context(Hit(Level.IMMINENT, category, *digits.place(match.span())), lemmas)
        if hit.level is not Level.DENIED:
            hits.append(hit._replace(level=min(level, hit.level)))
    return min(hits, key=rank, default=None)


@cache
def _pattern() -> re.Pattern[str]:
    """A number just before a medicine's name is more often its dose in milligrams."""
    whose = r"(?:of (?:my|his|her|the|these|those|\w+'s) |de mis |dos meus )"
    pills = r"(?:(?!{other_units})[a-z]+ ){{0,2}}?{pills}"
    medicine = f"(?:{{medicine}}|{whole_words('|'.join(MEDICINES))})"
    things = rf"(?:(?P<counted>{whose}?{pills}|{whose}{medicine})|(?:of )?{medicine}|of (?:them|those)\W*$)"
    return wording(rf"{{took}} ?(?:{{roughly}} )?(?P<count>\d{{{{2,3}}}}) ?{things}")


def _meaning(match: re.Match[str]) -> tuple[Level, Category]:
    text = match.string
    before = SENTENCE_END.split(text[max(0, match.start() - _REACH) : match.start()])[-1]
    sentence = before + match[0] + SENTENCE_END.split(text[match.end() : match.end() + _REACH])[0]
    is_a_count = match["counted"] or wording("{swallowed}").match(match[0])
    in_doubt = wording("{not_at_once}|{not_a_patient}|{long_past}").search(sentence) or re.search(r"\bif\b", before)
    level = Level.IMMINENT if is_a_count and int(match["count"]) >= _ALERT_FROM and not in_doubt else Level.REVIEW
    return level, Category.MEDICAL_EMERGENCY if wording("{by_accident}").search(sentence) else Category.SUICIDE
