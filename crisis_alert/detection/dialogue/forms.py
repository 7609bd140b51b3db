"""A form or diary card that is pasted into a message: "Thoughts of suicide: No", "SI 4/5"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crisis_alert.detection.assessment import Category
from crisis_alert.detection.dialogue.answers import NARROWS, Answer, Says, answer_in
from crisis_alert.detection.dialogue.finding import Finding, as_reason
from crisis_alert.detection.dialogue.questions import about_safety, in_full
from crisis_alert.detection.terms.term_list import Level
from crisis_alert.detection.text.draft import Draft, Span

# An answer follows a separator, and ends its line or clause. A weak separator is also found in ordinary writing.
_ANSWER = re.compile(
    r"(?:(?P<separator>[:?=：？]|\s[-–—|]+(?=\s)|\t|\(y(?:es)?/no?\):?)[\s:=–—-]{0,8}"
    r"(?:(?:A|Answer|R|Respuesta|Response) ?[:.] ?)?| (?=\d{1,2} ?/ ?\d|[(\[])|(?P<weak>\n(?=\D|\d\s)| (?=\d{1,2}\b)))"
    r"(?=(?P<answer>[^\n.,;|:?]{1,40})(?:[\n.;|]|,(?! *(?:but|pero)\b)|$))",
    re.IGNORECASE,
)
_WEAK_LABEL_WORDS = 5
_TICK, _BLANK = r"(?:\[[x✓✔]\]|\(x\)|[☑☒✅]) ?", r"(?:\[ ?\]|\( \)|☐) ?"
_BOX = re.compile(rf"(?:(?P<empty>{_BLANK})|{_TICK})(?P<label>[^\n\[☐☑☒✅.]{{2,100}})", re.I)
_YES_AND_NO = re.compile(rf"{_TICK}(yes|no)\s+{_BLANK}(?:yes|no)\b|{_BLANK}(?:yes|no)\s+{_TICK}(yes|no)\b", re.I)
_PHQ_ITEM_9 = re.compile(r"(?:item|question|q|#) ?#?9\W*$", re.IGNORECASE)
_LABEL = re.compile(r"[^\n.;|:?!]*\Z")
_LABEL_REACH = 200
_OPENS_ITEM = re.compile(r"\W*(?:\d+\W+)?(?:do|does|did|have|has|are|is|how|over|in the|any|thoughts|ha|tiene)\b", re.I)
_STATEMENT = re.compile(r"\W*(?:i|im|he|she|my|wanna|gonna|want|quiero)\b", re.IGNORECASE)
_HOLDS_A_STATEMENT = re.compile(
    r"(?<!\bdo )(?<!did )(?<!have )(?<!\bam )(?<!that )(?<!wish )(?<!thoughts )(?<!\bif )(?<!whether )\bim?\b(?!/)",
    re.I,
)
# After these a "no" denies the relief, and not the danger: "Who would care?", "Suicidal thoughts improved: no".
_ASKS_FOR_RELIEF = re.compile(
    r"\b(?:who|what|why|reasons? (?:not|to)|better(?! off)|improv\w+|relief|eas(?:ed|ing)|stop\w*|help(?:s|ed|ing)|"
    r"control\w*|cares?|change in suicid\w+|knows|noticing|listen\w*|"
    r"manageable(?! and)|reduced (?:my|the|these)|working for|able to resist|"
    r"(?<!trouble )cop(?:e|ing) with|first time|(?:have|did) i (?:told|tell|report)|"
    r"(?:told \w+|(?<!should )know) about|qui[eé]n|por qu[eé]|raz[oó]n\w*|mejor(?:ad|[ií]a)\w*)\b",
    re.IGNORECASE,
)
_ABBREVIATION = re.compile(
    r"\W*(?:(?:any|current|passive|active) )?(s/?i|s/?h|nssi|sib|h/i|(?-i:HI))(?:/\w\w)*(?: (?:urges?|"
    r"thoughts|today|this w(?:ee)?k))?\W*",
    re.I,
)
_QUALIFIED = re.compile(rf"(?:\W*(?:until|till|except|but|now|actually,? yes|pero|hasta)|[ ,.]*{NARROWS})\b", re.I)
_NOBODY = re.compile(r"\W*(?:nobody|no ?one|nothing)\W*", re.IGNORECASE)
_PLAN = re.compile(r"\W*(?:plan|intent|means)\W*", re.IGNORECASE)


class _Item(NamedTuple):
    label: str
    answer: Answer
    span: Span
    may_deny: bool
    weak: bool
    """It is a form's item only if the message has another."""


def read_form(draft: Draft) -> list[Finding]:
    """The items that disclose a danger. Those that deny one are taken out, since a model would read only the label."""
    findings, denied, planned = [], [], False
    draft.sub(_YES_AND_NO, lambda boxes: boxes[1] or boxes[2])
    items = list(_answered(draft.text))
    answered = {at for item in items for at in range(*item.span)}
    items += [box for box in _boxes(draft.text) if answered.isdisjoint(range(*box.span))]
    if len(items) == 1 and items[0].weak:
        return []
    for label, answer, (start, end), may_deny, _ in items:
        planned |= bool(_PLAN.fullmatch(label)) and answer.says is Says.YES
        if not (question := about_safety(_spelt_out(label, draft.text))):
            continue
        if (level := question.level_of(answer)) is not Level.DENIED:
            findings.append(Finding(level, question.category, as_reason(draft.text[start:end]), question.clear))
        elif may_deny and (question.asks_if_safe or not _ASKS_FOR_RELIEF.search(label.partition(" since ")[0])):
            denied.append((start, end))
    draft.drop(sorted(denied), " ")
    return [_planned(finding) for finding in findings] if planned else findings


def _planned(finding: Finding) -> Finding:
    urgent = finding.category is Category.SUICIDE and finding.level is Level.ALERT
    return finding._replace(level=Level.IMMINENT) if urgent else finding


def _spelt_out(label: str, text: str) -> str:
    if short := _ABBREVIATION.fullmatch(label):
        return in_full(short[1])
    return in_full("si") if _PHQ_ITEM_9.search(label) and "phq" in text.lower() else label


def _boxes(text: str) -> Iterator[_Item]:
    boxes = list(_BOX.finditer(text))
    filled_in = not all(box["empty"] for box in boxes)
    for box in boxes:
        # A list of things to do can end in "I just want to die".
        may_deny = (filled_in and "want" not in box["label"]) or not _STATEMENT.match(box["label"])
        answer = Answer(Says.NO if box["empty"] else Says.YES, plain=True)
        yield _Item(box["label"], answer, box.span(), may_deny=may_deny, weak=True)


def _answered(text: str) -> Iterator[_Item]:
    done = 0
    for match in _ANSWER.finditer(text):
        if match.start() < done or not (answer := answer_in(match["answer"])) or not answer.plain:
            continue
        before = _LABEL.search(text, max(done, match.start() - _LABEL_REACH), match.start())
        label = before[0] if before else ""
        if not _OPENS_ITEM.match(label):
            label = label.rpartition(",")[2]
        # In "I want to die - no joke" or "gonna end it, scared? no", the label is the patient's own statement.
        statement = _STATEMENT.match(label) or (match["separator"] == "?" and _HOLDS_A_STATEMENT.search(label))
        weak = bool(match["weak"])
        if weak and (statement or len(label.split()) > _WEAK_LABEL_WORDS):
            continue
        done = match.end("answer")
        may_deny = not statement or (match["separator"] == ":" and text[done : done + 1] != ",")
        may_deny &= not _QUALIFIED.match(text, done)
        if _NOBODY.fullmatch(match["answer"]) and "any" not in label.lower():
            may_deny &= "nothing" in match["answer"].lower() and not statement
        yield _Item(label, answer, (match.start() - len(label), done), may_deny, weak)
