"""What an encoder learns from."""

from typing import NamedTuple

from crisis_alert.detection.assessment import Category, Urgency
from crisis_alert.detection.conversation import Turn
from crisis_alert.training.examples import Example


class Lesson(NamedTuple):
    """A labelled message. What is None is unknown, and is not taught."""

    text: str
    label: bool = False
    category: Category | None = None
    urgency: Urgency | None = None
    earlier: tuple[Turn, ...] = ()
    language: str | None = None
    span: tuple[int, int] | None = None
    """Where the crisis lies, in a message that was padded with routine text."""

    @classmethod
    def of(cls, example: Example) -> Lesson:
        return cls(example.text, example.label, example.category, example.urgency, example.before)
