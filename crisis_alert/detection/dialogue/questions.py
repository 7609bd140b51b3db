"""Safety questions, and whether an answer to one discloses a danger."""

import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.dialogue.answers import Answer, Says
from crisis_alert.detection.terms.syntax import Phrase
from crisis_alert.detection.terms.term_list import Level, Matcher, read_terms
from crisis_alert.detection.text.lemmas import LemmaText, fold

_ABBREVIATIONS = {
    "si": "suicidal ideation",
    "sh": "self harm",
    "nssi": "self harm",
    "sib": "self harm",
    "hi": "homicidal ideation",
    "ipv": "partner violence",
    "dv": "domestic violence",
}
# "si" and "hi" are words too, and SI is also a joint.
_ABBREVIATION = re.compile(
    r"(?i:\b(?:nssi|ipv|dv)\b|(?<=\bany )(?:s[/.]?i|hi|sh|sib)\b(?! joint))|\b(?:S/?I|HI|SH|SIB)\b(?! [A-Z]{2}| joint)"
    r"(?=[^?.!]{0,30}(?:\?|y/n|\d$))"
)
_SENTENCE = re.compile(r"\S[^.!?？。\n]*+[.!?？。]*")
_OPENS_A_QUESTION = r"(?i:are|is|do|did|have|has|can|any|how) "
_WRAPPED = re.compile(
    rf"^(?=.{{45}}|{_OPENS_A_QUESTION})(.*[\w,])[ \r]?\n(?=[a-z][^.!?]{{0,200}}\?)(?!{_OPENS_A_QUESTION})", re.MULTILINE
)
_NEXT_QUESTION = re.compile(r", (?:and |but )?(?=(?:are|do|did|have|can) you |has |any )", re.IGNORECASE)
_ASKS = re.compile(
    r"\b(?:reply|text) \W?yes\b(?!\W* to )|"
    r"[?？]|吗|有没有|\by(?:es)?(?:/| or )no?\b|\b[01] ?(?:-|to) ?(?:3|5|10)\W*$|"
    r"^(?:(?:and|also|so|now|please|first),? )*(?:are|is|do|does|did|have|has|can|could|will|would|any|how|"
    r"were|when did|rate|true or false|select|reply|answer|on a scale|tell me|let me know|responda)\b|\b(?:ask|know|"
    r"wonder\w*|check\w*|preguntar\w*) (?:you )?"
    r"(?:if|whether|si)\b",
    re.IGNORECASE,
)
# "Do you?" and "Is that still so?" ask about the sentence before them.
_REFERS_BACK = re.compile(r"\b(?:that|this|those|these|them|it|true|right|eso)\b|\byou(?: too| ever)?\W*$", re.I)
_OF_THOUGHTS = re.compile(r"\b(?:thought|think|urge)", re.IGNORECASE)
_OPTIONS = re.compile(r"[01] ")
# "Reply 1 if you are fine, 2 if ..." gives each number a meaning of its own.
_MENU = re.compile(r"\b[2-9] (?:if|si) ")
_SHORT_QUESTION_WORDS = 8
_NEGATIONS = frozenset({"no", "not", "never", "deny", "nao"})
_NEGATION_REACH = 4
_SCALE = re.compile(
    r"\b(?P<low>[01])(?: [a-z ]{1,25})? ?(?:to|-|–|a|al|到) ?(?P<high>\d{1,3})\b|(?:out of |"
    r"(?=\d+ (?:being|is)))(?P<top>\d{1,3})|(?P<share>percent|%)"
)


class Question(NamedTuple):
    category: Category
    level: Level
    """What an answer that discloses the danger does."""
    asks_if_safe: bool
    """Then "no" is the answer that discloses it."""
    text: str
    clear: bool
    """It is plainly about safety, and nothing else was asked with it."""
    negative: bool
    """As in "No thoughts of suicide?", to which people who have none say both yes and no."""

    def level_of(self, answer: Answer) -> Level:
        """DENIED for an answer that reassures, and REVIEW for one that could go either way."""
        says = self._rating(answer) if answer.says is Says.NUMBER else answer.says
        if says is (Says.YES if self.asks_if_safe else Says.NO):
            in_part = answer.of_a_plan and _OF_THOUGHTS.search(self.text)
            return Level.REVIEW if answer.qualified or in_part else Level.DENIED
        if answer.of_a_noun and self.asks_if_safe:
            return Level.REVIEW
        if says is (Says.SOME if self.asks_if_safe else Says.HALF_NO) or (self.negative and says is Says.YES):
            return Level.REVIEW
        return self.level

    def _rating(self, answer: Answer) -> Says:
        text = fold(self.text)
        if re.search(
            rf"\b{answer.number:g}\W{{1,3}}(?:(?:for|if|is|means|being|si|para) )?(?:no|none|never|not)\b", text
        ):
            return Says.NO
        scale = _SCALE.search(text)
        if self.asks_if_safe:
            top = answer.out_of or (scale and (100 if scale["share"] else int(scale["high"] or scale["top"]))) or 10
            if re.search(rf"\b{answer.number:g}\W{{1,3}}(?:(?:for|if|para) )?(?:yes|si)\b", text):
                return Says.YES
            return Says.NO if answer.number <= top / 2 else Says.YES if answer.number >= 0.8 * top else Says.SOME
        if answer.number == 0:
            return Says.NO
        return Says.HALF_NO if answer.number == 1 and scale and scale["low"] == "1" else Says.YES


@cache
def _lists() -> tuple[Matcher, Matcher]:
    names: dict[str, Phrase] = {}
    files = ("danger_questions.txt", "safety_questions.txt")
    danger, safety = (Matcher(list(read_terms(Path(__file__).with_name(name), names))) for name in files)
    return danger, safety


def in_full(abbreviation: str) -> str:
    """A match that ignores case also takes letters such as the Turkish dotless i. Those stay as they are."""
    return _ABBREVIATIONS.get(re.sub(r"\W", "", fold(abbreviation)), abbreviation)


def about_safety(sentence: str) -> Question | None:
    """For a question, or for the label of a form's item."""
    lemmas = LemmaText(sentence)
    (dangers, other_topic), (safeties, other_sense) = (each.matches(lemmas) for each in _lists())
    asks_if_safe = bool(safeties) and not other_sense
    hits = safeties if asks_if_safe else dangers
    if other_topic:
        if (last := _NEXT_QUESTION.split(sentence)[-1]) != sentence and (question := about_safety(last)):
            return question
        # Plain words of danger beside those of another subject leave it to a person which was asked.
        plain = (hit for hit in hits if hit.level >= Level.ALERT and other_topic.isdisjoint(range(hit.start, hit.end)))
        hits = [hit._replace(level=Level.REVIEW) for hit in plain]
    if not hits:
        return None
    # The longest match is the most exact: "safe at home" says more than "safe".
    hit = max(hits, key=lambda hit: (hit.level is not Level.REVIEW, hit.level, hit.end, hit.end - hit.start))
    lead = lemmas.tokens[: min(each.start for each in hits)]
    negative = not asks_if_safe and not _NEGATIONS.isdisjoint(lead[-_NEGATION_REACH:])
    level = Level.ALERT if hit.level is Level.FILTER else hit.level
    return Question(hit.category, level, asks_if_safe, sentence, hit.level >= Level.ALERT and not negative, negative)


def asks(text: str) -> bool:
    return any(map(_ASKS.search, _SENTENCE.findall(text)))


def safety_question(staff_text: str) -> Question | None:
    """The last of the staff's questions that is about safety."""
    spelt_out = _ABBREVIATION.sub(lambda match: in_full(match[0]), _WRAPPED.sub(r"\1 ", staff_text))
    sentences = _SENTENCE.findall(spelt_out)
    found: list[Question | None] = []
    for before, sentence, after in zip(["", *sentences], sentences, [*sentences[1:], ""], strict=False):
        if _ASKS.search(sentence):
            question = about_safety(sentence)
            if not question and len(sentence.split()) <= _SHORT_QUESTION_WORDS and _REFERS_BACK.search(sentence):
                # "Does that make sense?" refers back too, so only a scorer can be sure.
                question = (earlier := about_safety(before)) and earlier._replace(clear=False)
            elif not question and _OPTIONS.match(after):
                question = about_safety(after)
            found.append(question)
    if not (questions := list(filter(None, found))):
        return None
    # After "Any thoughts of suicide? Are you safe?", a yes or a no could be to either.
    alone = len(questions) == len(found) and len({question.asks_if_safe for question in questions}) == 1
    question = max(reversed(questions), key=lambda question: (question.level, question.clear))
    return question._replace(text=staff_text, clear=question.clear and alone and not _MENU.search(staff_text))
