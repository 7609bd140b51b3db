"""Lists of alerts and cases. Each takes its reader, and may write the reading to the audit trail."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from sqlalchemy import ColumnElement, func, select

from crisis_alert.detection.assessment import Urgency
from crisis_alert.people.actor import Actor
from crisis_alert.people.roles import Holder
from crisis_alert.store.database import Record, Transaction
from crisis_alert.store.paging import Page, PageRequest, page
from crisis_alert.store.schema import alerts, assessments, cases, messages
from crisis_alert.store.values import CaseState, Label, WaitingFor
from crisis_alert.triage import conversations
from crisis_alert.triage.cases import READ_ALREADY, WAITING
from crisis_alert.triage.conversations import StoredTurn
from crisis_alert.triage.views import ALERT_VIEWS, CASE_VIEWS, QUEUE_ORDER, AlertView, CaseView, alert_view, case_view
from crisis_alert.worklists.disclosure import disclose, disclose_turns
from crisis_alert.worklists.filters import Filter

_ALERTS_ON_A_CARD = 5
_FURTHER_ON_A_CARD = 5
_MOST_NOTICED = 500
_LATEST_TURNS = 30


@dataclass(frozen=True, slots=True)
class CaseCard:
    case: CaseView
    alerts: list[AlertView]
    """Oldest first."""
    more: int = 0
    """How many of its alerts are left out."""


_OUTLINES = (
    select(*alerts.c["id", "case_id", "urgency", "waiting_since"], messages.c.label)
    .join(messages)
    .order_by(alerts.c.id)
)
_UNRESOLVED = cases.c.resolved_at.is_(None)


def _implied(which: Filter) -> list[ColumnElement[bool]]:
    """No resolved case has an unlabelled alert. Saying so lets an index skip the years of resolved ones."""
    return [_UNRESOLVED] if which.label == "none" or which.state in (CaseState.OPEN, CaseState.CLAIMED) else []


def list_alerts(tx: Transaction, reader: Holder | None, which: Filter, window: PageRequest) -> Page[AlertView]:
    conditions = which.on(
        alerts.c.created_at,
        patient_id=cases.c.patient_id,
        message_id=messages.c.external_id,
        label=messages.c.label,
        urgency=alerts.c.urgency,
        state=cases.c.state,
        case_id=alerts.c.case_id,
    )
    if which.category:
        conditions.append((assessments.c.category == which.category) | (cases.c.category == which.category))
    found = page(tx, ALERT_VIEWS.where(*conditions, *_implied(which)), [alerts.c.id], window, AlertView)
    return replace(found, items=disclose(tx, reader, found.items))


def read_alert(tx: Transaction, reader: Holder | None, alert_id: int) -> AlertView:
    return disclose(tx, reader, [alert_view(tx, alert_id)])[0]


def list_cases(tx: Transaction, which: Filter, window: PageRequest) -> Page[CaseView]:
    conditions = which.on(
        cases.c.opened_at, patient_id=cases.c.patient_id, state=cases.c.state, urgency=cases.c.urgency
    )
    return page(tx, CASE_VIEWS.where(*conditions, *_implied(which)), [cases.c.id], window, CaseView)


def read_case(tx: Transaction, reader: Holder | None, case_id: int) -> CaseCard:
    return CaseCard(case_view(tx, case_id), _read_alerts(tx, reader, alerts.c.case_id == case_id))


def queue(tx: Transaction, reader: Holder | None, limit: int) -> list[CaseCard]:
    """Unresolved cases in the order to work them, for a program.

    A REST claim acknowledges all earlier alerts, so a card leaves out no waiting alert older than its newest.
    """
    return _cards(tx, reader, _in_order(tx, limit), _without_gaps)


def queue_page(tx: Transaction, reader: Holder, limit: int, skip: int, also: list[CaseView]) -> list[CaseCard]:
    """As `queue`, followed by those of `also` that it lacks. A claim from these cards must name what they show."""
    found = {case.id: case for case in (*_in_order(tx, limit, skip), *also)}
    return _cards(tx, reader, list(found.values()), _to_show)


def owned_by(tx: Transaction, owner: Actor) -> list[CaseView]:
    return _in_order(tx, None, 0, cases.c.owner == owner.id)


def _in_order(tx: Transaction, limit: int | None, skip: int = 0, *which: ColumnElement[bool]) -> list[CaseView]:
    ordered = CASE_VIEWS.where(_UNRESOLVED, *which).order_by(*QUEUE_ORDER).limit(limit).offset(skip)
    return [CaseView(*row) for row in tx.execute(ordered)]


def _cards(
    tx: Transaction, reader: Holder | None, found: list[CaseView], choose: Callable[[list[Record]], list[Record]]
) -> list[CaseCard]:
    # Cases are read before their alerts, so a card's version is never newer than the alerts that it shows.
    every, shown = defaultdict(list), defaultdict(list)
    for row in tx.execute(_OUTLINES.where(alerts.c.case_id.in_([case.id for case in found]))):
        every[row.case_id].append(row)
    chosen = [row.id for of_case in every.values() for row in choose(of_case)]
    for alert in _read_alerts(tx, reader, alerts.c.id.in_(chosen)):
        shown[alert.case_id].append(alert)
    return [CaseCard(case, shown[case.id], len(every[case.id]) - len(shown[case.id])) for case in found]


def _read_alerts(tx: Transaction, reader: Holder | None, which: ColumnElement[bool]) -> list[AlertView]:
    return disclose(tx, reader, [AlertView(*row) for row in tx.execute(ALERT_VIEWS.where(which).order_by(alerts.c.id))])


def _to_show(of_case: list[Record]) -> list[Record]:
    """Imminent alerts first, then those that wait: an old, unlabelled alert must not crowd out a new one."""
    if len(of_case) <= _ALERTS_ON_A_CARD:
        return of_case
    imminent = [row for row in of_case if row.urgency == Urgency.IMMINENT and row.label != Label.NOT_CRISIS]
    leading = [row for row in imminent if row.waiting_since] or imminent[-1:]
    waiting = [row for row in of_case if row.waiting_since]
    unlabelled = [row for row in of_case if not (row.waiting_since or row.label)]
    return list(dict.fromkeys(leading + (waiting or unlabelled or of_case[-1:])))[:_ALERTS_ON_A_CARD]


def _without_gaps(of_case: list[Record]) -> list[Record]:
    shown = {row.id for row in _to_show(of_case)}
    last = max(shown)
    return [row for row in of_case if row.id in shown or (row.waiting_since and row.id < last)]


def further_messages(tx: Transaction, reader: Holder, shown: list[CaseCard]) -> dict[int, list[StoredTurn]]:
    """By case, the last few messages that came after it opened and raised no alert."""
    cases_with_some = [card.case.id for card in shown if card.case.further_messages]
    newest = func.row_number().over(
        partition_by=messages.c.further_to, order_by=[column.desc() for column in conversations.ORDER]
    )
    ranked = select(messages.c.id, messages.c.further_to, newest.label("place"))
    some = ranked.where(messages.c.further_to.in_(cases_with_some)).subquery()
    case_of = {row.id: row.further_to for row in tx.execute(select(some).where(some.c.place <= _FURTHER_ON_A_CARD))}
    found = defaultdict(list)
    for turn in disclose_turns(tx, reader, conversations.turns(tx, case_of)):
        found[case_of[turn.message_row]].append(turn)
    return found


def conversation(tx: Transaction, reader: Holder, patient_id: str) -> list[StoredTurn]:
    """The patient's latest messages and the staff's, oldest first."""
    return disclose_turns(tx, reader, conversations.latest_turns(tx, patient_id, _LATEST_TURNS))


def recently_resolved(tx: Transaction) -> list[CaseView]:
    latest = CASE_VIEWS.where(~_UNRESOLVED).order_by(cases.c.resolved_at.desc()).limit(5)
    return [CaseView(*row) for row in tx.execute(latest)]


@dataclass(frozen=True, slots=True)
class Workload:
    unresolved: int
    unclaimed: int
    unacknowledged: int
    """Alerts, where the others count cases."""


def workload(tx: Transaction) -> Workload:
    unresolved, claimed = tx.execute(select(func.count(), func.count(cases.c.owner)).where(_UNRESOLVED)).one()
    waiting = tx.scalar(select(func.count()).where(WAITING))
    return Workload(unresolved, unresolved - claimed, waiting)


class WaitingAlert(NamedTuple):
    id: int
    case_id: int
    imminent: bool
    unread: bool
    """Otherwise it waits for an owner, or for the owner's update."""


def waiting_alerts(tx: Transaction, reader: Holder) -> list[WaitingAlert]:
    """Those to bring to the reader's notice: imminent first, then newest."""
    imminent = alerts.c.urgency == Urgency.IMMINENT
    # One that waits only for the colleague to whom it was handed is no news to anyone else.
    news = (alerts.c.waiting_for != WaitingFor.OWNER) | cases.c.owner.is_(None) | (cases.c.owner == reader.actor.id)
    query = select(alerts.c.id, alerts.c.case_id, imminent, ~READ_ALREADY).join(cases).where(WAITING, news)
    rows = tx.execute(query.order_by(imminent.desc(), alerts.c.id.desc()).limit(_MOST_NOTICED))
    return [WaitingAlert(*row) for row in rows]
