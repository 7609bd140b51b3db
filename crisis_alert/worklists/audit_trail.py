"""Reading the audit trail: all of it, or one case's timeline."""

from collections import defaultdict
from dataclasses import asdict, dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import case, func, select

from crisis_alert.store.database import Transaction
from crisis_alert.store.paging import Page, PageRequest, page
from crisis_alert.store.schema import alerts, audit, cases, messages
from crisis_alert.store.values import Kind
from crisis_alert.worklists.filters import Filter


@dataclass(frozen=True, slots=True)
class AuditEntry:
    id: int
    at: datetime
    actor: str
    actor_name: str
    action: str
    subject: str
    detail: dict[str, Any]


@dataclass(frozen=True, slots=True)
class TracedEntry(AuditEntry):
    """With its subject as the clinic knows it."""

    patient_id: str | None = None
    message_id: str | None = None
    case_id: int | None = None


_ENTRIES = select(*(audit.c[item.name] for item in fields(AuditEntry)))


def list_entries(tx: Transaction, which: Filter, window: PageRequest) -> Page[AuditEntry]:
    """A name or an action matches in any letter case, and `case` matches every `case.` action."""
    query = _ENTRIES.where(*which.on(audit.c.at))
    if which.actor:
        spellings = [name for name in actor_names(tx) if name.casefold() == which.actor.casefold()]
        query = query.where(audit.c.actor_name.in_(spellings))
    if action := (which.action or "").lower():
        query = query.where((audit.c.action == action) | audit.c.action.startswith(f"{action}.", autoescape=True))
    if which.patient_id:
        query = query.where(audit.c.subject.in_(_subjects(tx, which.patient_id)))
    return page(tx, query, [audit.c.id], window, AuditEntry)


def actor_names(tx: Transaction) -> list[str]:
    """It steps through the index from name to name, where DISTINCT would read years of entries."""
    least = select(func.min(audit.c.actor_name).label("name"))
    names = least.cte(recursive=True)
    following = least.where(audit.c.actor_name > names.c.name).scalar_subquery()
    names = names.union_all(select(following).where(names.c.name.is_not(None)))
    return list(tx.execute(select(names.c.name).where(names.c.name.is_not(None))).scalars())


def list_traced(tx: Transaction, which: Filter, window: PageRequest) -> Page[TracedEntry]:
    found = list_entries(tx, which, window)
    known = _trace(tx, found.items)
    return Page(
        [TracedEntry(**asdict(entry), **known.get(entry.subject, {})) for entry in found.items], found.next_cursor
    )


def _trace(tx: Transaction, entries: list[AuditEntry]) -> dict[str, dict[str, Any]]:
    """By subject, the further fields of a traced entry."""
    named = defaultdict(set)
    for kind, _, name in (entry.subject.partition(":") for entry in entries):
        named[kind].add(name)
    known: dict[str, dict[str, Any]] = {f"patient:{name}": {"patient_id": name} for name in named["patient"]}
    for row in tx.execute(
        select(*cases.c["id", "patient_id"]).where(cases.c.id.in_([int(row) for row in named["case"]]))
    ):
        known[f"case:{row.id}"] = {"patient_id": row.patient_id, "case_id": row.id}
    # What specialists wrote is stored as messages too, under ids that mean nothing to the clinic.
    sent_as = case((messages.c.kind.not_in([Kind.NOTE, Kind.BY_HAND]), messages.c.external_id))
    theirs = select(*messages.c["id", "patient_id"], sent_as.label("external_id"), alerts.c.case_id).outerjoin_from(
        messages, alerts
    )
    for row in tx.execute(theirs.where(messages.c.id.in_([int(row) for row in named["message"]]))):
        known[f"message:{row.id}"] = {
            "patient_id": row.patient_id,
            "message_id": row.external_id,
            "case_id": row.case_id,
        }
    return known


def _subjects(tx: Transaction, patient_id: str) -> list[str]:
    subjects = [f"patient:{patient_id}"]
    for name, table in (("message", messages), ("case", cases)):
        theirs = tx.execute(select(table.c.id).where(table.c.patient_id == patient_id)).scalars()
        subjects += [f"{name}:{row_id}" for row_id in theirs]
    return subjects


def timeline(tx: Transaction, case_id: int) -> list[AuditEntry]:
    happened = _ENTRIES.where(audit.c.subject == f"case:{case_id}", audit.c.action != "act.refused")
    return [AuditEntry(*row) for row in tx.execute(happened.order_by(audit.c.id))]
