"""A questionnaire whose answers have been graded. All of it is patient text."""

from collections.abc import Callable, Sequence
from enum import IntEnum

from pydantic import BaseModel, ConfigDict

from crisis_alert.detection.assessment import Assessment, Category, Decision, Urgency
from crisis_alert.detection.conversation import Turn

TOTAL = "total"
RULES_VERSION = "questionnaire-rules"
_UNKNOWN_RANK = 0.01
"""Where a form that nobody sent to us stands on the review list: among the doubtful messages."""

Reader = Callable[[Sequence[str], Sequence[Sequence[Turn]]], Sequence[Assessment]]
"""Assesses texts, each with the turns before it."""


class Grade(IntEnum):
    """Of two answers to one item, the higher grade stands. These numbers are stored."""

    MISSING = 0
    NEGATIVE = 1
    FREE_TEXT = 2  # On a form that no rule knows. It is also a message of its own.
    UNKNOWN = 3
    ALERT = 4
    IMMINENT = 5


class Answer(BaseModel):
    model_config = ConfigDict(frozen=True)

    grade: Grade
    words: str
    score: float | None = None
    instrument: str = ""
    """Its title. This and `item` are empty for a question that no rule knows."""
    item: str = ""
    question: str = ""
    category: Category | None = None
    """Set if the item can alert."""
    unless: tuple[str, ...] = ()
    """On a form that has one of these items, this one asks something else."""

    @property
    def line(self) -> str:
        if not self.item:
            return f"{self.question.rstrip(': ')}: {self.words}"
        return f"{self.instrument}, item {self.item}{f' ({self.question})' if self.question else ''}: {self.words}"

    @property
    def gravity(self) -> tuple[Grade, float]:
        return self.grade, -1 if self.score is None else self.score


class Form(BaseModel):
    model_config = ConfigDict(frozen=True)

    title: str
    answers: dict[str, Answer]
    unasked: bool = False
    """A poll found it and no rule knows it. It may be any of the clinic's paperwork, so it must not page anyone."""

    def joined(self, later: Form) -> Form:
        """With another part or version of itself. An item's gravest answer stands, so order and repeats do no harm."""
        answers = dict(self.answers)
        for key, answer in later.answers.items():
            if key not in answers or answer.gravity > answers[key].gravity:
                answers[key] = answer
        answered = {(answer.instrument, answer.item) for answer in answers.values()}
        for key, answer in answers.items():
            if answer.score is not None and any((answer.instrument, item) in answered for item in answer.unless):
                answers[key] = Answer(
                    grade=Grade.NEGATIVE, words=answer.words, instrument=answer.instrument, item=answer.item
                )
        return Form(title=self.title or later.title, answers=answers, unasked=self.unasked and later.unasked)

    @property
    def instruments(self) -> list[str]:
        return list(dict.fromkeys(answer.instrument for answer in self.answers.values() if answer.instrument))

    @property
    def positives(self) -> list[Answer]:
        """The gravest first."""
        return sorted(self._graded(Grade.ALERT, Grade.IMMINENT), key=lambda it: (-it.grade, it.instrument, it.item))

    @property
    def doubts(self) -> list[Answer]:
        """What no rule could settle. A missing answer is beside the point once another is positive."""
        return self._graded(Grade.FREE_TEXT, Grade.UNKNOWN, *([] if self.positives else [Grade.MISSING]))

    def _graded(self, *grades: Grade) -> list[Answer]:
        return [answer for answer in self.answers.values() if answer.grade in grades]

    @property
    def decision(self) -> Decision:
        return Decision.ALERT if self.positives else Decision.REVIEW if self.doubts else Decision.ROUTINE

    @property
    def text(self) -> str:
        """Only what a person must see. So a part that adds nothing to that is no edit, and cannot alert again."""
        title = self.title or "Questionnaire"
        doubts = [f"{title}, answers that no rule settles:", *(it.line for it in self.doubts)] if self.doubts else []
        lines = [answer.line for answer in self.positives] + doubts
        return "\n".join(lines) or f"{title}: no answer so far calls for an alert."

    def scores(self, instrument: str, *, with_items: bool = True) -> str:
        """Such as "total 12, item 9: 0 (not at all)"."""
        its = [it for it in self.answers.values() if it.instrument == instrument and it.grade != Grade.MISSING]
        items = [f"item {it.item}: {it.words}" for it in its if it.category and with_items]
        return ", ".join([f"total {it.words}" for it in its if it.item == TOTAL] + sorted(items))

    def assess(self, read: Reader, earlier: Sequence[tuple[int, Form]] = ()) -> Assessment:
        """`earlier` are the patient's other forms, newest first, each with how many days before this it came."""
        grave = [(answer.grade == Grade.IMMINENT, answer.category) for answer in self.positives]
        grave += [(it.urgency == Urgency.IMMINENT, it.category) for it in self._read_unknown(read)]
        imminent, category = max(grave, key=lambda found: found[0], default=(False, None))
        decision = Decision.ALERT if grave else self.decision
        return Assessment(
            probability={Decision.ALERT: 1.0, Decision.REVIEW: _UNKNOWN_RANK, Decision.ROUTINE: 0.0}[decision],
            decision=decision,
            category=category,
            urgency=Urgency.IMMINENT if imminent else Urgency.STANDARD,
            reasons=() if decision == Decision.ROUTINE else self.history(earlier),
            span=None,
            pipeline="questionnaire",
            model_version=RULES_VERSION,
            unreadable=decision == Decision.REVIEW and not self.unasked,
        )

    def _read_unknown(self, read: Reader) -> list[Assessment]:
        """The detector reads each unknown answer as a reply to its question, so that a plain crisis does not wait."""
        # A number that is off an item's scale means nothing to it.
        unknown = [it for it in self._graded(Grade.UNKNOWN) if not it.item or any(map(str.isalpha, it.words))]
        if not unknown:
            return []
        found = read([it.words for it in unknown], [[Turn(as_question(it.question), True)] for it in unknown])
        return [result for result in found if result.decision == Decision.ALERT]

    def history(self, earlier: Sequence[tuple[int, Form]]) -> tuple[str, ...]:
        """Each instrument's total, and its previous scores."""
        return tuple(line for name in self.instruments for line in self._history(name, earlier) if line)

    def _history(self, instrument: str, earlier: Sequence[tuple[int, Form]]) -> list[str]:
        total = self.scores(instrument, with_items=False)
        previous = (
            f"previous {instrument}, {days} day(s) earlier: {scores}"
            for days, form in earlier
            if (scores := form.scores(instrument))
        )
        return [total and f"{instrument} {total}", next(previous, f"no previous {instrument} on record")]


def as_question(label: str) -> str:
    return label if "?" in label else f"{label.rstrip(':. ')}?"
