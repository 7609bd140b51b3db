"""Which numbers in a text are values, and of which measurement."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from crisis_alert.detection.measurements.limits import Measurement, measurements
from crisis_alert.detection.measurements.names import Name
from crisis_alert.detection.measurements.wording import CLAUSE_END, SENTENCE_END, wording

_REACH = 160
"""The most characters that are read on either side of a number."""
_SMALL = 20
"""A whole number below this may be a time, a dose or an item of a list."""
_FEW_WORDS = 4
"""A number this near a name may be its value, whatever the words between."""
_LOW_FOR_HALF_A_PAIR = 100
"""A blood pressure below this, with no second number, is more often a pulse or a dose."""

_NUMBER = re.compile(
    r"(?<![\d$£€#])(?<!\d[-:/.,])(?!0\d|\d{3}[ -]\d{3}[ -]\d{4})"  # No price, time, date or telephone number.
    r"(?P<digits>(?P<thousands>\d{1,3}[,.]000|\d{1,3},\d{3})|\d{1,6}+(?:[.,度]\d\d?+)?+|(?<![\w.])\.\d\d?+)"
    r"(?!:?\d| ?[ap]m\b(?! i\b))(?P<decade>(?<=0)'?s\b)?"
    r"(?: ?(?:/|over|sobre|por|x(?! ?10\^)) ?(?P<second>\d{1,3})(?![\d/]))?"
)
_CLOCK = re.compile(r"(?:[7-9]|1[012])\.(?:00|15|30|45)")
_BARE_CLOCK = re.compile(r"(?:[1-9]|1[012])[0-5]\d")
NAMELESS_PAIR = re.compile(
    r"(?:1[6-9]|2\d)(?<![\d$£€]..)\d ?(?:/|over|(?<=[pP][aA] ...)x) ?1[0-5]\d(?![\d/])"
    r"|(?P<low>[567])(?<![\d$£€/.].)\d ?(?:/|over) ?[345]\d(?![\d/])"
)
"""Only a very high or very low blood pressure looks like this, so it needs no name."""
_COMPARISON = r"(?:(?P<above>{above})|(?P<below>{below})) ?$"
_CONNECTS = r"(?:{states}|{connects}|{above}|{below}|{cannot})"


class Mention(NamedTuple):
    measurement: Measurement
    values: list[float]
    """What the number may mean, in the unit of the limits."""
    before: str
    after: str
    """The text on either side of the number."""
    span: tuple[int, int]
    """Of the number with its name."""
    sure: bool
    """The words leave no doubt that it is a value of this measurement."""
    may_be_low: bool = True
    may_be_high: bool = True

    def within(self, ends: re.Pattern[str]) -> tuple[str, str]:
        """The parts of the number's clause or sentence that lie before and after it."""
        return ends.split(self.before)[-1], ends.split(self.after)[0]


class _Subject(NamedTuple):
    """The measurement that the text is about so far."""

    measurement: Measurement
    name_start: int | None
    """None where only the staff named it."""
    end: int
    """Of the name, or of its last value."""
    has_value: bool = False


def mentions(text: str, names: list[Name], asked: Measurement | None) -> Iterator[Mention]:
    """`text` is folded. Until it names a measurement, it is about the one that the staff `asked` for."""
    subject = asked and _Subject(asked, None, 0)
    ahead = names[::-1]
    for number in _NUMBER.finditer(text):
        while ahead and ahead[-1].start <= number.start():
            name = ahead.pop()
            subject = _Subject(name.measurement, name.start, name.end)
        if subject and subject.end > number.start():
            continue  # As in "O2".
        of_subject = subject and _after_name(subject, number)
        # The name after it comes first, since "98% O2, 72 bpm" is no oxygen of 72.
        readings = [_before_name(number, ahead[-1]) if ahead else None, of_subject, _nameless_pressure(number)]
        if not (found := max(filter(None, readings), key=lambda each: each.sure, default=None)):
            continue
        if subject and found is of_subject:
            subject = subject._replace(end=number.end(), has_value=True)
        yield found
        if number["second"]:
            second = measurements()[found.measurement.second]
            values = second.values(float(number["second"]), found.before, found.after)
            yield found._replace(measurement=second, values=values)


def _as_value(measurement: Measurement, number: re.Match[str], span: tuple[int, int]) -> Mention | None:
    """By the number itself, and its unit."""
    text, digits, second = number.string, number["digits"], number["second"]
    amount = float(re.sub("[,.]", "", digits) if number["thousands"] else re.sub("[,度]", ".", digits))
    amount += 5 * bool(number["decade"])  # "In the 80s" is about 85.
    before, after = text[max(0, number.start() - _REACH) : number.start()], text[number.end() : number.end() + _REACH]
    values, has_unit = measurement.values(amount, before, after), bool(measurement.units_written(after))
    if not values or (second and not (measurement.second and float(second) < amount)):
        return None
    if number["decade"] and wording("{an_age}[ -]$").search(before):
        return None
    if not (has_unit or second) and wording(r"(?:-\d+)?[ -]?{other_units}").match(after):
        return None
    if measurement.second:
        sure = bool(second) or amount >= _LOW_FOR_HALF_A_PAIR
    else:
        sure = has_unit or not (_may_be_a_time(digits, before) or _is_small_and_bare(digits, before))
    compares = wording(r"(?: ?(?:[a-z/]+|%))?? ?{comparing}(?! normal| range)").match(after)
    return Mention(measurement, values, before, after, span, sure and not compares)


def _may_be_a_time(digits: str, before: str) -> bool:
    """As 7.30 may be, or the number in "I check my sugar at 630"."""
    return bool(_CLOCK.fullmatch(digits) or (_BARE_CLOCK.fullmatch(digits) and wording("{at_a_time} $").search(before)))


def _is_small_and_bare(digits: str, before: str) -> bool:
    return digits.isdecimal() and int(digits) < _SMALL and not wording("{states} ?$").search(before)


def _nameless_pressure(number: re.Match[str]) -> Mention | None:
    """Not a mixture or a split, such as 70/30. Doses, scores and the weather look like a low one too."""
    if not (pair := NAMELESS_PAIR.match(number.string, number.start())):
        return None
    is_a_split = sum(map(int, re.findall(r"\d+", pair[0]))) == 100
    if is_a_split or not (found := _as_value(measurements()["systolic"], number, number.span())):
        return None
    of_something_else = pair["low"] and not _only_connects(found.within(CLAUSE_END)[0])
    return found._replace(sure=False) if of_something_else else found


def _before_name(number: re.Match[str], name: Name) -> Mention | None:
    """As in "a 105 fever", or "190 bpm"."""
    text = number.string
    joined = wording(r"(?:%|°?[cf]| mmol)? ?(?:({before_a_name}) )?").fullmatch(text, number.end(), name.start)
    after_name = text[name.end : name.end + _REACH]
    if not joined or wording(r"[\s:=]*{states}? ?\d").match(after_name):  # That name has a value of its own.
        return None
    if not (found := _as_value(name.measurement, number, (number.start(), name.end))):
        return None
    opening = found.within(CLAUSE_END)[0]
    introduced = wording(rf"(?:^|{_CONNECTS}|{{introduces}})\s*$").search(opening)
    name_is_whole = joined[1] or wording(rf" ?(?:{_CONNECTS}|{{describes}}|[^a-z ]|$)").match(after_name)
    return found._replace(sure=bool(found.sure and introduced and name_is_whole))


def _after_name(subject: _Subject, number: re.Match[str]) -> Mention | None:
    """As in "sugar 38", "her oxygen this morning was 80", or "I took my pulse. It's 31"."""
    if number.start() - subject.end > _REACH:
        return None
    between = number.string[subject.end : number.start()]
    start = number.start() if subject.name_start is None else subject.name_start
    if not (found := _as_value(subject.measurement, number, (start, number.end()))):
        return None
    if _only_connects(between):
        sure = not subject.has_value or bool(wording("{states}|{goes_on}").search(between))
    elif (
        _turns_to_the_present(between)
        if subject.has_value
        else _describes_then_states(between) or _measured_and_it_is(subject, number)
    ):
        sure = True
    elif _may_still_be_the_subject(subject, between):
        sure = False
    else:
        return None
    return _with_comparison(found._replace(sure=sure and found.sure), CLAUSE_END.split(between)[-1])


def _only_connects(between: str) -> bool:
    """As in "sugar [has been really low, like] 41"."""
    return bool(wording(rf"(?:{_CONNECTS}|[\W_])*+").fullmatch(between))


def _describes_then_states(between: str) -> bool:
    """As in "potassium [from the walk-in lab is] 7.1"."""
    pattern = wording(rf" {{describes}} .*{{states}}(?: {_CONNECTS}){{{{0,2}}}} ?")
    return not CLAUSE_END.search(between) and bool(pattern.fullmatch(between))


def _measured_and_it_is(subject: _Subject, number: re.Match[str]) -> bool:
    """As in "I checked my sugar [because I felt odd, and it was] 38"."""
    text, name = number.string, subject.name_start or 0
    clause = CLAUSE_END.split(text[subject.end : number.start()])[-1]
    was_measured = wording("{measured} $").search(text[max(0, name - _REACH) : name])
    return bool(was_measured and re.search(r"\bit", clause)) and _only_connects(clause)


def _turns_to_the_present(between: str) -> bool:
    """As in "oxygen was 95 [yesterday. Now it's] 78"."""
    rest_of_its_clause, *later = CLAUSE_END.split(between)
    opening = " ".join(later)
    is_now = wording("{now}").search(opening) and _only_connects(opening)
    return bool(is_now) and len(rest_of_its_clause.split()) <= _FEW_WORDS


def _may_still_be_the_subject(subject: _Subject, between: str) -> bool:
    """As in "sugar [tablets are] 40", or "sugar 38 [but after juice it's] 110"."""
    clause = CLAUSE_END.split(between)[-1]
    if not clause.strip() or wording(r"\bit(?: ?{states})? $").search(clause):
        return not subject.has_value or not SENTENCE_END.search(between)
    near = len(clause.split()) <= _FEW_WORDS or wording(rf"{_CONNECTS} ?$").search(clause)
    return clause == between and not subject.has_value and bool(near)


def _with_comparison(found: Mention, clause: str) -> Mention | None:
    """`clause` is the part of the number's clause that follows the name."""
    if not (comparison := wording(_COMPARISON).search(clause)):
        return None if wording("(?:{cannot}(?: at)?|{changes}) $").search(clause) else found
    above, whole_clause = bool(comparison["above"]), found.within(CLAUSE_END)[0]
    if wording("{cannot}").search(clause) or wording("{cannot} (?:get|keep) ").search(whole_clause):
        above = not above
    elif comparison[0].strip().isalpha() and not wording("{states}").search(clause):
        found = found._replace(sure=False)  # It may be a rule: "call for a sugar under 50".
    return found._replace(may_be_low=not above, may_be_high=above)
