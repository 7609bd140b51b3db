"""The slash command. Only whoever typed it sees the answer."""

from dataclasses import dataclass

from crisis_alert.detection.assessment import Urgency
from crisis_alert.integrations.slack.actions import COMMAND
from crisis_alert.integrations.slack.blocks import escape
from crisis_alert.integrations.slack.client import Json
from crisis_alert.integrations.slack.lists import case_list
from crisis_alert.people import duty
from crisis_alert.people.actor import Actor
from crisis_alert.people.colleagues import colleague
from crisis_alert.settings import Settings
from crisis_alert.store.database import Database, Transaction
from crisis_alert.store.values import Label
from crisis_alert.triage import acts, case_record, messages, team
from crisis_alert.triage.checks import Act
from crisis_alert.triage.views import case_view, message_view, unresolved_cases

_USAGE = (
    f"`{COMMAND}` lists the open cases and who is on duty. `{COMMAND} on` puts you on duty. "
    f"`{COMMAND} off [NAME]` takes you off and hands over your cases. "
    f"`{COMMAND} new PATIENT_ID [imminent]` opens a case. "
    f"`{COMMAND} miss MESSAGE_ID [PATIENT_ID]` reports a missed crisis."
)


@dataclass(frozen=True, slots=True)
class Commands:
    db: Database
    settings: Settings

    def run(self, actor: Actor, typed: str) -> Json:
        word, *rest = typed.split() or ["list"]
        match word.lower(), rest:
            case "list" | "open" | "cases", []:
                return self._list()
            case "on", []:
                with self.db.begin() as tx:
                    duty.go_on(tx, actor)
                    until = " until your scheduled shift ends. To stay longer, type this again then"
                    return {"text": f"You are on duty{until * duty.is_scheduled(tx, actor)}."}
            case "off", _:
                return {"text": self._go_off_duty(actor, " ".join(rest))}
            case "new", [patient_id, *urgency] if " ".join(urgency).lower() in ("", Urgency.IMMINENT):
                return {"text": self._open_case(actor, patient_id, Urgency.IMMINENT if urgency else Urgency.STANDARD)}
            case "miss", [_] | [_, _]:
                return {"text": self.report_miss(actor, *rest)}
        return {"text": _USAGE}

    def _list(self) -> Json:
        with self.db.read() as tx:
            rows, names = unresolved_cases(tx), ", ".join(person.name for person in duty.on_duty(tx))
            on_duty = f" On duty: {escape(names)[:2000] or 'nobody'}." if duty.in_use(tx, self.settings) else ""
        return case_list(f"{len(rows) or 'No'} open case(s).{on_duty}", rows, self.settings, tx.now)

    def _go_off_duty(self, actor: Actor, successor: str) -> str:
        with self.db.begin() as tx:
            was_on = actor.id in {person.id for person in duty.on_duty(tx)}
            given = team.go_off_duty(tx, actor, _successor(tx, successor.lstrip("@")) if successor else None)
        moves = (
            f" Case {case} goes to {escape(taker.name) if taker else 'the queue'}." for case, taker in given.items()
        )
        if not (was_on or given):
            return f"Nothing has changed: {escape(actor.name)}, as this account is known, has no duty and no case."
        return "You are off duty." + "".join(moves)

    def _open_case(self, actor: Actor, patient_id: str, urgency: Urgency) -> str:
        with self.db.begin() as tx:
            case = case_view(tx, case_record.open_by_hand(tx, actor, patient_id, urgency))
        if case.owner == actor.id:
            return f"Case {case.id} is yours."
        return f"Added to case {case.id}, which {escape(case.owner_name or '')} has. It escalates until it is read."

    def report_miss(self, actor: Actor, message_id: str, patient_id: str | None = None) -> str:
        with acts.acting(self.db, actor) as tx:
            row = messages.find(tx, message_id, patient_id)
            acts.label_message(tx, Act(actor), row, Label.CRISIS)
            message = message_view(tx, row)
        if message.case_id is None:
            return "Labelled as a crisis. It is too old to open a case."
        return f"Labelled as a crisis. It has a case, number {message.case_id}. It is {message.case_state}."


def _successor(tx: Transaction, name: str) -> Actor:
    """Someone on duty may have no record."""
    return next((person for person in duty.on_duty(tx) if person.name == name), None) or colleague(tx, name)
