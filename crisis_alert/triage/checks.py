"""Compares what a person saw with what is true now, and words the refusal of an act that is out of date."""

from collections.abc import Callable
from dataclasses import dataclass

from crisis_alert.errors import ConflictError
from crisis_alert.people.actor import Actor
from crisis_alert.store.database import Transaction
from crisis_alert.store.values import CaseState, Label
from crisis_alert.triage import labels
from crisis_alert.triage.cases import lock_patients
from crisis_alert.triage.seen import SeenCase, SeenMessage
from crisis_alert.triage.views import CaseView, MessageView, case_view, message_view

_OUT_OF_DATE = "What you pressed is out of date, so nothing was done. Look again, or find the case in the web queue."


@dataclass(frozen=True, slots=True)
class Act:
    """Who acts, and what they saw. A program that gives neither `seen` nor `version` is taken to have just looked."""

    actor: Actor
    seen: str | None = None
    """The mark of the card, page or REST answer."""
    version: int | None = None
    """Of the case, as REST gave it."""
    overrule: bool = False
    """With no `seen`: the actor knows that a colleague has the case, or has labelled the message a crisis."""
    shown: frozenset[int] | None = None
    """The alerts that the card showed, if it left any out."""


class RefusedError(ConflictError):
    def __init__(self, reason: str, subject: str) -> None:
        super().__init__(reason)
        self.subject = subject
        """As the audit trail names it."""


def refusal(case: CaseView, reason: str) -> RefusedError:
    return RefusedError(reason, f"case:{case.id}")


def _case_changed(case: CaseView) -> RefusedError:
    return refusal(case, f"Case {case.id} changed after you saw it, so nothing was done. Look again.")


def look_at_case(
    tx: Transaction, act: Act, case_id: int, even_if_changed: Callable[[CaseView], bool] = lambda case: False
) -> CaseView:
    """Lock the case, and refuse unless it is as the actor saw it, or `even_if_changed` allows it."""
    lock_patients(tx, case_view(tx, case_id).patient_id)
    case = case_view(tx, case_id)
    now = case.as_seen()
    parts = now if act.seen is None else act.seen.split(".")
    if len(parts) != len(now) or (seen := SeenCase(*parts)).identity != now.identity:
        raise refusal(case, _OUT_OF_DATE)
    if (seen != now or act.version not in (None, case.version)) and not even_if_changed(case):
        raise _case_changed(case)
    return case


def look_at_message(tx: Transaction, act: Act, message_row: int) -> LookedAt:
    """Lock the message, and refuse unless it is the one that the actor saw: ids recur after a restore."""
    lock_patients(tx, message_view(tx, message_row).patient_id)
    message = message_view(tx, message_row)
    now = message.as_seen()
    parts = now if act.seen is None else act.seen.split(".")
    if len(parts) != len(now) or (seen := SeenMessage(*parts)).identity != now.identity:
        raise RefusedError(_OUT_OF_DATE, f"message:{message_row}")
    if message.case_id and act.version not in (None, (case := case_view(tx, message.case_id)).version):
        raise _case_changed(case)
    return LookedAt(act, message, seen, now)


@dataclass(frozen=True, slots=True)
class LookedAt:
    act: Act
    message: MessageView
    """As it stood just before the act."""
    seen: SeenMessage
    now: SeenMessage

    @property
    def actor(self) -> Actor:
        return self.act.actor

    def refusal(self, reason: str) -> RefusedError:
        return RefusedError(reason, f"message:{self.message.message_row}")

    def what_changed(self) -> str | None:
        message = self.message
        # An owner who has accepted the case knows that it is theirs, though the card may not show that yet.
        theirs = (message.case_state, message.owner, message.handed_over) == (CaseState.CLAIMED, self.actor.id, False)
        if self.seen.case != self.now.case and not theirs:
            return f"Case {message.case_id} changed after you saw it: {_standing(message)}."
        if self.seen.words != self.now.words:
            return "The patient has edited this message since you saw it, or it has become more urgent."
        return None

    def require_current(self) -> None:
        if changed := self.what_changed():
            raise self.refusal(f"{changed} Nothing was done. Look again.")

    def handed_to_another(self) -> str | None:
        message = self.message
        if not message.handed_over or message.owner == self.actor.id:
            return None
        return (
            f"Case {message.case_id} was handed to {message.owner_name}, who has not answered. To answer, take it over."
        )

    def refuse_to_overrule(self, tx: Transaction) -> None:
        """Nobody replaces a colleague's `crisis` label that they had not seen."""
        saw_crisis = self.seen.label == Label.CRISIS if self.act.seen else self.act.overrule
        if self.message.label == Label.CRISIS and not saw_crisis:
            colleague = labels.labeller(tx, self.message.message_row)
            if colleague.id != self.actor.id:
                raise self.refusal(
                    f"{colleague.name} has just labelled this a crisis, so nothing was changed. "
                    "Look again, and correct the label if you still disagree."
                )

    def require_may_close(self) -> None:
        """For a dismissal that would resolve the case."""
        message, act = self.message, self.act
        if self.seen.further_messages != self.now.further_messages:
            raise self.refusal(
                "The patient has written again since you saw this, so nothing was done. Read that first."
            )
        if message.owner not in (None, self.actor.id) and not (act.seen or act.version or act.overrule):
            raise self.refusal(
                f"This would close case {message.case_id}, which {message.owner_name} has claimed. "
                "Nothing was done. Read the alert, and send its `seen`."
            )


def _standing(message: MessageView) -> str:
    if message.case_state != CaseState.CLAIMED:
        return "it is resolved" if message.case_state == CaseState.RESOLVED else "it is unclaimed"
    return f"it was handed to {message.owner_name}" if message.handed_over else f"{message.owner_name} has claimed it"


def require_unresolved(case: CaseView) -> CaseView:
    if case.resolved_at is not None:
        raise refusal(case, f"Case {case.id} is already resolved. Reopen it first.")
    return case
