"""Grades a questionnaire's answers, in whatever format they came, by the rules."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from crisis_alert.detection.questionnaires.form import TOTAL, Answer, Form, Grade
from crisis_alert.detection.questionnaires.rules import ANY, YES_NO, Instrument, Item, Rules, spelling

_NUMBER = re.compile(r"-?\d{1,9}(?:\.\d+|,00?)?", re.ASCII)
_NUMBERED_LABEL = re.compile(r"^\W*\d\W+(?=[^\W\d])|\W+\d\W*$")
_NO_ANSWER = "not answered"


@dataclass(frozen=True, slots=True)
class Reply:
    """One answer as it was sent."""

    names: Sequence[str]
    """What its item is called: a `linkId`, codes or a column."""
    values: Sequence[str]
    """Each way in which it is given, the most readable first: words, a code, a number."""
    question: str = ""
    typed: bool = False
    """It is a string, and so may be the patient's own words."""


@dataclass(frozen=True, slots=True)
class Response:
    """A questionnaire, or a part of one, as it was sent."""

    names: Sequence[str]
    """What the form is called, the most readable first: a title, a URL, codes."""
    replies: Sequence[Reply]
    whole: bool = True
    """No more answers are to come, so one that is left out is missing."""
    derived: bool = False
    """It repeats a part of a form that comes by itself too."""


def grade(rules: Rules, response: Response) -> tuple[Form | None, list[Reply]]:
    """The form, unless it is one to ignore, and the answers that are free text."""
    named, possible = _named(rules, response), rules.possible(response.names)
    for other in [it for it in named if _is_namesake(rules, response, it)]:
        named.remove(other)
        possible.remove(other)
    placed = [(reply, rules.item(reply.names, named, possible)) for reply in response.replies if reply.values]
    instruments = {it.title: it for it in (*named, *(place[0] for _, place in placed if place))}
    answered = {place[1] for _, place in placed if place}
    ignored = rules.ignores(response.names)
    answers: list[tuple[str, Answer]] = []
    free_text = []
    for reply, place in placed:
        answer = _known(rules, reply, *place, answered) if place else _unknown(reply, Grade.UNKNOWN)
        # Words on an item that can alert stay with the form: a person must say which answer they mean.
        if _is_free_text(rules, reply) and answer.score is None and not answer.category:
            free_text.append(reply)
            if not (instruments or ignored or response.derived):
                answers.append((_unknown_key(reply), _unknown(reply, Grade.FREE_TEXT)))
        elif place or not ignored:
            answers.append((_key(*place) if place else _unknown_key(reply), answer))
    if response.whole:
        answers += [pair for it in instruments.values() for pair in _implied(it, dict(answers), named=it in named)]
    if not answers:
        return None, free_text
    title = " and ".join([it.title for it in named] or instruments) or next(iter(response.names), "")
    # Where an item has several answers, the gravest stands.
    gravest = dict(answers) | dict(sorted(answers, key=lambda pair: pair[1].gravity))
    return Form(title=title, answers=gravest), free_text


def _named(rules: Rules, response: Response) -> list[Instrument]:
    """An item's bare number goes to the first: the one that most answers fit, and then the one that is gravest."""
    if len(named := rules.instruments(response.names)) < 2:
        return named

    def fit(instrument: Instrument) -> tuple[int, Grade]:
        placed = [(reply, rules.item(reply.names, [instrument])) for reply in response.replies if reply.values]
        own = {place[1]: reply for reply, place in placed if place and place[0] is instrument}
        grades = [_known(rules, reply, instrument, number, set(own)).grade for number, reply in own.items()]
        known = [each for each in grades if each != Grade.UNKNOWN]
        return len(known), max(known, default=Grade.MISSING)

    # Two that require the same items, as the PHQ-9 and PHQ-A do, are versions of one.
    versions: dict[object, Instrument] = {}
    for each in sorted(named, key=fit, reverse=True):
        required = frozenset(_key(each, number) for number, item in each.items.items() if item.required)
        versions.setdefault(required or each.title, each)
    return list(versions.values())


def _is_namesake(rules: Rules, response: Response, instrument: Instrument) -> bool:
    unknown = (reply.values for reply in response.replies if not rules.item(reply.names, [instrument]))
    words = (word for reply in response.replies for word in (*reply.names, reply.question, *reply.values))
    return bool(instrument.namesake and instrument.namesake.fits(response.names, unknown, words))


def _key(instrument: Instrument, number: str) -> str:
    """By its code if it has one: an Observation does not say whether it is from a PHQ-9 or a PHQ-A."""
    item = instrument.items.get(number, Item())
    return next(iter(item.codes), f"{instrument.title}/{number}")


def _unknown_key(reply: Reply) -> str:
    return f"{next(iter(reply.names), reply.question).rpartition('/')[2]}={spelling(reply.values[0])}"


def _unknown(reply: Reply, grade: Grade) -> Answer:
    return Answer(grade=grade, words=reply.values[0], question=reply.question or next(iter(reply.names), "Answer"))


def _is_free_text(rules: Rules, reply: Reply) -> bool:
    """Rather than a choice from a list, which tells the detector nothing."""
    chosen = any(_by_label(scale, reply.values) is not None for scale in rules.scales.values())
    return reply.typed and not chosen and not _NUMBER.fullmatch(reply.values[0])


def _known(rules: Rules, reply: Reply, instrument: Instrument, number: str, answered: set[str]) -> Answer:
    item = instrument.items[number]
    if answered.intersection(item.unless):
        item = Item(scale=ANY)
    scale = rules.scales.get(item.scale or instrument.scale)
    score, words = _on_scale(rules, scale, reply.values) if scale else (_number(reply.values), reply.values[0])
    if score is None:
        grade = Grade.UNKNOWN if scale or item.can_alert else Grade.NEGATIVE
    elif item.imminent_from is not None and score >= item.imminent_from:
        grade = Grade.IMMINENT
    else:
        grade = Grade.ALERT if item.alert_from is not None and score >= item.alert_from else Grade.NEGATIVE
    category = item.category if item.can_alert else None
    where = {"instrument": instrument.title, "item": number, "question": item.about}
    return Answer(grade=grade, words=words, score=score, category=category, unless=item.unless, **where)


def _on_scale(rules: Rules, scale: dict[int, tuple[str, ...]], values: Sequence[str]) -> tuple[float | None, str]:
    """The score, and the answer in words. Words outrank a bare number, which may be only a place in a list."""
    yes_no = rules.scales[YES_NO]
    score = _by_label(scale, values)
    if score is None and (yes := _by_label(yes_no, values)) is not None:
        # A yes does not say how often, so it counts as the most.
        return max(scale) if yes else min(scale), yes_no[yes][0]
    if score is None and (number := _number(values)) in scale:
        score = int(number or 0)
    if score is None:
        return None, values[0]
    label = "".join(scale[score][:1])
    return score, label if scale is yes_no else f"{score} ({label})" if label else str(score)


def _by_label(scale: dict[int, tuple[str, ...]], values: Sequence[str]) -> int | None:
    given = {spelling(form) for value in values if len(value) < 100 for form in (value, _NUMBERED_LABEL.sub("", value))}
    return max((score for score, labels in scale.items() if given.intersection(map(spelling, labels))), default=None)


def _number(values: Sequence[str]) -> float | None:
    return next((float(value.replace(",", ".")) for value in values if _NUMBER.fullmatch(value)), None)


def _implied(instrument: Instrument, answers: dict[str, Answer], *, named: bool) -> list[tuple[str, Answer]]:
    """What a whole form's answers leave unsaid: its total, and the required items that it lacks."""
    given = {number: answers.get(_key(instrument, number)) for number in (*instrument.items, TOTAL)}
    scores = [answer.score if answer else None for answer in (given.get(str(n + 1)) for n in range(instrument.summed))]
    implied = {}
    if scores and None not in scores and not given[TOTAL]:
        total = sum(filter(None, scores))
        implied[TOTAL] = Answer(grade=Grade.NEGATIVE, words=f"{total:g}", score=total)
    # A form of another name may borrow a few items, as the PHQ-2 does.
    if named or sum(map(bool, given.values())) > len(given) / 2:
        for number, item in instrument.items.items():
            if item.required and not given[number]:
                implied[number] = Answer(grade=Grade.MISSING, words=_NO_ANSWER, question=item.about)
    return [
        (_key(instrument, number), answer.model_copy(update={"instrument": instrument.title, "item": number}))
        for number, answer in implied.items()
    ]
