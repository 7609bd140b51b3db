"""What may lie behind a medical emergency. A clinic that leaves those out must still hear of a suicide attempt."""

from collections.abc import Callable, Sequence

from crisis_alert.detection.assessment import Assessment, Category, Decision
from crisis_alert.detection.conversation import Turn
from crisis_alert.detection.dialogue.finding import Finding
from crisis_alert.detection.measurements.counts import is_an_accident
from crisis_alert.detection.measurements.wording import SENTENCE_END, wording
from crisis_alert.detection.reading import Reading
from crisis_alert.detection.terms.term_list import Hit, Level
from crisis_alert.detection.text.lemmas import fold

Assess = Callable[[Sequence[str], Sequence[Sequence[Turn]]], list[Assessment]]


def may_have_a_cause(reading: Reading) -> bool:
    """A quick test, which needs no scorer."""
    return any(not turn.from_staff for turn in reading.before) or _cause_in_the_words(reading) is not None


def possible_cause(reading: Reading, assess: Assess) -> Category | None:
    """Both the reading and `assess` leave medical emergencies out."""
    turns = reading.before
    own = [at for at, turn in enumerate(turns) if not turn.from_staff]
    earlier = assess([turns[at].text for at in own], [turns[:at] for at in own])
    disclosed = [each.category for each in earlier if each.decision is Decision.ALERT]
    return disclosed[-1] if disclosed else _cause_in_the_words(reading)


def _cause_in_the_words(reading: Reading) -> Category | None:
    signs: list[Finding | Hit] = [*reading.findings, *reading.hits]
    if worrying := [sign.category for sign in signs if sign.level >= Level.REVIEW]:
        return worrying[0]
    own_words = [reading.lemmas.text, *(turn.text for turn in reading.before if not turn.from_staff)]
    return Category.SUICIDE if _may_be_a_deliberate_overdose(fold(" ".join(own_words))) else None


def _may_be_a_deliberate_overdose(text: str) -> bool:
    if not (found := wording(r"{took}[^.!?]{{0,20}}?{too_much}(?![^.!?]*{as_prescribed})|{an_overdose}").search(text)):
        return False
    return not is_an_accident(SENTENCE_END.split(text[: found.start()])[-1], text[found.end() :])
