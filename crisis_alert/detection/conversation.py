"""A conversation is a patient's messages and the staff's, in order. A message is read with the turns before it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

MAX_TURNS = 6
MAX_AGE = timedelta(hours=72)
_END_CHARACTERS = 1500


@dataclass(frozen=True, slots=True)
class Turn:
    text: str
    from_staff: bool = False
    sent_at: datetime | None = None


Context = tuple[Turn, ...]
"""The turns that a message is read with, oldest first."""


def context_of(earlier: Sequence[Turn], sent_at: datetime | None = None) -> Context:
    """The turns that count for a message sent at this time. `earlier` is oldest first. An unknown time counts."""
    return tuple(
        turn for turn in earlier[-MAX_TURNS:] if not (sent_at and turn.sent_at and sent_at - turn.sent_at > MAX_AGE)
    )


def both_ends(text: str) -> str:
    """What is read of a long earlier turn. Its question or its unfinished sentence lies near one end."""
    return text if len(text) <= 2 * _END_CHARACTERS + 1 else f"{text[:_END_CHARACTERS]}\n{text[-_END_CHARACTERS:]}"


def sender_role(sender: object) -> object:
    """Of a sender given as an object, only its role counts: a patient may choose "doctor" as a nickname."""
    if isinstance(sender, dict):
        return next((role for key in ("role", "type") if isinstance(role := sender.get(key), str)), None)
    return str(sender) if isinstance(sender, int | float) else sender


def is_staff(sender: str | None, staff_senders: Iterable[str]) -> bool:
    """An unknown or missing sender may be a patient, so it is not staff."""
    return bool(name := (sender or "").strip().casefold()) and name in map(str.casefold, staff_senders)
