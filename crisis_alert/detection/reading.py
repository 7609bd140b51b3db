"""A message as the scorers see it: its writer's own words, their terms, and the turns before it.

Training and serving both take it from here, so they cannot drift apart.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import NamedTuple

from crisis_alert.detection.conversation import Context, Turn, both_ends, context_of
from crisis_alert.detection.dialogue.finding import Finding
from crisis_alert.detection.dialogue.forms import read_form
from crisis_alert.detection.dialogue.questions import safety_question
from crisis_alert.detection.dialogue.replies import as_answer, as_last_fragment
from crisis_alert.detection.dialogue.retractions import retraction
from crisis_alert.detection.terms.term_list import Hit, Level, TermList
from crisis_alert.detection.text.disguises import DISGUISES
from crisis_alert.detection.text.draft import Draft
from crisis_alert.detection.text.garbling import GARBLING
from crisis_alert.detection.text.lemmas import LemmaText
from crisis_alert.detection.text.markup import MARKUP
from crisis_alert.detection.text.notices import NOTICES
from crisis_alert.detection.text.quoting import quotations
from crisis_alert.detection.text.rewriting import Rewriter

_SHORT_REPLY_TOKENS = 8
_RECENT_TURNS = 256
# A form's item or a retraction holds one of these lemmas, or a term that is more than a filter.
_DANGER_WORDS = frozenset(
    {"si", "sh", "suicide", "suicidal", "homicidal", "ideation", "harm", "kill", "die", "dead", "death", "cut", "urge"}
    | {"threaten", "hit", "abuse", "safe", "unsafe", "firearm", "gun", "yourself", "myself", "phq", "sib", "nssi"}
    | {"salvo", "seguro", "segura", "suicidio", "suicidas", "morir", "dano", "自"}
)
_FORM_MARK = re.compile(r"[:?=：？\t\n\d(\[☐☑☒✅]|\s[-–—|]")


class Reading(NamedTuple):
    draft: Draft
    lemmas: LemmaText
    hits: list[Hit]
    findings: list[Finding]
    before: Context

    @property
    def needs_context(self) -> bool:
        """If this is a crisis, its own words do not show it. A model of words must not learn that "yes" is one."""
        explained = self.findings or (self.before and len(self.lemmas.tokens) <= _SHORT_REPLY_TOKENS)
        return bool(explained) and not any(hit.level >= Level.REVIEW for hit in self.hits)


class MessageReader:
    def __init__(self, terms: TermList) -> None:
        self.terms = terms
        self._rewrite = Rewriter([*GARBLING, MARKUP, *DISGUISES, NOTICES, *quotations(self._discloses)]).rewrite
        self._turn_text = lru_cache(_RECENT_TURNS)(lambda text: self._rewrite(LemmaText(text)).text)

    def read(self, text: str, before: Sequence[Turn] = ()) -> Reading:
        draft = self._rewrite(lemmas := LemmaText(text))
        if draft.text is not text:
            lemmas = LemmaText(draft.text)
        hits = self.terms.find(lemmas)
        reading = Reading(draft, lemmas, hits, [], ())
        # Most messages need nothing more.
        return (
            self._with_findings(reading, before) if before or draft.set_aside or _is_about_danger(reading) else reading
        )

    def _with_findings(self, reading: Reading, before: Sequence[Turn]) -> Reading:
        draft, lemmas, hits = reading.draft, reading.lemmas, reading.hits
        context = self._context(before, draft)
        last = next((turn.text for turn in reversed(context) if not turn.from_staff), "")
        found = [retraction(lemmas, last), self._doubt(draft) if draft.set_aside else None]
        if context and lemmas.text.strip():
            found += [as_answer(lemmas, context), as_last_fragment(self.terms, lemmas, context)]
        if _FORM_MARK.search(draft.text) and _is_about_danger(reading):
            found += read_form(draft)
            if draft.text is not lemmas.text:
                hits = self.terms.find(lemmas := LemmaText(draft.text))
        findings = [finding for finding in found if finding and finding.category not in self.terms.without]
        return Reading(draft, lemmas, hits, findings, context)

    def _context(self, before: Sequence[Turn], draft: Draft) -> Context:
        """What a message quotes is what it replies to, so that counts as the staff's last turn."""
        turns = context_of([*before, *(Turn(quote, from_staff=True) for quote in draft.quoted)])
        return tuple(map(self._in_own_words, turns))

    def _in_own_words(self, turn: Turn) -> Turn:
        text = self._turn_text(both_ends(turn.text))
        return turn if text == turn.text else replace(turn, text=text)

    def _doubt(self, draft: Draft) -> Finding | None:
        """A person sees a crisis term in what was set aside, and a bare reaction to a safety question."""
        lemmas = LemmaText("\n".join(draft.set_aside))
        least = Level.ALERT if draft.quoted else Level.FILTER  # Staff often use the weaker terms.
        if (hits := self.terms.find(lemmas)) and hits[0].level >= least:
            return Finding(Level.REVIEW, hits[0].category, lemmas.quote([(hits[0].start, hits[0].end)])[0])
        if draft.quoted and not draft.text.strip() and (question := safety_question(draft.quoted[0])):
            return Finding(Level.REVIEW, question.category, "")
        return None

    def _discloses(self, text: str) -> bool:
        return any(hit.level >= Level.ALERT for hit in self.terms.find(LemmaText(text)))


def _is_about_danger(reading: Reading) -> bool:
    lemmas, hits = reading.lemmas, reading.hits
    if hits and (hits[0].level > Level.FILTER or hits[-1].level is Level.DENIED):
        return True
    return (
        not _DANGER_WORDS.isdisjoint(lemmas.words)
        or (bool(hits) and not lemmas.words.isdisjoint(("life", "live")))
        or "HI" in lemmas.text
    )
