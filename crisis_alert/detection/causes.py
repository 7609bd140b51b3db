"""What may lie behind a medical emergency. A clinic that leaves those out must still hear of a suicide attempt."""

from collections.abc import Sequence

from crisis_alert.detection.assessment import Assessment, Category, Decision
from crisis_alert.detection.dialogue.finding import Finding
from crisis_alert.detection.measurements.counts import is_an_accident
from crisis_alert.detection.measurements.wording import SENTENCE_END, wording
from crisis_alert.detection.reading import Reading
from crisis_alert.detection.terms.term_list import Hit, Level
from crisis_alert.detection.text.lemmas import fold


def possible_cause(reading: Reading, earlier: Sequence[Assessment]) -> Category | None:
    """`earlier` assesses the patient's turns before it. Both are made with medical emergencies left out."""
    if disclosed := [each.category for each in earlier if each.decision is Decision.ALERT]:
        return disclosed[-1]
    signs: list[Finding | Hit] = [*reading.findings, *reading.hits]
    if worrying := [sign.category for sign in signs if sign.level >= Level.REVIEW]:
        return worrying[0]
    own_words = [reading.lemmas.text, *(turn.text for turn in reading.before if not turn.from_staff)]
    return Category.SUICIDE if _may_be_a_deliberate_overdose(fold(" ".join(own_words))) else None


def _may_be_a_deliberate_overdose(text: str) -> bool:
    if not (found := wording(r"{took}[^.!?]{{0,20}}?{too_much}|{an_overdose}").search(text)):
        return False
    return not is_an_accident(SENTENCE_END.split(text[: found.start()])[-1], text[found.end() :])
