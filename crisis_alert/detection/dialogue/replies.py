"""What a message discloses as a reply to the staff, or as the end of a sentence that earlier messages began."""

import re
from collections.abc import Sequence
from itertools import groupby, takewhile
from operator import attrgetter

from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.dialogue.answers import Says, answer_in
from crisis_alert.detection.dialogue.finding import Finding, as_reason
from crisis_alert.detection.dialogue.questions import Question, asks, safety_question
from crisis_alert.detection.dialogue.retractions import takes_back
from crisis_alert.detection.terms.term_list import Level, TermList
from crisis_alert.detection.text.lemmas import LemmaText, unfinished_words

# A patient may write "hold on" or "sorry" before the answer.
_REPLIES_TO_A_QUESTION = 3
_FRAGMENT_CHARACTERS = 120
_LAST_WORDS = 3
_CORRECTION = r"actually|i mean|honestly|(?:no\W+)?wait|en realidad|la verdad"
_PLAINLY_CORRECTS = re.compile(rf"\W*(?:ok\W+|well\W+)?(?:{_CORRECTION})\b", re.IGNORECASE)
_CORRECTS = re.compile(rf"\W*(?:ok\W+|well\W+)?(?:{_CORRECTION}|well|fine|bueno)\b", re.IGNORECASE)
_STALL = r"\b(?:sorry|hold on|hang on|wait|(?:one|1|a) (?:sec|second|minute)|brb|u+m+|h+m+|what|esper\w+|un momento)\b"
_STALLS = re.compile(rf"\W*+(?:{_STALL}\W*+)*+", re.IGNORECASE)
_PUTS_OFF = re.compile(rf"{_STALL}|\?|^\W*$|^(?:is|are|do|does|will|can|who|why|you mean|like)\b", re.IGNORECASE)


def patients_last(before: Sequence[Turn]) -> list[str]:
    """What the patient has written since the staff last did, oldest first."""
    return [turn.text for turn in takewhile(lambda turn: not turn.from_staff, reversed(before))][::-1]


def as_answer(lemmas: LemmaText, before: Sequence[Turn]) -> Finding | None:
    asked, replies = _last_question(before)
    if len(replies) >= _REPLIES_TO_A_QUESTION or not (question := asked and safety_question(asked)):
        return None
    earlier = [_first_answer(question, reply, not at)[0] for at, reply in enumerate(replies) if _answers(reply)]
    if any(level >= Level.ALERT for level in earlier):
        return None  # That reply raised the alert.
    # Once the staff have heard a reply, it is closed unless it is taken back. "Take your time" closes nothing.
    heard = replies[: len(replies) - len(patients_last(before))]
    closed = any(_answers(reply) or not _PUTS_OFF.search(reply) for reply in heard)
    if closed and not (takes_back(lemmas) or _PLAINLY_CORRECTS.match(lemmas.text)):
        return None
    level, certain = (
        _after_denial(question, lemmas) if earlier or closed else _first_answer(question, lemmas.text, not replies)
    )
    if not (all(map(_STALLS.fullmatch, heard)) or takes_back(lemmas)):
        level = min(level, Level.REVIEW)  # The talk may have moved on.
    return Finding(level, question.category, as_reason(lemmas.text), certain) if level >= Level.REVIEW else None


def _last_question(before: Sequence[Turn]) -> tuple[str, list[str]]:
    """The staff's last turns that ask something, and what the patient has written since."""
    replies: list[str] = []
    for from_staff, run in groupby(reversed(before), attrgetter("from_staff")):
        texts = [turn.text for turn in run][::-1]
        if not from_staff:
            replies = texts + replies
        elif asks(asked := "\n\n".join(texts)):
            return asked, replies
    return "", []


def _answers(reply: str) -> bool:
    """A number that opens other words, as in "one sec", may be no rating."""
    return bool((answer := answer_in(reply)) and (answer.plain or answer.says is not Says.NUMBER))


def _first_answer(question: Question, reply: str, at_once: bool) -> tuple[Level, bool]:
    if not (answer := answer_in(reply)):
        # A safety question that got no answer which we know is doubt.
        return Level.REVIEW if at_once and question.level >= Level.ALERT else Level.DENIED, False
    level = question.level_of(answer)
    if not answer.plain and (answer.says is Says.NUMBER or not at_once):
        level = min(level, Level.REVIEW)
    return level, answer.plain and question.clear and at_once and answer.says is not Says.UNSURE


def _after_denial(question: Question, lemmas: LemmaText) -> tuple[Level, bool]:
    if takes_back(lemmas):
        return question.level, False
    corrects = _CORRECTS.match(lemmas.text)
    answer = answer_in(lemmas.text[corrects.end() if corrects else 0 :])
    if not answer or answer.says is Says.NUMBER or not (answer.plain or answer.says in (Says.YES, Says.NO)):
        return Level.DENIED, False
    level = question.level_of(answer)
    return level if corrects and answer.plain else min(level, Level.REVIEW), False


def as_last_fragment(terms: TermList, lemmas: LemmaText, before: Sequence[Turn]) -> Finding | None:
    """A term that the earlier fragments began and this one completes: "i want to", "die"."""
    if len(lemmas.tokens) <= _LAST_WORDS:
        # An automatic "Thanks for your message" may have come between.
        before = [turn for turn in before if not turn.from_staff or asks(turn.text)]
    if not (begun := " ".join(text[-_FRAGMENT_CHARACTERS:].rstrip(". …") for text in patients_last(before))):
        return None
    # No term reaches back past a stop, so most messages are settled without a search.
    if not terms.may_match(unfinished_words(begun) | lemmas.words, Level.REVIEW):
        return None
    start = LemmaText(begun)
    whole, seam = LemmaText(f"{begun} {lemmas.text[:_FRAGMENT_CHARACTERS]}"), len(start.tokens)
    hits = [hit for hit in terms.find(whole) if hit.start < seam < hit.end and hit.level >= Level.REVIEW]
    for hit in hits:
        # What has alerted already counts again only if this message does nothing but add to it: "tonight".
        known = any(old.level >= min(hit.level, Level.ALERT) and old.end > hit.start for old in terms.find(start))
        if not known or (len(lemmas.words - {".", ","}) <= 2 and not any(map(str.isalnum, whole.tokens[hit.end :]))):
            return Finding(hit.level, hit.category, whole.quote([(hit.start, hit.end)])[0])
    return None
